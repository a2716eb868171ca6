//! Puts first the section of a manual that documents the instruction or function asked for.

use rustc_hash::FxHashSet;

use super::question::Question;
use crate::knowledge::corpus::manual::{Section, names};
use crate::knowledge::index::fields::Group;
use crate::knowledge::index::library::Library;
use crate::knowledge::index::tokens::{Analyzer, Word};

/// With only these beside it, a name is still all that a query asks for.
const ASKS_FOR_REFERENCE: &str = "api arguments cuda definition doc docs documentation function \
    instruction intrinsic isa manual mean means operands parameters ptx reference semantics \
    signature syntax triton usage";
/// What a section gains where its name is one part of a longer question.
const MENTIONED: f32 = 1.5;
/// A word that fewer than one in so many sections have is no everyday one.
const RARE: usize = 50;
/// How far each section that is put first stands above the next.
const STEP: f32 = 1.05;
/// The rest keep their own scores, so that the pages on the subject follow closely.
const MOST_PUT_FIRST: usize = 3;

/// How a section's name answers to a word. A later kind is a better one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// The word goes on from so many of the name's bytes with modifiers: `ld.global.v4` for `ld`.
    Modified(usize),
    /// The section declares or lists the name, but has another heading.
    Declared,
    /// The word leaves out or shortens the module: `tl.dot` for `triton.language.dot`.
    Shortened,
    Exact,
}

/// A longer question is likelier to be answered by the section of a name that it mentions.
pub fn lift_mentioned(library: &Library, question: &Question, passes: &[bool], scores: &mut [f32]) {
    let sections = library.lookup.pages[Group::Manual as usize];
    // `add` and `set` are instructions, but far more often words.
    let is_rare =
        |word: &Word| library.lookup.count_pages(&word.parts, &[Group::Manual]) * RARE < sections;
    let words = question.words.iter().filter(|_| sections > 0);
    for word in words.filter(|word| word.parts.len() > 1 || is_rare(word)) {
        for (page, ..) in sections_for(library, word, passes) {
            scores[page] *= MENTIONED;
        }
    }
}

/// Returns whether the question is just a name, which some section documents.
pub fn put_first(
    library: &Library,
    question: &Question,
    passes: &[bool],
    scores: &mut [f32],
) -> bool {
    if library.lookup.pages[Group::Manual as usize] == 0 {
        return false;
    }
    let is_filler = |word: &Word| ASKS_FOR_REFERENCE.split(' ').any(|own| own == word.text);
    let words = Vec::from_iter(question.words.iter().filter(|word| !is_filler(word)));
    let [name] = words[..] else {
        return false;
    };
    let mut found = sections_for(library, name, passes);
    // Of two sections on one name, the longer is the reference and the shorter a summary.
    let worth = |&(page, _, section): &(usize, Fit, &Section)| match section.names.is_empty() {
        true => scores[page],
        false => section.bytes as f32,
    };
    found.sort_by(|a, b| b.1.cmp(&a.1).then(worth(b).total_cmp(&worth(a))));
    let mut seen = FxHashSet::default();
    found.retain(|(_, _, section)| seen.insert(&section.fingerprint));
    let mut score = scores.iter().copied().fold(1.0, f32::max);
    for (page, ..) in found.iter().take(MOST_PUT_FIRST).rev() {
        score *= STEP;
        scores[*page] = score;
    }
    !found.is_empty()
}

/// Of the sections that pass the filters, those whose names fit the word best.
fn sections_for<'a>(
    library: &'a Library,
    word: &Word,
    passes: &[bool],
) -> Vec<(usize, Fit, &'a Section)> {
    // A heading may spell a name as words: "Launch Bounds" for `__launch_bounds__`.
    let spelled = (word.parts.len() > 1).then(|| word.text.trim_matches('_').replace('_', " "));
    let mut found = Vec::from_iter(library.pages().filter_map(|page| {
        let section = page
            .entry
            .section
            .as_deref()
            .filter(|_| passes[page.number])?;
        let own = section.names.iter().filter_map(|name| fit(word, name));
        let is_declared = |name: &String| fit(word, name) >= Some(Fit::Shortened);
        let declared = section.declared.iter().any(is_declared)
            || (spelled.iter())
                .any(|own| own.eq_ignore_ascii_case(names::without_number(&page.entry.title)));
        let best = own.chain(declared.then_some(Fit::Declared)).max()?;
        Some((page.number, best, section))
    }));
    if found.iter().any(|(_, fit, _)| *fit >= Fit::Declared) {
        found.retain(|(_, fit, _)| *fit >= Fit::Declared);
    } else if !found.is_empty() {
        // `torch.compile` is no form of `torch`, unless that section has each modifier.
        for term in Analyzer::new().phrase(&word.text).chunks(1) {
            let mut having = FxHashSet::default();
            (library.lookup).find(term, Group::Manual, |page, _, _| _ = having.insert(page));
            found.retain(|(page, ..)| having.contains(page));
        }
    }
    let best = found.iter().map(|(_, fit, _)| *fit).max();
    found.retain(|(_, fit, _)| Some(*fit) == best);
    found
}

fn fit(word: &Word, name: &str) -> Option<Fit> {
    let asked = word.text.as_str();
    match asked.strip_prefix(name) {
        Some("") => return Some(Fit::Exact),
        Some(rest) if rest.starts_with(['.', ':']) => return Some(Fit::Modified(name.len())),
        _ => {}
    }
    // A plain word such as `softmax` is a subject, even if some module has a function of that name.
    let ((asked_module, last), (module, own_last)) = (split(asked), split(name));
    let is_short = last == own_last && word.parts.len() > 1 && shortens(asked_module, module);
    is_short.then_some(Fit::Shortened)
}

fn split(name: &str) -> (&str, &str) {
    let (module, last) = name.rsplit_once(['.', ':']).unwrap_or(("", name));
    (module.trim_end_matches(':'), last)
}

/// Whether `short` is the end of a module's path, or the initials of that.
fn shortens(short: &str, module: &str) -> bool {
    let words = module.split(['.', ':', '_']);
    let initials: String = words.filter_map(|word| word.chars().next()).collect();
    let before = module.strip_suffix(short);
    initials.ends_with(short) || before.is_some_and(|before| before.ends_with(['.', ':']))
}
