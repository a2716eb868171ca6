//! A ready-made kernel, with the commands that build and run it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::template::Template;
use crate::config::Config;
use crate::embedded;
use crate::error::{Error, Result};

/// It serializes as `list_kernels` shows it.
#[derive(Clone, Serialize)]
pub struct Lane {
    pub name: String,
    /// Relative to the root.
    pub source: String,
    pub description: String,
    pub tags: Vec<String>,
    pub problem: Option<String>,
    pub defines: Vec<String>,
    /// A script or another program builds it, and the entry does not say with which macros.
    #[serde(skip)]
    pub hides_macros: bool,
    /// The card that it is written for.
    pub arch: Option<String>,
    pub compile_cmd: String,
    pub run_cmd: String,
    #[serde(skip)]
    pub compile: Option<Template>,
    #[serde(skip)]
    pub run: Option<Template>,
    runnable: bool,
    #[serde(skip)]
    root: Root,
}

#[derive(Clone)]
enum Root {
    Bundled,
    Folder(PathBuf),
    /// The source is nowhere at or above this folder. The other lanes still work.
    Missing(PathBuf),
}

#[derive(Deserialize)]
pub(super) struct Entry {
    pub name: String,
    source: String,
    compile_cmd: String,
    run_cmd: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    tags: Vec<String>,
    problem: Option<String>,
    defines: Option<Vec<String>>,
    arch: Option<String>,
}

impl Lane {
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own.eq_ignore_ascii_case(tag))
    }

    /// Whether its compile command holds a placeholder, such as `nvcc`.
    pub fn is_built_with(&self, placeholder: &'static str) -> bool {
        self.compile.iter().any(|command| command.uses(placeholder))
    }

    /// The words of its compile command, with every placeholder left empty.
    pub fn compile_words(&self) -> Vec<String> {
        self.compile
            .iter()
            .flat_map(Template::fixed_words)
            .collect()
    }

    /// The arguments in its run command, which a caller's replace.
    pub fn own_args(&self) -> Vec<String> {
        let args = |run: &Template| run.fixed_words().split_off(run.program_words());
        self.run.as_ref().map(args).unwrap_or_default()
    }

    pub fn is_runnable(&self) -> bool {
        self.runnable
    }

    /// Whether it is a probe in Python, which needs no commands.
    pub fn is_script(&self) -> bool {
        self.runnable && self.run.is_none()
    }

    /// The folder that the source is relative to, and in which the commands run.
    pub fn root(&self, config: &Config) -> Result<PathBuf> {
        match &self.root {
            Root::Bundled => embedded::unpack_kernels(&config.cache),
            Root::Folder(folder) => Ok(folder.clone()),
            Root::Missing(folder) => Err(Error::bad_input(format!(
                "the source {} of lane {} is not in {}, in a folder above it or in the bundled tree",
                self.source,
                self.name,
                folder.display()
            ))),
        }
    }

    /// A file under the root. The operator chose the source's name, but not where a symlink of that
    /// name leads.
    pub fn file(&self, path: &str, config: &Config) -> Result<PathBuf> {
        let root = self.root(config)?;
        let file = root.join(path);
        let screen = config.screen().over(Some(&root));
        screen.admit(&file, path).map(|()| file)
    }

    /// A registry in the plain format names no problems, but the same source solves the same one.
    pub(super) fn inherit(&mut self, shadowed: &Self) {
        if shadowed.source == self.source && matches!(self.root, Root::Bundled) {
            self.problem = self.problem.take().or(shadowed.problem.clone());
        }
    }

    pub(super) fn new(entry: Entry, folder: Option<&Path>) -> Result<Self> {
        if entry.name.trim().is_empty() || entry.source.trim().is_empty() {
            return Err(Error::bad_input("`name` and `source` cannot be empty"));
        }
        if entry.name.contains(['/', '\0']) {
            return Err(Error::bad_input(
                "`name` becomes a file name, so it cannot hold `/`",
            ));
        }
        let mut above = folder.into_iter().flat_map(Path::ancestors);
        let root = match (above.find(|root| root.join(&entry.source).exists()), folder) {
            (Some(root), _) => Root::Folder(root.to_owned()),
            (None, Some(folder)) if !embedded::has_kernel_file(&entry.source) => {
                Root::Missing(folder.to_owned())
            }
            (None, _) => Root::Bundled,
        };
        let compile = Template::parse(&entry.compile_cmd).map_err(|e| e.context("compile_cmd"))?;
        let is_script = compile.as_ref().is_some_and(|own| !own.shows_its_flags());
        let run = Template::parse(&entry.run_cmd).map_err(|e| e.context("run_cmd"))?;
        let is_python_probe =
            entry.name.starts_with(embedded::PROBE_PREFIX) && entry.source.ends_with(".py");
        Ok(Self {
            runnable: run.is_some() || (is_python_probe && compile.is_none()),
            hides_macros: is_script && entry.defines.is_none(),
            compile,
            run,
            name: entry.name,
            source: entry.source,
            description: entry.description,
            tags: entry.tags,
            problem: entry.problem,
            defines: entry.defines.unwrap_or_default(),
            arch: entry.arch,
            compile_cmd: entry.compile_cmd,
            run_cmd: entry.run_cmd,
            root,
        })
    }
}
