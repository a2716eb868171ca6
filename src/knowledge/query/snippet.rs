//! Picks the passage of a page that best shows why it matched, and the heading above it.
//!
//! It searches for substrings, since tokenizing each page shown would cost more than the query.

use super::rank;
use crate::knowledge::corpus::page::Page;
use crate::knowledge::index::fields::Group;
use crate::knowledge::index::library::Library;
use crate::knowledge::index::tokens::Word;
use crate::text;

const WIDTH: usize = 260;
/// How far a snippet may start ahead of its first match, to begin with a sentence or a line.
const LEAD: usize = 100;
/// Bounds the work on a huge page.
const MAX_PLACES: usize = 200;

pub struct Needle {
    text: String,
    weight: f32,
}

impl Needle {
    /// An identifier is sought as written; a plain word, by what it shares with its stem.
    pub fn new(word: &Word, library: &Library) -> Self {
        let text = match word.parts.as_slice() {
            [stem] => (word.text.trim_matches('_').chars().zip(stem.chars()))
                .map_while(|(a, b)| (a == b).then_some(a))
                .collect(),
            _ => word.text.clone(),
        };
        let having = library.lookup.count_pages(&word.parts, Group::ALL);
        let weight = rank::rarity(having, library.len());
        Self { text, weight }
    }
}

pub fn for_words(page: &Page, needles: &[Needle]) -> (String, Option<String>) {
    // ASCII only, so that offsets carry over to the body.
    let body = page.body.to_ascii_lowercase();
    // The title is shown beside the snippet already.
    let has_title = body.starts_with("# ");
    let from = body.find('\n').filter(|_| has_title).unwrap_or(0);
    let starts_word = |at: &usize| !body[..*at].ends_with(|c: char| c.is_ascii_alphanumeric());
    let mut places: Vec<(usize, usize)> = Vec::new();
    for (which, needle) in (needles.iter().enumerate()).filter(|(_, n)| !n.text.is_empty()) {
        let found = body[from..].match_indices(&needle.text);
        let found = found.map(|(at, _)| from + at).filter(starts_word);
        places.extend(found.take(MAX_PLACES).map(|at| (at, which)));
    }
    places.sort_unstable();

    let (mut best, mut best_score, mut seen) = (None, 0.0, vec![false; needles.len()]);
    for (first, &(start, _)) in places.iter().enumerate() {
        seen.fill(false);
        let near = (places[first..].iter()).take_while(|(at, _)| *at < start + WIDTH - LEAD);
        near.for_each(|(_, which)| seen[*which] = true);
        let shown = needles.iter().zip(&seen).filter(|(_, seen)| **seen);
        let score: f32 = shown.map(|(needle, _)| needle.weight).sum();
        if score > best_score {
            (best, best_score) = (Some(start), score);
        }
    }
    around(page, best)
}

/// The passage round a byte of the body or, with none, the page's opening.
pub fn around(page: &Page, place: Option<usize>) -> (String, Option<String>) {
    let Some(at) = place else {
        return (one_line(&page.opening()), None);
    };
    let earliest = text::prefix(&page.body, at.saturating_sub(LEAD)).len();
    let lead = &page.body[earliest..at];
    let ends = ["\n\n", ". ", "\n- ", "\n|"].map(|mark| lead.rfind(mark).map(|i| i + mark.len()));
    let boundary = ends.into_iter().max().flatten().or(lead.rfind('\n'));
    let from = |start: usize| one_line(&page.body[earliest + start..]);
    let text = match boundary.or((earliest == 0).then_some(0)) {
        Some(start) => from(start),
        None => format!("…{}", from(lead.find(' ').unwrap_or(0))),
    };
    (text, page.heading_at(at).map(|own| own.title.clone()))
}

fn one_line(passage: &str) -> String {
    let words = text::prefix(passage, 2 * WIDTH).split_whitespace();
    let words: Vec<&str> = words.filter(|word| !word.starts_with("```")).collect();
    text::clip(words.join(" ").trim_start_matches(['#', ' ']), WIDTH)
}
