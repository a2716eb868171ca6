//! The files of a corpus, bundled or mounted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use regex::Regex;

use super::manual::Document;
use super::page::Page;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::mounts::{BUNDLED, Layout, Mount, PAGE_FOLDERS};
use crate::screen::Screen;
use crate::{embedded, files, task, text};

/// The most that a diff, a file of a bundle or a ledger may have.
pub const LARGE_FILE_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Corpus {
    pub name: String,
    /// The user's own source, which DCU work ranks first.
    pub local: bool,
    /// `None` for the bundled corpus.
    pub root: Option<PathBuf>,
    /// It is a folder of documents, and no knowledge base.
    pub is_manual: bool,
    /// The files of a manual that were read last. One may hold hundreds of sections.
    documents: Mutex<BTreeMap<String, Arc<Document>>>,
    /// For a copy that `corpus add` made.
    commit: Option<String>,
    repository: OnceLock<Option<Mutex<git2::Repository>>>,
    page_bytes: usize,
    /// Keeps a corpus that lies in the workspace from exposing the workspace's hidden files, and a
    /// manual from exposing its own.
    pub screen: Screen,
}

impl Corpus {
    pub fn bundled() -> Self {
        Self {
            name: BUNDLED.to_owned(),
            ..Self::default()
        }
    }

    pub fn mounted(mount: &Mount, config: &Config) -> Result<Self> {
        let Layout { root, is_manual } = mount.layout()?;
        // Any text passes for a document, so a link must not lead to a manual's own hidden files.
        let screen = (config.screen_around(&mount.folder)).over(is_manual.then_some(&root));
        Ok(Self {
            name: mount.name.clone(),
            local: mount.local,
            root: Some(root),
            is_manual,
            documents: Mutex::default(),
            commit: mount.commit.clone(),
            repository: OnceLock::new(),
            page_bytes: config.limits.page_bytes,
            screen,
        })
    }

