//! Scores pages against a question: BM25F over all corpora, times how much of the question a page
//! holds, times a prior for its kind.
//!
//! The constants were tuned on model-written questions for the bundled pages and for KernelWiki.

use super::question::{Part, Question};
use crate::knowledge::corpus::entry::{Class, Entry};
use crate::knowledge::index::fields::Group;
use crate::knowledge::index::fields::Text::{self, Body, Headings, Labels, Title};
use crate::knowledge::index::library::Library;
use crate::knowledge::index::lookup::Lookup;

/// What a mention counts for, by text: title, labels, signs, lead, headings and body.
pub const WEIGHTS: [f32; Text::ALL.len()] = [3.6, 2.5, 0.7, 1.2, 0.9, 0.667];
/// BM25's k1.
const SATURATION: f32 = 4.8;
/// Mentions in the body level off towards this many, so that they cannot outweigh a title.
const MOST_IN_BODY: f32 = 8.0;
/// A word that nearly every page has, such as "time", still tells pages apart by their titles.
const LEAST_RARITY: f32 = 1.0;
/// A word that is in no title, label or heading is rare only because it is not technical.
const EVERYDAY_WORD: f32 = 0.5;
/// The share of a score that depends on how much of the question the page holds.
const COVERAGE: f32 = 0.3;
/// The same for a section of a manual: among thousands, some share a word or two by chance.
const SECTION_COVERAGE: f32 = 0.8;
/// A question is on topic if a section holds this much of it.
const HELD_BY_SECTION: f32 = 0.6;
/// What a title that holds all of the question adds.
const WHOLE_TITLE: f32 = 0.35;
/// Beyond this rarity, a word is no larger a share of the question.
const MOST_MASS: f32 = 5.0;
/// The count at which a page half holds a part: a passing mention in a long page does not.
const HALF_HELD: f32 = 0.2;

/// A few sections say nothing about how rare a word is.
const LEAST_SECTIONS: usize = 100;

/// The question's sums over its parts, in words.
#[derive(Default)]
struct Asked {
    words: f32,
    /// Those that no page has.
    unknown: f32,
    technical: f32,
    /// Each word times its rarity.
    mass: f32,
}

/// One page's sums over the parts of the question.
#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    /// Of the question's mass: what the page holds, and what its title does.
    covered: f32,
    titled: f32,
    /// These two are of the part in hand.
    count: f32,
    in_title: bool,
}

/// Each page's score, 0 where nothing matched; and false if the question is about something else.
pub fn scores(library: &Library, question: &Question) -> (Vec<f32>, bool) {
    let (mut tallies, mut asked) = (vec![Tally::default(); library.len()], Asked::default());
    for part in &question.parts {
        add_part(&library.lookup, part, &mut tallies, &mut asked);
    }
    let mut scores = vec![0.0; library.len()];
    for (page, tally) in (tallies.iter().enumerate()).filter(|(_, tally)| tally.score > 0.0) {
        let title = 1.0 + WHOLE_TITLE * (tally.titled / asked.mass).powi(2);
        let entry = library.at(page).entry;
        let share = if entry.class == Class::Manual {
            SECTION_COVERAGE
        } else {
            COVERAGE
        };
        let coverage = 1.0 - share + share * tally.covered / asked.mass;
        scores[page] = tally.score * prior(entry, question) * title * coverage;
    }
    let best_of = |is_manual: bool| {
        let pages = library
            .pages()
            .filter(|page| page.corpus.is_manual == is_manual);
        let best = pages.max_by(|a, b| scores[a.number].total_cmp(&scores[b.number]));
        best.map_or((0.0, 0.0), |page| {
            (scores[page.number], tallies[page.number].covered)
        })
    };
    let ((best, covered), (_, by_section)) = (best_of(false), best_of(true));
    let is_on_topic = (question.has_known_name && best > 0.0)
        || !asked.is_off_topic(best, covered)
        || by_section > HELD_BY_SECTION * asked.mass;
    (scores, is_on_topic)
}

/// BM25's weight for a term that `having` of so many pages have.
pub fn rarity(having: usize, pages: usize) -> f32 {
    (1.0 + (pages as f32 - having as f32 + 0.5) / (having as f32 + 0.5)).ln()
}

