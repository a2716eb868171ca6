//! Reads a query as a list of things asked for, each of which a page may spell in several ways.

use std::sync::Arc;

use serde::Serialize;

use crate::knowledge::Library;
use crate::knowledge::index::aliases;
use crate::knowledge::index::postings::Among;
use crate::knowledge::index::tokens::{self, Analyzer, Word};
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
const QUOTED: f32 = 0.25;

#[derive(Default)]
pub struct Question {
    pub parts: Vec<Part>,
    /// As they were searched for.
    pub words: Vec<Arc<Word>>,
    pub corrections: Vec<Correction>,
    pub wants_pull_request: bool,
    /// For each repository whose pull requests are mounted, whether it names that.
    pub names_repository: Vec<bool>,
    /// It is a sentence, not a list of keywords.
    pub is_prose: bool,
}

/// One thing asked for.
#[derive(Default)]
pub struct Part {
    /// Runs of terms, each with what a match on it is worth.
    pub spellings: Vec<(Vec<String>, f32)>,
    pub weight: f32,
    pub among: Among,
    /// How many of the query's words this stands for; 0 if other parts stand for them.
    pub share: f32,
    pub is_identifier: bool,
    pub corrected: bool,
    /// It is a word of a longer name that the aliases know.
    pub in_name: bool,
}

#[derive(Serialize)]
pub struct Correction {
    pub from: String,
    pub to: String,
}

/// The words of a query that are worth looking for in source code.
pub fn significant_words(query: &str) -> Vec<&str> {
    tokens::split_words(query)
        .filter(|word| !is_stop_word(&word.to_lowercase()))
        .take(MOST_WORDS)
        .collect()
}

impl Question {
    pub fn read(query: &str, library: &Library) -> Self {
        let mut analyzer = Analyzer::new();
        let mut typed = analyzer.words(query);
        typed.truncate(MOST_WORDS);
        let only_stop_words = typed.iter().all(|word| is_stop_word(&word.text));
        let matters = |word: &Arc<Word>| only_stop_words || !is_stop_word(&word.text);
        let lower = query.to_lowercase();
        let squashed: Vec<String> = typed.iter().map(|word| text::squash(&word.text)).collect();
        let runs = || {
            (1..=2)
                .flat_map(|length| squashed.windows(length))
                .map(<[_]>::concat)
        };
        let mut question = Self {
            wants_pull_request: typed
                .iter()
                .any(|word| ["pr", "prs", "mr"].contains(&word.text.as_str()))
                || ["pull request", "merge request"]
                    .iter()
                    .any(|name| lower.contains(name)),
            names_repository: (library.statistics().repositories.iter())
                .map(|name| runs().any(|run| run == *name))
                .collect(),
            is_prose: typed.len() >= 6 && !typed.iter().all(matters),
            ..Self::default()
        };

        // The words of a name that has aliases stand or fall together.
        let mut in_name = vec![false; typed.len()];
        for length in 2..=LONGEST_ALIAS {
            for (at, run) in typed.windows(length).enumerate() {
                if !library.aliases.of_phrase(&terms_of(run)).is_empty() {
                    in_name[at..at + length].fill(true);
                }
            }
        }

        let mut words = Vec::new();
        for (word, in_name) in typed.iter().zip(in_name) {
            let better = (matters(word) && !in_name)
                .then(|| correct(word, library, &mut analyzer))
                .flatten();
            let meant = better.clone().unwrap_or(Arc::clone(word));
            if matters(word) && !question.words.iter().any(|seen| seen.parts == meant.parts) {
                let first = question.parts.len();
                question.add_word(&meant, library);
                question.parts[first].in_name = in_name;
                if let Some(better) = better {
                    question.parts[first]
                        .spellings
                        .push((word.parts.clone(), 1.0));
                    question.parts[first].corrected = true;
                    question.corrections.push(Correction {
                        from: word.text.clone(),
                        to: better.text.clone(),
                    });
                }
                question.words.push(Arc::clone(&meant));
            }
            words.push(meant);
        }
        for run in (2..=LONGEST_ALIAS).flat_map(|length| words.windows(length)) {
            let terms = terms_of(run);
            let mut spellings = other_spellings(&terms, 1.0, library);
            if let ([a, b], true) = (run, run.iter().all(matters)) {
                question.add_run(&terms, SIDE_BY_SIDE, Among::All);
                // "warp group" for `warpgroup`.
                let joined = analyzer.phrase(&format!("{}{}", a.text, b.text));
                spellings.extend(
                    (joined.len() == 1 && library.count_pages(&joined) > 0)
                        .then_some((joined, 1.0)),
                );
            }
            // A pasted message is known by its very words, the small ones too.
            if run.len() == 3 && run.iter().filter(|word| matters(word)).count() > 1 {
                question.add_run(&terms, QUOTED, Among::Written);
            }
            if !spellings.is_empty() {
                spellings.push((terms, 1.0));
                question.parts.push(Part {
                    spellings,
                    weight: 1.0,
                    ..Part::default()
                });
            }
        }
        question
    }

