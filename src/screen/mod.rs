//! Keeps hidden files, and Warpsmith's own state, out of reach in folders that are otherwise open.
//!
//! `.env`, `.git` and `.ssh` hold secrets that a client's own rules may deny to an agent. Path
//! arguments and the sandbox ask the same `Screen`, so that neither is a way round the other.

mod grants;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::grants::{Entry, Grants, Split};
use crate::error::{Error, Result};
use crate::text;

/// What makes a folder a virtual or conda environment, which is in reach whatever its name.
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
/// Installed packages keep their libraries in folders such as `.libs`, and hold no user's secret.
const PACKAGE_FOLDERS: [&str; 2] = ["site-packages", "dist-packages"];

/// All of its paths are real ones, with no symlink in them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Screen {
    /// The folders in which hidden names are out of reach, at any depth.
    roots: Vec<PathBuf>,
    /// Out of reach whatever their names.
    closed: Vec<PathBuf>,
    /// In reach, with all that they hold.
    opened: Vec<PathBuf>,
}

impl Screen {
    pub fn new(closed: &[PathBuf], opened: &[PathBuf]) -> Self {
        Self {
            roots: Vec::new(),
            closed: closed.iter().map(|path| real_path(path)).collect(),
            opened: opened.iter().map(|path| real_path(path)).collect(),
        }
    }

    pub fn over(mut self, root: Option<&Path>) -> Self {
        let root = root.map(real_path);
        self.roots
            .extend(root.filter(|root| !self.roots.contains(root)));
        self
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// The innermost root that holds a real path.
    pub fn root_of(&self, path: &Path) -> Option<&Path> {
        let holding = self.roots.iter().filter(|root| path.starts_with(root));
        holding
            .max_by_key(|root| root.as_os_str().len())
            .map(PathBuf::as_path)
    }

    /// Whether a real path lies in a root and is out of reach.
    pub fn hides(&self, path: &Path) -> bool {
        let Some(root) = self.root_of(path).filter(|_| !self.is_opened(path)) else {
            return false;
        };
        let steps: Vec<&Path> = path.ancestors().take_while(|step| *step != root).collect();
        let mut judged = steps
            .into_iter()
            .rev()
            .take_while(|step| !is_packages(step));
        judged
            .any(|step| self.is_closed(step) || (is_hidden(step) && !is_in_environment(step, path)))
    }

    /// Refuses a caller's path if it, or what it leads to, is out of reach. The answer is the same
    /// whether or not the file exists.
    pub fn admit(&self, path: &Path, given: &str) -> Result<()> {
        let as_spelled = path.parent().zip(path.file_name());
        let as_spelled = as_spelled.map(|(folder, name)| real_path(folder).join(name));
        let real = real_path(path);
        let is_opened = self.is_opened(&real);
        if is_opened
            || !(self.hides(&real) || as_spelled.is_some_and(|spelled| self.hides(&spelled)))
        {
            return Ok(());
        }
        Err(Error::bad_input(format!(
            "{} is out of reach: it is a hidden file, lies in a hidden folder or is Warpsmith's own state. \
             The operator can open it with --allow-read.",
            text::quote(given)
        )))
    }

    fn is_closed(&self, path: &Path) -> bool {
        self.closed.iter().any(|closed| closed == path)
    }

    fn is_opened(&self, path: &Path) -> bool {
        self.opened.iter().any(|opened| path.starts_with(opened))
    }
}

/// A path with its symlinks resolved, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved = |known: &Path| {
        let mut real = known.canonicalize().ok()?;
        real.extend(path.strip_prefix(known).ok()?);
        Some(real)
    };
    (path.ancestors().find_map(resolved)).unwrap_or_else(|| path.to_owned())
}

pub fn starts_with_a_dot(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(starts_with_a_dot) && !is_environment(path)
}

fn is_environment(folder: &Path) -> bool {
    ENVIRONMENT_MARKS
        .iter()
        .any(|mark| folder.join(mark).exists())
}

/// Where tools such as tox and pixi keep environments inside a hidden folder.
fn environment_parents(hidden: &Path) -> [PathBuf; 2] {
    [hidden.to_owned(), hidden.join("envs")]
}

fn is_in_environment(hidden: &Path, path: &Path) -> bool {
    environment_parents(hidden).iter().any(|parent| {
        let mut steps = path.ancestors();
        steps.any(|step| step.parent() == Some(parent) && is_environment(step))
    })
}

fn is_packages(path: &Path) -> bool {
    PACKAGE_FOLDERS.iter().any(|name| path.ends_with(name))
}
