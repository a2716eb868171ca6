//! Reads a query as a list of things asked for, each of which a page may spell in several ways.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::limits;
use super::spelling::{self, Correction};
use crate::knowledge::index::aliases;
use crate::knowledge::index::fields::Group;
use crate::knowledge::index::library::Library;
use crate::knowledge::index::tokens::{self, Analyzer, Phrase, Word, terms_of};
use crate::text;

/// Words that say nothing about a subject. They count only when a query has no others.
const STOP_WORDS: &str = "a about actually after again also am an and any anything are aren as at be because been before being best but by \
    can cannot could d did didn do does doesn doing don even for from get gets getting got has have how i if in into is isn it its just \
    ll m me much my need of on or our re really s should so some something still t than that the their them then there these they \
    this those though to trying ve very vs want was way we were what when where whether which while who why will with won would you your";
/// Beyond this, a query is a pasted log, and its start says what it is about.
const MOST_WORDS: usize = 64;
const LONGEST_ALIAS: usize = 5;

/// What a match is worth, against 1 for a plain word as it was typed.
const IDENTIFIER: f32 = 1.3;
const ALIAS: f32 = 0.7;
const TECHNICAL_WORD: f32 = 0.5;
const PIECE_OF_IDENTIFIER: f32 = 0.5;
const SIDE_BY_SIDE: f32 = 0.2;
const QUOTED: f32 = 0.2;
/// Two of the query's words within a sentence or so of each other, by how far apart the query has them.
const NEAR: [f32; 2] = [0.2, 0.1];
const NEAR_PLACES: u32 = 10;
/// Each pair costs a search, so only so many words are paired.
const MOST_PAIRED: usize = 12;

#[derive(Default)]
pub struct Question {
    pub parts: Vec<Part>,
    /// As they were searched for.
    pub words: Vec<Arc<Word>>,
    pub corrections: Vec<Correction>,
    pub wants_pull_request: bool,
    /// Each word and each pair of words, squashed, any of which may name a repository.
    pub names: FxHashSet<String>,
    /// It is a sentence, not a list of keywords.
    pub is_prose: bool,
    pub asks_for_limit: bool,
    /// It says "GPU" or a name from the aliases, such as `H100` or `matmul`, so it is about our subject.
    pub has_known_name: bool,
}

/// One thing asked for.
#[derive(Default)]
pub struct Part {
    /// Each with what a match on it is worth.
    pub spellings: Vec<(Phrase, f32)>,
    pub weight: f32,
    /// How far its terms may stand from each other.
    pub slop: u32,
    /// The pages to look in.
    pub groups: &'static [Group],
    /// How many of the query's words this stands for; 0 if other parts stand for them.
    pub share: f32,
    pub is_identifier: bool,
    pub corrected: bool,
    /// It is a word of a longer name that the aliases know.
    pub in_name: bool,
}

/// The words of a query that are worth looking for in source code, in lower case.
pub fn significant_words(query: &str) -> Vec<String> {
    let words = tokens::split_words(query).map(str::to_lowercase);
    let significant = words.filter(|word| !is_stop_word(word));
    significant.take(MOST_WORDS).collect()
}

impl Question {
    pub fn read(query: &str, library: &Library) -> Self {
        let mut analyzer = Analyzer::new();
        let mut words = analyzer.words(without_arguments(query));
        words.truncate(MOST_WORDS);
        let only_stop_words = words.iter().all(|word| is_stop_word(&word.text));
        let matters = |word: &Arc<Word>| only_stop_words || !is_stop_word(&word.text);
        let (lower, is_pr) = (query.to_lowercase(), |word| {
            matches!(word, "pr" | "prs" | "mr")
        });
        let squashed: Vec<String> = words.iter().map(|word| text::squash(&word.text)).collect();
        let pairs = squashed.windows(2).map(<[_]>::concat);
        let mut question = Self {
            wants_pull_request: words.iter().any(|word| is_pr(&word.text))
                || lower.contains("pull request")
                || lower.contains("merge request"),
            names: pairs.chain(squashed.clone()).collect(),
            is_prose: words.len() >= 6 && !words.iter().all(matters),
            asks_for_limit: limits::is_asked(query),
            has_known_name: (words.iter()).any(|word| {
                word.parts == ["gpu"] || library.aliases.of_phrase(&word.parts).next().is_some()
            }),
            ..Self::default()
        };

        // A word that is part of a name with aliases is not corrected, even if no page has it.
        let mut in_name = vec![false; words.len()];
        for (at, run) in runs(&words) {
            if library.aliases.of_phrase(&terms_of(run)).next().is_some() {
                in_name[at..at + run.len()].fill(true);
            }
        }
        for (word, in_name) in words.iter_mut().zip(in_name).filter(|(w, _)| matters(w)) {
            let typed = Arc::clone(word);
            if !in_name && other_spellings(&typed.parts, 1.0, library).is_empty() {
                let better = spelling::correct(&typed, &library.lookup, &mut analyzer);
                *word = better.unwrap_or(Arc::clone(&typed));
            }
            if question.words.iter().all(|seen| seen.parts != word.parts) {
                question.add_word(word, &typed, in_name, library);
            }
        }

        for (_, run) in runs(&words) {
            let terms = terms_of(run);
            let mut spellings = other_spellings(&terms, 1.0, library);
            match (run, run.iter().filter(|word| matters(word)).count()) {
                ([a, b], 2) => {
                    question.add_part(&terms, SIDE_BY_SIDE);
                    // "warp group" for `warpgroup`.
                    let joined = analyzer.phrase(&format!("{}{}", a.text, b.text));
                    if joined.len() == 1 && library.lookup.has(&joined) {
                        spellings.push((joined, 1.0));
                    }
                }
                // A pasted message is found by its exact words, the small ones too.
                ([_, _, _], 2..) => {
                    question.add_part(&terms, QUOTED).groups = &[Group::Written, Group::Manual]
                }
                _ => {}
            }
            question.spell_words_as_name(run, library);
            if !spellings.is_empty() {
                question.add_part(&terms, 1.0).spellings.extend(spellings);
            }
        }
        question.add_near_pairs();
        question
    }

