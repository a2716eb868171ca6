//! Which corpora are mounted: those that `corpus add` remembered, then those of the settings.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::config::Config;
pub use crate::config::Mount;
use crate::error::{Error, IoContext, Result};
use crate::{files, text};

pub const BUNDLED: &str = "warpsmith";
pub const PAGE_FOLDERS: [&str; 2] = ["wiki", "sources"];
/// A corpus's own repository map.
pub const INDEX: &str = "index.json";
pub const NO_DOCUMENTS: &str = "no Markdown, reStructuredText or HTML file";
const LIST_VERSION: u32 = 1;

/// `corpora.json`, in the data folder.
#[derive(Serialize, Deserialize)]
pub struct List {
    version: u32,
    pub corpora: Vec<Remembered>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Remembered {
    pub name: String,
    pub origin: Origin,
    /// Absolute, or relative to the data folder.
    pub folder: PathBuf,
    pub url: Option<String>,
    pub commit: Option<String>,
    pub local: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The user's folder, read where it is.
    #[default]
    Folder,
    /// Our copy of a git repository.
    Clone,
    Import,
}

/// How a mounted folder is read.
pub struct Layout {
    pub root: PathBuf,
    /// It is a folder of documents, and no knowledge base.
    pub is_manual: bool,
}

/// That of a manual's file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Markdown,
    Rst,
    Html,
}

/// The mounts and, if the list of remembered ones cannot be read, why those are missing. A later
/// mount replaces an earlier one of the same name.
pub fn available(config: &Config) -> Result<(Vec<Mount>, Option<String>)> {
    let (remembered, unlisted) = match List::read(config) {
        Ok(list) => (list.corpora, None),
        Err(error) => (Vec::new(), Some(error.message)),
    };
    let remembered = remembered.into_iter().map(|corpus| Mount {
        name: corpus.name,
        folder: config.data.join(corpus.folder),
        local: corpus.local,
        commit: corpus.commit,
        remembered: true,
    });
    let mut mounts: Vec<Mount> = Vec::new();
    for mount in remembered.chain(config.corpora.iter().cloned()) {
        check_name(&mount.name)?;
        mounts.retain(|earlier| earlier.name != mount.name);
        mounts.push(mount);
    }
    Ok((mounts, unlisted))
}

pub fn list_file(config: &Config) -> PathBuf {
    config.data.join("corpora.json")
}

/// A name becomes a folder, and the first part of `corpus:id`.
pub fn check_name(name: &str) -> Result<()> {
    let has_separator = name.contains([':', '/', '\\', '\0']);
    if name == BUNDLED || name.is_empty() || name.starts_with('.') || has_separator {
        return Err(Error::bad_input(format!(
            "corpus {}: a name cannot be empty or `{BUNDLED}`, start with a dot, or hold `:` or a slash",
            text::quote(name)
        )));
    }
    Ok(())
}

/// The folder that holds the pages' folders: this one, or its `knowledge/`.
pub fn root_of(folder: &Path) -> Result<PathBuf> {
    let mut roots = [folder.to_owned(), folder.join("knowledge")].into_iter();
    let why = match roots.find(|root| PAGE_FOLDERS.iter().any(|pages| root.join(pages).is_dir())) {
        Some(root) => return root.canonicalize().at(&root),
        None if folder.is_dir() => "has no wiki/ or sources/ folder",
        None => "is not a folder",
    };
    Err(Error::bad_input(format!("{} {why}", folder.display())))
}

/// Whether a file or folder is hidden, holds packages, or is one that Sphinx or a browser puts
/// around a text.
pub fn is_beside_a_manual(path: &Path) -> bool {
    const NAMES: &str = "node_modules site-packages _modules _static _templates genindex.html \
        py-modindex.html";
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // A browser saves the scripts and frames of PAGE.html in PAGE_files.
    let is_saved = |page: &str| {
        let is_there = |ending| path.with_file_name(format!("{page}.{ending}")).is_file();
        ["html", "htm"].into_iter().any(is_there)
    };
    name.starts_with('.')
        || NAMES.split(' ').any(|own| own == name)
        || name.strip_suffix("_files").is_some_and(is_saved)
}

