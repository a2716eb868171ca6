//! Splits prose and code into index terms, the same way for pages and for queries.
//!
//! An identifier becomes its parts at consecutive positions, so that `cp.async.bulk` is a phrase
//! inside `cp.async.bulk.tensor.2d`. A name with underscores or humps is also indexed run
//! together, which makes `sm_90a` and `sm90a` the same term.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tantivy::tokenizer::{
    Language, PreTokenizedStream, PreTokenizedString, RawTokenizer, Stemmer, TextAnalyzer, Token,
    Tokenizer,
};

/// Longer than any identifier or metric name: what exceeds it is data, such as base64.
const MAX_NAME_BYTES: usize = 128;

/// Terms that stand in a row.
pub type Phrase = Vec<String>;

#[derive(Clone)]
pub struct Analyzer {
    stemmer: TextAnalyzer,
    /// Stemming is most of the cost of indexing, and most words repeat.
    known: FxHashMap<String, Arc<Word>>,
}

/// A plain word or a whole identifier.
#[derive(Default)]
pub struct Word {
    /// As written, in lower case.
    pub text: String,
    pub parts: Phrase,
    /// The parts and the run-together form of each name that has several, with their positions.
    indexed: Vec<(usize, String)>,
}

impl Analyzer {
    pub fn new() -> Self {
        let whole_word = TextAnalyzer::builder(RawTokenizer::default());
        Self {
            stemmer: whole_word.filter(Stemmer::new(Language::English)).build(),
            known: FxHashMap::default(),
        }
    }

    pub fn words(&mut self, text: &str) -> Vec<Arc<Word>> {
        let words = split_words(text).map(|written| match self.known.get(written) {
            Some(word) => Arc::clone(word),
            None => {
                let word = Arc::new(self.word(written));
                self.known.insert(written.to_owned(), Arc::clone(&word));
                word
            }
        });
        words.filter(|word| !word.parts.is_empty()).collect()
    }

    pub fn phrase(&mut self, text: &str) -> Phrase {
        terms_of(&self.words(text))
    }

    fn word(&mut self, written: &str) -> Word {
        let mut word = Word::default();
        for name in written.split(['.', ':']) {
            if name.len() > MAX_NAME_BYTES && name.is_ascii() {
                continue;
            }
            let pieces = split_name(name);
            for (at, piece) in pieces.iter().enumerate() {
                let term = self.term(piece);
                word.indexed.push((word.parts.len(), term.clone()));
                if at == 0 && pieces.len() > 1 && name.is_ascii() {
                    word.indexed
                        .push((word.parts.len(), self.term(&pieces.concat())));
                }
                word.parts.push(term);
            }
        }
        word.text = written.to_lowercase();
        word
    }

    fn term(&mut self, piece: &str) -> String {
        // The stemmer does not know that "GPUs" and "SMs" are plurals.
        let acronym = piece
            .strip_suffix('s')
            .filter(|rest| rest.len() > 1 && rest.bytes().all(|byte| byte.is_ascii_uppercase()));
        let lower = crate::text::prefix(acronym.unwrap_or(piece), MAX_NAME_BYTES).to_lowercase();
        // People write `KB` for the pages' `KiB`.
        if matches!(&*lower, "kib" | "mib" | "gib") {
            return lower.replace('i', "");
        }
        if !lower.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return lower;
        }
        let mut stems = self.stemmer.token_stream(&lower);
        (stems.next()).map_or_else(|| lower.clone(), |stem| stem.text.clone())
    }
}

impl Word {
    /// The run-together form of a word that is a single name of several parts.
    pub fn joined(&self) -> Option<&String> {
        let has_one = self.indexed.len() > self.parts.len() && !self.text.contains(['.', ':']);
        has_one.then(|| &self.indexed[1].1)
    }
}

impl Tokenizer for Analyzer {
    type TokenStream<'a> = PreTokenizedStream;

    fn token_stream(&mut self, text: &str) -> PreTokenizedStream {
        let (mut tokens, mut start) = (Vec::new(), 0);
        for word in self.words(text) {
            tokens.extend(word.indexed.iter().map(|(at, term)| Token {
                position: start + at,
                text: term.clone(),
                ..Token::default()
            }));
            start += word.parts.len();
        }
        let text = String::new();
        PreTokenizedString { text, tokens }.into()
    }
}

pub fn terms_of(words: &[Arc<Word>]) -> Phrase {
    words.iter().flat_map(|word| word.parts.clone()).collect()
}

/// Names joined by `.` or `::`. Chinese has no spaces, so a run of it is one word of characters.
pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    let in_name = |c: char| (c.is_alphanumeric() || c == '_') && !is_han(c);
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c| !in_name(c) && !is_han(c));
        let mut after = rest.trim_start_matches(is_han);
        if after.len() == rest.len() {
            after = rest.trim_start_matches(in_name);
            while let Some(next) = (after.strip_prefix('.').or(after.strip_prefix("::")))
                .filter(|next| next.starts_with(in_name))
            {
                after = next.trim_start_matches(in_name);
            }
        }
        let word = &rest[..rest.len() - after.len()];
        rest = after;
        (!word.is_empty()).then_some(word)
    })
}

/// Whether a word is worth a check of its spelling. Numbers, hashes and short words are near too
/// many others.
pub fn is_correctable(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    (3..=48).contains(&word.len()) && word.is_ascii() && digits <= 3 && 2 * digits < word.len()
}

fn is_han(c: char) -> bool {
    ('\u{3400}'..='\u{9fff}').contains(&c)
}

/// Cuts at underscores, before a capital that follows a small letter, round Chinese characters, and
/// between a size and its unit.
fn split_name(name: &str) -> Vec<&str> {
    let unit = name.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_unit = |known: &str| known.eq_ignore_ascii_case(unit);
    if "kb kib mb mib gb gib".split(' ').any(is_unit) {
        let pieces = [&name[..name.len() - unit.len()], unit];
        return pieces.into_iter().filter(|own| !own.is_empty()).collect();
    }
    let mut pieces = Vec::new();
    for run in name.split('_').filter(|run| !run.is_empty()) {
        let (mut start, mut previous) = (0, ' ');
        for (at, c) in run.char_indices() {
            if is_han(previous) || (previous.is_lowercase() && c.is_uppercase()) {
                pieces.push(&run[start..at]);
                start = at;
            }
            previous = c;
        }
        pieces.push(&run[start..]);
    }
    pieces
}

#[cfg(test)]
mod tests {
    use tantivy::tokenizer::TokenStream;

    use super::*;

    fn check(text: &str, expected: &str) {
        let mut shown = Vec::new();
        let mut terms = Analyzer::new().token_stream(text);
        terms.process(&mut |token| shown.push(format!("{}:{}", token.position, token.text)));
        assert_eq!(shown.join(" "), expected);
    }

    #[test]
    fn identifiers_are_split_and_also_kept_whole() {
        check("cp.async.bulk.", "0:cp 1:async 2:bulk");
        check("__shfl_xor_sync(", "0:shfl 0:shflxorsync 1:xor 2:sync");
        check("cute::Layout", "0:cute 1:layout");
        check("-arch=sm_90a", "0:arch 1:sm 1:sm90a 2:90a");
        check("atomicAdd", "0:atom 0:atomicadd 1:add");
    }

    #[test]
    fn prose_is_stemmed() {
        check("Bank-conflicts on GPUs", "0:bank 1:conflict 2:on 3:gpu");
        check("共享LDS", "0:共 1:享 2:lds");
        check("48KB, 48 KiB", "0:48 0:48kb 1:kb 2:48 3:kb");
        check("___ ...", "");
    }
}