    fn add_word(&mut self, word: &Word, library: &Library) {
        let mut own = vec![word.parts.clone()];
        if let [(_, joined)] = word.joined.as_slice()
            && !word.text.contains(['.', ':'])
        {
            own.push(vec![joined.clone()]);
        }
        let is_identifier = word.parts.len() > 1;
        let is_known = !is_identifier || own.iter().any(|terms| library.count_pages(terms) > 0);
        // The two forms of a name are indexed together, so each is half of one match.
        let mut spellings: Vec<_> = own
            .iter()
            .map(|terms| (terms.clone(), 1.0 / own.len() as f32))
            .collect();
        for other in own
            .iter()
            .flat_map(|terms| other_spellings(terms, ALIAS, library))
        {
            if spellings.iter().all(|(terms, _)| *terms != other.0) {
                spellings.push(other);
            }
        }
        let weight = if is_identifier { IDENTIFIER } else { 1.0 };
        self.parts.push(Part {
            spellings,
            weight,
            share: f32::from(u8::from(is_known)),
            is_identifier,
            ..Part::default()
        });
        if !is_known {
            // An identifier that no page holds whole, or a run of Chinese.
            let pieces = &word.parts[..word.parts.len().min(MOST_WORDS)];
            self.parts.extend(pieces.iter().map(|term| Part {
                spellings: vec![(vec![term.clone()], 1.0)],
                weight: PIECE_OF_IDENTIFIER,
                share: 1.0 / pieces.len() as f32,
                ..Part::default()
            }));
            pieces
                .windows(2)
                .for_each(|pair| self.add_run(pair, SIDE_BY_SIDE, Among::All));
        }
    }

    fn add_run(&mut self, terms: &[String], weight: f32, among: Among) {
        self.parts.push(Part {
            spellings: vec![(terms.to_vec(), 1.0)],
            weight,
            among,
            ..Part::default()
        });
    }
}

fn terms_of(words: &[Arc<Word>]) -> Vec<String> {
    words.iter().flat_map(|word| word.parts.clone()).collect()
}

fn other_spellings(terms: &[String], worth: f32, library: &Library) -> Vec<(Vec<String>, f32)> {
    let same = library
        .aliases
        .of_phrase(terms)
        .iter()
        .map(|other| (other.clone(), worth));
    same.chain(
        aliases::for_plain(terms)
            .iter()
            .map(|other| (other.clone(), TECHNICAL_WORD)),
    )
    .collect()
}

/// A word that pages have is left alone, unless so few do that it may be their slip too.
fn correct(word: &Word, library: &Library, analyzer: &mut Analyzer) -> Option<Arc<Word>> {
    const RARE: usize = 2;
    const COMMONER: usize = 25;
    let pages = library.count_pages(&word.parts);
    let is_written = || {
        let mut found = false;
        library.occurrences(&word.parts, Among::Written, |page, _, _| {
            found |= library.statistics().is_written[page]
        });
        found
    };
    if pages > RARE || is_written() || !other_spellings(&word.parts, 1.0, library).is_empty() {
        return None;
    }
    let mut fixed = String::new();
    for name in word.text.split_inclusive(['.', ':']) {
        let bare = name.trim_end_matches(['.', ':']);
        let is_sound = bare != word.text && library.count_pages(&analyzer.phrase(bare)) > 0;
        let better = (!is_sound)
            .then(|| {
                library
                    .vocabulary()
                    .nearest(bare, (pages * COMMONER).max(1) as u32)
            })
            .flatten();
        fixed += &name.replacen(bare, better.unwrap_or(bare), 1);
    }
    let better = analyzer.words(&fixed).pop()?;
    (better.text != word.text && better.parts != word.parts).then_some(better)
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop| stop == word)
}
