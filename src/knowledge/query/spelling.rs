//! Finds the word that a misspelt one was meant to be, among those that the pages use.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::Serialize;

use crate::knowledge::index::fields::{Group, SPELLINGS};
use crate::knowledge::index::lookup::Lookup;
use crate::knowledge::index::tokens::{self, Analyzer, Word};

/// A word that only so many pull requests have may be their slip too.
const RARE: usize = 2;
/// Such a word gives way to one that this many times as many pages have.
const COMMONER: usize = 25;

#[derive(Serialize)]
pub struct Correction {
    pub from: String,
    pub to: String,
}

/// `None` for a word that is right, or is near no other.
pub fn correct(word: &Word, lookup: &Lookup, analyzer: &mut Analyzer) -> Option<Arc<Word>> {
    let pages = lookup.count_pages(&word.parts, Group::ALL);
    if pages > RARE || lookup.count_pages(&word.parts, &[Group::Written, Group::Manual]) > 0 {
        return None;
    }
    let least_pages = (pages * COMMONER).max(1);
    let mut fixed = String::new();
    for name in word.text.split_inclusive(['.', ':']) {
        let bare = name.trim_end_matches(['.', ':']);
        let is_sound = bare != word.text && lookup.has(&analyzer.phrase(bare));
        let better = (!is_sound).then(|| nearest(bare, least_pages, lookup));
        fixed += &name.replacen(bare, better.flatten().as_deref().unwrap_or(bare), 1);
    }
    let better = analyzer.words(&fixed).pop()?;
    (better.text != word.text && better.parts != word.parts).then_some(better)
}

/// The nearest word that enough pages have; of equally near ones, the commonest.
fn nearest(typed: &str, least_pages: usize, lookup: &Lookup) -> Option<String> {
    if typed.len() <= 3 || !tokens::is_correctable(typed) {
        return None;
    }
    let most_edits = if typed.len() <= 7 { 1 } else { 2 };
    let edits = |word: &str| strsim::osa_distance(typed, word);
    let has_all = |word: &str, other: &str| other.chars().all(|letter| word.contains(letter));
    let is_near = |word: &str| {
        // One letter changed in a short word usually makes another word: `sheet` and `sweet`.
        let is_short = typed.len() <= 5 && word.len() == typed.len();
        word.len().abs_diff(typed.len()) <= most_edits
            && (!is_short || (has_all(word, typed) && has_all(typed, word)))
            && (1..=most_edits).contains(&edits(word))
    };
    // People seldom get the first letter wrong, and `bread` is no slip for `read`.
    let starts = [typed[..1].to_owned(), typed[..2].chars().rev().collect()];
    let near = (starts.iter()).flat_map(|start| lookup.terms(SPELLINGS, start, is_near));
    let counted = near.map(|(word, pages)| (edits(&word), Reverse(pages.len()), word));
    let common = counted.filter(|(_, pages, _)| pages.0 >= least_pages);
    Some(common.min()?.2)
}
