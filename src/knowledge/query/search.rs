//! Runs a query: by words, by regular expression, or by filters alone.

use std::ops::Range;

use rayon::prelude::*;
use regex::Regex;

use super::filters::Filters;
use super::hit::Hit;
use super::order::order;
use super::question::Question;
use super::snippet::{self, Needle};
use super::spelling::Correction;
use super::{crowding, guides, local, named, rank};
use crate::config::Config;
use crate::error::Result;
use crate::knowledge::index::library::Library;
use crate::task::Task;

/// A page that scores less than this share of the best has only the query's commonest words.
const CUT_OFF: f32 = 0.08;

pub enum Search<'a> {
    Words(&'a str),
    Pattern(Regex),
}

#[derive(Default)]
pub struct Results {
    pub total: usize,
    /// Those whose rank is in the window.
    pub hits: Vec<Hit>,
    pub corrections: Vec<Correction>,
    pub off_topic: bool,
    pub asks_for_limit: bool,
    /// What was left out of the user's own source.
    pub notes: Vec<String>,
}

pub fn search(
    library: &Library,
    search: &Search,
    filters: &Filters,
    window: Range<usize>,
    config: &Config,
    task: &Task,
) -> Result<Results> {
    let (passes, for_amd) = (filters.apply(library)?, filters.is_for_amd());
    let (mut results, mut needles, mut cut_off) = (Results::default(), Vec::new(), 0.0);
    let mut is_named = false;
    let scores = match search {
        Search::Pattern(pattern) => grep(library, pattern, &passes, task)?,
        Search::Words(query) if query.trim().is_empty() => vec![1.0; library.len()],
        Search::Words(query) => {
            // Weak evidence for the right hardware still ranks above strong evidence for other.
            cut_off = if for_amd { 0.0 } else { CUT_OFF };
            if for_amd && !filters.narrows_pages() {
                (results.hits, results.notes) = local::search(query, config, task)?;
            }
            let question = Question::read(query, library);
            results.asks_for_limit = question.asks_for_limit;
            let (mut scores, is_on_topic) = rank::scores(library, &question);
            guides::lift_mounted(library, &question, &mut scores);
            named::lift_mentioned(library, &question, &passes, &mut scores);
            crowding::thin_sections(library, &mut scores);
            is_named = named::put_first(library, &question, &passes, &mut scores);
            results.off_topic = !is_on_topic && !is_named;
            if results.off_topic {
                scores.clear();
            } else {
                needles.extend(question.words.iter().map(|word| Needle::new(word, library)));
                results.corrections = question.corrections;
            }
            scores
        }
    };
    let mut found = Vec::from_iter((0_usize..).zip(scores).filter(|(page, _)| passes[*page]));
    let best = found.iter().map(|(_, score)| *score).fold(0.0, f32::max);
    found.retain(|(_, score)| *score > cut_off * best);

    let local = results.hits.len();
    results.hits.truncate(window.end);
    results.hits.drain(..window.start.min(local));
    let rest = window.start.saturating_sub(local)..window.end.saturating_sub(local);
    let (total, ranked) = order(library, found, for_amd, rest);
    results.total = local + total;
    for (page, score, also_in) in ranked {
        // A section that is only a heading shows its subsections.
        let own = page.searched().ok().filter(|own| !own.body.is_empty());
        let is_reference = (page.entry.section.iter()).any(|section| !section.names.is_empty());
        let passage = own
            .map_or_else(|| page.read(), Ok)
            .map(|read| match search {
                Search::Words(_) if is_named && is_reference => snippet::around(&read, None),
                Search::Words(_) => snippet::for_words(&read, &needles),
                Search::Pattern(pattern) => {
                    snippet::around(&read, pattern.find(&read.body).map(|at| at.start()))
                }
            });
        // A file that changed a moment ago still shows, without a snippet.
        let (snippet, section) = passage.unwrap_or_default();
        results.hits.push(Hit {
            id: page.handle(),
            corpus: page.corpus.name.clone(),
            path: page.entry.path.clone(),
            title: page.entry.title.clone(),
            kind: page.entry.kind.clone(),
            score,
            snippet,
            section,
            also_in,
            line: None,
            provenance: page.entry.provenance(page.corpus, for_amd),
        });
    }
    Ok(results)
}

/// Scores each page by its number of matches.
fn grep(library: &Library, pattern: &Regex, passes: &[bool], task: &Task) -> Result<Vec<f32>> {
    let counts = passes.par_iter().enumerate().map(|(number, passes)| {
        task.check()?;
        let page = passes.then(|| library.at(number).searched().ok()).flatten();
        Ok(page.map_or(0, |page| {
            pattern.find_iter(&page.body).count() + usize::from(pattern.is_match(&page.title))
        }) as f32)
    });
    counts.collect()
}
