//! What a caller can reach on this machine, through the tools or through code that it submits.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::registry::Registry;

/// The sandbox's system folders in which an operator might also keep state.
const SYSTEM: &str = "/usr";

/// The folder, open to callers, that holds `real`, a path with its symlinks resolved.
pub fn open_folder_above(real: &Path, config: &Config) -> Option<PathBuf> {
    let mut open = [config.includes.clone(), config.allow_read.clone()].concat();
    open.push(SYSTEM.into());
    open.extend(config.workspace().ok().map(Path::to_owned));
    open.extend(config.corpora.iter().map(|mount| mount.folder.clone()));
    let libraries = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    open.extend(std::env::split_paths(&libraries).filter(|folder| folder.is_absolute()));
    let programs = config.nvcc.iter().chain(&config.python);
    open.extend(programs.filter_map(|program| Some(program.parent()?.parent()?.to_owned())));
    if !config.registries.is_empty()
        && let Ok(registry) = Registry::load(config)
    {
        open.extend(registry.lanes().filter_map(|lane| lane.root(config).ok()));
    }
    (open.into_iter())
        .filter_map(|folder| folder.canonicalize().ok())
        .find(|folder| real.starts_with(folder))
}
