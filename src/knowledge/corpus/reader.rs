//! A corpus, bundled or mounted: which pages it has, and how its files are read.
//!
//! The pages are the Markdown files under `wiki/` and `sources/`. Nothing here writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::UNIX_EPOCH;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::knowledge::Page;
use crate::mounts::{BUNDLED, Mount, PAGE_FOLDERS};
use crate::screen::Screen;
use crate::{embedded, files, task, text};

/// The most that a diff, a file of a bundle or a ledger may have.
pub const LARGE_FILE_BYTES: usize = 256 << 20;

const PAGE_ENDINGS: [&str; 2] = ["md", "markdown"];

pub struct Corpus {
    pub name: String,
    /// The user's own source, which DCU work ranks first.
    pub local: bool,
    /// `None` for the bundled corpus.
    pub root: Option<PathBuf>,
    /// For a copy that `corpus add` made.
    commit: Option<String>,
    repository: OnceLock<Option<Mutex<git2::Repository>>>,
    page_bytes: usize,
    /// A corpus in the workspace is no way to its hidden files.
    screen: Screen,
}

/// A file, and something that changes whenever it does.
pub struct Stamp {
    pub path: String,
    pub state: [u64; 3],
}

/// Which state of a file a citation refers to.
pub struct Version {
    pub text: String,
    pub uncommitted: bool,
}

impl Corpus {
    pub fn bundled() -> Self {
        Self {
            name: BUNDLED.to_owned(),
            local: false,
            root: None,
            commit: None,
            repository: OnceLock::new(),
            page_bytes: usize::MAX,
            screen: Screen::default(),
        }
    }

    pub fn mounted(mount: &Mount, config: &Config) -> Result<Self> {
        Ok(Self {
            name: mount.name.clone(),
            local: mount.local,
            root: Some(mount.root()?),
            commit: mount.commit.clone(),
            repository: OnceLock::new(),
            page_bytes: config.limits.page_bytes,
            screen: config.screen_around(&mount.folder),
        })
    }

    /// The pages. `entering` sees each folder before anything in it is looked at. A folder that
    /// cannot be read, or is a symlink, counts as a page, so that it is reported.
    pub fn scan(&self, mut entering: impl FnMut(&Path)) -> Vec<Stamp> {
        let is_markdown = |path: &Path| without_page_ending(&path.to_string_lossy()).is_some();
        let Some(root) = &self.root else {
            let files = PAGE_FOLDERS
                .iter()
                .flat_map(|folder| embedded::files(&embedded::KNOWLEDGE, folder));
            let stamps = files
                .filter(|(path, _)| is_markdown(path))
                .map(|(path, bytes)| Stamp {
                    path: path.to_string_lossy().into_owned(),
                    state: [bytes.len() as u64, crc32fast::hash(bytes).into(), 0],
                });
            return stamps.collect();
        };
        entering(root);
        entering(&root.join("data"));
        let mut stamps = Vec::new();
        let mut pending: Vec<String> = (PAGE_FOLDERS.iter().filter(|top| root.join(top).is_dir()))
            .map(|top| (*top).to_owned())
            .collect();
        while let Some(folder) = pending.pop() {
            entering(&root.join(&folder));
            let Ok(entries) = std::fs::read_dir(root.join(&folder)) else {
                stamps.push(Stamp {
                    path: folder,
                    state: [0; 3],
                });
                continue;
            };
            for entry in entries.flatten() {
                let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
                let is_hidden = crate::screen::starts_with_a_dot(&entry.file_name());
                let state = match entry.file_type() {
                    _ if is_hidden && self.hides(&entry.path()) => continue,
                    Ok(kind) if kind.is_dir() => {
                        pending.push(path);
                        continue;
                    }
                    Ok(kind) if kind.is_symlink() && entry.path().is_dir() => [0; 3],
                    _ if !is_markdown(Path::new(&path)) => continue,
                    // Asking by the folder's handle spares the kernel a walk of the whole path.
                    Ok(kind) if kind.is_file() => state_of(entry.metadata()),
                    _ => state_of(entry.path().metadata()),
                };
                stamps.push(Stamp { path, state });
            }
        }
        stamps.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        stamps
    }

    pub fn page(&self, path: &str) -> Result<Arc<Page>> {
        // The bundled pages never change, and most queries show ten of them.
        static BUNDLED_PAGES: Mutex<BTreeMap<String, Arc<Page>>> = Mutex::new(BTreeMap::new());
        if self.root.is_some() {
            return Page::parse(path, &self.text(path)?).map(Arc::new);
        }
        let mut pages = task::lock(&BUNDLED_PAGES);
        if !pages.contains_key(path) {
            let page = Page::parse(path, &without_marks(&self.text(path)?))?;
            pages.insert(path.to_owned(), Arc::new(page));
        }
        Ok(Arc::clone(&pages[path]))
    }

    /// A text file of the corpus. A symlink is followed only if it stays inside.
    pub fn text(&self, path: &str) -> Result<String> {
        self.exact_text(path, self.page_bytes)
    }

    pub fn large_text(&self, path: &str) -> Result<String> {
        self.exact_text(path, self.page_bytes.max(LARGE_FILE_BYTES))
    }

