//! The files of one repository at one commit, and how a line of them is cited.
//!
//! A clone is read straight from its git objects. Nothing is checked out, so a symlink in it cannot
//! lead to a file of this machine.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{ErrorCode, FileMode, ObjectType, Oid, Repository, TreeWalkMode, TreeWalkResult};
use walkdir::WalkDir;

use super::repo::Repo;
use crate::error::{Error, IoContext, Result};
use crate::files::{self, FileLock};
use crate::provenance::{self, Provenance, Tier};
use crate::task::Task;
use crate::text;

/// Larger files are generated or data, not kernels.
const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Snapshot {
    pub repo: Repo,
    /// `None` for a local folder that is not a git repository.
    pub commit: Option<String>,
    /// Why an update failed, so that this is the older clone.
    pub failed_update: Option<Error>,
    /// Sorted by path.
    pub(super) files: Vec<File>,
    /// Where the files are: in git, or else in this folder.
    objects: Option<Repository>,
    folder: PathBuf,
    /// Keeps a cached clone from being replaced.
    pub(super) _reading: Option<FileLock>,
}

pub struct File {
    pub path: String,
    /// In a working tree: it differs from the commit, or is not in it.
    uncommitted: bool,
    blob: Option<Oid>,
}

impl Snapshot {
    pub(super) fn of_commit(objects: Repository, reference: &str) -> Result<Self> {
        let mut snapshot = list(&objects, reference).map_err(damaged)?;
        snapshot.objects = Some(objects);
        Ok(snapshot)
    }

    pub(super) fn of_folder(root: &Path) -> Self {
        let entries = (WalkDir::new(root).into_iter()).filter_entry(|e| e.file_name() != ".git");
        let plain = (entries.flatten()).filter(|entry| entry.file_type().is_file());
        let files = plain.filter_map(|entry| File::on_disk(root, entry.path(), false));
        Self::new(None, files.collect(), root)
    }

    /// A folder as it is now, without what git ignores. One that no repository tracks is taken whole.
    pub(super) fn of_working_tree(folder: &Path) -> Result<Self> {
        let root = folder.canonicalize().at(folder)?;
        let Ok(repository) = Repository::discover(&root) else {
            return Ok(Self::of_folder(&root));
        };
        let top = repository.workdir().unwrap_or(&root);
        let mut options = git2::StatusOptions::new();
        options.include_unmodified(true).exclude_submodules(true);
        options.include_untracked(true).recurse_untracked_dirs(true);
        let statuses = (repository.statuses(Some(&mut options)))
            .map_err(|error| Error::machine(error.message()).context(root.display()))?;
        let files = Vec::from_iter(statuses.iter().filter_map(|entry| {
            let full = top.join(entry.path().ok()?);
            let is_plain = full.canonicalize().is_ok_and(|real| real == full) && full.is_file();
            File::on_disk(&root, &full, !entry.status().is_empty()).filter(|_| is_plain)
        }));
        if files.is_empty() {
            return Ok(Self::of_folder(&root));
        }
        let commit = repository.head().ok().and_then(|head| head.target());
        Ok(Self::new(commit, files, &root))
    }

    /// Those of the repository's kernel paths that exist; none if they take in everything.
    pub fn kernel_paths(&self) -> Vec<String> {
        let listed =
            (self.repo.kernel_paths.iter()).flat_map(|path| files::relative_path(path, ""));
        let exists = |path: &String| self.files.iter().any(|file| file.is_within(path));
        let paths = (listed.filter(exists)).map(|path| (!path.is_empty()).then_some(path));
        paths.collect::<Option<_>>().unwrap_or_default()
    }

    /// With no paths, all files.
    pub fn files_within(&self, paths: &[String]) -> Vec<&File> {
        let is_within = |file: &&File| paths.is_empty() || paths.iter().any(|p| file.is_within(p));
        self.files.iter().filter(is_within).collect()
    }

    /// The names directly inside a folder; those of folders end in a slash.
    pub fn entries(&self, folder: &str) -> Vec<&str> {
        let inside = self.files.iter().filter_map(|file| file.below(folder));
        let mut names = Vec::from_iter(inside.filter_map(|rest| rest.split_inclusive('/').next()));
        names.dedup();
        names
    }

    /// A file's text, or a folder's entries.
    pub fn read(&self, path: &str) -> Result<String> {
        let Some(file) = self.file(path) else {
            let (entries, paths) = (self.entries(path), self.files.iter().map(|file| &file.path));
            if entries.is_empty() {
                let context = format!("{} (symlinks are not followed)", self.repo.id);
                return Err(Error::unknown("path", path, paths).context(context));
            }
            return Ok(entries.join("\n"));
        };
        let why = "is binary, huge, or absent from this copy";
        (self.text(file)?).ok_or_else(|| Error::bad_input(format!("{} {why}", text::quote(path))))
    }