    pub fn page(&self, path: &str) -> Result<Arc<Page>> {
        // The bundled pages never change, and most queries show ten of them.
        static BUNDLED_PAGES: Mutex<BTreeMap<String, Arc<Page>>> = Mutex::new(BTreeMap::new());
        // The comments that tie a bundled page's figures and tables to their data.
        static MARKS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?s)<!--=.*?-->|[\n ]?<!--[^=].*?-->").expect("a fixed pattern")
        });
        if self.root.is_some() {
            return Page::parse(path, &self.text(path)?).map(Arc::new);
        }
        let mut pages = task::lock(&BUNDLED_PAGES);
        if !pages.contains_key(path) {
            let page = Page::parse(path, &MARKS.replace_all(&self.text(path)?, ""))?;
            pages.insert(path.to_owned(), Arc::new(page));
        }
        Ok(Arc::clone(&pages[path]))
    }

    pub fn document(&self, path: &str) -> Result<Arc<Document>> {
        const MOST_KEPT_BYTES: usize = 32 << 20;
        const MOST_KEPT: usize = 256;
        if let Some(kept) = task::lock(&self.documents).get(path) {
            return Ok(Arc::clone(kept));
        }
        let document = Arc::new(Document::parse(path, &self.text(path)?)?);
        let mut kept = task::lock(&self.documents);
        let bytes: usize = kept.values().map(|document| document.bytes()).sum();
        if bytes > MOST_KEPT_BYTES || kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(path.to_owned(), Arc::clone(&document));
        Ok(document)
    }

    pub fn text(&self, path: &str) -> Result<String> {
        text::decode_exactly(&self.read(path, self.page_bytes)?).map_err(Error::bad_input)
    }

    pub fn large_text(&self, path: &str) -> Result<String> {
        text::decode_exactly(&self.large_bytes(path)?).map_err(Error::bad_input)
    }

    pub fn large_bytes(&self, path: &str) -> Result<Vec<u8>> {
        self.read(path, self.page_bytes.max(LARGE_FILE_BYTES))
    }

    /// Reads a mounted file into a buffer that can be reused, and tells only whether it could.
    /// A symlink is followed only if it stays inside the corpus.
    pub fn read_into(&self, path: &str, max_bytes: usize, buffer: &mut Vec<u8>) -> bool {
        let root = self.root.as_ref().filter(|_| files::is_plain_path(path));
        root.and_then(|root| files::read_within(root, Path::new(path), max_bytes, buffer).ok())
            .is_some_and(|real| !self.screen.hides(&real))
    }

    pub fn has(&self, path: &str) -> bool {
        match &self.root {
            Some(root) => root.join(path).exists(),
            None => embedded::KNOWLEDGE.contains(path),
        }
    }

    /// Where a file is, with the commit that holds it or else a digest of its content; and whether
    /// it has uncommitted edits.
    pub fn cite(&self, path: &str, anchor: Option<&str>) -> (String, bool) {
        let Some(root) = &self.root else {
            let version = env!("CARGO_PKG_VERSION");
            return (format!("knowledge/{path}, Warpsmith {version}"), false);
        };
        let mut place = root.join(path).display().to_string();
        place.extend(anchor.map(|anchor| format!("#{anchor}")));
        let find = || self.version(root, path);
        let (version, uncommitted) = match self.is_manual.then(|| self.document(path)) {
            Some(Ok(document)) => document.version.get_or_init(find).clone(),
            _ => find(),
        };
        (format!("{place}, {version}"), uncommitted)
    }

    fn version(&self, root: &Path, path: &str) -> (String, bool) {
        if let Some(commit) = &self.commit {
            return (format!("commit {commit}"), false);
        }
        let content = self.text(path).unwrap_or_default();
        let by_digest = format!("version {}", &text::digest([&content])[..12]);
        match self.committed(root, path) {
            Some((head, Some(old))) if old == content => (format!("commit {head}"), false),
            Some((head, _)) => {
                let edited = format!("{by_digest}, with uncommitted edits after commit {head}");
                (edited, true)
            }
            None => (by_digest, false),
        }
    }

    fn read(&self, path: &str, max_bytes: usize) -> Result<Vec<u8>> {
        let Some(root) = &self.root else {
            let file = embedded::KNOWLEDGE.get_file(path);
            let file = file.ok_or_else(|| Error::bad_input(format!("there is no {path}")))?;
            return Ok(file.contents().to_vec());
        };
        let mut bytes = Vec::new();
        if self.read_into(path, max_bytes, &mut bytes) {
            return Ok(bytes);
        }
        // Reading it again step by step is slower, but finds out what is wrong.
        self.screen.admit(&root.join(path), path)?;
        let real = files::resolve_within(root, path, "the corpus")?;
        if !real.is_file() {
            let why = "is a linked or unreadable folder, or no regular file";
            return Err(Error::bad_input(format!("{} {why}", text::quote(path))));
        }
        files::read_bytes(&real, max_bytes, "page_bytes")
    }

    /// The head of the repository that tracks this corpus, and the file's text there.
    fn committed(&self, root: &Path, path: &str) -> Option<(git2::Oid, Option<String>)> {
        let repository = self.repository.get_or_init(|| {
            let top = root.ancestors().find(|above| above.join(".git").exists())?;
            git2::Repository::open(top).ok().map(Mutex::new)
        });
        let repository = task::lock(repository.as_ref()?);
        let inside = root.strip_prefix(repository.workdir()?).ok()?;
        let head = repository.head().ok()?.peel_to_commit().ok()?;
        let tree = head.tree().ok()?;
        let tracked = |path: &str| tree.get_path(&inside.join(path)).ok();
        match self.is_manual {
            true => tracked(path)?,
            false => PAGE_FOLDERS.into_iter().find_map(tracked)?,
        };
        let blob = tracked(path).and_then(|entry| repository.find_blob(entry.id()).ok());
        Some((head.id(), blob.map(|blob| text::decode(blob.content()))))
    }
}
