//! One repository of the map, and the links into it.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::error::Error;

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Repo {
    pub id: String,
    #[serde(default)]
    pub name: String,
    /// `owner/name`.
    #[serde(default)]
    pub repo: String,
    /// What to clone: a URL, or an absolute local folder. It may hold a password.
    #[serde(serialize_with = "serialize_url")]
    pub url: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub kernel_paths: Vec<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// The user's own source: a folder is searched as it is now, and DCU work ranks it first.
    #[serde(default)]
    pub local: bool,
    /// Why it may not be opened: a mounted corpus named it, and the operator has not allowed it.
    #[serde(skip)]
    pub(super) refusal: Option<Error>,
    /// Where permalinks point, when `url` is a local copy of a repository in the bundled map.
    #[serde(skip)]
    pub(super) web_url: Option<String>,
}

impl Repo {
    pub fn at(id: &str, url: &str) -> Self {
        let (id, url) = (id.to_owned(), url.to_owned());
        Self {
            id,
            url,
            ..Self::default()
        }
    }

    pub fn local_folder(&self) -> Option<&Path> {
        let path = Path::new(self.url.strip_prefix("file://").unwrap_or(&self.url));
        path.is_absolute().then_some(path)
    }

    pub fn shown_url(&self) -> String {
        without_password(&self.url)
    }

    pub fn web_url(&self) -> Option<String> {
        let own = self.url.starts_with("http").then(|| self.shown_url());
        (self.web_url.clone()).or(own.map(|url| without_suffix(&url).to_owned()))
    }

    /// A link to one line that stays true after the repository has moved on.
    pub fn permalink(&self, commit: Option<&str>, path: &str, line: usize) -> String {
        let escape = |path: &str| utf8_percent_encode(path, ESCAPED_IN_PATHS).to_string();
        let root = match (self.web_url().zip(commit), self.local_folder()) {
            (Some((web, id)), _) => return format!("{web}/blob/{id}/{}#L{line}", escape(path)),
            (None, Some(folder)) => format!("file://{}", escape(&folder.to_string_lossy())),
            (None, None) => self.shown_url(),
        };
        let (root, path) = (root.trim_end_matches('/'), escape(path));
        let version = commit.map(|id| format!("?commit={id}")).unwrap_or_default();
        format!("{root}/{path}{version}#L{line}")
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        let names = [self.repo.as_str(), without_suffix(&self.url)];
        !name.is_empty() && names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}

pub fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let authority = rest.split('/').next().unwrap_or(rest);
    let host = authority.rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

pub(super) fn without_suffix(url: &str) -> &str {
    (url.trim_end_matches('/').trim_end_matches(".git")).trim_end_matches('/')
}

fn serialize_url<S: serde::Serializer>(url: &str, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&without_password(url))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_permalink_escapes_the_path_and_drops_the_password() {
        let repo = super::Repo::at("", "https://me:secret@git.example/a/b.git");
        let link = repo.permalink(Some("c0ffee"), "x y/#1.cu", 7);
        assert_eq!(link, "https://git.example/a/b/blob/c0ffee/x%20y/%231.cu#L7");
    }
}
