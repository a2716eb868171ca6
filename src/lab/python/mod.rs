//! Python code: the user's interpreter, and the files that make up a program.

mod bytecode;
mod interpreter;
mod script;

use std::path::PathBuf;

pub use interpreter::Interpreter;
pub use script::{Script, looks_like_python};

use super::Lab;
use crate::error::Result;
use crate::exec::Command;
use crate::task::Task;
use crate::{embedded, hardware};

impl Lab {
    /// Only a success is remembered, so that PyTorch can be installed without a restart.
    pub fn python(&self, task: &Task) -> Result<&Interpreter> {
        if let Some(found) = self.python.get() {
            return Ok(found);
        }
        let found = Interpreter::find(&self.config, task)?;
        Ok(self.python.get_or_init(|| found))
    }

    /// Gives a command that starts the interpreter what it and its compilers need.
    pub(super) fn prepare_for_python(&self, command: &mut Command, task: &Task) -> Result<()> {
        let python = self.python(task)?;
        let host = embedded::unpack_kernels(&self.config.cache)?.join("kernels/harness");
        let toolchain = self.toolchain(task).ok();
        let programs = [Some(&python.program), toolchain.map(|found| &found.nvcc)];
        let programs = programs.into_iter().filter_map(|program| program?.parent());
        let searched = [
            (
                "PYTHONPATH",
                [vec![host.clone()], python.extra_paths.clone()].concat(),
            ),
            ("PATH", programs.map(PathBuf::from).collect()),
            // PyTorch must find the libraries that it came with, not the toolkit's.
            ("LD_LIBRARY_PATH", python.libraries.clone()),
        ];
        for (variable, first) in searched {
            let rest = command.env.remove(variable).unwrap_or_default();
            let rest = std::env::split_paths(&rest).filter(|folder| folder.is_absolute());
            let all = std::env::join_paths(first.into_iter().chain(rest)).unwrap_or_default();
            command
                .env
                .insert(variable.to_owned(), all.to_string_lossy().into_owned());
        }

        let fixed = [
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("PYTHONUNBUFFERED", "1"),
            ("PYTHONUTF8", "1"),
            // The sandbox hides the list of users, and forbids the semaphores of a process pool.
            ("USER", "warpsmith"),
            ("TORCHINDUCTOR_COMPILE_THREADS", "1"),
        ];
        let mut set = |name: &str, value: String| command.env.insert(name.to_owned(), value);
        for (name, value) in fixed {
            set(name, value.to_owned());
        }
        set("PYTHONUSERBASE", python.user_base.display().to_string());
        if let Some(toolchain) = toolchain {
            set("CUDA_HOME", toolchain.toolkit.display().to_string());
        }
        if let Ok(gpu) = hardware::attached() {
            let variant = if gpu.arch.ends_with('a') { "a" } else { "" };
            set(
                "TORCH_CUDA_ARCH_LIST",
                format!("{}.{}{variant}", gpu.capability / 10, gpu.capability % 10),
            );
            if let Some(folder) = &gpu.driver_folder {
                set("TRITON_LIBCUDA_PATH", folder.display().to_string());
            }
        }
        if let Some(policy) = &mut command.sandbox {
            policy
                .read
                .extend(python.readable.iter().cloned().chain([host]));
        }
        Ok(())
    }
}
