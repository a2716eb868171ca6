//! Scores pages against a question: BM25F over all shards, times a prior for the kind of page.
//!
//! The constants were tuned on model-written questions for the bundled pages and for KernelWiki.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::knowledge::Library;
use crate::knowledge::corpus::entry::{Class, FIELDS};
use crate::knowledge::query::question::{Part, Question};
use crate::text;

/// By field: what an occurrence counts for, and how far the field's length is held against it.
const WEIGHTS: [f32; FIELDS.len()] = [6.0, 2.0, 3.0, 2.0, 1.5, 1.0];
const SLOPES: [f32; FIELDS.len()] = [0.5, 0.4, 0.0, 0.5, 0.5, 0.55];
pub const TITLE: usize = 0;
pub const LABELS: usize = 1;
const HEADINGS: usize = 4;
/// BM25's k1.
const SATURATION: f32 = 4.8;
/// A word that is in no title, label or heading is rare only because it is not technical.
const EVERYDAY_WORD: f32 = 0.35;
/// The share of a score that depends on how much of the question the page holds.
const COVERAGE: f32 = 0.3;
/// What a title that holds all of the question adds.
const WHOLE_TITLE: f32 = 0.35;

/// What scoring needs of every page, by number.
pub struct Statistics {
    /// What one occurrence in each field counts for, given the field's length.
    pub worth: Vec<[f32; FIELDS.len()]>,
    /// Articles and sources, as against the bulk of pull requests and records.
    pub is_written: Vec<bool>,
    pub written: usize,
    kinds: Vec<Kind>,
    /// The squashed names of those that pull requests and records are from.
    pub repositories: Vec<String>,
}

/// What a page's prior depends on.
#[derive(Clone, Copy)]
enum Kind {
    Article,
    /// An article that starts from a symptom, as a sentence usually does.
    Pattern,
    /// An article that touches on many subjects which others are about.
    Broad,
    Source,
    /// With its repository's number.
    Bulk(Class, Option<u32>),
}

/// One page's sums over the parts of a question.
#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    /// Of the question's mass: what the page holds, and what its title does.
    covered: f32,
    titled: f32,
    /// For the part in hand.
    count: f32,
    in_title: bool,
}

/// The question's own sums, each part weighted by its share.
#[derive(Default)]
struct Asked {
    words: f32,
    /// The same, times each part's rarity.
    mass: f32,
    unknown: f32,
    technical: f32,
}

impl Statistics {
    pub fn of(library: &Library) -> Self {
        let is_written: Vec<bool> = library
            .pages()
            .map(|page| page.entry.class.is_written())
            .collect();
        let lengths: Vec<[f32; FIELDS.len()]> = (library.shards.iter().map(|placed| &placed.shard))
            .flat_map(|shard| {
                (0..shard.entries.len() as u32).map(|page| {
                    std::array::from_fn(|field| shard.lengths[field].fieldnorm(page) as f32)
                })
            })
            .collect();
        let groups = || {
            is_written
                .iter()
                .map(|written| usize::from(*written))
                .zip(&lengths)
        };
        // A PR's page is far shorter than an article, so each is compared with its own kind.
        let (mut totals, mut counts) = ([[0.0; FIELDS.len()]; 2], [0; 2]);
        for (group, lengths) in groups() {
            counts[group] += 1;
            totals[group]
                .iter_mut()
                .zip(lengths)
                .for_each(|(total, length)| *total += length);
        }
        let worth = groups().map(|(group, lengths)| {
            std::array::from_fn(|field| {
                let usual = (totals[group][field] / counts[group] as f32).max(1.0);
                WEIGHTS[field] / (1.0 - SLOPES[field] + SLOPES[field] * lengths[field] / usual)
            })
        });
        let mut repos: IndexSet<&str, FxBuildHasher> = IndexSet::default();
        let kinds = library.pages().map(|page| page.entry).map(|entry| {
            match (entry.class, entry.kind.as_str()) {
                (Class::Article, "pattern") => Kind::Pattern,
                (Class::Article, "kernel" | "language" | "migration" | "operator-routing") => {
                    Kind::Broad
                }
                (Class::Article, _) => Kind::Article,
                (Class::Source, _) => Kind::Source,
                (class, _) => Kind::Bulk(
                    class,
                    entry
                        .repo
                        .as_ref()
                        .map(|repo| repos.insert_full(repo).0 as u32),
                ),
            }
        });
        let kinds = kinds.collect();
        let repositories = repos
            .iter()
            .map(|repo| text::squash(repo.rsplit('/').next().unwrap_or(repo)));
        Self {
            worth: worth.collect(),
            written: counts[1],
            kinds,
            repositories: repositories.collect(),
            is_written,
        }
    }
}

