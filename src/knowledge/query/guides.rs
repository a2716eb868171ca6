//! Lets the bundled pages interpret a question for the mounted ones.
//!
//! A bundled page says in plain words when it is wanted, and lists the names of its subject. So the
//! bundled pages that best answer a question lift the mounted pages that go by the same names.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::knowledge::Class;
use crate::knowledge::Library;
use crate::knowledge::Page;
use crate::knowledge::index::postings::Among;
use crate::knowledge::index::tokens::Analyzer;
use crate::knowledge::query::question::Question;
use crate::knowledge::query::rank::{self, LABELS, TITLE};

const GUIDES: usize = 2;
/// The most that a guide adds, as a share of its own score.
const LIFT: f32 = 0.25;
/// A name in a page's text, against one in its title or labels.
const IN_TEXT: f32 = 0.3;
/// The bundled pages were written for this search, which would put them ahead of equal mounted ones.
const BUNDLED: f32 = 0.75;
const SATURATION: f32 = 3.0;
/// One common name in common is not enough for the whole lift.
const LEAST_LIKENESS: f32 = 3.0;

impl Library {
    pub(in crate::knowledge) fn follow_guides(&self, question: &Question, scores: &mut [f32]) {
        let bundled = || self.pages().take_while(|page| page.corpus.root.is_none());
        let mounted = bundled().count()..;
        let rival = scores[mounted.clone()].iter().copied().fold(0.0, f32::max);
        if rival == 0.0 || question.wants_pull_request {
            return;
        }
        let articles = bundled()
            .filter(|page| page.entry.class == Class::Article && scores[page.number] > 0.0);
        let mut guides: Vec<_> = articles.map(|page| (scores[page.number], page)).collect();
        guides.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = guides.first().map_or(rival, |(score, _)| score.max(rival));
        for (score, guide) in guides.into_iter().take(GUIDES) {
            let Ok(page) = guide.read() else { continue };
            let likeness = self.likeness(&page, mounted.start);
            let most = likeness.values().copied().fold(LEAST_LIKENESS, f32::max);
            // A guide that another page beats is a poor one.
            let lift = LIFT * score * (score / best).powi(2);
            likeness
                .into_iter()
                .for_each(|(page, likeness)| scores[page] += lift * likeness / most);
        }
        scores[..mounted.start]
            .iter_mut()
            .for_each(|score| *score *= BUNDLED);
    }

    /// How much each written page from number `first` on goes by the guide's names.
    fn likeness(&self, guide: &Page, first: usize) -> FxHashMap<usize, f32> {
        let (statistics, mut analyzer) = (self.statistics(), Analyzer::new());
        let names: BTreeSet<Vec<String>> = guide
            .all(&["aliases", "symptoms", "tags"])
            .iter()
            .map(|name| analyzer.phrase(name))
            .collect();
        let mut likeness = FxHashMap::default();
        for name in names {
            let mut counts: FxHashMap<usize, f32> = FxHashMap::default();
            self.occurrences(&name, Among::Written, |page, field, count| {
                let place = if matches!(field, TITLE | LABELS) {
                    1.0
                } else {
                    IN_TEXT
                };
                if page >= first && statistics.is_written[page] {
                    *counts.entry(page).or_default() +=
                        place * count as f32 * statistics.worth[page][field];
                }
            });
            let rarity = rank::rarity(counts.len(), statistics.written);
            for (page, count) in counts {
                *likeness.entry(page).or_default() += rarity * count / (count + SATURATION);
            }
        }
        likeness
    }
}
