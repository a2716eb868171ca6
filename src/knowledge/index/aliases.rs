//! Names that mean the same, from every corpus's `data/aliases.yaml`.

use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::knowledge::Corpus;
use crate::knowledge::corpus::yaml;
use crate::knowledge::index::tokens::Analyzer;
use crate::text;

pub const FILE: &str = "data/aliases.yaml";

const PLAIN_WORDS: &str = "data/plain_words.yaml";

pub struct Aliases {
    /// Each is a canonical name and its other spellings.
    groups: Vec<Vec<String>>,
    /// From a spelling's terms to those of every other spelling of it.
    phrases: OnceLock<FxHashMap<Vec<String>, Vec<Vec<String>>>>,
}

impl Aliases {
    pub fn read(corpora: &[Corpus], skipped: &mut Vec<String>) -> Self {
        let mut groups = Vec::new();
        for corpus in corpora {
            match groups_of(corpus) {
                Ok(more) => groups.extend(more),
                Err(error) => skipped.push(format!("{}:{FILE}: {error}", corpus.name)),
            }
        }
        Self {
            groups,
            phrases: OnceLock::new(),
        }
    }

    /// A filter's value and its other spellings, squashed.
    pub fn spellings(&self, value: &str) -> Vec<String> {
        let wanted = text::squash(value);
        let groups = self
            .groups
            .iter()
            .filter(|group| group.iter().any(|name| text::squash(name) == wanted));
        let mut found: Vec<String> = groups.flatten().map(|name| text::squash(name)).collect();
        found.push(wanted);
        found.sort();
        found.dedup();
        found
    }

    pub fn of_phrase(&self, terms: &[String]) -> &[Vec<String>] {
        let phrases = self.phrases.get_or_init(|| {
            let (mut analyzer, mut phrases) = (Analyzer::new(), FxHashMap::<_, Vec<_>>::default());
            for group in &self.groups {
                let spellings: Vec<Vec<String>> = group
                    .iter()
                    .map(|name| analyzer.phrase(name))
                    .filter(|terms| !terms.is_empty())
                    .collect();
                for (spelling, other) in spellings
                    .iter()
                    .flat_map(|a| spellings.iter().map(move |b| (a, b)))
                {
                    let others = phrases.entry(spelling.clone()).or_default();
                    if other != spelling && !others.contains(other) {
                        others.push(other.clone());
                    }
                }
            }
            phrases
        });
        phrases.get(terms).map_or(&[], Vec::as_slice)
    }
}

/// The technical words for an everyday one.
pub fn for_plain(terms: &[String]) -> &'static [Vec<String>] {
    static TABLE: LazyLock<FxHashMap<Vec<String>, Vec<Vec<String>>>> = LazyLock::new(|| {
        let mut analyzer = Analyzer::new();
        let groups = table(&Corpus::bundled(), PLAIN_WORDS)
            .expect("the tests read it")
            .into_iter();
        let phrases = groups.map(|group| {
            group
                .iter()
                .map(|name| analyzer.phrase(name))
                .collect::<Vec<_>>()
        });
        phrases.map(|mut group| (group.remove(0), group)).collect()
    });
    TABLE.get(terms).map_or(&[], Vec::as_slice)
}

pub fn groups_of(corpus: &Corpus) -> Result<Vec<Vec<String>>> {
    table(corpus, FILE)
}

/// Each key of a YAML map, followed by its list.
fn table(corpus: &Corpus, file: &str) -> Result<Vec<Vec<String>>> {
    /// A query pays for every spelling, and the table for every pair.
    const MOST_SPELLINGS: usize = 32;
    if !corpus.has(file) {
        return Ok(Vec::new());
    }
    match yaml::parse(&corpus.text(file)?).map_err(Error::bad_input)? {
        Value::Null => Ok(Vec::new()),
        Value::Object(table) => Ok((table.iter())
            .map(|(name, others)| {
                [name.clone()]
                    .into_iter()
                    .chain(yaml::strings(Some(others)))
                    .take(MOST_SPELLINGS)
                    .collect()
            })
            .collect()),
        _ => Err(Error::bad_input(
            "it must map each name to a list of other spellings",
        )),
    }
}
