//! Finds and ranks the diffs that hold some terms. They are read afresh each time, on every core:
//! an index of them would take longer to build than hundreds of searches do.

use std::ops::Range;

use rayon::prelude::*;
use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

use super::lines::{self, Match};
use crate::error::{Error, Result};
use crate::knowledge::corpus::bundles::DIFF_NAMES;
use crate::knowledge::corpus::reader::LARGE_FILE_BYTES;
use crate::knowledge::index::library::{Library, Located};
use crate::knowledge::query::filters::Filters;
use crate::knowledge::query::order::order;
use crate::knowledge::query::rank::rarity;
use crate::provenance::Provenance;
use crate::task::Task;
use crate::text;

const MOST_TERMS: usize = 32;
/// More matches than this hardly change a diff's rank.
const MOST_COUNTED: usize = 20;

pub struct Terms {
    patterns: Vec<Regex>,
    /// One term is enough.
    any: bool,
}

#[derive(Default)]
pub struct Results {
    /// The diffs that the filters let through.
    pub searched: usize,
    pub total: usize,
    pub hits: Vec<Hit>,
}

#[derive(Serialize)]
pub struct Hit {
    pub id: String,
    corpus: String,
    pub title: String,
    repo: Option<String>,
    url: Option<String>,
    /// The diff, in its corpus.
    path: String,
    pub matching_lines: usize,
    /// The most telling first.
    pub matches: Vec<Match>,
    also_in: Vec<String>,
    #[serde(flatten)]
    pub provenance: Provenance,
}

impl Terms {
    pub fn new(mut terms: Vec<String>, any: bool) -> Result<Self> {
        terms.retain(|term| !term.trim().is_empty());
        if !(1..=MOST_TERMS).contains(&terms.len()) || terms.concat().contains('\n') {
            let why = format!("`terms` must hold from 1 to {MOST_TERMS} terms, each on one line");
            return Err(Error::bad_input(why));
        }
        let compile = |term: &String| {
            let mut pattern = RegexBuilder::new(&regex::escape(term));
            let built = (pattern.case_insensitive(true).unicode(!term.is_ascii())).build();
            built.map_err(|error| Error::bad_input(error.to_string()))
        };
        let patterns = terms.iter().map(compile).collect::<Result<_>>()?;
        Ok(Self { patterns, any })
    }

    /// Each term's matches, if the diff qualifies.
    fn count(&self, diff: &[u8]) -> Option<Vec<usize>> {
        let each = self.patterns.iter().map(|pattern| {
            let count = pattern.find_iter(diff).take(MOST_COUNTED).count();
            (self.any || count > 0).then_some(count)
        });
        (each.collect::<Option<Vec<_>>>()).filter(|counts| counts.iter().any(|count| *count > 0))
    }
}

pub fn search(
    library: &Library,
    terms: &Terms,
    filters: &Filters,
    window: Range<usize>,
    task: &Task,
) -> Result<Results> {
    if library.corpora.len() == 1 {
        return Ok(Results::default());
    }
    let (passes, for_amd) = (filters.apply(library)?, filters.is_for_amd());
    let pages: Vec<Located> = library.pages().filter(|page| passes[page.number]).collect();
    let counted = pages.into_par_iter().map_init(Vec::new, |diff, page| {
        task.check().ok().and_then(|()| read(&page, diff))?;
        Some((page, diff.len() as f32, terms.count(diff)))
    });
    let diffs: Vec<_> = counted.flatten().collect();
    task.check()?;

    let searched = diffs.len();
    let usual_bytes = diffs.iter().map(|(_, bytes, _)| bytes).sum::<f32>() / searched as f32;
    let found = || (diffs.iter()).filter_map(|(page, bytes, n)| Some((page, bytes, n.as_ref()?)));
    let having = |term: usize| found().filter(|(.., counts)| counts[term] > 0).count();
    let rarities = Vec::from_iter((0..terms.patterns.len()).map(|at| rarity(having(at), searched)));
    let scored = found().map(|(page, bytes, counts)| {
        let (damping, mut score) = (0.75 * (1.0 + bytes / usual_bytes), 0.0);
        for term in (0..counts.len()).filter(|term| counts[*term] > 0) {
            // BM25, in which a term in the title counts as much as any number in the diff.
            let in_diff = counts[term] as f32 / (counts[term] as f32 + damping);
            let in_title = f32::from(terms.patterns[term].is_match(page.entry.title.as_bytes()));
            // It is scaled to below 1, so that a diff with more of the terms always comes first.
            score +=
                1.0 + rarities[term] * (in_diff + in_title) / 2.0 / rarities.iter().sum::<f32>();
        }
        (page.number, score)
    });
    let (total, ranked) = order(library, scored.collect(), for_amd, window);
    let mut diff = Vec::new();
    let hits = ranked.into_iter().filter_map(|(page, _, also_in)| {
        let path = read(&page, &mut diff)?;
        let (matching_lines, matches) = lines::best(&text::decode(&diff), &terms.patterns);
        Some(Hit {
            id: page.handle(),
            corpus: page.corpus.name.clone(),
            title: page.entry.title.clone(),
            repo: page.entry.repo.clone(),
            url: page.entry.url.clone(),
            path,
            matching_lines,
            matches,
            also_in,
            provenance: page.entry.provenance(page.corpus, for_amd),
        })
    });
    Ok(Results {
        searched,
        total,
        hits: hits.collect(),
    })
}

/// Reads a page's diff into `buffer`, if it has one, and returns its path.
fn read(page: &Located, buffer: &mut Vec<u8>) -> Option<String> {
    let bundle = page.entry.bundle(page.corpus)?;
    let mut paths = DIFF_NAMES.iter().map(|name| format!("{bundle}/{name}"));
    let path = paths.find(|path| page.corpus.read_into(path, LARGE_FILE_BYTES, buffer))?;
    // Only UTF-16 has to be decoded before it can be searched.
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = buffer[..] {
        *buffer = text::decode(buffer).into_bytes();
    }
    Some(path)
}
