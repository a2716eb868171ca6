//! The checks for a corpus in the KernelWiki family's layout: its bundles, ledgers and data files.

use std::collections::HashSet;
use std::path::Path;

use rayon::prelude::*;

use super::contents::Document;
use super::findings::{Findings, Place};
use crate::config::Config;
use crate::error::Result;
use crate::knowledge::bundles::{DIFF_NAMES, ORIGIN_NAMES};
use crate::knowledge::ledger::{self, Ledger};
use crate::knowledge::{self, Class, Corpus, Entry, yaml};
use crate::mounts::{self, Mount};
use crate::upstream;

const DECISIONS: [(&str, &str); 3] = [
    ("include", "included"),
    ("defer", "deferred"),
    ("exclude", "excluded"),
];

pub fn check(
    root: &Path,
    documents: &[Document],
    config: &Config,
    found: &mut Findings,
) -> Result<()> {
    let mount = Mount {
        folder: root.to_owned(),
        ..Mount::default()
    };
    let corpus = Corpus::mounted(&mount, config)?;
    let check = |document: &Document| bundle_faults(&Entry::of(&document.page), &corpus);
    let faults: Vec<_> = documents.par_iter().map(check).collect();
    for (Document { page, .. }, faults) in documents.iter().zip(faults) {
        found.bundles += usize::from(faults.is_some());
        found.add(
            Place::file(&page.path),
            "bundle",
            faults.unwrap_or_default(),
        );
    }
    for path in ledger::paths(&corpus) {
        let ledger = (corpus.large_text(&path)).and_then(|text| Ledger::parse(&text));
        let faults = ledger.map_or_else(|error| vec![error.message], |it| ledger_faults(&it));
        found.ledgers += 1;
        found.add(Place::file(&path), "ledger", faults);
    }
    if let Err(error) = knowledge::alias_table(&corpus, knowledge::ALIASES) {
        found.add(Place::file(knowledge::ALIASES), "schema", [error.message]);
    }
    if let Some(Err(error)) = upstream::Map::of_corpus(root, config) {
        found.add(Place::file(mounts::INDEX), "schema", [error.message]);
    }
    Ok(())
}

/// `None` if the page has no bundle.
fn bundle_faults(entry: &Entry, corpus: &Corpus) -> Option<Vec<String>> {
    let folder = &entry.bundle(corpus)?;
    if !corpus.has(folder) {
        return Some(vec![format!("there is no bundle {folder}")]);
    }
    let mut faults = Vec::new();
    let first_of = |names: [&str; 2]| {
        let paths = names.map(|name| format!("{folder}/{name}"));
        paths.into_iter().find(|path| corpus.has(path))
    };
    // Only a bundle under `evidence/` must be whole: one under `artifacts/` may hold just some files.
    let must_be_whole = entry.class == Class::PullRequest && folder.starts_with("evidence/");
    for names in [DIFF_NAMES, ORIGIN_NAMES] {
        if must_be_whole && first_of(names).is_none() {
            faults.push(format!("{folder} has no {}", names[0]));
        }
    }
    if let Some(origin) = first_of(ORIGIN_NAMES) {
        let text = corpus.text(&origin).map_err(|error| error.message);
        let parsed = text.and_then(|text| yaml::parse(&text));
        faults.extend(parsed.err().map(|why| format!("{origin}: {why}")));
    }
    Some(faults)
}

fn ledger_faults(ledger: &Ledger) -> Vec<String> {
    let (mut faults, mut seen) = (Vec::new(), HashSet::new());
    let mut counts = DECISIONS.map(|(_, key)| (key, 0));
    for (at, row) in (1..).zip(&ledger.rows) {
        let key = ledger::field(row, &["number", "pr", "commit"]);
        let name = (key.as_ref()).map_or(format!("row {at}"), |key| format!("the row of {key}"));
        let mut fault = |why| faults.push(format!("{name} {why}"));
        if !key.is_some_and(|key| seen.insert(key)) {
            fault("has no number, or one that an earlier row has");
        }
        match (DECISIONS.iter()).position(|(decision, _)| row["decision"] == *decision) {
            Some(decision) => counts[decision].1 += 1,
            None => fault("must have the decision include, defer or exclude"),
        }
    }
    let total = ("total_candidates", ledger.rows.len());
    for (key, count) in counts.into_iter().chain([total]) {
        let stated = ledger.head.get(key).filter(|stated| **stated != count);
        faults.extend(stated.map(|stated| format!("{key} is {stated}, but the rows make {count}")));
    }
    faults
}
