//! Keeps hidden files, and Warpsmith's own state, out of reach in folders that are otherwise open.
//!
//! `.env`, `.git` and `.ssh` hold secrets that a client's own rules may deny to an agent. Path
//! arguments and the sandbox ask the same `Screen`, so that neither is a way round the other.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::text;

/// What makes a folder a virtual or conda environment, which is in reach whatever its name.
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
/// Installed packages keep their libraries in folders such as `.libs`, and hold no user's secret.
const PACKAGE_FOLDERS: [&str; 2] = ["site-packages", "dist-packages"];

/// All of its paths are real ones, with no link in them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Screen {
    /// The folders in which hidden names are out of reach, at any depth.
    roots: Vec<PathBuf>,
    /// Out of reach whatever their names.
    closed: Vec<PathBuf>,
    /// In reach, with all that they hold.
    opened: Vec<PathBuf>,
}

/// Folders to read, in the terms of a sandbox that can only grant and never deny.
#[derive(Default)]
pub struct Grants {
    pub whole: Vec<PathBuf>,
    /// The folders that hold something out of reach, and so are granted entry by entry.
    pub split: Vec<Split>,
    /// What is out of reach in those folders.
    pub withheld: BTreeSet<PathBuf>,
}

#[derive(PartialEq)]
pub struct Split {
    pub folder: PathBuf,
    /// Each may be read whole. A link is not among them: its target counts.
    pub entries: Vec<Entry>,
}

#[derive(PartialEq)]
pub struct Entry {
    pub name: OsString,
    /// A grant goes with the file, and not with its name.
    inode: u64,
    pub is_folder: bool,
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
        judged.any(|step| self.is_closed(step) || is_hidden(step))
    }

    /// Refuses a caller's path if it, or what it leads to, is out of reach. The answer is the same
    /// whether or not the file exists.
    pub fn admit(&self, path: &Path, given: &str) -> Result<()> {
        let as_spelled = path.parent().zip(path.file_name());
        let as_spelled = as_spelled.map(|(folder, name)| real_path(folder).join(name));
        let real = real_path(path);
        let is_opened = self.is_opened(&real);
        if is_opened || !(self.hides(&real) || as_spelled.is_some_and(|link| self.hides(&link))) {
            return Ok(());
        }
        Err(Error::bad_input(format!(
            "{} is out of reach: it is a hidden file, lies in a hidden folder or is Warpsmith's own state. \
             The operator can open it with --allow-read.",
            text::quote(given)
        )))
    }

    /// How to let a command read `paths` and nothing that is out of reach. A hidden path that is
    /// itself among them, such as a toolkit in `.deps`, is granted.
    pub fn grants(&self, paths: &[PathBuf]) -> Grants {
        let mut real: Vec<PathBuf> = paths.iter().flat_map(fs::canonicalize).collect();
        real.sort();
        real.dedup();
        let mut grants = Grants::default();
        let mut walked: Vec<&Path> = Vec::new();
        for path in &real {
            let is_inside = self.root_of(path).is_some() && !self.hides(path);
            let is_reached = |from: &&Path| path.starts_with(from) && self.leads(from, path);
            if self.is_opened(path) {
                grants.whole.push(path.clone());
            } else if walked.iter().any(is_reached) {
                continue;
            } else if path.is_dir() && (is_inside || self.lies_above(path)) {
                walked.push(path);
                if self.divide(path, is_inside, &mut grants) {
                    grants.whole.push(path.clone());
                }
            } else {
                grants.whole.push(path.clone());
            }
        }
        grants
    }

    /// Whether the walk from a folder gets as far as `path`.
    fn leads(&self, from: &Path, path: &Path) -> bool {
        let mut steps = path.ancestors().take_while(|step| *step != from);
        !steps.any(|step| self.is_closed(step) || self.hides(step))
    }

    /// Returns true if all of a folder may be read. Otherwise its parts are added to `grants`.
    fn divide(&self, folder: &Path, is_inside: bool, grants: &mut Grants) -> bool {
        let is_inside = is_inside || self.roots.iter().any(|root| root == folder);
        let holds_state = self.closed.iter().any(|path| path.parent() == Some(folder));
        // What cannot be listed may hold anything.
        let Ok(listing) = fs::read_dir(folder) else {
            return false;
        };
        let (mut entries, mut is_whole) = (Vec::new(), true);
        for entry in listing {
            let Ok((kind, entry)) = entry.and_then(|entry| Ok((entry.file_type()?, entry))) else {
                is_whole = false;
                continue;
            };
            let name = entry.file_name();
            let is_plain = !kind.is_dir() && !holds_state && !starts_with_a_dot(&name);
            if kind.is_symlink() {
                continue;
            } else if is_plain || self.is_whole(&entry.path(), kind.is_dir(), is_inside, grants) {
                entries.push(Entry {
                    name,
                    inode: entry.ino(),
                    is_folder: kind.is_dir(),
                });
            } else {
                is_whole = false;
            }
        }
        if !is_whole {
            let folder = folder.to_owned();
            grants.split.push(Split { folder, entries });
        }
        is_whole
    }

    fn is_whole(&self, path: &Path, is_folder: bool, inside: bool, grants: &mut Grants) -> bool {
        if self.is_closed(path) || (inside && is_hidden(path)) {
            grants.withheld.insert(path.to_owned());
            return false;
        }
        let needs_a_look = is_folder && ((inside && !is_packages(path)) || self.lies_above(path));
        !needs_a_look || self.is_opened(path) || self.divide(path, inside, grants)
    }

    fn lies_above(&self, folder: &Path) -> bool {
        let mut guarded = self.roots.iter().chain(&self.closed);
        guarded.any(|path| path.starts_with(folder))
    }

    fn is_closed(&self, path: &Path) -> bool {
        self.closed.iter().any(|closed| closed == path)
    }

    fn is_opened(&self, path: &Path) -> bool {
        self.opened.iter().any(|opened| path.starts_with(opened))
    }
}

impl Grants {
    /// Every path that may be read whole.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let parts = self.split.iter().flat_map(|Split { folder, entries }| {
            entries.iter().map(|entry| folder.join(&entry.name))
        });
        self.whole.iter().cloned().chain(parts)
    }
}

/// A path with its links resolved, as far as it exists.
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
    let is_environment = || {
        ENVIRONMENT_MARKS
            .iter()
            .any(|mark| path.join(mark).exists())
    };
    path.file_name().is_some_and(starts_with_a_dot) && !is_environment()
}

fn is_packages(path: &Path) -> bool {
    PACKAGE_FOLDERS.iter().any(|name| path.ends_with(name))
}
