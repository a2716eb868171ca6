//! The files under validation: those of a folder, or the embedded ones. A folder that has no manifests
//! or kernels beside it is checked against the embedded ones.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::knowledge::without_page_ending;
use crate::{embedded, files, mounts, text};

pub const VOCABULARY: &str = "data/vocabulary.yaml";

pub struct Files {
    /// The corpus. In a checkout, `manifests/` and `kernels/` lie beside it.
    root: Option<PathBuf>,
    max_bytes: usize,
}

impl Files {
    pub fn open(folder: Option<&Path>, config: &Config) -> Result<Self> {
        Ok(Self {
            root: folder.map(mounts::root_of).transpose()?,
            max_bytes: config.limits.page_bytes,
        })
    }

    /// The root, if the corpus is another family's. Only a corpus in our format has a vocabulary.
    pub fn foreign_root(&self) -> Option<&Path> {
        self.root
            .as_deref()
            .filter(|root| !root.join(VOCABULARY).exists())
    }

    pub fn rewrite(&self, path: &str, text: &str) -> Result<()> {
        let file = self.root.clone().unwrap_or_default().join(path);
        files::publish(&file, text.as_bytes(), files::Audience::Anyone)
    }

    /// The path and text of each file with this extension under a folder of the corpus.
    pub fn under(
        &self,
        folder: &str,
        extension: &str,
    ) -> impl Iterator<Item = (String, Result<String>)> {
        let wanted = |path: &Path| match extension {
            "md" => without_page_ending(&path.to_string_lossy()).is_some(),
            _ => path.extension().is_some_and(|found| found == extension),
        };
        let shown = |path: &Path| path.to_string_lossy().into_owned();
        let found: Vec<_> = match &self.root {
            None => (embedded::files(&embedded::KNOWLEDGE, folder).into_iter())
                .filter(|(path, _)| wanted(path))
                .map(|(path, bytes)| (shown(path), Ok(text::decode(bytes))))
                .collect(),
            Some(root) => (walkdir::WalkDir::new(root.join(folder))
                .sort_by_file_name()
                .into_iter()
                .flatten())
            .filter(|entry| wanted(entry.path()))
            .map(|entry| {
                let path = shown(entry.path().strip_prefix(root).unwrap_or(entry.path()));
                let real = files::resolve_within(root, &path, "the corpus");
                (path, real.and_then(|real| self.read(&real)))
            })
            .collect(),
        };
        found.into_iter()
    }

    /// The manifest of this name beside the corpus, or else `embedded`.
    pub fn manifest(&self, name: &str, embedded: &str) -> Result<Value> {
        match self.beside(&format!("manifests/{name}")) {
            Some(path) => files::parse_json(name, &self.read(&path)?),
            None => files::parse_json(name, embedded),
        }
    }

    /// A file whose path starts with `kernels/`.
    pub fn kernel(&self, path: &str) -> Result<String> {
        let missing = || Error::bad_input(format!("there is no file {path}"));
        let plain = files::relative_path(path, "the project")?;
        let inner = plain.strip_prefix("kernels/").ok_or_else(missing)?;
        match (self.beside("kernels"), embedded::KERNELS.get_file(inner)) {
            (Some(folder), _) => self.read(&folder.join(inner)),
            (None, file) => Ok(text::decode(file.ok_or_else(missing)?.contents())),
        }
    }

    fn beside(&self, path: &str) -> Option<PathBuf> {
        Some(self.root.as_ref()?.with_file_name(path)).filter(|path| path.exists())
    }

    fn read(&self, path: &Path) -> Result<String> {
        files::read_text(path, self.max_bytes, "page_bytes")
    }
}

/// One field of each item in a list.
pub fn column(list: &Value, field: &str) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| text::plain(&item[field])).collect()
}