impl Library {
    /// Each page's score, 0 where nothing matched; `None` if the question is about something else.
    pub(in crate::knowledge) fn score(&self, question: &Question) -> Option<Vec<f32>> {
        let (mut tallies, mut asked) = (vec![Tally::default(); self.len()], Asked::default());
        for part in &question.parts {
            self.add_part(part, &mut tallies, &mut asked);
        }
        let score = |(kind, tally): (&Kind, &Tally)| match tally.score {
            0.0 => 0.0,
            score => {
                let title = 1.0 + WHOLE_TITLE * (tally.titled / asked.mass).powi(2);
                score
                    * prior(*kind, question)
                    * title
                    * (1.0 - COVERAGE + COVERAGE * tally.covered / asked.mass)
            }
        };
        let scores: Vec<f32> = self
            .statistics()
            .kinds
            .iter()
            .zip(&tallies)
            .map(score)
            .collect();
        let (best, tally) = scores
            .iter()
            .zip(&tallies)
            .max_by(|a, b| a.0.total_cmp(b.0))?;
        (!asked.is_off_topic(*best, tally)).then_some(scores)
    }

    fn add_part(&self, part: &Part, tallies: &mut [Tally], asked: &mut Asked) {
        /// Beyond this, a rarer word is no more of a question.
        const MOST_MASS: f32 = 5.0;
        /// The count at which a page half holds a part: a passing mention in a long page does not.
        const HALF_HELD: f32 = 0.2;
        let statistics = self.statistics();
        let (mut touched, mut is_named) = (Vec::new(), false);
        for (terms, worth) in &part.spellings {
            self.occurrences(terms, part.among, |page, field, count| {
                let tally = &mut tallies[page];
                touched.extend((tally.count == 0.0).then_some(page));
                tally.count += worth * count as f32 * statistics.worth[page][field];
                tally.in_title |= field == TITLE;
                is_named |=
                    matches!(field, TITLE | LABELS | HEADINGS) && statistics.is_written[page];
            });
        }
        let is_technical = is_named || (part.is_identifier && !touched.is_empty());
        let overall = rarity(touched.len(), self.len());
        // Thousands of PRs make any plain word look rare, so articles also judge by each other.
        let written = touched
            .iter()
            .filter(|page| statistics.is_written[**page])
            .count();
        let among_written = (overall + rarity(written, statistics.written)) / 2.0
            * if is_technical || part.share == 0.0 {
                1.0
            } else {
                EVERYDAY_WORD
            };

        let mass = part.share * overall.min(MOST_MASS);
        asked.words += part.share;
        asked.mass += mass;
        asked.unknown += part.share
            * if touched.is_empty() && !part.in_name {
                1.0
            } else if part.corrected {
                0.5
            } else {
                0.0
            };
        asked.technical += if is_technical { part.share } else { 0.0 };
        for page in touched {
            let tally = &mut tallies[page];
            let count = std::mem::take(&mut tally.count);
            let rarity = if statistics.is_written[page] {
                among_written
            } else {
                overall
            };
            tally.score += part.weight * rarity * count * (SATURATION + 1.0) / (count + SATURATION);
            tally.covered += mass * count / (count + HALF_HELD);
            tally.titled += if std::mem::take(&mut tally.in_title) {
                mass
            } else {
                0.0
            };
        }
    }
}

impl Asked {
    /// No page answers it well, and its words are foreign to the pages, or everyday ones.
    fn is_off_topic(&self, best: f32, tally: &Tally) -> bool {
        let is_weak = best < 13.0 && best < 1.1 * self.mass && tally.covered < 0.9 * self.mass;
        let is_foreign = self.unknown > 0.3 * self.words;
        let is_everyday = self.unknown > 0.0
            && self.technical < 0.35 * self.words
            && tally.covered < 0.45 * self.mass;
        best == 0.0 || (is_weak && (is_foreign || is_everyday))
    }
}

fn prior(kind: Kind, question: &Question) -> f32 {
    match kind {
        Kind::Pattern if question.is_prose => 1.15,
        Kind::Article | Kind::Pattern => 1.0,
        Kind::Broad => 0.93,
        Kind::Source => 0.8,
        Kind::Bulk(class, repo) => {
            // A few words name a subject; it takes more to describe one change.
            let usual = 0.32 + 0.04 * question.words.len().min(6) as f32;
            let is_wanted = question.wants_pull_request && class == Class::PullRequest;
            let is_named = repo.is_some_and(|repo| question.names_repository[repo as usize]);
            (if is_wanted { 1.2 } else { usual }) * if is_named { 1.7 } else { 1.0 }
        }
    }
}

/// BM25's weight for a term that `having` of so many pages have.
pub fn rarity(having: usize, pages: usize) -> f32 {
    (1.0 + (pages as f32 - having as f32 + 0.5) / (having as f32 + 0.5)).ln()
}
