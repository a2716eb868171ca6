//! Asks the indexes of all corpora at once, and gives each page by its number in the library.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashMap;
use tantivy::query::{
    Bm25StatisticsProvider, Bm25Weight, EnableScoring, PhraseQuery, Query, TermQuery,
};
use tantivy::schema::Field;
use tantivy::schema::IndexRecordOption::{Basic, WithFreqs};
use tantivy::{DocSet, Searcher, SegmentReader, TERMINATED, Term};

use super::fields::{Group, Text};
use super::store::CorpusIndex;
use crate::task;

/// By text. tantivy's BM25 has a fixed penalty for length, which is too harsh for these pages.
/// Overstating a field's usual length by this factor softens it.
const LENIENCE: [f32; Text::ALL.len()] = [3.0, 4.5, 1000.0, 3.0, 3.0, 2.45];
/// tantivy takes a usual length as a ratio of whole numbers, so it is given over this many pages.
const NOMINAL_PAGES: u64 = 1000;
static MOST_FOR_A_TERM: LazyLock<f32> =
    LazyLock::new(|| Bm25Weight::for_one_term(1, NOMINAL_PAGES, 1.0).score(0, u32::MAX));

/// Terms of one field, each with the pages that have it.
type Terms = BTreeMap<String, Vec<usize>>;
/// How many pages have a term, by segment, group and text.
type Counts = Arc<[[[u32; Text::ALL.len()]; Group::COUNT]]>;

/// The indexes are in memory and have passed their checksums, so reading them does not fail.
pub struct Lookup {
    /// Any index's: tantivy takes only the schema from it.
    searcher: Searcher,
    /// Each segment, with the number of each document's page.
    segments: Vec<(SegmentReader, Vec<Option<usize>>)>,
    /// The total length of each text field.
    lengths: FxHashMap<Field, u64>,
    /// A query asks for each of its words many times: alone, and with its neighbours.
    recent: Mutex<FxHashMap<String, Counts>>,
    /// How many pages each group has.
    pub pages: [usize; Group::COUNT],
}

impl Lookup {
    pub fn new(indexes: &[Arc<CorpusIndex>]) -> Self {
        let (mut segments, mut pages, mut lengths) =
            (Vec::new(), [0; Group::COUNT], FxHashMap::default());
        for index in indexes {
            let first = segments.len();
            for segment in index.searcher.segment_readers() {
                segments.push((segment.clone(), vec![None; segment.max_doc() as usize]));
                // tantivy's own totals include replaced pages, so scores would depend on old edits.
                for (field, _) in segment.schema().fields() {
                    if let Ok(Some(norms)) = segment.fieldnorms_readers().get_field(field) {
                        let each = segment.doc_ids_alive().map(|id| norms.fieldnorm(id) as u64);
                        *lengths.entry(field).or_default() += each.sum::<u64>();
                    }
                }
            }
            for (address, entry) in &index.pages {
                let (_, numbers) = &mut segments[first + address.segment_ord as usize];
                numbers[address.doc_id as usize] = Some(pages.iter().sum());
                pages[Group::of(entry) as usize] += 1;
            }
        }
        Self {
            searcher: indexes[0].searcher.clone(),
            segments,
            lengths,
            recent: Mutex::default(),
            pages,
        }
    }

    /// Calls `found(page, text, count)` wherever the terms stand in a row. The count is discounted
    /// for the text's length.
    pub fn find(&self, terms: &[String], group: Group, found: impl FnMut(usize, Text, f32)) {
        self.find_near(terms, 0, group, found);
    }

