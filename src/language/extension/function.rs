//! A C++ function that takes tensors, as a candidate. It is built as an extension, and Python calls it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::binding::Binding;
use super::recipes::INLINE_FOLDER;
use super::sources::{Extension, Fetch, Texts};
use crate::candidate::Candidate;
use crate::candidate::solution::{FOR_HOST, FOR_LINKER};
use crate::error::{Error, Result};
use crate::exec::Command;
use crate::language::cuda::Cuda;
use crate::language::diagnostics::{Diagnostic, KernelResources};
use crate::language::interface::{About, Installed, Language};
use crate::language::python::{self, Python};
use crate::language::recipe::{Product, Recipe};
use crate::task::Task;

pub const ABOUT: About = About {
    name: "extension",
    spellings: &[],
    ending: None,
    main_file: "kernel.cu",
    fence: "cuda",
    prebuild_sign: None,
    ..python::ABOUT
};

pub struct Function {
    pub python: Arc<Python>,
    pub cuda: Arc<Cuda>,
}

/// All that the loader needs in order to have it built and to call it.
#[derive(Serialize)]
pub struct Callable {
    pub extension: Extension,
    binding: Binding,
}

impl Callable {
    /// `None` for a candidate of any other kind.
    pub fn of(candidate: &Candidate) -> Result<Option<Self>> {
        if candidate.language != ABOUT.name {
            return Ok(None);
        }
        let mut extension = laid_out(candidate);
        extension.check()?;
        let sources = (extension.sources.iter()).map(|path| (path, &extension.files[path]));
        let entry = candidate.entry.function.as_deref().unwrap_or_default();
        let mut binding = Binding::find(entry, &Vec::from_iter(sources))
            .map_err(|error| error.context(&candidate.name))?;
        extension.binding = binding.generated.take();

        let options = &candidate.options;
        let mut flags = vec!["-O3".to_owned()];
        flags.extend(options.defines.iter().map(|define| format!("-D{define}")));
        let mut own = Vec::new();
        for flag in &options.flags {
            match (flag.strip_prefix(FOR_HOST), flag.strip_prefix(FOR_LINKER)) {
                (Some(flag), _) => extension.host_flags.push(flag.to_owned()),
                (_, Some(flag)) => extension.link_flags.push(flag.to_owned()),
                _ => own.push(flag.clone()),
            }
        }
        let standard = own.iter().filter_map(|flag| flag.split_once("std="));
        let standard = standard.map(|(_, version)| format!("-std={version}"));
        (extension.host_flags).splice(..0, flags.iter().cloned().chain(standard));
        flags.retain(|usual| usual != "-O3" || !own.iter().any(|flag| flag.starts_with("-O")));
        extension.cuda_flags = [flags, own].concat();
        extension.arch.clone_from(&options.arch);
        Ok(Some(Self { extension, binding }))
    }
}

/// Where a candidate's own text is taken to lie.
pub fn main_path(candidate: &Candidate) -> PathBuf {
    let folder = candidate.folder.as_deref();
    (folder.unwrap_or(Path::new(INLINE_FOLDER))).join(&candidate.entry.file)
}

/// The headers that the sources of a candidate in C++ seem to reach.
pub fn headers_of(candidate: &Candidate, fetch: Fetch) -> Texts {
    let extension = laid_out(candidate);
    let reached = (extension.sources.iter()).flat_map(|own| extension.reached_by(own, &[], fetch));
    reached
        .filter(|(path, _)| *path != extension.sources[0])
        .collect()
}

fn laid_out(candidate: &Candidate) -> Extension {
    let main = main_path(candidate);
    let others = candidate
        .other_files()
        .map(|(path, text)| (path.clone(), text.clone()));
    let files = Texts::from_iter(others.chain([(main.clone(), candidate.text().to_owned())]));
    let sources = [&[main][..], &candidate.entry.sources].concat();
    let has_cuda = |path: &PathBuf| {
        let text = files.get(path).map_or("", String::as_str);
        Extension::is_cuda(path) || text.contains("cuda") || text.contains("CUDA")
    };
    Extension {
        name: "extension".to_owned(),
        with_cuda: sources.iter().any(has_cuda),
        folders: candidate.header_folders().cloned().collect(),
        sources,
        files,
        ..Extension::default()
    }
}

impl Language for Function {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    /// Only `entry` makes one.
    fn recognizes(&self, _: &str) -> bool {
        false
    }

    fn gather(&self, candidate: &mut Candidate, file: &Path) -> Result<()> {
        self.cuda.gather(candidate, file)
    }

    fn installed(&self, task: &Task) -> Result<Installed> {
        self.python.installed(task)
    }

    fn recipe(&self, _: &Candidate, _: Product, _: &Task) -> Result<Recipe> {
        Err(Error::internal("an extension has a recipe for each source"))
    }

    fn advise(&self, kernels: &[KernelResources], diagnostics: &[Diagnostic]) -> &'static str {
        self.cuda.advise(kernels, diagnostics)
    }

    fn equip(&self, command: &mut Command, task: &Task) -> Result<()> {
        self.python.equip(command, task)
    }

    fn equip_to_run(&self, command: &mut Command, task: &Task) -> Result<()> {
        self.python.equip_to_run(command, task)
    }

    fn loader_arguments(&self) -> &'static [&'static str] {
        self.python.loader_arguments()
    }

    fn reachable_texts(&self, candidate: &Candidate) -> Option<Vec<String>> {
        Some(self.macro_texts(candidate))
    }

    fn macro_texts(&self, candidate: &Candidate) -> Vec<String> {
        candidate.files.values().cloned().collect()
    }
}
