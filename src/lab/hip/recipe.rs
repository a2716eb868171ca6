//! Turns a HIP lane or source file into the command that builds it.

use std::path::PathBuf;

use super::{flags, remarks, target};
use crate::error::Result;
use crate::exec::Command;
use crate::lab::recipe::{BUILD_DIR, PRODUCT_FILE, Reads, Recipe};
use crate::lab::template::Filled;
use crate::lab::{Code, Lab, Options, Product, Source};
use crate::task::Task;

const SOURCE_FILE: &str = "kernel.hip";

impl Lab {
    pub(in crate::lab) fn hip_recipe(
        &self,
        source: &Source,
        options: &Options,
        product: Product,
        task: &Task,
    ) -> Result<Recipe> {
        if let Product::Library(_) = product {
            Code::Source(source.clone()).refuse_hip()?;
        }
        // A caller's mistake is worth more than the news that hipcc is missing.
        options.arch.as_deref().map(target::checked).transpose()?;
        translated(options)?;

        let hipcc = self.hipcc(task)?;
        let file = format!("{BUILD_DIR}/{SOURCE_FILE}");
        let program = hipcc.program().to_string_lossy();
        let mut words = vec![&*program, "-O3", "-std=c++17", &file, "-o", PRODUCT_FILE];
        if let Product::Object = product {
            words.push("-c");
        }
        if !source.text.contains("hip/hip_runtime.h") {
            // As nvcc does with its own runtime's header.
            words.push("--include=hip/hip_runtime.h");
        }
        let beside = source
            .folder
            .iter()
            .map(|dir| format!("-I{}", dir.display()));
        let mut command = Filled {
            env: Vec::new(),
            words: words.into_iter().map(str::to_owned).chain(beside).collect(),
        };
        Ok(Recipe {
            hip_targets: Some(self.finish_hipcc_command(&mut command, options, task)?),
            label: source.name.clone(),
            command,
            cwd: PathBuf::from(BUILD_DIR),
            files: vec![(SOURCE_FILE.to_owned(), source.text.clone())],
            // hipcc's list leaves out the headers that only device code includes.
            reads: Reads::Unknown,
            root: source.root.clone(),
            // clang drops the folder from a remark's place, when it is the working one.
            renames: [file, SOURCE_FILE.to_owned()]
                .map(|seen| (seen, source.name.clone()))
                .into(),
            compiler: hipcc.identity.clone(),
            is_python: false,
        })
    }

    /// Adds the options to a hipcc command, has it report on each kernel, and returns its targets.
    pub(in crate::lab) fn finish_hipcc_command(
        &self,
        command: &mut Filled,
        options: &Options,
        task: &Task,
    ) -> Result<Vec<String>> {
        let (hipcc, words) = (self.hipcc(task)?, &mut command.words);
        let mut targets = target::remove_flags(words);
        if let Some(arch) = &options.arch {
            targets = vec![target::checked(arch)?];
        } else if targets.is_empty() || targets == ["native"] {
            // The sandbox hides the card from a compiler that would look for it.
            targets = vec![self.default_gfx(task)?];
        }
        translated(options)?.apply(words);
        words.extend(targets.iter().map(|name| target::flag(name)));
        let includes = self.config.includes.iter();
        words.extend(includes.map(|dir| format!("-I{}", dir.display())));
        words.push(remarks::FLAG.to_owned());
        hipcc.protect(words, &self.config.cache)?;
        // The lane's own settings come last, and so count.
        command
            .env
            .splice(..0, hipcc.installation.compiler_variables());
        Ok(targets)
    }

    /// What `{gencode}` stands for in a HIP lane.
    pub(in crate::lab) fn offload_arch(&self, task: &Task) -> Result<String> {
        Ok(target::flag(&self.default_gfx(task)?))
    }

    /// Gives a compiler or a program the files, libraries and variables of ROCm or the DTK.
    pub(in crate::lab) fn prepare_for_hip(&self, command: &mut Command, task: &Task) -> Result<()> {
        self.hipcc(task)?.installation.admit(command);
        Ok(())
    }
}

fn translated(options: &Options) -> Result<Options> {
    let each = options.flags.iter().map(|flag| flags::translate(flag));
    Ok(Options {
        flags: each.collect::<Result<Vec<_>>>()?.concat(),
        ..options.clone()
    })
}