impl Layout {
    pub fn of(folder: &Path) -> Result<Self> {
        let is_document = |file: PathBuf| Format::of(&file.to_string_lossy()).is_some();
        let (root, is_manual) = match root_of(folder) {
            Ok(root) if holds_pages(&root) || has_map(&root) => (root, false),
            _ if files_under(folder).any(is_document) => (folder.canonicalize().at(folder)?, true),
            Err(error) if folder.is_dir() => {
                return Err(Error::bad_input(format!(
                    "{}, and {NO_DOCUMENTS}",
                    error.message
                )));
            }
            root => (root?, false),
        };
        Ok(Self { root, is_manual })
    }
}

/// Any project may have a `wiki/` or `sources/`. Those of a knowledge base hold a page with an id.
/// The front matter is not parsed, so that a page with a mistake in it counts, and is reported.
fn holds_pages(root: &Path) -> bool {
    let has_id = |file: PathBuf| {
        let head = head_of(&file);
        let front = (head.strip_prefix("---")).and_then(|rest| rest.split("\n---").next());
        let pairs = front.unwrap_or_default().split(['\n', '{', ',']);
        let mut keys = pairs.filter_map(|pair| Some(pair.split_once(':')?.0));
        keys.any(|key| key.trim_matches(['"', '\'', ' ']) == "id")
    };
    let files = (PAGE_FOLDERS.iter()).flat_map(|pages| files_under(&root.join(pages)));
    let is_markdown =
        |file: &PathBuf| Format::of(&file.to_string_lossy()) == Some(Format::Markdown);
    files.filter(is_markdown).any(has_id)
}

/// A knowledge base may bring repositories before it has pages. A web site's `index.json` has none.
fn has_map(root: &Path) -> bool {
    head_of(&root.join(INDEX)).contains("\"frameworks\":")
}

/// Empty if it is no regular file, or cannot be read.
fn head_of(file: &Path) -> String {
    const BYTES: u64 = 64 << 10;
    let mut head = Vec::new();
    if file.is_file() {
        let _ = std::fs::File::open(file).map(|own| own.take(BYTES).read_to_end(&mut head));
    }
    text::decode(&head)
}

fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(folder).min_depth(1).into_iter();
    let entries = entries.filter_entry(|entry| !is_beside_a_manual(entry.path()));
    let paths = entries.flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.is_file())
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "md" | "markdown" | "mdx" => Some(Self::Markdown),
            "rst" => Some(Self::Rst),
            "html" | "htm" | "xhtml" => Some(Self::Html),
            _ => None,
        }
    }
}

impl Mount {
    pub fn layout(&self) -> Result<Layout> {
        Layout::of(&self.folder).map_err(|error| error.context(format!("corpus {}", self.name)))
    }
}

impl List {
    pub fn read(config: &Config) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let file = list_file(config);
        if file.symlink_metadata().is_err() {
            let (version, corpora) = (LIST_VERSION, Vec::new());
            return Ok(Self { version, corpora });
        }
        let name = file.display().to_string();
        let damaged = |error: Error| {
            Error::unavailable(format!(
                "the list of added corpora cannot be read ({error}), and was left as it is. Mend it, \
                 or move it away and add the corpora again; their files are untouched."
            ))
        };
        let json = config.read_manifest(&file).map_err(damaged)?;
        let Versioned { version } = files::parse_json(&name, &json).map_err(damaged)?;
        if version != LIST_VERSION {
            let why = format!("{name} has format {version}, which needs a newer Warpsmith");
            return Err(Error::unavailable(why));
        }
        let list: Self = files::parse_json(&name, &json).map_err(damaged)?;
        let named = (list.corpora.iter()).try_for_each(|corpus| check_name(&corpus.name));
        named.map_err(|error| damaged(error.context(&name)))?;
        Ok(list)
    }

    pub fn write(&self, config: &Config) -> Result<()> {
        let json = serde_json::to_vec_pretty(self).map_err(|e| Error::bad_input(e.to_string()))?;
        files::write_atomically(&list_file(config), &json)
    }
}
