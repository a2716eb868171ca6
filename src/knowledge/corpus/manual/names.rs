//! Finds the names of the instructions and functions that a section documents.

use std::sync::LazyLock;

use regex::Regex;

use crate::text;

const MOST_NAMES: usize = 64;

/// Those of a heading that consists of names, or gives them after a colon: "9.7.3. Warp
/// instructions: `vote`, `match`". One that only mentions a name has none.
pub fn of_heading(title: &str) -> Vec<String> {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\([^()]*\)|<[^<>]*>"));
    static LABEL: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^.*[^:]:([^:])"));
    static GAP: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"[,/]| and "));
    static NAME: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^\w+((\.|::)\w+)*$"));
    let bare = ASIDE.replace_all(without_number(title), "");
    let subject = LABEL.replace(&bare, "$1");
    let pieces = GAP.split(&subject).map(str::trim);
    let names = pieces.filter(|piece| !piece.is_empty()).map(|piece| {
        let name = piece.trim_matches(['`', '%', '.', '@']);
        // "Overview" is a word, but "ldmatrix" is written as only a name would be.
        let is_code = piece.starts_with(|c: char| !c.is_uppercase()) || is_compound(name);
        (is_code && NAME.is_match(name)).then(|| name.to_lowercase())
    });
    names.collect::<Option<_>>().unwrap_or_default()
}

/// The functions whose C prototypes stand in a text.
pub fn declared_in(text: &str) -> Vec<String> {
    static PROTOTYPE: LazyLock<Regex> = LazyLock::new(|| {
        let line =
            r"(?m-u)^ *(?:[\w:<>]+[ *&]+){1,5}(\w+) *\((?:void|[\w:<>]+[ *&]+\w[\w:<>*&=,\s]*)?\);";
        text::pattern(line)
    });
    let found = PROTOTYPE.captures_iter(text);
    let found = found.filter(|found| !found[0].contains("return ") && is_compound(&found[1]));
    let names = found.map(|found| found[1].to_lowercase());
    names.take(MOST_NAMES).collect()
}

/// The name in a line as Doxygen sets a function or an enum: `int cuInit ( unsigned Flags )`.
pub fn of_doxygen_line(line: &str) -> Option<&str> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"^(?:enum (\w+)|(?:[\w:<>,*&]+\s+){1,16}(\w+) \(\s(?:.*\s)?\)(?: \[\w+\])*)$",
        )
    });
    let found = LINE.captures(line.trim())?;
    Some(found.get(1).or(found.get(2))?.as_str())
}

/// The name in a signature of any language: the last before its arguments or its value.
pub fn of_signature(signature: &str) -> Option<&str> {
    let head = signature.split('(').next()?;
    let head = head.split(": ").next()?.split(" = ").next()?;
    let words = head.split(|c: char| !c.is_alphanumeric() && !"_.:".contains(c));
    (words.map(|word| word.trim_matches(['.', ':']))).rfind(|word| !word.is_empty())
}

/// A heading without its "9.7.3.".
pub fn without_number(title: &str) -> &str {
    match title.split_once(' ') {
        Some((number, rest)) if number.chars().all(|c| c.is_ascii_digit() || c == '.') => rest,
        _ => title,
    }
}

/// Whether a word has dots, underscores or humps, as no word of prose does.
fn is_compound(word: &str) -> bool {
    let mut pairs = word.chars().zip(word.chars().skip(1));
    word.contains(['_', '.', ':']) || pairs.any(|(a, b)| a.is_lowercase() && b.is_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_names_only_what_it_is_about() {
        for (title, names) in [
            (
                "9.7.1. Barriers: `bar.test` / `bar.try_it`",
                "bar.test bar.try_it",
            ),
            ("9.7.9.8. Data Movement:ld", "ld"),
            ("Warp instructions: `vote` (deprecated)", "vote"),
            ("Sparse: `mma.sp::ordered`", "mma.sp::ordered"),
            ("10.3. Special Registers: %laneid", "laneid"),
            ("`atomicAdd()`, `atomicSub()`", "atomicadd atomicsub"),
            ("Block Scaling for `mma.sync`", ""),
            ("3. Occupancy", ""),
            ("Example: a small kernel", ""),
        ] {
            assert_eq!(of_heading(title).join(" "), names, "{title}");
        }
    }

    #[test]
    fn a_prototype_declares_a_name_and_a_call_or_a_sentence_does_not() {
        let code = "T __shfl_up(unsigned mask,\n  T x);\nint y = get_it(x);\nreturn my_sum();";
        assert_eq!(declared_in(code), ["__shfl_up"]);
        assert_eq!(
            of_doxygen_line("CUresult cuInit ( int  f )"),
            Some("cuInit")
        );
        assert_eq!(of_doxygen_line("See also cuInit (the first call)"), None);
    }
}
