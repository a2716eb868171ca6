//! Reads the commits of a range, and what each did to the kernel paths.

use std::path::Path;

use git2::{Commit, DiffFormat, DiffOptions, Error, FileMode, Repository};

use crate::files;
use crate::knowledge::corpus::bundles;

/// A larger file is generated, and stays out of a bundle's snapshot.
const SNAPSHOT_BYTES: usize = 1 << 20;

pub struct Change {
    pub paths: Vec<String>,
    pub diff: Vec<u8>,
    /// The changed text files as the commit left them.
    pub snapshot: Vec<(String, Vec<u8>)>,
}

/// Oldest first. It follows first parents, so a merge stands for its whole branch.
pub fn commits<'a>(repository: &'a Repository, range: &str) -> Result<Vec<Commit<'a>>, Error> {
    let mut walk = repository.revwalk()?;
    let commit = |name| repository.revparse_single(name)?.peel_to_commit();
    let (from, to) = range.split_once("..").unwrap_or(("", range));
    walk.push(commit(if to.is_empty() { "HEAD" } else { to })?.id())?;
    if !from.is_empty() {
        walk.hide(commit(from)?.id())?;
    }
    walk.simplify_first_parent()?;
    walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
    walk.map(|id| repository.find_commit(id?)).collect()
}

/// `None` if the commit touches no kernel path or, where there are none, no source file.
pub fn of(
    repository: &Repository,
    commit: &Commit,
    kernel_paths: &[String],
) -> Result<Option<Change>, Error> {
    let parent = match commit.parent_count() {
        1.. => Some(commit.parent(0)?.tree()?),
        0 if commit.header_field_bytes("parent").is_err() => None,
        0 => return Err(Error::from_str("this shallow copy lacks its parent")),
    };
    let (tree, mut only_changed) = (commit.tree()?, DiffOptions::new());
    let whole = repository.diff_tree_to_tree(parent.as_ref(), Some(&tree), None)?;
    let is_kernel = |path: &&str| match kernel_paths {
        [] => bundles::is_code(path),
        listed => listed.iter().any(|top| Path::new(path).starts_with(top)),
    };
    let changed = (whole.deltas()).filter_map(|delta| delta.new_file().path()?.to_str());
    let paths: Vec<String> = changed.filter(is_kernel).map(str::to_owned).collect();
    if paths.is_empty() {
        return Ok(None);
    }

    for path in &paths {
        only_changed.disable_pathspec_match(true).pathspec(path);
    }
    let mut part =
        repository.diff_tree_to_tree(parent.as_ref(), Some(&tree), Some(&mut only_changed))?;
    let (mut diff, mut snapshot) = (Vec::new(), Vec::new());
    part.find_similar(None)?;
    part.print(DiffFormat::Patch, |_, _, line| {
        diff.extend(Some(line.origin() as u8).filter(|sign| b"+- ".contains(sign)));
        diff.extend(line.content());
        true
    })?;
    for file in part.deltas().map(|delta| delta.new_file()) {
        if let Some(path) = file.path().and_then(Path::to_str)
            && matches!(file.mode(), FileMode::Blob | FileMode::BlobExecutable)
            && let blob = repository.find_blob(file.id())?
            && (files::is_plain_path(path) && blob.size() <= SNAPSHOT_BYTES && !blob.is_binary())
        {
            snapshot.push((path.to_owned(), blob.content().to_vec()));
        }
    }
    Ok(Some(Change {
        paths,
        diff,
        snapshot,
    }))
}
