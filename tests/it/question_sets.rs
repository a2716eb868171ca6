//! Keeps the held-out questions apart from all that the ranking was fitted to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::questions;

/// Of the words that either text has, the share that both have; or of the letters, those in place.
const SAME_WORDS: f64 = 0.75;
const SAME_LETTERS: f64 = 0.85;
/// A shorter question is a name, which any longer text may use.
const LEAST_QUOTED_WORDS: usize = 5;

/// A text in lower case with no punctuation, and where it stands.
struct Text {
    plain: String,
    words: BTreeSet<String>,
    place: String,
}

#[test]
fn no_held_out_question_was_fitted_to() {
    let fitted = fitted();
    let mut overlaps = Vec::new();
    for Text { plain, place, .. } in questions_of(true) {
        let found = find(&plain, &fitted);
        overlaps.extend(
            found.map(|own| format!("{place}: `{plain}` is `{}` in {}", own.plain, own.place)),
        );
    }
    assert!(overlaps.is_empty(), "{}", overlaps.join("\n"));
}

#[test]
fn a_copy_of_any_fitted_text_is_found_even_if_it_is_reworded() {
    let fitted = fitted();
    for (question, place) in [
        (
            "Pad shared tile, to AVOID column conflicts?",
            "questions.tsv",
        ),
        (
            "to avoid column conflicts pad the shared tile",
            "questions.tsv",
        ),
        (
            "tensor memroy alocation columns lifecycle",
            "kernelwiki.tsv",
        ),
        (
            "a kernel is fast along one axis and slow along the other",
            "skill-coalescing.md, signs",
        ),
        (
            "gets a fraction of the card's",
            "skill-coalescing.md, signs",
        ),
        ("AoS to SoA", "skill-coalescing.md, aliases"),
        ("local data share", "aliases.yaml"),
        ("main memory", "plain_words.yaml"),
    ] {
        let found = find(question, &fitted).map_or("nowhere", |own| &own.place);
        assert!(found.ends_with(place), "{question}: {found}");
    }
    assert!(find("would a wombat pad its shared tile", &fitted).is_none());
}

fn find<'a>(question: &str, fitted: &'a [Text]) -> Option<&'a Text> {
    let Text { plain, words, .. } = Text::new(question, "");
    let quoted = format!(" {plain} ");
    fitted.iter().find(|other| {
        let shared = words.intersection(&other.words).count();
        let either = words.len() + other.words.len() - shared;
        // Comparing letters is slow, so it is kept for texts that could pass.
        let is_close = plain.len().abs_diff(other.plain.len()) * 6 <= plain.len()
            && (words.len() <= 4 || shared * 2 >= words.len());
        shared as f64 >= SAME_WORDS * either as f64
            || (shared >= LEAST_QUOTED_WORDS && format!(" {} ", other.plain).contains(&quoted))
            || (is_close
                && strsim::normalized_damerau_levenshtein(&plain, &other.plain) >= SAME_LETTERS)
    })
}

/// The tuning questions, the pages' signs and aliases, and the two tables of synonyms.
fn fitted() -> Vec<Text> {
    let mut texts = questions_of(false);
    let mut add = |list: &Value, place: &str| {
        let items = list.as_array().into_iter().flatten();
        texts.extend(
            items
                .flat_map(Value::as_str)
                .map(|own| Text::new(own, place)),
        );
    };
    let read = |file: &PathBuf| std::fs::read_to_string(file).unwrap();
    for file in files("knowledge/**/*.md") {
        let front: Value =
            serde_saphyr::from_str(read(&file).split("\n---\n").next().unwrap()).unwrap();
        for key in ["signs", "aliases"] {
            add(&front[key], &format!("{}, {key}", file.display()));
        }
    }
    for file in [
        "knowledge/data/aliases.yaml",
        "knowledge/data/plain_words.yaml",
    ] {
        let table: Value = serde_saphyr::from_str(&read(&file.into())).unwrap();
        for (word, others) in table.as_object().unwrap() {
            add(&vec![word.as_str()].into(), file);
            add(others, file);
        }
    }
    texts
}

/// A set is held out if its file's name says so.
fn questions_of(held_out: bool) -> Vec<Text> {
    let mut texts = Vec::new();
    for file in files("tests/data/*.tsv").chain(files("benches/data/*.tsv")) {
        let place = file.display().to_string();
        if place.ends_with("-held-out.tsv") == held_out {
            texts.extend(
                questions::read(&file)
                    .iter()
                    .map(|own| Text::new(&own.text, &place)),
            );
        }
    }
    texts
}

fn files(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    glob::glob(pattern).unwrap().map(Result::unwrap)
}

impl Text {
    fn new(text: &str, place: &str) -> Self {
        let lower = text.to_lowercase();
        let words = lower.split(|c: char| !c.is_alphanumeric());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()).map(str::to_owned));
        Self {
            plain: words.join(" "),
            words: words.into_iter().collect(),
            place: place.to_owned(),
        }
    }
}
