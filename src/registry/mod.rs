//! The lanes: the bundled registry, with the operator's laid over it.

mod lane;
mod options;
mod template;

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

pub use self::lane::Lane;
pub use self::template::{Filled, Template};

use self::lane::Entry;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::{embedded, files, keys};

pub struct Registry {
    lanes: IndexMap<String, Lane>,
}

#[derive(Deserialize)]
struct Manifest {
    kernels: Vec<Entry>,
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
            if let Some(shadowed) = self.lanes.get(&lane.name) {
                lane.inherit(shadowed);
            }
            self.lanes.insert(lane.name.clone(), lane);
        }
        Ok(())
    }
}
