//! A page's bundle: the folder that holds its diff, its upstream files and where they came from.

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::knowledge::Corpus;
use crate::knowledge::Entry;
use crate::knowledge::Located;
use crate::{files, text};

/// In the order in which the corpora's families name a pull request's diff.
pub const DIFF_NAMES: [&str; 2] = ["review.diff", "diff.patch"];
pub const ORIGIN_NAMES: [&str; 2] = ["ORIGIN.yaml", "PROVENANCE.yaml"];
const CODE_EXTENSIONS: [&str; 16] = [
    "cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hpp", "hxx", "inl", "hip", "ptx", "s", "py", "pyx",
    "mlir",
];

#[derive(Serialize)]
pub struct Bundle {
    pub path: String,
    /// The diff first.
    pub files: Vec<File>,
}

#[derive(Serialize)]
pub struct File {
    /// Relative to the bundle.
    pub path: String,
    pub bytes: u64,
}

impl Bundle {
    /// `None` if the page names no bundle, or the corpus does not hold it.
    pub fn of(page: &Located) -> Option<Self> {
        let mut files: Vec<File> = walk(page)?.collect();
        files.sort_by_key(|file| (!DIFF_NAMES.contains(&file.path.as_str()), file.path.clone()));
        Some(Self {
            path: page.entry.bundle(page.corpus)?,
            files,
        })
    }

    /// A file by its path in the bundle or the corpus, by the end of that, or `diff`.
    pub fn find(&self, wanted: &str) -> Result<&File> {
        let name = files::relative_path(wanted, "the bundle")?;
        let name = name
            .strip_prefix(&format!("{}/", self.path))
            .unwrap_or(&name);
        let files = || self.files.iter();
        (files().find(|file| file.path == name))
            .or_else(|| {
                files().find(|file| name == "diff" && DIFF_NAMES.contains(&file.path.as_str()))
            })
            .or_else(|| files().find(|file| file.path.ends_with(&format!("/{name}"))))
            .ok_or_else(|| Error::unknown("file", wanted, files().map(|file| &file.path)))
    }

    pub fn text(&self, file: &File, corpus: &Corpus) -> Result<String> {
        let content = corpus.code(&format!("{}/{}", self.path, file.path))?;
        if content.contains('\0') {
            return Err(Error::bad_input(format!(
                "{} is not text",
                text::quote(&file.path)
            )));
        }
        Ok(content)
    }
}

pub fn is_code(path: &str) -> bool {
    let extension = path
        .rsplit_once('.')
        .map(|(_, extension)| extension.to_lowercase());
    extension.is_some_and(|extension| CODE_EXTENSIONS.contains(&extension.as_str()))
}

/// Whether the bundle holds a source file. A diff alone does not count.
pub fn has_code(page: &Located) -> bool {
    walk(page).is_some_and(|mut files| files.any(|file| is_code(&file.path)))
}

/// Where the corpora's own tools look when a page names no bundle.
pub fn by_convention(page_path: &str, corpus: &Corpus) -> Option<String> {
    corpus.root.as_ref()?;
    let places = match crate::knowledge::corpus::reader::without_page_ending(page_path)?
        .split('/')
        .collect::<Vec<_>>()[..]
    {
        ["sources", "prs", repo, name] => {
            let number = name.rsplit('-').next()?;
            let pulls = format!("evidence/pull-bundles/{repo}");
            vec![
                format!("artifacts/prs/{repo}/{name}"),
                format!("{pulls}/gh-{number}"),
                format!("{pulls}/mr-{number}"),
            ]
        }
        ["sources", "blogs", name] => vec![format!("artifacts/blogs/{name}")],
        ["sources", "contests", contest, name] => {
            vec![format!("artifacts/contests/{contest}/{name}")]
        }
        ["wiki", "kernels", name] => vec![format!("artifacts/kernels/{name}")],
        _ => return None,
    };
    places.into_iter().find(|place| corpus.has(place))
}

/// What the author wrote, which some corpora keep only in the bundle's `upstream.json`.
pub fn description(entry: &Entry, corpus: &Corpus) -> Option<String> {
    #[derive(Deserialize)]
    struct Upstream {
        pull: Option<Pull>,
        body_excerpt: Option<String>,
    }
    #[derive(Deserialize)]
    struct Pull {
        body: Option<String>,
    }
    let json = corpus
        .text(&format!("{}/upstream.json", entry.bundle(corpus)?))
        .ok()?;
    let upstream: Upstream = serde_json::from_str(&json).ok()?;
    let written = upstream
        .pull
        .and_then(|pull| pull.body)
        .or(upstream.body_excerpt)?;
    // A template's instructions are in comments.
    let mut pieces = written.split("<!--");
    let start = pieces.next().unwrap_or_default().to_owned();
    let kept = pieces.fold(start, |kept, piece| {
        kept + piece.split_once("-->").map_or("", |(_, after)| after)
    });
    Some(kept.replace('\r', "").trim().to_owned()).filter(|text| !text.is_empty())
}

/// Symlinks are left out.
fn walk(page: &Located) -> Option<impl Iterator<Item = File>> {
    let folder = files::resolve_within(
        page.corpus.root.as_ref()?,
        &page.entry.bundle(page.corpus)?,
        "the corpus",
    )
    .ok()?;
    let entries = folder
        .is_dir()
        .then(|| WalkDir::new(&folder))?
        .into_iter()
        .flatten();
    Some(
        entries
            .filter(|entry| entry.file_type().is_file() && !page.corpus.hides(entry.path()))
            .filter_map(move |entry| {
                Some(File {
                    path: entry
                        .path()
                        .strip_prefix(&folder)
                        .ok()?
                        .to_str()?
                        .to_owned(),
                    bytes: entry.metadata().ok()?.len(),
                })
            }),
    )
}
