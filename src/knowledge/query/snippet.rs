//! Picks the passage of a page that best shows why it matched.
//!
//! It searches for substrings, since tokenizing each page shown would cost more than the query.

use regex::Regex;

use crate::knowledge::Page;
use crate::knowledge::index::tokens::Word;
use crate::text;

const WIDTH: usize = 260;
/// How far a snippet may start ahead of its first match, to begin with a sentence or a line.
const LEAD: usize = 100;
/// Bounds the work on a huge page.
const MAX_PLACES: usize = 200;

#[derive(Default)]
pub struct Snippet {
    pub text: String,
    /// The heading to pass to `get_page`.
    pub section: Option<String>,
}

pub struct Needle {
    text: String,
    weight: f32,
}

impl Needle {
    /// An identifier is sought as written; a plain word, by what it shares with its stem.
    pub fn new(word: &Word, weight: f32) -> Self {
        let text = match word.parts.as_slice() {
            [stem] => (word.text.trim_matches('_').chars().zip(stem.chars()))
                .map_while(|(a, b)| (a == b).then_some(a))
                .collect(),
            _ => word.text.clone(),
        };
        Self { text, weight }
    }
}

pub fn for_words(page: &Page, needles: &[Needle]) -> Snippet {
    // ASCII only, so that offsets carry over to the body.
    let body = page.body.to_ascii_lowercase();
    // The title is shown beside the snippet already.
    let from = body
        .strip_prefix("# ")
        .and_then(|_| body.find('\n'))
        .unwrap_or(0);
    let starts_word = |at: usize| !body[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
    let mut places: Vec<(usize, usize)> = Vec::new();
    for (which, needle) in needles
        .iter()
        .enumerate()
        .filter(|(_, n)| !n.text.is_empty())
    {
        let found = body[from..]
            .match_indices(&needle.text)
            .map(|(at, _)| from + at);
        places.extend(
            found
                .filter(|&at| starts_word(at))
                .take(MAX_PLACES)
                .map(|at| (at, which)),
        );
    }
    places.sort_unstable();

    let mut best: Option<(f32, usize)> = None;
    let mut seen = Vec::new();
    for (first, &(start, _)) in places.iter().enumerate() {
        seen.clear();
        let near = places[first..]
            .iter()
            .take_while(|(at, _)| *at < start + WIDTH - LEAD);
        seen.extend(near.map(|(_, which)| *which));
        seen.sort_unstable();
        seen.dedup();
        let score = seen.iter().map(|&which| needles[which].weight).sum();
        if best.is_none_or(|(most, _)| score > most) {
            best = Some((score, start));
        }
    }
    around(page, best.map(|(_, start)| start))
}

pub fn for_pattern(page: &Page, pattern: &Regex) -> Snippet {
    around(page, pattern.find(&page.body).map(|found| found.start()))
}

/// The passage round a byte of the body or, with none, the page's summary or opening.
fn around(page: &Page, place: Option<usize>) -> Snippet {
    let Some(at) = place else {
        let summary = page.summary();
        let opening = if summary.is_empty() {
            &page.body
        } else {
            &summary
        };
        return Snippet {
            text: one_line(opening),
            section: None,
        };
    };
    let earliest = text::prefix(&page.body, at.saturating_sub(LEAD)).len();
    let lead = &page.body[earliest..at];
    let boundary =
        ["\n\n", ". ", "\n- ", "\n|"].map(|mark| lead.rfind(mark).map(|i| i + mark.len()));
    let boundary = boundary.into_iter().max().flatten();
    let text = match boundary
        .or(lead.rfind('\n'))
        .or((earliest == 0).then_some(0))
    {
        Some(start) => one_line(&page.body[earliest + start..]),
        None => format!(
            "…{}",
            one_line(&page.body[earliest + lead.find(' ').unwrap_or(0)..])
        ),
    };
    Snippet {
        text,
        section: page.heading_at(at).map(|heading| heading.title.clone()),
    }
}

fn one_line(passage: &str) -> String {
    let words = text::prefix(passage, 2 * WIDTH).split_whitespace();
    let words: Vec<&str> = words.filter(|word| !word.starts_with("```")).collect();
    text::clip(words.join(" ").trim_start_matches(['#', ' ']), WIDTH)
}
