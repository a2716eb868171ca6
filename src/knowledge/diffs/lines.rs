//! Picks the lines of a diff that best show why it matched.

use regex::bytes::Regex;
use serde::Serialize;

use super::hunks::{self, Line};
use crate::text;

const MOST_SHOWN: usize = 3;
const LINE_BYTES: usize = 300;

#[derive(Serialize)]
pub struct Match {
    pub file: String,
    pub hunk: String,
    /// In the diff.
    pub line: usize,
    /// Of the hunk, for `get_page`.
    pub offset: usize,
    pub text: String,
}

/// The number of lines that hold a term, and a few of them: each shows a term or a hunk that those
/// before it did not, and changed lines go before context.
pub fn best(diff: &str, patterns: &[Regex]) -> (usize, Vec<Match>) {
    let (mut found, mut hunk_offset) = (Vec::new(), 0);
    for line in hunks::lines(diff) {
        if line.hunk.is_empty() || line.text == line.hunk {
            hunk_offset = line.offset;
        }
        let is_held = |term: &usize| patterns[*term].is_match(line.text.as_bytes());
        let held: Vec<usize> = (0..patterns.len()).filter(is_held).collect();
        found.extend((!held.is_empty()).then_some((line, held, hunk_offset)));
    }
    let (count, mut matches, mut shown) = (found.len(), Vec::<Match>::new(), Vec::new());
    for _ in 0..count.min(MOST_SHOWN) {
        let worth = |(line, held, offset): &(Line, Vec<usize>, usize)| {
            let new_terms = held.iter().filter(|term| !shown.contains(*term)).count();
            let is_new_hunk = matches.iter().all(|seen| seen.offset != *offset);
            let change = (line.text.starts_with('+'), line.text.starts_with('-'));
            let is_in_hunk = !line.hunk.is_empty();
            (is_in_hunk, new_terms, is_new_hunk, held.len(), change)
        };
        let best = (0..found.len()).rev().max_by_key(|at| worth(&found[*at]));
        let (line, held, offset) = found.remove(best.unwrap_or(0));
        let place = patterns[held[0]].find(line.text.as_bytes());
        shown.extend(held);
        matches.push(Match {
            file: text::clip(&hunks::unescaped(line.file), LINE_BYTES),
            hunk: text::clip(line.hunk, 160),
            line: line.number,
            offset,
            text: text::around(line.text, place.map_or(0..0, |at| at.range()), LINE_BYTES),
        });
    }
    (count, matches)
}
