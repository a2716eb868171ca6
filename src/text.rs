//! Small operations on text that every layer shares.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

/// Decodes a text file however it was saved: with a byte-order mark, in UTF-16, with CRLF, or
/// with CR alone. In a file that has any LF, a lone CR is kept, as git keeps it.
///
/// Bytes that are not UTF-8 become U+FFFD. That suits code, where they are in comments.
pub fn decode(bytes: &[u8]) -> String {
    with_plain_line_ends(&encoding_rs::UTF_8.decode(bytes).0)
}

/// The same for a file of which every word counts. The error says where it stops being UTF-8.
pub fn decode_exactly(bytes: &[u8]) -> Result<String, String> {
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(bytes);
    if is_garbled {
        let good = text.split('\u{fffd}').next().unwrap_or_default();
        let line = good.matches('\n').count() + 1;
        return Err(format!("line {line} is not UTF-8: save the file as UTF-8"));
    }
    Ok(with_plain_line_ends(&text))
}

fn with_plain_line_ends(text: &str) -> String {
    text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n")
}

/// Someone else's name or title, made fit for any place in a reply: it is one line, and where it
/// starts a line it is neither a heading nor the reply's advice.
pub fn one_line(text: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]"));
    let bare = text.contains('\x1b').then(|| COLOUR.replace_all(text, ""));
    let text = bare.as_deref().unwrap_or(text);
    let is_gap = |c: char| c.is_whitespace() || is_unprintable(c);
    let words = text.split(is_gap).filter(|word| !word.is_empty());
    let line = Vec::from_iter(words).join(" ");
    let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    match line.split_once(':') {
        _ if is_heading => format!("\\{line}"),
        Some((word, rest)) if word.eq_ignore_ascii_case("next") => format!("{word} -{rest}"),
        _ => line,
    }
}

/// Spells out, as JSON would, each character that a terminal would obey.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match is_unprintable(c) && !matches!(c, '\n' | '\t') {
            true => out += &format!("\\u{:04x}", u32::from(c)),
            false => out.push(c),
        }
    }
    out
}

/// Besides the controls: Unicode's own line breaks, and the marks that reorder a line.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Lower-case letters and digits only, so that `SM_90a`, `sm-90a` and `sm90a` compare equal.
pub fn squash(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The longest prefix that fits in `max_bytes`.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// The longest prefix that fits in `max_bytes` and, if one does, ends a line.
pub fn whole_lines(text: &str, max_bytes: usize) -> &str {
    let head = prefix(text, max_bytes);
    match head.rfind('\n') {
        Some(end) if head.len() < text.len() => &head[..=end],
        _ => head,
    }
}

pub fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().to_owned()
}

/// Shortens text to about `max_bytes`, marking the cut.
pub fn clip(text: &str, max_bytes: usize) -> String {
    match prefix(text, max_bytes) {
        head if head.len() < text.len() => format!("{head}…"),
        head => head.to_owned(),
    }
}

/// About `max_bytes` of a line, with the bytes `place` among them.
pub fn around(line: &str, place: std::ops::Range<usize>, max_bytes: usize) -> String {
    let start = match place.end > max_bytes {
        true => line.floor_char_boundary(place.start.saturating_sub(max_bytes / 3)),
        false => 0,
    };
    let cut = if start > 0 { "…" } else { "" };
    cut.to_owned() + &clip(&line[start..], max_bytes)
}

/// Keeps the start and the end of long text, and says how much is missing between them.
pub fn head_and_tail(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let head = whole_lines(text, max_bytes / 2);
    let tail = &text[text.floor_char_boundary(text.len() - max_bytes / 2)..];
    let missing = text.len() - head.len() - tail.len();
    format!("{head}\n[{missing} bytes left out]\n{tail}")
}

/// A caller's value as it appears in a message: on one line, and short whatever they sent.
pub fn quote(value: &str) -> String {
    format!("`{}`", clip(value, 120).replace(['\n', '\r', '`'], " "))
}

/// A sentence that lists the valid values, or the ones nearest to `given` when there are many.
pub fn suggest<S: AsRef<str>>(given: &str, valid: impl IntoIterator<Item = S>) -> String {
    const LIST_ALL_UP_TO: usize = 24;
    const NEAREST: usize = 5;

    let given = squash(prefix(given, 200));
    let unique: BTreeSet<String> = valid.into_iter().map(|v| v.as_ref().to_owned()).collect();
    let mut ranked: Vec<(f64, String)> = unique
        .into_iter()
        .map(|value| (likeness(&given, &squash(&value)), value))
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let names: Vec<&str> = ranked.iter().map(|(_, value)| value.as_str()).collect();
    match names.len() {
        0 => "There are none to choose from.".to_owned(),
        1..=LIST_ALL_UP_TO => format!("Valid, nearest first: {}.", names.join(", ")),
        count => format!("Nearest of {count}: {}.", names[..NEAREST].join(", ")),
    }
}

/// A hash of a sequence of byte strings, short enough for a folder name.
pub fn digest<B: AsRef<[u8]>>(parts: impl IntoIterator<Item = B>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex(&hasher.finalize()[..12])
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A regular expression that is written in the code, and so known to be valid.
pub fn pattern(fixed: &str) -> Regex {
    Regex::new(fixed).expect("a fixed pattern")
}

/// A JSON value as a person would write it: a string has no quotes.
pub fn plain(value: &serde_json::Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A value as a JSON reply spells it, without quotes.
pub fn word(value: impl serde::Serialize) -> String {
    plain(&serde_json::to_value(value).unwrap_or_default())
}

fn likeness(given: &str, value: &str) -> f64 {
    let contained = given.len() > 2 && value.contains(given);
    strsim::normalized_damerau_levenshtein(given, value)
        + strsim::sorensen_dice(given, value)
        + f64::from(u8::from(contained))
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_decode_alike_however_they_were_saved() {
        let utf16: Vec<u8> = "\u{feff}é\r\nb"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in ["é\nb".as_bytes(), "\u{feff}é\r\nb".as_bytes(), &utf16] {
            assert_eq!(decode(bytes), "é\nb");
        }
        assert_eq!(decode(b"a\rb\r"), "a\nb\n");
        assert_eq!(decode(b"a\rb\n"), "a\rb\n");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(clip("ééé", 3), "é…");
        assert_eq!(whole_lines("ab\ncd\nef", 7), "ab\ncd\n");
        assert_eq!(head_and_tail("ééééé", 4), "é\n[6 bytes left out]\né");
    }

    #[test]
    fn the_nearest_value_comes_first() {
        let hint = suggest("coalesing", ["skill-ilp", "skill-coalescing"]);
        assert_eq!(hint, "Valid, nearest first: skill-coalescing, skill-ilp.");
    }
}
