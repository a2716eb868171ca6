//! Finds installed programs, and what each needs in order to start.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::sandbox;
use crate::screen::real_path;
use crate::user_folders;

/// What a child process inherits. The rest of the server's environment may hold secrets, and would
/// change a build without changing its cache key.
const INHERITED: [&str; 8] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    sandbox::ABI_VARIABLE,
];
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// Python and conda environments, under the user's home unless absolute.
pub const ENVIRONMENTS: [&str; 11] = [
    ".local",
    ".venv",
    ".pyenv/versions/*",
    "*conda*",
    "*conda*/envs/*",
    "*forge*",
    "*forge*/envs/*",
    "micromamba/envs/*",
    "/opt/conda",
    "/usr/local",
    "/usr",
];

pub fn base_environment() -> BTreeMap<String, String> {
    let path = ("PATH".to_owned(), USUAL_PATH.to_owned());
    [path].into_iter().chain(inherited(&INHERITED)).collect()
}

/// Those of the server's variables that are set.
pub fn inherited(names: &[&str]) -> impl Iterator<Item = (String, String)> {
    let value = |&name: &&str| Some((name.to_owned(), std::env::var(name).ok()?));
    names.iter().filter_map(value)
}

/// On Linux this symlink still works after an upgrade has replaced the file.
pub fn own_program() -> PathBuf {
    let running = PathBuf::from("/proc/self/exe");
    if running.exists() {
        running
    } else {
        std::env::current_exe().unwrap_or(running)
    }
}

/// The folder above this program's `bin`, which after `pip install` is a Python environment.
pub fn own_prefix() -> Option<PathBuf> {
    Some(std::env::current_exe().ok()?.ancestors().nth(2)?.to_owned())
}

/// The program that a command's first word would start.
pub fn on_path(program: &str) -> Option<PathBuf> {
    path_folders()
        .iter()
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

pub fn path_folders() -> Vec<PathBuf> {
    std::env::split_paths(&base_environment()["PATH"]).collect()
}

/// Identifies a program's build without reading all of it.
pub fn stamp(program: &Path) -> String {
    let facts = program
        .metadata()
        .ok()
        .map(|file| (file.len(), file.modified().ok()));
    format!("{} {facts:?}", program.display())
}

/// The paths that match a pattern under `base`, the highest version first.
pub fn matching(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let base = PathBuf::from(glob::Pattern::escape(&base.to_string_lossy()));
    let found = glob::glob(&base.join(pattern).to_string_lossy());
    let mut paths: Vec<PathBuf> = found.into_iter().flatten().flatten().collect();
    paths.sort_by_cached_key(|path| {
        let name = path.to_string_lossy();
        let numbers = name
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|n| n.parse().ok());
        std::cmp::Reverse(numbers.collect::<Vec<u32>>())
    });
    paths
}

/// What a program that the operator named needs in order to start: the folder above its `bin`,
/// unless that is as wide as a home folder, and the same for whatever it links to.
pub fn installation(program: &Path) -> Vec<PathBuf> {
    let local = real_path(&user_folders::expand_tilde(Path::new("~/.local")));
    let prefix = |program: PathBuf| {
        let bin = program
            .parent()
            .filter(|folder| folder.ends_with("bin") || folder.ends_with("shims"));
        let narrow =
            |prefix: &&Path| !user_folders::are_within(prefix) && real_path(prefix) != local;
        bin.and_then(Path::parent)
            .filter(narrow)
            .map_or(program.clone(), Path::to_owned)
    };
    [program.to_owned()]
        .into_iter()
        .chain(program.canonicalize())
        .map(prefix)
        .collect()
}
