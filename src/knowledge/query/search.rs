//! Runs a query: by words, by regular expression, or by filters alone.

use std::cmp::Reverse;
use std::ops::Range;

use regex::Regex;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::knowledge::Filters;
use crate::knowledge::Library;
use crate::knowledge::Located;
use crate::knowledge::evidence::Tier;
use crate::knowledge::query::question::{Correction, Question};
use crate::knowledge::query::rank;
use crate::knowledge::query::snippet::{self, Needle, Snippet};
use crate::task::{self, Task};

/// A page that scores less than this share of the best has only the query's commonest words.
const CUT_OFF: f32 = 0.08;

pub enum Search<'a> {
    Words(&'a str),
    Pattern(&'a Regex),
}

#[derive(Default)]
pub struct Results<'a> {
    pub total: usize,
    /// Those whose rank is in the window.
    pub matches: Vec<Match<'a>>,
    pub corrections: Vec<Correction>,
    pub off_topic: bool,
}

pub struct Match<'a> {
    pub page: Located<'a>,
    pub score: f32,
    pub snippet: Snippet,
    /// The same pull request in other corpora.
    pub twins: Vec<Located<'a>>,
}

pub(in crate::knowledge) struct Ranked<'a> {
    pub page: Located<'a>,
    pub score: f32,
    pub twins: Vec<Located<'a>>,
}

impl Library {
    pub fn search(
        &self,
        search: &Search,
        filters: &Filters,
        window: Range<usize>,
        task: &Task,
    ) -> Result<Results<'_>> {
        let passes = filters.apply(self)?;
        let (mut results, mut needles) = (Results::default(), Vec::new());
        let mut scores = match search {
            Search::Words(query) if query.trim().is_empty() => vec![1.0; self.len()],
            Search::Words(query) => {
                let question = Question::read(query, self);
                let Some(mut scores) = self.score(&question) else {
                    return Ok(Results {
                        off_topic: true,
                        ..results
                    });
                };
                self.follow_guides(&question, &mut scores);
                let weight = |parts: &[String]| rank::rarity(self.count_pages(parts), self.len());
                needles.extend(
                    question
                        .words
                        .iter()
                        .map(|word| Needle::new(word, weight(&word.parts))),
                );
                results.corrections = question.corrections;
                scores
            }
            Search::Pattern(pattern) => self.grep(pattern, &passes, task)?,
        };
        scores
            .iter_mut()
            .zip(passes)
            .for_each(|(score, passes)| *score *= f32::from(u8::from(passes)));
        let least = match search {
            // Weak evidence for the right hardware still ranks above strong evidence for other.
            Search::Words(_) if !filters.is_for_amd() => {
                CUT_OFF * scores.iter().copied().fold(0.0, f32::max)
            }
            _ => 0.0,
        };
        let found = scores
            .into_iter()
            .enumerate()
            .filter(|(_, score)| *score > least);
        let ranked;
        (results.total, ranked) = self.order(found, filters.is_for_amd(), window);

        for Ranked { page, score, twins } in ranked {
            // A file that changed a moment ago still shows, without a snippet.
            let snippet = page.read().map(|read| match search {
                Search::Words(_) => snippet::for_words(&read, &needles),
                Search::Pattern(pattern) => snippet::for_pattern(&read, pattern),
            });
            results.matches.push(Match {
                page,
                score,
                snippet: snippet.unwrap_or_default(),
                twins,
            });
        }
        Ok(results)
    }

    /// Takes pages by number with their scores, and gives the count of distinct results and those
    /// whose rank is in `window`.
    pub(in crate::knowledge) fn order(
        &self,
        found: impl Iterator<Item = (usize, f32)>,
        for_amd: bool,
        window: Range<usize>,
    ) -> (usize, Vec<Ranked<'_>>) {
        type Key = (Option<Tier>, Reverse<u32>, usize);
        // The bits of positive floats are in the floats' order.
        let key = |(number, score): (usize, f32)| {
            (
                for_amd.then(|| self.at(number).tier()),
                Reverse(score.to_bits()),
                number,
            )
        };
        let compare = |a: &Key, b: &Key| {
            (a.0, a.1)
                .cmp(&(b.0, b.1))
                .then_with(|| self.at(a.2).place().cmp(&self.at(b.2).place()))
        };
        let mut keys: Vec<Key> = found.map(key).collect();
        let mut twins: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        // The bundled corpus has no pull requests, so twins take two mounted ones.
        if self.corpora.len() > 2 {
            keys.sort_unstable_by(compare);
            let mut firsts = FxHashMap::default();
            keys.retain(|&(.., number)| {
                let page = self.at(number);
                let first = page
                    .entry
                    .change()
                    .map(|change| *firsts.entry(change).or_insert(page));
                let twin = first.filter(|first| !std::ptr::eq(first.corpus, page.corpus));
                twin.inspect(|first| twins.entry(first.number).or_default().push(number))
                    .is_none()
            });
        }
        let total = keys.len();
        if window.end < total {
            keys.select_nth_unstable_by(window.end, compare);
            keys.truncate(window.end);
        }
        keys.sort_unstable_by(compare);
        let ranked = keys
            .into_iter()
            .skip(window.start)
            .map(|(_, score, number)| Ranked {
                page: self.at(number),
                score: f32::from_bits(score.0),
                twins: twins
                    .remove(&number)
                    .into_iter()
                    .flatten()
                    .map(|twin| self.at(twin))
                    .collect(),
            });
        (total, ranked.collect())
    }

    /// Scored by the number of matches.
    fn grep(&self, pattern: &Regex, passes: &[bool], task: &Task) -> Result<Vec<f32>> {
        let pages: Vec<Located> = self.pages().collect();
        let counts = task::on_every_core(&pages, |page| {
            let read = (passes[page.number] && !task.is_cancelled())
                .then(|| page.read().ok())
                .flatten();
            read.map_or(0, |read| {
                pattern.find_iter(&read.body).count() + usize::from(pattern.is_match(&read.title))
            }) as f32
        });
        task.check().map(|()| counts)
    }
}
