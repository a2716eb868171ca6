//! The lanes: the bundled registry, with the operator's laid over it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

use super::template::{Placeholder, Template};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::{embedded, files, keys};

pub struct Registry {
    lanes: IndexMap<String, Lane>,
}

pub struct Lane {
    pub name: String,
    /// Relative to the root.
    pub source: String,
    pub description: String,
    pub tags: Vec<String>,
    pub problem: Option<String>,
    pub defines: Vec<String>,
    /// A script or another program builds it, and the entry does not say with which macros.
    pub(super) hides_macros: bool,
    pub arch: Option<String>,
    pub compile_cmd: String,
    pub run_cmd: String,
    pub(super) compile: Option<Template>,
    pub(super) run: Option<Template>,
    root: Root,
}

enum Root {
    Bundled,
    Folder(PathBuf),
    /// The source is nowhere at or above this folder. The other lanes still work.
    Missing(PathBuf),
}

#[derive(Deserialize)]
struct Manifest {
    kernels: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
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

impl Registry {
    pub fn load(config: &Config) -> Result<Self> {
        let mut registry = Self {
            lanes: IndexMap::new(),
        };
        registry.add("the bundled registry", embedded::REGISTRY, None)?;
        for path in &config.registries {
            let json = config.read_manifest(path)?;
            registry.add(&path.display().to_string(), &json, path.parent())?;
        }
        Ok(registry)
    }

    pub fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.values()
    }

    pub fn lane(&self, name: &str) -> Result<&Lane> {
        self.lanes.get(name).ok_or_else(|| {
            let mut error = Error::unknown("lane", name, self.lanes.keys());
            if name.contains('/') || Path::new(name).extension().is_some() {
                error.message +=
                    " If it is a file, give it as `path` (--path), not as a lane's name.";
            }
            error
        })
    }

    /// The lanes that have any of the tags.
    pub fn tagged(&self, tags: &[String]) -> Result<Vec<&Lane>> {
        if let Some(tag) = tags
            .iter()
            .find(|tag| !self.lanes().any(|lane| lane.has_tag(tag)))
        {
            return Err(Error::unknown(
                "tag",
                tag,
                self.lanes().flat_map(|lane| &lane.tags),
            ));
        }
        Ok(self
            .lanes()
            .filter(|lane| tags.iter().any(|tag| lane.has_tag(tag)))
            .collect())
    }

    fn add(&mut self, file: &str, json: &str, folder: Option<&Path>) -> Result<()> {
        let manifest: Manifest = files::parse_json(file, json)?;
        let checked = keys::check_items::<Entry>(&files::parse_json(file, json)?, "kernels");
        checked.map_err(|error| error.context(file))?;
        let mut names = HashSet::new();
        for (at, entry) in manifest.kernels.into_iter().enumerate() {
            let place = format!("{file}: kernels[{at}] ({})", entry.name);
            if !names.insert(entry.name.clone()) {
                return Err(Error::bad_input("an earlier lane has this name").context(place));
            }
            let mut lane = Lane::new(entry, folder).map_err(|error| error.context(place))?;
            // A registry in the plain format names no problems, but the same source solves the same.
            if let Some(shadowed) = self.lanes.get(&lane.name).filter(|shadowed| {
                shadowed.source == lane.source && matches!(lane.root, Root::Bundled)
            }) {
                lane.problem = lane.problem.or(shadowed.problem.clone());
            }
            self.lanes.insert(lane.name.clone(), lane);
        }
        Ok(())
    }
}

impl Lane {
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own.eq_ignore_ascii_case(tag))
    }

    pub fn is_hip(&self) -> bool {
        (self.compile.as_ref()).is_some_and(|compile| compile.uses(Placeholder::Hipcc))
    }

    /// Whether it is a candidate in Triton or PyTorch, which needs no commands.
    pub fn is_python(&self) -> bool {
        self.source.ends_with(".py") && self.compile.is_none() && self.run.is_none()
    }

    pub fn is_runnable(&self) -> bool {
        self.run.is_some()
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

    /// A file under the root. The operator chose the source's name, but not where a link of that
    /// name leads.
    pub fn file(&self, path: &str, config: &Config) -> Result<PathBuf> {
        let root = self.root(config)?;
        let file = root.join(path);
        let screen = config.screen().over(Some(&root));
        screen.admit(&file, path).map(|()| file)
    }

    fn new(entry: Entry, folder: Option<&Path>) -> Result<Self> {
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
        Ok(Self {
            hides_macros: is_script && entry.defines.is_none(),
            compile,
            run: Template::parse(&entry.run_cmd).map_err(|e| e.context("run_cmd"))?,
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
