//! What each corpus is, and how much of it could be read.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::config::Config;
use crate::error::Result;
use crate::knowledge::{Class, Library};
use crate::mounts::{self, List, Origin};
use crate::upstream;

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    /// Absent for the bundled corpus, and for one that the settings mount.
    origin: Option<Origin>,
    pub path: Option<PathBuf>,
    pub url: Option<String>,
    pub commit: Option<String>,
    pub local: bool,
    pub pages: usize,
    pub pull_requests: usize,
    /// For a manual, whose pages are the sections of so many files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<usize>,
    /// What could not be read, each with its reason.
    pub skipped: Vec<String>,
}

pub fn list(library: &Library, config: &Config) -> Result<Vec<Listed>> {
    let list = List::read(config)?;
    let mut names = vec![(mounts::BUNDLED.to_owned(), false)];
    let mounted = mounts::available(config)?.0.into_iter();
    names.extend(mounted.map(|mount| (mount.name, mount.remembered)));
    let listed = names.into_iter().map(|(name, is_remembered)| {
        let corpus = library.corpora.iter().find(|corpus| corpus.name == name);
        let known = (list.corpora.iter()).find(|known| is_remembered && known.name == name);
        let pages = || library.pages().filter(|page| page.corpus.name == name);
        let start = format!("{name}:");
        let is_its = |why: &&String| why.trim_start_matches("corpus ").starts_with(&start);
        Listed {
            origin: known.map(|known| known.origin),
            path: corpus.and_then(|corpus| corpus.root.clone()),
            url: (known.and_then(|known| known.url.as_deref())).map(upstream::without_password),
            commit: known.and_then(|known| known.commit.clone()),
            local: corpus.is_some_and(|corpus| corpus.local),
            pages: pages().count(),
            pull_requests: (pages().filter(|page| page.entry.class == Class::PullRequest)).count(),
            files: corpus
                .filter(|corpus| corpus.is_manual)
                .map(|_| BTreeSet::from_iter(pages().map(|page| &page.entry.path)).len()),
            skipped: library.skipped.iter().filter(is_its).cloned().collect(),
            name,
        }
    });
    Ok(listed.collect())
}
