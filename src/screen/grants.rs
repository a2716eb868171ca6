//! What a screen leaves open, in the terms of a sandbox that can grant and never deny.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use super::{
    Screen, environment_parents, is_environment, is_hidden, is_packages, starts_with_a_dot,
};
use crate::task;

/// Enough folders at one depth to be worth threads.
const MANY_FOLDERS: usize = 64;

#[derive(Default)]
pub struct Grants {
    pub whole: Vec<PathBuf>,
    /// The folders that are granted entry by entry.
    pub split: Vec<Split>,
    /// What is out of reach in those folders.
    pub withheld: BTreeSet<PathBuf>,
}

#[derive(PartialEq)]
pub struct Split {
    pub folder: PathBuf,
    /// Each may be read whole. No symlink is among them, because access is decided by where it leads.
    pub entries: Vec<Entry>,
}

#[derive(PartialEq)]
pub struct Entry {
    pub name: OsString,
    /// A grant holds for the file and not for its name, so a replaced file must compare as changed.
    inode: u64,
    pub is_folder: bool,
}

/// One folder, before it is known what its subfolders hold.
#[derive(Default)]
struct Listing {
    entries: Vec<Entry>,
    withheld: Vec<PathBuf>,
    /// Those of them that may hold environments.
    hidden_folders: Vec<PathBuf>,
    /// The subfolders to look into, each with whether it lies in a root.
    below: Vec<(PathBuf, bool)>,
}

impl Screen {
    /// How to let a command read `paths` and nothing that is out of reach. A hidden path that is
    /// itself among them, such as a toolkit in `.deps`, is granted.
    pub fn grants(&self, paths: &[PathBuf]) -> Grants {
        let real: BTreeSet<PathBuf> = paths.iter().flat_map(fs::canonicalize).collect();
        let mut grants = Grants::default();
        let mut walked: Vec<&Path> = Vec::new();
        for path in &real {
            let is_inside = self.root_of(path).is_some() && !self.hides(path);
            let is_reached = |from: &&Path| path.starts_with(from) && self.leads(from, path);
            if self.is_opened(path) {
                grants.whole.push(path.clone());
            } else if walked.iter().any(is_reached) {
                continue;
            } else if path.is_dir() && self.needs_a_look(path, is_inside) {
                walked.push(path);
                self.divide(path, is_inside, &mut grants);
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

    /// Grants a tree file by file, since a whole folder would include a hidden file made in it later.
    fn divide(&self, top: &Path, is_inside: bool, grants: &mut Grants) {
        let (mut listed, mut withheld, mut hidden_folders) = (Vec::new(), Vec::new(), Vec::new());
        let mut level = vec![(top.to_owned(), is_inside)];
        while !level.is_empty() {
            let list = |(folder, is_inside): &(PathBuf, bool)| self.list(folder, *is_inside);
            let listings = match level.len() < MANY_FOLDERS {
                true => level.iter().map(list).collect(),
                false => task::on_threads(task::cores(), &level, list),
            };
            for ((folder, _), listing) in std::mem::take(&mut level).into_iter().zip(listings) {
                // A folder that cannot be listed may hold hidden files.
                let Some(listing) = listing else {
                    withheld.push(folder);
                    continue;
                };
                level.extend(listing.below);
                withheld.extend(listing.withheld);
                hidden_folders.extend(listing.hidden_folders);
                listed.push((folder, listing.entries));
            }
        }

        let folders = listed.iter().map(|(folder, _)| folder);
        let partial: HashSet<PathBuf> = folders.chain(&withheld).cloned().collect();
        for (folder, mut entries) in listed {
            entries.retain(|own| !own.is_folder || !partial.contains(&*folder.join(&own.name)));
            grants.split.push(Split { folder, entries });
        }
        let parents = hidden_folders
            .iter()
            .flat_map(|folder| environment_parents(folder));
        for entry in parents.flat_map(fs::read_dir).flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && is_environment(&entry.path()) {
                self.divide(&entry.path(), true, grants);
            }
        }
        grants.withheld.extend(withheld);
    }

    fn list(&self, folder: &Path, is_inside: bool) -> Option<Listing> {
        let is_inside = is_inside || self.roots.iter().any(|root| root == folder);
        let is_above = self.lies_above(folder);
        let mut listing = Listing::default();
        for entry in fs::read_dir(folder).ok()? {
            let entry = entry.ok()?;
            let (name, kind) = (entry.file_name(), entry.file_type());
            // An entry without a type has just been deleted.
            let Some(kind) = kind.ok().filter(|kind| !kind.is_symlink()) else {
                continue;
            };
            if kind.is_dir() || is_above || starts_with_a_dot(&name) {
                let path = folder.join(&name);
                let is_closed = is_above && self.is_closed(&path);
                let is_dotted = starts_with_a_dot(&name) && (!kind.is_dir() || is_hidden(&path));
                if is_closed || (is_inside && is_dotted) {
                    listing
                        .hidden_folders
                        .extend((kind.is_dir() && !is_closed).then(|| path.clone()));
                    listing.withheld.push(path);
                    continue;
                }
                if kind.is_dir() && self.needs_a_look(&path, is_inside) {
                    listing.below.push((path, is_inside));
                }
            }
            listing.entries.push(Entry {
                name,
                inode: entry.ino(),
                is_folder: kind.is_dir(),
            });
        }
        Some(listing)
    }

    fn needs_a_look(&self, folder: &Path, is_inside: bool) -> bool {
        ((is_inside && !is_packages(folder)) || self.lies_above(folder)) && !self.is_opened(folder)
    }

    /// Whether a folder is or holds a root, or holds something closed. This is asked of every
    /// folder, and comparing bytes is several times faster than comparing paths.
    fn lies_above(&self, folder: &Path) -> bool {
        let start = folder.as_os_str().as_encoded_bytes();
        let mut guarded = self.roots.iter().chain(&self.closed);
        guarded.any(|path| {
            path.as_os_str().as_encoded_bytes().starts_with(start) && path.starts_with(folder)
        })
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
