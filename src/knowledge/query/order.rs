//! Puts scored pages in order, and shows only once a pull request that several corpora hold, or a
//! section that several files do.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::knowledge::index::library::{Library, Located};

/// A page, its score, and the handles of its copies.
type Ranked<'a> = (Located<'a>, f32, Vec<String>);

/// Takes pages by number with their positive scores. Gives the count of distinct results, and those
/// whose rank is in `window`.
pub fn order(
    library: &Library,
    mut found: Vec<(usize, f32)>,
    for_amd: bool,
    window: Range<usize>,
) -> (usize, Vec<Ranked<'_>>) {
    // The bits of positive floats are in the floats' order.
    found.sort_unstable_by_key(|&(number, score)| (Reverse(score.to_bits()), number));
    if for_amd {
        let tier = |page: Located| page.entry.tier(page.corpus);
        found.sort_by_cached_key(|&(number, _)| tier(library.at(number)));
    }
    let mut repeats: FxHashMap<usize, Vec<Located>> = FxHashMap::default();
    // The bundled corpus has no pull requests, so a repeat takes two mounted ones.
    if library.corpora.len() > 2 {
        let mut firsts = FxHashMap::default();
        found.retain(|&(number, _)| {
            let page = library.at(number);
            let change = page.entry.change();
            let first = change.map_or(page, |change| *firsts.entry(change).or_insert(page));
            let is_repeat = first.corpus.name != page.corpus.name;
            if is_repeat {
                repeats.entry(first.number).or_default().push(page);
            }
            !is_repeat
        });
    }
    let mut firsts = FxHashMap::default();
    found.retain(|&(number, _)| {
        let page = library.at(number);
        let Some(section) = &page.entry.section else {
            return true;
        };
        let first: &mut Located = firsts.entry(&section.fingerprint).or_insert(page);
        // Within one file, they are two overloads or the like.
        let is_repeat =
            (&first.corpus.name, &first.entry.path) != (&page.corpus.name, &page.entry.path);
        if is_repeat {
            repeats.entry(first.number).or_default().push(page);
        }
        !is_repeat
    });
    let shown = found.iter().take(window.end).skip(window.start);
    let ranked = shown.map(|&(number, score)| {
        let repeats = repeats.remove(&number).unwrap_or_default();
        let also_in = repeats.iter().map(Located::handle).collect();
        (library.at(number), score, also_in)
    });
    (found.len(), ranked.collect())
}
