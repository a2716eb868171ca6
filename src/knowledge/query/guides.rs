//! Lets the bundled pages interpret a question for the mounted ones.
//!
//! A bundled page says in plain words when it is wanted, and lists the names of its subject. So the
//! bundled pages that best answer a question guide it to mounted pages that go by the same names.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::question::Question;
use super::rank;
use crate::knowledge::corpus::entry::Class;
use crate::knowledge::corpus::page::Page;
use crate::knowledge::index::fields::{Group, Text};
use crate::knowledge::index::library::Library;
use crate::knowledge::index::lookup::Lookup;
use crate::knowledge::index::tokens::Analyzer;

const GUIDES: usize = 2;
/// The most that a guide adds, as a share of its own score.
const LIFT: f32 = 0.25;
/// A name in a page's text, against one in its title or labels.
const IN_TEXT: f32 = 0.3;
/// The bundled pages were written for this search, which would put them ahead of equal mounted ones.
const BUNDLED: f32 = 0.75;
const SATURATION: f32 = 3.0;
/// Sharing one common name with the guide is not enough for the whole lift.
const LEAST_LIKENESS: f32 = 3.0;

pub fn lift_mounted(library: &Library, question: &Question, scores: &mut [f32]) {
    let first_mounted = library.likeness.len();
    let mounted = (library.pages().skip(first_mounted)).filter(|page| !page.corpus.is_manual);
    let best_mounted = mounted.map(|page| scores[page.number]).fold(0.0, f32::max);
    if best_mounted == 0.0 || question.wants_pull_request {
        return;
    }
    let mut guides = Vec::from_iter(library.pages().take(first_mounted));
    guides.retain(|page| page.entry.class == Class::Article && scores[page.number] > 0.0);
    guides.sort_by(|a, b| scores[b.number].total_cmp(&scores[a.number]));
    for guide in guides.iter().take(GUIDES) {
        let Ok(page) = guide.read() else { continue };
        let known = &library.likeness[guide.number];
        let likeness = known.get_or_init(|| likeness(&library.lookup, &page, first_mounted));
        let most = likeness.values().copied().fold(LEAST_LIKENESS, f32::max);
        // A guide that another page beats is a poor one.
        let (score, first) = (scores[guide.number], scores[guides[0].number]);
        let lift = LIFT * score * (score / first.max(best_mounted)).powi(2);
        for (page, likeness) in likeness {
            scores[*page] += lift * likeness / most;
        }
    }
    // A manual keeps its distance from the bundled pages.
    for page in
        (library.pages()).filter(|page| page.number < first_mounted || page.corpus.is_manual)
    {
        scores[page.number] *= BUNDLED;
    }
}

/// How much each article or source from number `first` on goes by the guide's names.
fn likeness(lookup: &Lookup, guide: &Page, first: usize) -> FxHashMap<usize, f32> {
    let (mut analyzer, mut likeness) = (Analyzer::new(), FxHashMap::default());
    let names = guide.all(&["aliases", "symptoms", "tags"]);
    for name in BTreeSet::from_iter(names.iter().map(|name| analyzer.phrase(name))) {
        let mut counts: FxHashMap<usize, f32> = FxHashMap::default();
        lookup.find(&name, Group::Written, |page, text, count| {
            let is_label = matches!(text, Text::Title | Text::Labels);
            let weight = rank::WEIGHTS[text as usize] * if is_label { 1.0 } else { IN_TEXT };
            *counts.entry(page).or_default() += weight * count;
        });
        counts.retain(|page, _| *page >= first);
        let rarity = rank::rarity(counts.len(), lookup.pages[Group::Written as usize]);
        for (page, count) in counts {
            *likeness.entry(page).or_default() += rarity * count / (count + SATURATION);
        }
    }
    likeness
}
