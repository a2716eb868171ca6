//! Reads the inverted index: which pages hold a term or a phrase, and how often.
//!
//! tantivy's own queries score one field of one index at a time. Ranking needs all fields and all
//! shards together, so it works from the postings.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use tantivy::postings::{Postings, SegmentPostings, TermInfo};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocSet, TERMINATED, Term};

use crate::knowledge::Library;
use crate::knowledge::corpus::entry::FIELDS;
use crate::knowledge::index::shard::{FACET_SEPARATOR, FACETS};
use crate::task;

/// Where a term's postings are, by shard and field.
type Places = Arc<Vec<[Option<TermInfo>; FIELDS.len()]>>;

/// The places of recent terms. A query uses each word several times: alone, and with its neighbours.
#[derive(Default)]
pub struct Recent(Mutex<FxHashMap<String, Places>>);

/// Which shards to look in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Among {
    #[default]
    All,
    /// Those that hold an article or a source, which are few and small.
    Written,
}

impl Library {
    /// Calls `found(page, field, count)` wherever the terms stand in a row.
    pub(in crate::knowledge) fn occurrences(
        &self,
        terms: &[String],
        among: Among,
        mut found: impl FnMut(usize, usize, u32),
    ) {
        let places: Vec<Places> = terms.iter().map(|term| self.places(term)).collect();
        let detail = if terms.len() > 1 {
            IndexRecordOption::WithFreqsAndPositions
        } else {
            IndexRecordOption::WithFreqs
        };
        let mut lists = Vec::with_capacity(terms.len());
        for (at, placed) in self
            .shards
            .iter()
            .enumerate()
            .filter(|(_, placed)| among == Among::All || placed.has_written)
        {
            for field in (0..FIELDS.len())
                .filter(|field| places.iter().all(|places| places[at][*field].is_some()))
            {
                let infos = places.iter().flat_map(|places| &places[at][field]);
                lists.clear();
                // The index is in memory and has passed its checksum, so reading it does not fail.
                lists.extend(infos.flat_map(|info| {
                    placed.shard.postings[field].read_postings_from_terminfo(info, detail)
                }));
                in_a_row(&mut lists, |page, count| {
                    found(placed.first + page as usize, field, count)
                });
            }
        }
    }

    /// How many pages hold the terms in a row, in the field where most do.
    pub(in crate::knowledge) fn count_pages(&self, terms: &[String]) -> usize {
        let mut by_field = [0; FIELDS.len()];
        match terms {
            [term] => {
                for (field, info) in self
                    .places(term)
                    .iter()
                    .flat_map(|fields| fields.iter().enumerate())
                {
                    by_field[field] += info.as_ref().map_or(0, |info| info.doc_freq as usize);
                }
            }
            _ => self.occurrences(terms, Among::All, |_, field, _| by_field[field] += 1),
        }
        by_field.into_iter().max().unwrap_or(0)
    }

    fn places(&self, text: &str) -> Places {
        const MOST_RECENT: usize = 2048;
        let mut recent = task::lock(&self.recent.0);
        if let Some(places) = recent.get(text) {
            return Arc::clone(places);
        }
        let terms: [Term; FIELDS.len()] = std::array::from_fn(|field| {
            Term::from_field_text(Field::from_field_id(field as u32), text)
        });
        let places = self.shards.iter().map(|placed| {
            std::array::from_fn(|field| {
                placed.shard.postings[field]
                    .get_term_info(&terms[field])
                    .ok()
                    .flatten()
            })
        });
        if recent.len() == MOST_RECENT {
            recent.clear();
        }
        Arc::clone(
            recent
                .entry(text.to_owned())
                .or_insert(Arc::new(places.collect())),
        )
    }

    /// Calls `found(page)` for the pages that have a value of the filter which passes `test`. That
    /// sees the value squashed, and as it was written.
    pub(in crate::knowledge) fn with_facet(
        &self,
        filter: &str,
        mut test: impl FnMut(&str, &str) -> bool,
        mut found: impl FnMut(usize),
    ) {
        let prefix = format!("{filter}{FACET_SEPARATOR}");
        for placed in &self.shards {
            let index = &placed.shard.postings[FACETS.field_id() as usize];
            let Ok(mut terms) = index
                .terms()
                .range()
                .ge(&prefix)
                .lt(format!("{filter} "))
                .into_stream()
            else {
                continue;
            };
            while let Some((term, info)) = terms.next() {
                let value = std::str::from_utf8(&term[prefix.len()..])
                    .ok()
                    .and_then(|value| value.split_once(FACET_SEPARATOR));
                if value.is_some_and(|(squashed, written)| test(squashed, written))
                    && let Ok(mut pages) =
                        index.read_postings_from_terminfo(info, IndexRecordOption::Basic)
                {
                    while pages.doc() != TERMINATED {
                        found(placed.first + pages.doc() as usize);
                        pages.advance();
                    }
                }
            }
        }
    }
}

/// Calls `found(page, count)` for each page in which the lists' terms follow each other.
fn in_a_row(lists: &mut [SegmentPostings], mut found: impl FnMut(u32, u32)) {
    let (mut starts, mut positions) = (Vec::new(), Vec::new());
    let mut page = lists.first().map_or(TERMINATED, DocSet::doc);
    while page != TERMINATED {
        let furthest = lists.iter_mut().fold(page, |page, list| {
            if list.doc() < page {
                list.seek(page)
            } else {
                list.doc()
            }
        });
        if furthest != page {
            page = furthest;
            continue;
        }
        let count = match &mut *lists {
            [first, rest @ ..] if !rest.is_empty() => {
                first.positions(&mut starts);
                for (distance, list) in (1..).zip(rest) {
                    list.positions(&mut positions);
                    starts.retain(|start| positions.binary_search(&(start + distance)).is_ok());
                }
                starts.len() as u32
            }
            one => one[0].term_freq(),
        };
        if count > 0 {
            found(page, count);
        }
        page = lists[0].advance();
    }
}
