//! Bytecode for a PyTorch that was installed without any, as uv and many images leave it.
//!
//! The sandbox cannot write to the installation, so each process would compile a thousand modules
//! anew. One run, with none of the user's code, writes them to the cache. All others only read it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::exec::{self, Command, sandbox::Policy};
use crate::files::FileLock;
use crate::lab::Lab;
use crate::task::Task;
use crate::{made, text};

impl Lab {
    /// For a prepared command that will import PyTorch.
    pub(in crate::lab) fn offer_bytecode(&self, command: &mut Command, task: &Task) -> Result<()> {
        if let Some(folder) = self.bytecode(task)? {
            look_in(&folder, command);
            if let Some(policy) = &mut command.sandbox {
                policy.read.push(folder);
            }
        }
        Ok(())
    }

    /// The folder, filled on first use. There is none for a PyTorch that has its own bytecode, or
    /// that cannot be imported, which the caller's own process will then report.
    pub(in crate::lab) fn bytecode(&self, task: &Task) -> Result<Option<PathBuf>> {
        let python = self.python(task)?;
        if python.has_bytecode {
            return Ok(None);
        }
        let program = python.program.to_string_lossy();
        let parent = self.config.cache.join("bytecode");
        let folder = parent.join(text::digest([&*program, &python.versions]));
        let _lock = FileLock::exclusive(&folder.with_extension("lock"), task)?;
        if folder.is_dir() {
            return Ok(Some(folder));
        }

        let staging = made::temporary_folder(&parent)?;
        let policy = Policy {
            write: vec![staging.path().to_owned()],
            ..Policy::default()
        };
        let words = [&*program, "-m", "warpsmith_host.imports"].map(str::to_owned);
        let label = "compiling PyTorch's modules".to_owned();
        let mut command = self.command(label, words.into(), policy);
        self.prepare_for_python(&mut command, task)?;
        command.timeout = self.config.limits.compile_s.0;
        command.env.remove("PYTHONDONTWRITEBYTECODE");
        look_in(staging.path(), &mut command);
        if !exec::run(&command, &self.config.cache, task)?.succeeded() {
            return Ok(None);
        }
        fs::rename(staging.path(), &folder).at(&folder)?;
        Ok(Some(folder))
    }
}

/// Python then ignores every `__pycache__`. It still checks bytecode against its source's size and
/// date, so what an upgrade has outdated is never run.
fn look_in(folder: &Path, command: &mut Command) {
    let folder = folder.to_string_lossy().into_owned();
    command.env.insert("PYTHONPYCACHEPREFIX".to_owned(), folder);
}
