//! Asks the indexes of all corpora at once, and gives each page by its number in the library.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use tantivy::query::{
    Bm25StatisticsProvider, Bm25Weight, EnableScoring, PhraseQuery, Query, TermQuery,
};
use tantivy::schema::Field;
use tantivy::schema::IndexRecordOption::{Basic, WithFreqs};
use tantivy::{Searcher, SegmentReader, Term};

use super::fields::{Group, Text};
use super::store::CorpusIndex;

/// By text. tantivy's BM25 has a fixed penalty for length, which is too harsh for these pages.
/// Overstating a field's usual length by this factor softens it.
const LENIENCE: [f32; Text::ALL.len()] = [3.0, 4.5, 1000.0, 3.0, 3.0, 2.45];
/// tantivy takes a usual length as a ratio of whole numbers, so it is given over this many pages.
const NOMINAL_PAGES: u64 = 1000;
static MOST_FOR_A_TERM: LazyLock<f32> =
    LazyLock::new(|| Bm25Weight::for_one_term(1, NOMINAL_PAGES, 1.0).score(0, u32::MAX));

/// Terms of one field, each with the pages that have it.
type Terms = Vec<(String, Vec<usize>)>;

/// The indexes are in memory and have passed their checksums, so reading them does not fail.
pub struct Lookup {
    /// tantivy takes the schema from it, which all indexes share.
    any_searcher: Searcher,
    /// Each segment, with the number of each document's page.
    segments: Vec<(SegmentReader, Vec<Option<usize>>)>,
    /// The total length of each text field.
    lengths: FxHashMap<Field, u64>,
    /// How many pages each group has.
    pub pages: [usize; 2],
}

impl Lookup {
    pub fn new(indexes: &[Arc<CorpusIndex>]) -> Self {
        let (mut segments, mut pages, mut lengths) = (Vec::new(), [0; 2], FxHashMap::default());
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
            any_searcher: indexes[0].searcher.clone(),
            segments,
            lengths,
            pages,
        }
    }

    /// Calls `found(page, text, count)` wherever the terms stand in a row. The count is discounted
    /// for the text's length.
    pub fn find(&self, terms: &[String], group: Group, mut found: impl FnMut(usize, Text, f32)) {
        let most = *MOST_FOR_A_TERM * terms.len() as f32;
        for text in Text::ALL {
            let field = text.field(group);
            let total = self.lengths.get(&field).copied().unwrap_or(0);
            let term = |own: &String| Term::from_field_text(field, own);
            let query: &dyn Query = match terms {
                _ if total == 0 || terms.is_empty() => continue,
                [one] => &TermQuery::new(term(one), WithFreqs),
                _ => &PhraseQuery::new(terms.iter().map(term).collect()),
            };
            let usual = (total as f32 / self.pages[group as usize] as f32).max(1.0);
            self.run(query, usual * LENIENCE[text as usize], |page, score| {
                // BM25 is `most * count / (count + 1)`. The ranking needs the count, since it adds
                // up all fields and spellings before it lets their sum level off.
                found(page, text, score / (most - score).max(1e-5));
            });
        }
    }

    /// How many pages hold the terms in a row, in the text where most do.
    pub fn count_pages(&self, terms: &[String]) -> usize {
        let mut counts = [0; Text::ALL.len()];
        for group in Group::ALL {
            self.find(terms, *group, |_, text, _| counts[text as usize] += 1);
        }
        counts.into_iter().max().unwrap_or(0)
    }

    /// The terms of a field that start with `prefix` and are wanted.
    pub fn terms(&self, field: Field, prefix: &str, is_wanted: impl Fn(&str) -> bool) -> Terms {
        let (mut terms, end) = (BTreeSet::new(), [prefix.as_bytes(), &[u8::MAX]].concat());
        for index in (self.segments.iter()).flat_map(|(segment, _)| segment.inverted_index(field)) {
            let mut stream = index.terms().range().ge(prefix).lt(&end).into_stream();
            while let Ok(Some((term, _))) = stream.as_mut().map(|stream| stream.next()) {
                let term = str::from_utf8(term).ok();
                terms.extend(term.filter(|term| is_wanted(term)).map(str::to_owned));
            }
        }
        let with_pages = terms.into_iter().filter_map(|term| {
            let query = TermQuery::new(Term::from_field_text(field, &term), Basic);
            let mut pages = Vec::new();
            self.run(&query, 1.0, |page, _| pages.push(page));
            (!pages.is_empty()).then_some((term, pages))
        });
        with_pages.collect()
    }

    fn run(&self, query: &dyn Query, usual_length: f32, mut found: impl FnMut(usize, f32)) {
        let usual = UsualLength(usual_length);
        let scoring = EnableScoring::enabled_from_statistics_provider(&usual, &self.any_searcher);
        let weight = query.weight(scoring).expect("the schema has its field");
        for (segment, pages) in &self.segments {
            let _ = weight.for_each(segment, &mut |id, score| {
                if let Some(Some(page)) = pages.get(id as usize) {
                    found(*page, score);
                }
            });
        }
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
