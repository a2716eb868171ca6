//! The folder in which a tool leaves its files, and the words of its command.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::error::{IoContext, Result};
use crate::exec::worker;
use crate::{files, text};

/// The most that is read of one tool's output. A listing has a line for each instruction.
pub const MOST_OUTPUT_BYTES: usize = 128 << 20;

/// A folder for a tool's files, and its real path.
pub fn new_folder(config: &Config) -> Result<(tempfile::TempDir, PathBuf)> {
    let folder = worker::new_folder(&config.cache)?;
    let path = folder.path().canonicalize().at(folder.path())?;
    Ok((folder, path))
}

/// A file that a tool left in its folder, or nothing. The target could write there too, so a symlink
/// out of the folder is not followed.
pub fn read_output(folder: &Path, name: &str) -> String {
    let mut bytes = Vec::new();
    match files::read_within(folder, Path::new(name), MOST_OUTPUT_BYTES, &mut bytes) {
        Ok(_) => text::decode(&bytes),
        Err(_) => String::new(),
    }
}

pub fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// For the options in which a tool expands `%p` and its kin.
pub fn without_macros(path: &Path) -> String {
    shown(path).replace('%', "%%")
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