fn add_part(lookup: &Lookup, part: &Part, tallies: &mut [Tally], asked: &mut Asked) {
    // The pages that hold the part, by group.
    let (mut having, mut is_named) = ([const { Vec::new() }; Group::COUNT], false);
    for (terms, worth) in &part.spellings {
        for &group in part.groups {
            lookup.find_near(terms, part.slop, group, |page, text, count| {
                let count = if text == Body {
                    count / (1.0 + count / MOST_IN_BODY)
                } else {
                    count
                };
                let tally = &mut tallies[page];
                having[group as usize].extend((tally.count == 0.0).then_some(page));
                tally.count += worth * count * WEIGHTS[text as usize];
                tally.in_title |= text == Title;
                is_named |= group == Group::Written && matches!(text, Title | Labels | Headings);
            });
        }
    }
    let ([written, bulk, manual], [all_written, all_bulk, all_manual]) = (having, lookup.pages);
    let is_known = !written.is_empty() || !bulk.is_empty();
    let is_technical = is_named || (part.is_identifier && is_known);
    let overall = rarity(written.len() + bulk.len(), all_written + all_bulk);
    // Thousands of pull requests make any plain word look rare, so articles also go by each other.
    let mut for_written = (overall + rarity(written.len(), all_written)) / 2.0;
    for_written = for_written.max(LEAST_RARITY);
    if !is_technical && part.share > 0.0 && !written.is_empty() {
        for_written *= EVERYDAY_WORD;
    }
    // Manuals are judged apart, so that mounting one leaves the other pages in their order. Their
    // rarest word counts as the pages' does, and "softmax" is not rare because one manual has it once.
    let sections = all_manual.max(LEAST_SECTIONS);
    let scale = rarity(1, all_written) / rarity(1, sections);
    let for_manual = (scale * rarity(manual.len(), sections)).min(for_written);

    let mass = part.share * overall.min(MOST_MASS);
    asked.words += part.share;
    asked.mass += mass;
    asked.technical += if is_technical { part.share } else { 0.0 };
    // A pasted message has numbers and mangled names, which say nothing about its subject.
    let has_digit = |term: &String| term.contains(|c: char| c.is_ascii_digit());
    if !is_known && !part.in_name && !part.spellings[0].0.iter().any(has_digit) {
        asked.unknown += part.share;
    } else if part.corrected {
        asked.unknown += part.share / 2.0;
    }
    for (pages, rarity) in [
        (written, for_written),
        (bulk, overall),
        (manual, for_manual),
    ] {
        for page in pages {
            let tally = &mut tallies[page];
            let count = tally.count;
            tally.score += part.weight * rarity * count * (SATURATION + 1.0) / (count + SATURATION);
            tally.covered += mass * count / (count + HALF_HELD);
            tally.titled += if tally.in_title { mass } else { 0.0 };
            (tally.count, tally.in_title) = (0.0, false);
        }
    }
}

impl Asked {
    /// The best page answers it poorly, and its words are foreign to the pages, or everyday ones.
    fn is_off_topic(&self, best: f32, covered: f32) -> bool {
        let is_weak = best < 13.0 && best < 1.1 * self.mass && covered < 0.9 * self.mass;
        let is_foreign = self.unknown > 0.3 * self.words;
        let is_everyday =
            self.unknown > 0.0 && self.technical < 0.35 * self.words && covered < 0.45 * self.mass;
        best == 0.0 || (is_weak && (is_foreign || is_everyday))
    }
}

fn prior(entry: &Entry, question: &Question) -> f32 {
    let of_class = match (entry.class, entry.kind.as_str()) {
        (Class::Article, "hardware") if question.asks_for_limit => return 2.0,
        // A pattern starts from a symptom, as a sentence usually does.
        (Class::Article, "pattern") if question.is_prose => return 1.15,
        // These touch on many subjects that other articles are about.
        (Class::Article, "kernel" | "language" | "migration" | "operator-routing") => return 0.93,
        (Class::Article, _) => return 1.0,
        (Class::Source, _) => return 0.8,
        // The pages advise, and a manual only defines.
        (Class::Manual, _) => return 0.6,
        (Class::PullRequest, _) if question.wants_pull_request => 1.2,
        // A few words name a subject; it takes more to describe one change.
        _ => 0.32 + 0.04 * question.words.len().min(6) as f32,
    };
    let names_its_repo = (entry.repo_word.iter()).any(|repo| question.names.contains(repo));
    of_class * if names_its_repo { 1.7 } else { 1.0 }
}
