//! Searches the diffs of pull requests for literal terms. They are read afresh each time, on every
//! core: an index of them would take longer to build than hundreds of searches do.

pub(super) mod hunks;

use std::cell::RefCell;
use std::ops::Range;
use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::knowledge::Filters;
use crate::knowledge::Library;
use crate::knowledge::Located;
use crate::knowledge::corpus::bundles::DIFF_NAMES;
use crate::knowledge::corpus::reader::LARGE_FILE_BYTES;
use crate::knowledge::query::rank;
use crate::knowledge::query::search::Ranked;
use crate::task::{self, Task};
use crate::{files, text};

/// More matches than this hardly change a diff's rank.
const MOST_COUNTED: usize = 20;
const LINE_BYTES: usize = 300;

pub struct Terms<'a> {
    pub terms: &'a [String],
    /// One term is enough.
    pub any: bool,
}

pub struct Results<'a> {
    /// The diffs that the filters let through.
    pub searched: usize,
    pub total: usize,
    pub hits: Vec<Hit<'a>>,
}

pub struct Hit<'a> {
    pub page: Located<'a>,
    pub twins: Vec<Located<'a>>,
    /// In the corpus.
    pub diff: String,
    pub matching_lines: usize,
    /// The most telling first.
    pub matches: Vec<Match>,
}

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

impl Library {
    pub fn search_diffs(
        &self,
        terms: &Terms,
        filters: &Filters,
        window: Range<usize>,
        each: usize,
        task: &Task,
    ) -> Result<Results<'_>> {
        let compile = |term: &String| {
            RegexBuilder::new(&regex::escape(term))
                .case_insensitive(true)
                .unicode(!term.is_ascii())
                .build()
        };
        let patterns: Vec<Regex> = (terms
            .terms
            .iter()
            .map(compile)
            .collect::<std::result::Result<_, _>>())
        .map_err(|error| Error::bad_input(error.to_string()))?;
        let passes = filters.apply(self)?;
        let pages: Vec<Located> = self
            .pages()
            .filter(|page| passes[page.number] && page.corpus.root.is_some())
            .collect();
        let counted = task::on_every_core(&pages, |page| {
            with_diff(page, |_, diff| {
                (diff.len(), count(diff, &patterns, terms.any))
            })
            .filter(|_| !task.is_cancelled())
        });
        task.check()?;

        let searched = counted.iter().flatten().count();
        let usual_bytes = counted
            .iter()
            .flatten()
            .map(|(bytes, _)| *bytes)
            .sum::<usize>() as f32
            / searched as f32;
        let found = || {
            pages.iter().zip(&counted).filter_map(|(page, counted)| {
                counted
                    .as_ref()
                    .and_then(|(bytes, counts)| Some((*page, *bytes, counts.as_ref()?)))
            })
        };
        let rarities: Vec<f32> = (0..patterns.len())
            .map(|term| {
                rank::rarity(
                    found().filter(|(.., counts)| counts[term] > 0).count(),
                    searched,
                )
            })
            .collect();
        let scored =
            found().map(|(page, bytes, counts)| {
                // BM25, in which a term in the title counts as much as any number in the diff.
                let damping = 1.5 * (0.5 + 0.5 * bytes as f32 / usual_bytes);
                let each = counts.iter().zip(&rarities).zip(&patterns).map(
                    |((count, rarity), pattern)| {
                        let in_title = *count > 0 && pattern.is_match(page.entry.title.as_bytes());
                        rarity
                            * (*count as f32 / (*count as f32 + damping)
                                + f32::from(u8::from(in_title)))
                    },
                );
                // With `any`, more of the terms always come first.
                let held = counts.iter().filter(|count| **count > 0).count() as f32;
                (
                    page.number,
                    held + each.sum::<f32>() / (2.0 * rarities.iter().sum::<f32>()),
                )
            });
        let (total, ranked) = self.order(scored, filters.is_for_amd(), window);
        let hits = ranked.into_iter().filter_map(|Ranked { page, twins, .. }| {
            with_diff(&page, |path, diff| {
                let (matching_lines, matches) = best_lines(&text::decode(diff), &patterns, each);
                Hit {
                    page,
                    twins,
                    diff: path,
                    matching_lines,
                    matches,
                }
            })
        });
        Ok(Results {
            searched,
            total,
            hits: hits.collect(),
        })
    }
}

/// Shows `work` the path and the bytes of a page's diff, if it has one.
fn with_diff<T>(page: &Located, work: impl FnOnce(String, &[u8]) -> T) -> Option<T> {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    let (root, bundle) = (page.corpus.root.as_ref()?, page.entry.bundle(page.corpus)?);
    BUFFER.with_borrow_mut(|buffer| {
        let mut paths = DIFF_NAMES.iter().map(|name| format!("{bundle}/{name}"));
        let path = paths.find(|path| {
            files::read_within(root, Path::new(path), LARGE_FILE_BYTES, buffer)
                .is_ok_and(|real| !page.corpus.hides(&real))
        })?;
        Some(match buffer[..] {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => work(path, text::decode(buffer).as_bytes()),
            _ => work(path, buffer),
        })
    })
}

/// Each term's matches, if the diff qualifies.
fn count(diff: &[u8], patterns: &[Regex], any: bool) -> Option<Vec<usize>> {
    let mut counts = Vec::new();
    for pattern in patterns {
        counts.push(
            Some(pattern.find_iter(diff).take(MOST_COUNTED).count())
                .filter(|count| any || *count > 0)?,
        );
    }
    counts.iter().any(|count| *count > 0).then_some(counts)
}

/// The number of lines that hold a term, and a few of them: each shows a term or a hunk that those
/// before it did not, and changed lines go before context.
fn best_lines(diff: &str, patterns: &[Regex], most: usize) -> (usize, Vec<Match>) {
    let (mut found, mut hunk_offset) = (Vec::new(), 0);
    for line in hunks::lines(diff) {
        if line.hunk.is_empty() || line.text == line.hunk {
            hunk_offset = line.offset;
        }
        let held: Vec<usize> = (0..patterns.len())
            .filter(|term| patterns[*term].is_match(line.text.as_bytes()))
            .collect();
        if !held.is_empty() {
            found.push((line, held, hunk_offset));
        }
    }
    let matching_lines = found.len();
    let (mut matches, mut shown) = (Vec::<Match>::new(), Vec::new());
    while matches.len() < most && !found.is_empty() {
        let worth = |(line, held, offset): &(hunks::Line, Vec<usize>, usize)| {
            let new_terms = held.iter().filter(|term| !shown.contains(*term)).count();
            let change = ["-", "+"]
                .iter()
                .position(|sign| line.text.starts_with(sign));
            (
                !line.hunk.is_empty(),
                new_terms,
                matches.iter().all(|seen| seen.offset != *offset),
                held.len(),
                change,
            )
        };
        let best = (0..found.len())
            .rev()
            .max_by_key(|at| worth(&found[*at]))
            .unwrap_or(0);
        let (line, held, offset) = found.remove(best);
        let at = patterns[held[0]]
            .find(line.text.as_bytes())
            .map_or(0..0, |place| place.range());
        shown.extend(held);
        matches.push(Match {
            file: text::clip(&hunks::unescaped(line.file), LINE_BYTES),
            hunk: text::clip(line.hunk, 160),
            line: line.number,
            offset,
            text: text::around(line.text, at, LINE_BYTES),
        });
    }
    (matching_lines, matches)
}
