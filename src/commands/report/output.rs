//! The report's file. It takes the place only of an earlier report that nobody has edited.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files::{self, Audience};
use crate::text;

/// Starts the comment that ends a report, and that holds a digest of all before it.
const SEAL: &str = "<!-- Written by Warpsmith: ";

/// Returns the file's real path.
pub fn write(output: &Path, page: String) -> Result<PathBuf> {
    let path = destination(output)?;
    files::publish(&path, sealed(&page).as_bytes(), Audience::Anyone).map(|()| path)
}

fn destination(output: &Path) -> Result<PathBuf> {
    let refuse = |why: &str| Error::bad_input(format!("--output {}: {why}", output.display()));
    if output.symlink_metadata().is_ok() {
        if !output.is_file() {
            return Err(refuse("it is not a regular file"));
        }
        if !std::fs::read_to_string(output).is_ok_and(|old| is_replaceable(&old)) {
            return Err(refuse(
                "it is not a report as Warpsmith wrote it, so it is never replaced: name another file, or delete this one",
            ));
        }
    }
    let path = output
        .canonicalize()
        .or_else(|_| std::path::absolute(output));
    path.map_err(|error| refuse(&error.to_string()))
}

fn sealed(page: &str) -> String {
    format!("{page}{SEAL}{} -->\n", text::digest([page]))
}

fn is_replaceable(old: &str) -> bool {
    match old.rsplit_once(SEAL) {
        Some((page, _)) => old == sealed(page),
        None => old.is_empty(),
    }
}
