//! A page's bundle: the folder that holds its diff, its upstream files and where they came from.

use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::entry::Entry;
use super::reader::Corpus;
use crate::error::{Error, Result};
use crate::{files, text};

/// In the order in which the corpora's families name a pull request's diff.
pub const DIFF_NAMES: [&str; 2] = ["review.diff", "diff.patch"];
pub const ORIGIN_NAMES: [&str; 2] = ["ORIGIN.yaml", "PROVENANCE.yaml"];
const CODE_EXTENSIONS: &str = "cu cuh c cc cpp cxx h hpp hxx inl hip ptx s py pyx mlir";

#[derive(Serialize)]
pub struct Bundle {
    path: String,
    /// The diff first.
    pub files: Vec<File>,
}

#[derive(Serialize)]
pub struct File {
    /// Relative to the bundle.
    pub path: String,
    bytes: u64,
}

impl Bundle {
    /// `None` if the page names no bundle, or the corpus does not hold it.
    pub fn of(entry: &Entry, corpus: &Corpus) -> Option<Self> {
        let path = entry.bundle(corpus)?;
        let mut files: Vec<File> = walk(&path, corpus)?.collect();
        files.sort_by_key(|file| (!DIFF_NAMES.contains(&file.path.as_str()), file.path.clone()));
        Some(Self { path, files })
    }

    /// A file by its path in the bundle or the corpus, by the end of that, or `diff`.
    pub fn find(&self, wanted: &str) -> Result<&File> {
        let name = files::relative_path(wanted, "the bundle")?;
        let name = (name.strip_prefix(&format!("{}/", self.path))).unwrap_or(&name);
        let first = |test: &dyn Fn(&str) -> bool| self.files.iter().find(|file| test(&file.path));
        first(&|path| path == name)
            .or_else(|| first(&|path| name == "diff" && DIFF_NAMES.contains(&path)))
            .or_else(|| first(&|path| path.ends_with(&format!("/{name}"))))
            .ok_or_else(|| Error::unknown("file", wanted, self.files.iter().map(|file| &file.path)))
    }

    pub fn text(&self, file: &File, corpus: &Corpus) -> Result<String> {
        let content = text::decode(&corpus.large_bytes(&format!("{}/{}", self.path, file.path))?);
        if content.contains('\0') {
            let why = format!("{} is not text", text::quote(&file.path));
            return Err(Error::bad_input(why));
        }
        Ok(content)
    }

    /// A line for each file.
    pub fn listing(&self) -> String {
        let line = |file: &File| format!("- {} ({} bytes)", file.path, file.bytes);
        let lines = self.files.iter().map(line);
        lines.map(|line| line.replace('\n', " ") + "\n").collect()
    }
}

pub fn is_code(path: &str) -> bool {
    let (_, extension) = path.rsplit_once('.').unwrap_or_default();
    (CODE_EXTENSIONS.split(' ')).any(|own| own.eq_ignore_ascii_case(extension))
}

/// Whether a page's bundle holds a source file. A diff alone does not count.
pub fn has_code(entry: &Entry, corpus: &Corpus) -> bool {
    let files = entry.bundle(corpus).and_then(|path| walk(&path, corpus));
    files.into_iter().flatten().any(|file| is_code(&file.path))
}

/// What the author wrote, which some corpora keep only in the bundle's `upstream.json`.
pub fn description(entry: &Entry, corpus: &Corpus) -> Option<String> {
    let json = corpus.text(&format!("{}/upstream.json", entry.bundle(corpus)?));
    let upstream: Value = serde_json::from_str(&json.ok()?).ok()?;
    let written = (upstream["pull"]["body"].as_str()).or(upstream["body_excerpt"].as_str())?;
    // A template's instructions are in comments.
    let mut pieces = written.split("<!--");
    let mut kept = pieces.next()?.to_owned();
    kept.extend(pieces.filter_map(|piece| Some(piece.split_once("-->")?.1)));
    Some(kept.replace('\r', "").trim().to_owned()).filter(|text| !text.is_empty())
}

/// Symlinks are left out.
fn walk<'a>(bundle: &str, corpus: &'a Corpus) -> Option<impl Iterator<Item = File> + use<'a>> {
    let folder = files::resolve_within(corpus.root.as_ref()?, bundle, "the corpus").ok()?;
    let entries = folder.is_dir().then(|| WalkDir::new(&folder))?.into_iter();
    Some(entries.flatten().filter_map(move |entry| {
        let path = entry.path().strip_prefix(&folder).ok()?.to_str()?;
        let (path, bytes) = (path.to_owned(), entry.metadata().ok()?.len());
        let is_shown = entry.file_type().is_file() && !corpus.screen.hides(entry.path());
        is_shown.then_some(File { path, bytes })
    }))
}