    /// A diff or a source file, whose comments may be in any encoding.
    pub fn code(&self, path: &str) -> Result<String> {
        let bytes = self.read(path, self.page_bytes.max(LARGE_FILE_BYTES))?;
        Ok(text::decode(&bytes))
    }

    /// Whether a real path is out of reach.
    pub fn hides(&self, path: &Path) -> bool {
        self.screen.hides(path)
    }

    fn exact_text(&self, path: &str, max_bytes: usize) -> Result<String> {
        text::decode_exactly(&self.read(path, max_bytes)?).map_err(Error::bad_input)
    }

    fn read(&self, path: &str, max_bytes: usize) -> Result<Vec<u8>> {
        let Some(root) = &self.root else {
            let file = embedded::KNOWLEDGE
                .get_file(path)
                .ok_or_else(|| Error::bad_input(format!("there is no {path}")))?;
            return Ok(file.contents().to_vec());
        };
        let mut bytes = Vec::new();
        if files::is_plain_path(path)
            && files::read_within(root, Path::new(path), max_bytes, &mut bytes)
                .is_ok_and(|real| !self.hides(&real))
        {
            return Ok(bytes);
        }
        // This way is slower, and says what is wrong.
        self.screen.admit(&root.join(path), path)?;
        let real = files::resolve_within(root, path, "the corpus")?;
        if !real.is_file() {
            return Err(Error::bad_input(format!(
                "{} is a linked or unreadable folder, or no regular file",
                text::quote(path)
            )));
        }
        files::read_bytes(&real, max_bytes, "page_bytes")
    }

    pub fn has(&self, path: &str) -> bool {
        match &self.root {
            Some(root) => root.join(path).exists(),
            None => embedded::KNOWLEDGE.contains(path),
        }
    }

    /// Where a file is, for a citation.
    pub fn place(&self, path: &str) -> String {
        match &self.root {
            Some(root) => root.join(path).display().to_string(),
            None => format!("knowledge/{path}"),
        }
    }

    /// The commit that holds a file, else a digest of its content.
    pub fn version(&self, path: &str) -> Version {
        let settled = |text: String| Version {
            text,
            uncommitted: false,
        };
        let Some(root) = &self.root else {
            return settled(format!("Warpsmith {}", env!("CARGO_PKG_VERSION")));
        };
        if let Some(commit) = &self.commit {
            return settled(format!("commit {commit}"));
        }
        let content = self.text(path).unwrap_or_default();
        let digest = || format!("version {}", text::prefix(&text::digest([&content]), 12));
        match self.committed(root, path) {
            Some((commit, Some(old))) if old == content => settled(format!("commit {commit}")),
            Some((commit, _)) => Version {
                text: format!("{}, with uncommitted edits after commit {commit}", digest()),
                uncommitted: true,
            },
            None => settled(digest()),
        }
    }

    /// The head of the repository that tracks this corpus, and the file's text there.
    fn committed(&self, root: &Path, path: &str) -> Option<(git2::Oid, Option<String>)> {
        let repository = self.repository.get_or_init(|| {
            let top = root
                .ancestors()
                .find(|folder| folder.join(".git").exists())?;
            git2::Repository::open(top).ok().map(Mutex::new)
        });
        let repository = task::lock(repository.as_ref()?);
        let inside = root.strip_prefix(repository.workdir()?).ok()?;
        let head = repository.head().ok()?.peel_to_commit().ok()?;
        let tree = head.tree().ok()?;
        PAGE_FOLDERS
            .iter()
            .find_map(|folder| tree.get_path(&inside.join(folder)).ok())?;
        let blob = (tree.get_path(&inside.join(path)).ok())
            .and_then(|entry| repository.find_blob(entry.id()).ok());
        Some((head.id(), blob.map(|blob| text::decode(blob.content()))))
    }
}

/// A page's path without its `.md` or `.markdown`, in any letter case. `None` for any other file.
pub fn without_page_ending(path: &str) -> Option<&str> {
    let (stem, ending) = path.rsplit_once('.')?;
    let is_page = PAGE_ENDINGS
        .iter()
        .any(|own| own.eq_ignore_ascii_case(ending));
    is_page.then_some(stem)
}

/// What changes whenever the file does.
pub fn state_of(file: std::io::Result<std::fs::Metadata>) -> [u64; 3] {
    file.map_or([0; 3], |found| {
        let modified = found
            .modified()
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        [
            found.len(),
            modified.unwrap_or_default().as_nanos() as u64,
            changed(&found),
        ]
    })
}

/// Unlike the time of modification, this cannot be set back, as `cp -p` and `tar` do.
#[cfg(unix)]
fn changed(file: &std::fs::Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    (file.ctime() as u64)
        .wrapping_mul(1_000_000_000)
        .wrapping_add(file.ctime_nsec() as u64)
}

#[cfg(not(unix))]
fn changed(_: &std::fs::Metadata) -> u64 {
    0
}

/// A bundled page without the comments that tie its figures and tables to their data.
fn without_marks(page: &str) -> String {
    let mut pieces = page.split("<!--");
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let Some((comment, after)) = piece.split_once("-->") else {
            return page.into();
        };
        if !comment.starts_with('=') {
            let kept = out.strip_suffix(['\n', ' ']).map_or(out.len(), str::len);
            out.truncate(kept);
        }
        out += after;
    }
    out
}
