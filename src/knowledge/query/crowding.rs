//! Keeps a manual, which has dozens of sections on any subject, from filling the first results.

use rustc_hash::FxHashMap;

use crate::knowledge::index::library::Library;

/// A section's score is divided by 1, plus this for each better section, up to the most.
const FOR_EACH_BETTER: f32 = 0.5;
const MOST: f32 = 5.0;

pub fn thin_sections(library: &Library, scores: &mut [f32]) {
    let sections = library.pages().filter(|page| scores[page.number] > 0.0);
    let sections = sections.filter_map(|page| Some((page.number, page.entry.section.as_ref()?)));
    let mut sections = Vec::from_iter(sections);
    sections.sort_by(|a, b| scores[b.0].total_cmp(&scores[a.0]));
    // Copies show as one result, so they share a place.
    let mut places = FxHashMap::default();
    for (page, section) in sections {
        let next = places.len() as f32;
        let better = *places.entry(&section.fingerprint).or_insert(next);
        scores[page] /= (1.0 + FOR_EACH_BETTER * better).min(MOST);
    }
}
