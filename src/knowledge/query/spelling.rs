//! Finds the word that a misspelt one was meant to be, among those that the pages use.

use rustc_hash::FxHashMap;

pub struct Vocabulary {
    /// A word, the set of its characters, and its count of pages.
    words: Vec<(String, u64, u32)>,
}

/// Numbers, hashes and short words are near too many others.
pub fn is_correctable(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    (3..=48).contains(&word.len()) && word.is_ascii() && digits <= 3 && 2 * digits < word.len()
}

impl Vocabulary {
    pub fn of<'a>(lists: impl Iterator<Item = &'a str>) -> Self {
        let mut counts: FxHashMap<&str, u32> = FxHashMap::default();
        for (word, count) in lists
            .flat_map(str::lines)
            .filter_map(|line| line.split_once(' '))
        {
            *counts.entry(word).or_default() += count.parse().unwrap_or(1);
        }
        Self {
            words: counts
                .into_iter()
                .map(|(word, count)| (word.to_owned(), characters(word), count))
                .collect(),
        }
    }

    /// The nearest word that at least `pages` pages have; of equally near ones, the commonest.
    pub fn nearest(&self, typed: &str, pages: u32) -> Option<&str> {
        let most = match typed.len() {
            _ if !is_correctable(typed) => return None,
            ..=3 => return None,
            4..=7 => 1,
            _ => 2,
        };
        let (own, start) = (characters(typed), typed.as_bytes());
        let near = self.words.iter().filter(|(word, set, count)| {
            *count >= pages
                && word.len().abs_diff(typed.len()) <= most
                && (set ^ own).count_ones() as usize <= 2 * most
        });
        // People seldom get the first letter wrong, and `bread` is no slip for `read`.
        let candidates = near.filter(|(word, ..)| {
            word.as_bytes()[0] == start[0] || word.as_bytes()[..2] == [start[1], start[0]]
        });
        // One letter changed in a short word usually makes another word: `sheet` and `sweet`.
        let is_anagram = |set: &u64| *set == own;
        let candidates = candidates.filter(|(word, set, _)| {
            typed.len() > 5 || word.len() != typed.len() || is_anagram(set)
        });
        let scored = candidates.map(|(word, _, count)| {
            (
                strsim::osa_distance(typed, word),
                std::cmp::Reverse(*count),
                word.as_str(),
            )
        });
        scored
            .filter(|(distance, ..)| (1..=most).contains(distance))
            .min()
            .map(|(.., word)| word)
    }
}

fn characters(word: &str) -> u64 {
    word.bytes().fold(0, |set, byte| set | 1 << (byte % 61))
}
