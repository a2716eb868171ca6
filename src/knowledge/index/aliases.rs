//! Names that mean the same, from every corpus's `data/aliases.yaml`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::tokens::{Analyzer, Phrase};
use crate::error::{Error, Result};
use crate::knowledge::corpus::reader::Corpus;
use crate::knowledge::corpus::yaml;
use crate::text;

pub const FILE: &str = "data/aliases.yaml";

#[derive(Default)]
pub struct Aliases {
    /// Each is a canonical name and its other spellings.
    groups: Vec<Vec<String>>,
    /// From a spelling to every other spelling of it.
    phrases: FxHashMap<Phrase, BTreeSet<Phrase>>,
}

impl Aliases {
    pub fn read(corpora: &[Corpus], skipped: &mut Vec<String>) -> Self {
        let mut aliases = Self::default();
        for corpus in corpora {
            match table(corpus, FILE) {
                Ok(groups) => aliases.groups.extend(groups),
                Err(error) => skipped.push(format!("{}:{FILE}: {error}", corpus.name)),
            }
        }
        for group in analyzed(&aliases.groups) {
            for own in &group {
                let others = group.iter().filter(|other| *other != own).cloned();
                (aliases.phrases.entry(own.clone()).or_default()).extend(others);
            }
        }
        aliases
    }

    /// A filter's value and its other spellings, squashed.
    pub fn of_value(&self, value: &str) -> Vec<String> {
        let wanted = text::squash(value);
        let squashed = |group: &Vec<String>| group.iter().map(|name| text::squash(name)).collect();
        let groups = self.groups.iter().map(squashed);
        let own = groups.filter(|group: &Vec<String>| group.contains(&wanted));
        own.flatten().chain([wanted.clone()]).collect()
    }

    pub fn of_phrase(&self, terms: &[String]) -> impl Iterator<Item = &Phrase> {
        self.phrases.get(terms).into_iter().flatten()
    }
}

/// The technical words for an everyday one.
pub fn for_plain(terms: &[String]) -> &'static [Phrase] {
    static TABLE: LazyLock<FxHashMap<Phrase, Vec<Phrase>>> = LazyLock::new(|| {
        let groups = table(&Corpus::bundled(), "data/plain_words.yaml").expect("the tests read it");
        (analyzed(&groups).map(|mut group| (group.remove(0), group))).collect()
    });
    TABLE.get(terms).map_or(&[], Vec::as_slice)
}

fn analyzed(groups: &[Vec<String>]) -> impl Iterator<Item = Vec<Phrase>> {
    let mut analyzer = Analyzer::new();
    groups.iter().map(move |group| {
        let phrases = group.iter().map(|name| analyzer.phrase(name));
        phrases.filter(|terms| !terms.is_empty()).collect()
    })
}

/// Each key of a YAML map, followed by its list.
pub fn table(corpus: &Corpus, file: &str) -> Result<Vec<Vec<String>>> {
    /// A query pays for every spelling, and the table for every pair.
    const MOST_SPELLINGS: usize = 32;
    const NO_MAP: &str = "it must map each name to a list of other spellings";
    if !corpus.has(file) {
        return Ok(Vec::new());
    }
    let group = |(name, others): (String, Value)| {
        let spellings = [name].into_iter().chain(yaml::strings(Some(&others)));
        spellings.take(MOST_SPELLINGS).collect()
    };
    match yaml::parse(&corpus.text(file)?).map_err(Error::bad_input)? {
        Value::Null => Ok(Vec::new()),
        Value::Object(table) => Ok(table.into_iter().map(group).collect()),
        _ => Err(Error::bad_input(NO_MAP)),
    }
}