    /// The same where the terms may stand up to `slop` places from where they would in a row.
    pub fn find_near(
        &self,
        terms: &[String],
        slop: u32,
        group: Group,
        mut found: impl FnMut(usize, Text, f32),
    ) {
        let most = *MOST_FOR_A_TERM * terms.len() as f32;
        let counts = Vec::from_iter(terms.iter().map(|term| self.counts(term)));
        for text in Text::ALL {
            let has_all =
                |at: &usize| (counts.iter()).all(|n| n[*at][group as usize][text as usize] > 0);
            let (segments, field) = ((0..self.segments.len()).filter(has_all), text.field(group));
            let term = |own: &String| Term::from_field_text(field, own);
            let query: &dyn Query = match terms {
                _ if terms.is_empty() || segments.clone().next().is_none() => continue,
                [one] => &TermQuery::new(term(one), WithFreqs),
                _ => &PhraseQuery::new_with_offset_and_slop(
                    terms.iter().map(term).enumerate().collect(),
                    slop,
                ),
            };
            let usual = (self.lengths[&field] as f32 / self.pages[group as usize] as f32).max(1.0);
            let usual = UsualLength(usual * LENIENCE[text as usize]);
            let scoring = EnableScoring::enabled_from_statistics_provider(&usual, &self.searcher);
            let weight = query.weight(scoring).expect("the schema has its field");
            for (segment, pages) in segments.map(|at| &self.segments[at]) {
                let _ = weight.for_each(segment, &mut |id, score| {
                    // BM25 is `most * count / (count + 1)`. The ranking needs the count, since it
                    // adds up all fields and spellings before it lets their sum level off.
                    let count = score / (most - score).max(1e-5);
                    (pages[id as usize].iter()).for_each(|page| found(*page, text, count));
                });
            }
        }
    }

    /// How many pages of the groups hold the terms in a row, in the text where most do.
    pub fn count_pages(&self, terms: &[String], groups: &[Group]) -> usize {
        let mut by_text = [0; Text::ALL.len()];
        for &group in groups {
            let [term] = terms else {
                self.find(terms, group, |_, text, _| by_text[text as usize] += 1);
                continue;
            };
            for counts in self.counts(term).iter() {
                (by_text.iter_mut().zip(counts[group as usize])).for_each(|(sum, n)| *sum += n);
            }
        }
        by_text.into_iter().max().unwrap_or(0) as usize
    }

    pub fn has(&self, terms: &[String]) -> bool {
        self.count_pages(terms, Group::ALL) > 0
    }

    /// The terms of a field that start with `prefix` and are wanted.
    pub fn terms(&self, field: Field, prefix: &str, is_wanted: impl Fn(&str) -> bool) -> Terms {
        let (mut terms, end) = (Terms::new(), [prefix.as_bytes(), &[u8::MAX]].concat());
        for (segment, pages) in &self.segments {
            let index = (segment.inverted_index(field)).expect("the schema has its field");
            let mut stream = index.terms().range().ge(prefix).lt(&end).into_stream();
            while let Ok(Some((term, info))) = stream.as_mut().map(|stream| stream.next()) {
                if let Some(term) = str::from_utf8(term).ok().filter(|term| is_wanted(term))
                    && let Ok(mut ids) = index.read_postings_from_terminfo(info, Basic)
                {
                    let found = terms.entry(term.to_owned()).or_default();
                    while ids.doc() != TERMINATED {
                        found.extend(pages[ids.doc() as usize]);
                        ids.advance();
                    }
                }
            }
        }
        terms.retain(|_, pages| !pages.is_empty());
        terms
    }

    fn counts(&self, term: &str) -> Counts {
        const MOST_RECENT: usize = 4096;
        let count = |segment: &SegmentReader, field| {
            let index = segment.inverted_index(field).ok()?;
            let info = index.terms().get(term).ok()??;
            let Some(alive) = segment.alive_bitset() else {
                return Some(info.doc_freq);
            };
            let pages = index.read_postings_from_terminfo(&info, Basic).ok()?;
            Some(pages.doc_freq_given_deletes(alive))
        };
        let mut recent = task::lock(&self.recent);
        if recent.len() > MOST_RECENT {
            recent.clear();
        }
        let counts = self.segments.iter().map(|(segment, _)| {
            let of = |group| Text::ALL.map(|text| count(segment, text.field(group)).unwrap_or(0));
            Group::ALL.map(of)
        });
        let known = recent.entry(term.to_owned());
        Arc::clone(known.or_insert_with(|| counts.collect()))
    }
}

/// Statistics under which all terms are equally rare. The ranking judges rarity itself, over all of
/// a word's spellings and all fields.
struct UsualLength(f32);

impl Bm25StatisticsProvider for UsualLength {
    fn total_num_tokens(&self, _: Field) -> tantivy::Result<u64> {
        Ok((self.0 * NOMINAL_PAGES as f32) as u64)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(NOMINAL_PAGES)
    }

    fn doc_freq(&self, _: &Term) -> tantivy::Result<u64> {
        Ok(1)
    }
}
