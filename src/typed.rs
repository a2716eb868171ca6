//! Numbers, sizes and names as people type them. Any spelling with only one meaning is accepted.
//! An error is a clause that gives the cause, such as "it is negative".

use std::sync::LazyLock;

use regex::Regex;
use serde::de::{Deserialize, Deserializer, Error};

use crate::text::{self, pattern};

type Parsed<T> = Result<T, String>;

static SCALED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(.*[0-9]) ?([kmg])(?:i?b|i)?$"));
static POWER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([0-9]+) *(\^|\*\*|<<) *([0-9]+)$"));
/// Commas surely mark thousands only if a group starts with 0: `32,128` may be two numbers.
static GROUPED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[1-9][0-9]{0,2}(?:,[0-9]{3})*,0[0-9]{2}(?:,[0-9]{3})*$"));
static DECIMAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\+?(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$")
});
/// `1.000` is one in English, and a thousand in German.
static POINT_OR_THOUSANDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[1-9][0-9]{0,2}\.000$"));
static SPACED_OPERATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r" *(\^|\*\*|<<) *"));
static LIST_GAP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*,\s+|\s*;\s*|\s+"));
static NAMED: LazyLock<[Regex; 2]> =
    LazyLock::new(|| ['=', ':'].map(|sign| pattern(&format!(r#""?\b([A-Za-z_]\w*)"?\s*{sign}"#))));

/// A whole number: `4096`, `4,096`, `1_000_000`, `1e6`, `0x400`, `2^20`, `1<<20`, or with a suffix
/// that is a power of two, as in `4k`, `1.5M` and `48KB`.
pub fn count(written: &str) -> Parsed<u64> {
    let written = written.trim();
    if POINT_OR_THOUSANDS.is_match(written) {
        return Err("its point may mark thousands or a fraction".to_owned());
    }
    if let Ok(exact) = written.parse() {
        return Ok(exact);
    }
    let plain = GROUPED.is_match(written).then(|| written.replace(',', ""));
    match number(plain.as_deref().unwrap_or(written))? {
        value if value.fract() != 0.0 => Err("it has a fraction".to_owned()),
        // Past this, a float no longer holds every whole number.
        value if value > (1u64 << 53) as f64 && value.log2().fract() != 0.0 => too_large(),
        value if value >= u64::MAX as f64 => too_large(),
        value => Ok(value as u64),
    }
}

/// For `deserialize_with`: a count in a file, as a number or as text.
pub fn in_file<'de, D: Deserializer<'de>, T: TryFrom<u64>>(from: D) -> Result<T, D::Error> {
    let written = text::plain(&serde_json::Value::deserialize(from)?);
    let fitted = count(&written).and_then(|count| T::try_from(count).or_else(|_| too_large()));
    let shown = text::quote(&written);
    fitted.map_err(|why| D::Error::custom(format!("{shown} must be a whole number: {why}")))
}

/// A count from 1.
pub fn size(written: &str) -> Parsed<u64> {
    count(written).and_then(|size| (size > 0).then_some(size).ok_or("it is 0".to_owned()))
}

/// A number from 0, in any form that `count` takes, which may have a fraction.
pub fn number(written: &str) -> Parsed<f64> {
    let written = written.trim();
    let (digits, scale) = match SCALED.captures(written).map(|found| found.extract()) {
        Some((_, [digits, "k" | "K"])) => (digits, 1 << 10),
        Some((_, [digits, "m" | "M"])) => (digits, 1 << 20),
        Some((_, [digits, _])) => (digits, 1 << 30),
        None => (written, 1),
    };
    match unscaled(digits).map(|value| value * f64::from(scale)) {
        Some(value) if value.is_finite() => Ok(value),
        Some(_) => too_large(),
        None => Err(why_not_a_number(written).to_owned()),
    }
}

/// Values by name, as in `m=4096, n=512`, `M=4k N=512` and `{"m": 4096}`. `None` if it names none.
pub fn pairs(written: &str) -> Option<Parsed<Vec<(&str, &str)>>> {
    let written = without_brackets(written);
    let sign = NAMED.iter().find(|sign| sign.is_match(written))?;
    let names = sign
        .captures_iter(written)
        .map(|found| found.extract::<1>().1[0]);
    let is_gap = |c: char| c.is_whitespace() || ",;\"".contains(c);
    let mut values = sign.split(written).map(|value| value.trim_matches(is_gap));
    Some(match values.next() {
        Some(stray) if !stray.is_empty() => Err(format!("{} has no name", text::quote(stray))),
        _ => Ok(names.zip(values).collect()),
    })
}

/// Values in order, as in `4096x512`, `4096, 512` and `(4096, 512)`, where `wanted` are expected.
pub fn list(written: &str, wanted: usize) -> Parsed<Vec<String>> {
    let written = SPACED_OPERATOR.replace_all(without_brackets(written), "$1");
    let written = written.trim_end_matches([',', ' ']);
    let is_one = wanted == 1 && count(written).is_ok();
    let parts: Vec<&str> = match written {
        _ if is_one => vec![written],
        _ if written.contains(['x', 'X', '×']) => written.split(['x', 'X', '×']).collect(),
        _ if LIST_GAP.is_match(written) => LIST_GAP.split(written).collect(),
        _ => written.split(',').collect(),
    };
    let is_cut = |part: &&&str| part.len() == 3 && part.starts_with('0') && count(part).is_ok();
    match parts.iter().skip(1).find(is_cut) {
        Some(part) => Err(format!(
            "`{part}` may be a size or the end of the one before"
        )),
        None => Ok(parts.iter().map(|part| part.trim().to_owned()).collect()),
    }
}

/// The one of `known` that `given` is, in any letter case unless that leaves a choice.
pub fn name_among<'a>(given: &str, known: &[&'a str]) -> Option<&'a str> {
    let mut alike = known.iter().filter(|name| name.eq_ignore_ascii_case(given));
    match (alike.next(), alike.next()) {
        (Some(only), None) => Some(only),
        _ => known.iter().find(|name| **name == given).copied(),
    }
}

pub fn flag(written: &str) -> Option<bool> {
    match written.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

fn unscaled(digits: &str) -> Option<f64> {
    if let Some((_, [left, operator, right])) = POWER.captures(digits).map(|all| all.extract()) {
        let (left, right): (f64, f64) = (left.parse().ok()?, right.parse().ok()?);
        return Some(match operator {
            "<<" => left * right.exp2(),
            _ => left.powf(right),
        });
    }
    if let Some(hex) = digits.strip_prefix("0x") {
        return u64::from_str_radix(hex, 16).ok().map(|value| value as f64);
    }
    // With one comma, `1,500` may be one and a half.
    let is_grouped = GROUPED.is_match(digits) && digits.matches(',').count() > 1;
    let is_plain = is_grouped || DECIMAL.is_match(digits);
    is_plain.then(|| digits.replace(['_', ','], "").parse().ok())?
}

fn why_not_a_number(written: &str) -> &'static str {
    let is_number = |part: &str| unscaled(part.trim()).is_some();
    let joins = |gaps: &[char]| written.contains(gaps) && written.split(gaps).all(is_number);
    match written {
        "" => "it is empty",
        _ if written.strip_prefix('-').is_some_and(is_number) => "it is negative",
        _ if joins(&[',']) => "its comma may part two numbers, or mark thousands or a fraction",
        _ if joins(&[' ', '\u{a0}', '\u{202f}', '\t', 'x', '*']) => "it is more than one number",
        _ => "it is not a number such as 4096, 4k, 1e6 or 2^20",
    }
}

fn too_large<T>() -> Parsed<T> {
    Err("it is too large".to_owned())
}

fn without_brackets(written: &str) -> &str {
    let mut inside = written.trim().trim_start_matches("torch.Size");
    while let Some(inner) = [('(', ')'), ('[', ']'), ('{', '}')]
        .iter()
        .find_map(|(open, close)| inside.strip_prefix(*open)?.strip_suffix(*close))
    {
        inside = inner.trim();
    }
    inside
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_read_in_every_usual_spelling() {
        let spellings = "1048576|1_048_576|1,048,576|2^20|2**20|1 << 20|1048576.0|0x100000|1M|1m|\
            1 MiB|1MB|1024k|1024 KB|1024Ki|+1048576| 1048576 ";
        for written in spellings.split('|') {
            assert_eq!(count(written), Ok(1 << 20), "{written}");
        }
        for (written, value) in [("1e6", 1_000_000), ("1.5k", 1536), ("4,096", 4096)] {
            assert_eq!(count(written), Ok(value), "{written}");
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        for (written, cause) in [
            ("32 8", "more than one"),
            ("32x8", "more than one"),
            ("32,8", "comma"),
            ("32,128", "comma"),
            ("1.000", "thousands"),
            ("1.5", "fraction"),
            ("-1", "negative"),
            ("2^64", "too large"),
            ("3<<63", "too large"),
            ("", "empty"),
            ("7B", "not a number"),
            ("1__0", "not a number"),
            ("nan", "not a number"),
            ("inf", "not a number"),
        ] {
            assert!(count(written).unwrap_err().contains(cause), "{written}");
        }
        assert!(number("1,500").unwrap_err().contains("comma"));
    }

    #[test]
    fn a_value_runs_up_to_the_next_name() {
        let found = pairs("device=RTX 4090 n = 4,096; op=max,")
            .unwrap()
            .unwrap();
        assert_eq!(
            found,
            [("device", "RTX 4090"), ("n", "4,096"), ("op", "max")]
        );
        assert!(pairs("8 n=4").unwrap().unwrap_err().contains("`8`"));
    }
}