    /// A page that says `smem` holds both words of "shared memory".
    fn spell_words_as_name(&mut self, run: &[Arc<Word>], library: &Library) {
        let terms = terms_of(run);
        let is_of_run = |part: &&mut Part| {
            part.share > 0.0 && run.iter().any(|word| word.parts == part.spellings[0].0)
        };
        for other in library.aliases.of_phrase(&terms) {
            for part in self.parts.iter_mut().filter(is_of_run) {
                let is_new = !other.iter().any(|term| part.spellings[0].0.contains(term));
                part.spellings
                    .extend(is_new.then(|| (other.clone(), ALIAS)));
            }
        }
    }

    /// A long page has most words somewhere. One that has them in one sentence is about them.
    fn add_near_pairs(&mut self) {
        let words = Vec::from_iter(self.words.iter().take(MOST_PAIRED).cloned());
        for (at, first) in words.iter().enumerate() {
            for (second, weight) in words[at + 1..].iter().zip(NEAR) {
                let ends = [first.parts.last(), second.parts.first()];
                let part =
                    self.add_part(&Vec::from_iter(ends.into_iter().flatten().cloned()), weight);
                (part.slop, part.groups) = (NEAR_PLACES, &[Group::Written]);
            }
        }
    }

    /// `word` is the correction of `typed`, or the same.
    fn add_word(&mut self, word: &Arc<Word>, typed: &Word, in_name: bool, library: &Library) {
        let mut own = vec![word.parts.clone()];
        own.extend(word.joined().map(|joined| vec![joined.clone()]));
        let (is_identifier, corrected) = (word.parts.len() > 1, word.parts != typed.parts);
        let is_in_pages = |own: &Phrase| {
            library
                .lookup
                .count_pages(own, &[Group::Written, Group::Bulk])
                > 0
        };
        let is_whole = !is_identifier || own.iter().any(is_in_pages);
        // A page has both forms of a name wherever it has one, so each is half of a match.
        let worth = 1.0 / own.len() as f32;
        let mut spellings: Vec<_> = own.iter().map(|terms| (terms.clone(), worth)).collect();
        for other in (own.iter()).flat_map(|terms| other_spellings(terms, ALIAS, library)) {
            if spellings.iter().all(|(terms, _)| *terms != other.0) {
                spellings.push(other);
            }
        }
        if corrected {
            spellings.push((typed.parts.clone(), 1.0));
            let (from, to) = (typed.text.clone(), word.text.clone());
            self.corrections.push(Correction { from, to });
        }
        self.words.push(Arc::clone(word));
        self.parts.push(Part {
            spellings,
            weight: if is_identifier { IDENTIFIER } else { 1.0 },
            slop: 0,
            groups: Group::ALL,
            share: is_whole.into(),
            is_identifier,
            corrected,
            in_name,
        });
        if !is_whole {
            // An identifier that no page holds whole, or a run of Chinese, is sought piece by piece.
            let pieces = &word.parts[..word.parts.len().min(MOST_WORDS)];
            for piece in pieces.chunks(1) {
                self.add_part(piece, PIECE_OF_IDENTIFIER).share = 1.0 / pieces.len() as f32;
            }
            for pair in pieces.windows(2) {
                self.add_part(pair, SIDE_BY_SIDE);
            }
        }
    }

    fn add_part(&mut self, terms: &[String], weight: f32) -> &mut Part {
        self.parts.push_mut(Part {
            spellings: vec![(terms.to_vec(), 1.0)],
            weight,
            groups: Group::ALL,
            ..Part::default()
        })
    }
}

/// A query that is one call, such as `tl.dot(a, b)`, asks for the function.
fn without_arguments(query: &str) -> &str {
    match query.trim().trim_end_matches(';').split_once('(') {
        Some((name, rest)) if rest.ends_with(')') && tokens::split_words(name).eq([name]) => name,
        _ => query,
    }
}

/// Every run of several words that could be a name, with the place where it starts.
fn runs(words: &[Arc<Word>]) -> impl Iterator<Item = (usize, &[Arc<Word>])> {
    (2..=LONGEST_ALIAS).flat_map(|length| words.windows(length).enumerate())
}

fn other_spellings(terms: &[String], alias_worth: f32, library: &Library) -> Vec<(Phrase, f32)> {
    let same = (library.aliases.of_phrase(terms)).map(|other| (other.clone(), alias_worth));
    let technical = (aliases::for_plain(terms).iter()).map(|other| (other.clone(), TECHNICAL_WORD));
    same.chain(technical).collect()
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop| stop == word)
}