    /// `None` if the file is binary, huge or absent.
    pub fn text(&self, file: &File) -> Result<Option<String>> {
        let text = (self.bytes(file, MAX_FILE_BYTES)?).map(|bytes| text::decode(&bytes));
        Ok(text.filter(|text| !text.contains('\0')))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| &*file.path)
    }

    /// Writes a commit's files into a new folder. Symlinks, and what a partial copy lacks, are left out.
    pub fn write_to(
        &self,
        folder: &Path,
        is_wanted: impl Fn(&str) -> bool,
        task: &Task,
    ) -> Result<()> {
        let count = task.count(self.files.len(), "files");
        task.report("writing the files");
        for file in &self.files {
            task.check()?;
            count.add(1);
            if file.blob.is_some()
                && is_wanted(&file.path)
                && files::is_plain_path(&file.path)
                && let Some(bytes) = self.bytes(file, usize::MAX)?
            {
                let path = folder.join(&file.path);
                path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
                fs::write(&path, bytes).at(&path)?;
            }
        }
        Ok(())
    }

    pub fn is_uncommitted(&self, path: &str) -> bool {
        self.file(path).is_some_and(|file| file.uncommitted)
    }

    /// An edited file is not at its commit, so its link is to the folder.
    pub fn permalink(&self, path: &str, line: usize) -> String {
        let commit = (self.commit.as_deref()).filter(|_| !self.is_uncommitted(path));
        self.repo.permalink(commit, path, line)
    }

    pub fn provenance(&self, path: &str, line: usize, for_amd: bool) -> Provenance {
        let Repo { id, repo, .. } = &self.repo;
        let name = if repo.is_empty() { id } else { repo };
        let version = (self.commit.as_deref()).unwrap_or("an unversioned local copy");
        let mut citation = format!("{name}, {path}:{line}, at {version}");
        let uncommitted = self.is_uncommitted(path);
        citation.extend(uncommitted.then_some(", with uncommitted edits"));
        Provenance::new(citation, self.tier(path), for_amd, uncommitted)
    }

    /// In a repository that serves both vendors, the path says which a file is for.
    pub(super) fn tier(&self, path: &str) -> Tier {
        let tags = || self.repo.tags.iter().map(String::as_str);
        let is_amd_only = tags().any(provenance::is_amd) && !tags().any(|tag| tag == "cuda");
        match is_amd_only || provenance::mentions_amd(path) {
            _ if self.repo.local => Tier::Local,
            true => Tier::Upstream,
            false => Tier::Cuda,
        }
    }

    fn new(commit: Option<Oid>, mut files: Vec<File>, folder: &Path) -> Self {
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Self {
            commit: commit.map(|id| id.to_string()),
            files,
            folder: folder.to_owned(),
            ..Self::default()
        }
    }

    fn file(&self, path: &str) -> Option<&File> {
        let at = (self.files).binary_search_by(|file| file.path.as_str().cmp(path));
        Some(&self.files[at.ok()?])
    }

    /// `None` if the file is too large, or a partial copy lists it and does not hold it.
    fn bytes(&self, file: &File, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        let (Some(id), Some(objects)) = (file.blob, &self.objects) else {
            let path = self.folder.join(&file.path);
            let fits = path.metadata().at(&path)?.len() <= max_bytes as u64;
            return fits.then(|| fs::read(&path).at(&path)).transpose();
        };
        match objects.odb().and_then(|all| all.read_header(id)) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Ok((bytes, _)) if bytes > max_bytes => Ok(None),
            _ => (objects.find_blob(id).map_err(damaged)).map(|blob| Some(blob.content().to_vec())),
        }
    }
}

impl File {
    fn on_disk(root: &Path, full: &Path, uncommitted: bool) -> Option<Self> {
        let path = full.strip_prefix(root).ok()?.to_str()?.to_owned();
        Some(Self {
            path,
            uncommitted,
            blob: None,
        })
    }

    /// The rest of the path, if the file is somewhere under `folder`.
    fn below(&self, folder: &str) -> Option<&str> {
        let rest = self.path.strip_prefix(folder)?;
        rest.strip_prefix('/').or(folder.is_empty().then_some(rest))
    }

    /// Whether `path` is this file or a folder above it.
    fn is_within(&self, path: &str) -> bool {
        self.path == path || self.below(path).is_some()
    }
}

fn list(objects: &Repository, reference: &str) -> std::result::Result<Snapshot, git2::Error> {
    let commit = objects.find_reference(reference)?.peel_to_commit()?;
    let (tree, mut files) = (commit.tree()?, Vec::new());
    tree.walk(TreeWalkMode::PreOrder, |folder, entry| {
        let Ok(name) = entry.name() else {
            return TreeWalkResult::Skip;
        };
        if entry.kind() == Some(ObjectType::Blob) && entry.filemode() != i32::from(FileMode::Link) {
            files.push(File {
                path: format!("{folder}{name}"),
                uncommitted: false,
                blob: Some(entry.id()),
            });
        }
        TreeWalkResult::Ok
    })?;
    Ok(Snapshot::new(Some(commit.id()), files, Path::new("")))
}

pub(super) fn damaged(error: git2::Error) -> Error {
    let (why, advice) = (error.message(), "grep it with `update` to clone it again");
    Error::machine(format!("the cached clone cannot be read ({why}): {advice}"))
}
