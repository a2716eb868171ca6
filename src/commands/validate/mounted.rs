//! The checks for a corpus in the KernelWiki family's layout: its bundles, ledgers and data files.

use std::collections::HashSet;
use std::path::Path;

use rayon::prelude::*;

use super::{Document, Report};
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
    report: &mut Report,
) -> Result<()> {
    let mount = Mount {
        name: String::new(),
        folder: root.to_owned(),
        local: false,
        commit: None,
        remembered: false,
    };
    let corpus = Corpus::mounted(&mount, config)?;
    let check = |document: &Document| bundle_faults(&Entry::of(&document.page), &corpus);
    let faults: Vec<_> = documents.par_iter().map(check).collect();
    for (document, faults) in documents.iter().zip(faults) {
        report.bundles += usize::from(faults.is_some());
        faults
            .into_iter()
            .flatten()
            .for_each(|fault| report.fault(&document.page.path, "bundle", fault));
    }
    for path in ledger::paths(&corpus) {
        report.ledgers += 1;
        match corpus
            .large_text(&path)
            .and_then(|text| Ledger::parse(&text))
        {
            Ok(ledger) => ledger_faults(&ledger)
                .into_iter()
                .for_each(|fault| report.fault(&path, "ledger", fault)),
            Err(error) => report.fault(&path, "ledger", error.message),
        }
    }
    if let Err(error) = knowledge::alias_groups(&corpus) {
        report.fault(knowledge::ALIASES, "schema", error.message);
    }
    if let Some(Err(error)) = upstream::Map::of_corpus(root, config) {
        report.fault(mounts::INDEX, "schema", error.message);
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
        names
            .map(|name| format!("{folder}/{name}"))
            .into_iter()
            .find(|path| corpus.has(path))
    };
    // Under `artifacts/`, a pull request's bundle may hold only some of its files.
    if entry.class == Class::PullRequest && folder.starts_with("evidence/") {
        for names in [DIFF_NAMES, ORIGIN_NAMES]
            .into_iter()
            .filter(|names| first_of(*names).is_none())
        {
            faults.push(format!("{folder} has no {}", names[0]));
        }
    }
    if let Some(origin) = first_of(ORIGIN_NAMES) {
        let parsed = corpus
            .text(&origin)
            .map_err(|error| error.message)
            .and_then(|text| yaml::parse(&text));
        faults.extend(parsed.err().map(|why| format!("{origin}: {why}")));
    }
    Some(faults)
}

fn ledger_faults(ledger: &Ledger) -> Vec<String> {
    let (mut faults, mut seen) = (Vec::new(), HashSet::new());
    for (at, row) in (1..).zip(&ledger.rows) {
        let key = ledger::field(row, &["number", "pr", "commit"]);
        let name = key
            .clone()
            .map_or(format!("row {at}"), |key| format!("the row of {key}"));
        if !key.is_some_and(|key| seen.insert(key)) {
            faults.push(format!(
                "{name} has no number, or one that an earlier row has"
            ));
        }
        if !DECISIONS
            .iter()
            .any(|(decision, _)| row["decision"] == *decision)
        {
            faults.push(format!(
                "{name} must have the decision include, defer or exclude"
            ));
        }
    }
    let counted = DECISIONS.map(|(decision, key)| {
        (
            key,
            ledger
                .rows
                .iter()
                .filter(|row| row["decision"] == decision)
                .count(),
        )
    });
    for (key, count) in counted
        .into_iter()
        .chain([("total_candidates", ledger.rows.len())])
    {
        let stated = ledger.head.get(key).filter(|stated| **stated != count);
        faults.extend(stated.map(|stated| format!("{key} is {stated}, but the rows make {count}")));
    }
    faults
}
