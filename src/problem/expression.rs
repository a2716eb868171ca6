//! Formulas over a problem's axes, with Python's operators: `2 * m * n * k`, `k % 16 == 0`.
//! C's `&&`, `||` and `!` work too, and `^` is a power.

use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Error, Result};
use crate::{text, typed};

/// Bounds the parser's recursion.
const MAX_TOKENS: usize = 200;
const COMPARISON: u8 = 3;
const UNARY: u8 = 9;
const KEYWORDS: [&str; 11] = [
    "and", "or", "AND", "OR", "not", "in", "abs", "min", "max", "True", "False",
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"[0-9.]+[eE][+-][0-9]+|[0-9.][\w.]*(?:,0[0-9]{2}\b)*|\w+|\*\*|//|&&|\|\||<<|>>|[<>=!]=|\S",
    )
});

/// A comparison gives 1 or 0.
pub fn evaluate(formula: &str, axes: &[(String, u64)]) -> Result<f64> {
    let value = read(formula, axes)?;
    match value.is_finite() {
        true => Ok(value),
        false => Err(within(formula, Error::bad_input("its value is not finite"))),
    }
}

/// Whether it is a formula over these axes, whatever their sizes.
pub fn check(formula: &str, axes: &[&str]) -> Result<()> {
    let ones: Vec<(String, u64)> = axes.iter().map(|&axis| (axis.to_owned(), 1)).collect();
    read(formula, &ones).map(drop)
}

/// The words that would have to be axes.
pub fn names(formula: &str) -> Vec<&str> {
    let is_name = |token: &&str| token.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let words = TOKEN.find_iter(formula).map(|token| token.as_str());
    (words
        .filter(is_name)
        .filter(|word| !KEYWORDS.contains(word)))
    .collect()
}

fn within(formula: &str, error: Error) -> Error {
    error.context(format!("the formula {}", text::quote(formula)))
}

fn read(formula: &str, axes: &[(String, u64)]) -> Result<f64> {
    let mut tokens: Vec<&str> = TOKEN
        .find_iter(formula)
        .map(|token| token.as_str())
        .collect();
    tokens.reverse();
    let value = match tokens.len() {
        0..=MAX_TOKENS => operation(&mut tokens, 0, axes),
        _ => Err(Error::bad_input("it is too long")),
    };
    let complete = value.and_then(|value| match tokens.last() {
        Some(token) => Err(Error::bad_input(format!("unexpected `{token}`"))),
        None => Ok(value),
    });
    complete.map_err(|error| within(formula, error))
}

/// Reads operands joined by operators that bind at least as tightly as `weakest`.
fn operation(tokens: &mut Vec<&str>, weakest: u8, axes: &[(String, u64)]) -> Result<f64> {
    let mut left = operand(tokens, axes)?;
    // `8 <= n <= 16` compares n twice.
    let mut compared = None;
    loop {
        if weakest <= COMPARISON && (tokens.ends_with(&["in"]) || tokens.ends_with(&["in", "not"]))
        {
            let is_negated = tokens.pop_if(|token| *token == "not").is_some();
            tokens.pop();
            left = f64::from(list(tokens, axes)?.contains(&left) != is_negated);
            continue;
        }
        let next = tokens.last().and_then(|token| operator(token));
        let Some((strength, apply)) = next.filter(|(strength, _)| *strength >= weakest) else {
            break;
        };
        let groups_rightwards = matches!(tokens.pop(), Some("**" | "^"));
        let right = operation(tokens, strength + u8::from(!groups_rightwards), axes)?;
        left = match compared.filter(|_| strength == COMPARISON) {
            Some(middle) => left * apply(middle, right),
            None => apply(left, right),
        };
        compared = (strength == COMPARISON).then_some(right);
    }
    Ok(left)
}

fn operand(tokens: &mut Vec<&str>, axes: &[(String, u64)]) -> Result<f64> {
    match tokens
        .pop()
        .ok_or_else(|| Error::bad_input("it ends too soon"))?
    {
        "-" => Ok(-operation(tokens, UNARY, axes)?),
        "+" => operation(tokens, UNARY, axes),
        "(" => match (operation(tokens, 0, axes)?, tokens.pop()) {
            (value, Some(")")) => Ok(value),
            _ => Err(Error::bad_input("a bracket is not closed")),
        },
        "!" => Ok(f64::from(operation(tokens, UNARY, axes)? == 0.0)),
        "not" => Ok(f64::from(operation(tokens, COMPARISON, axes)? == 0.0)),
        "abs" if tokens.ends_with(&["("]) => operand(tokens, axes).map(f64::abs),
        "min" if tokens.ends_with(&["("]) => {
            Ok(list(tokens, axes)?.into_iter().fold(f64::NAN, f64::min))
        }
        "max" if tokens.ends_with(&["("]) => {
            Ok(list(tokens, axes)?.into_iter().fold(f64::NAN, f64::max))
        }
        word @ ("True" | "False") => Ok(f64::from(word == "True")),
        word if word.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
            let names: Vec<&str> = axes.iter().map(|(name, _)| name.as_str()).collect();
            let meant = typed::name_among(word, &names);
            let axis = axes.iter().find(|(name, _)| meant == Some(name));
            (axis.map(|(_, size)| *size as f64)).ok_or_else(|| Error::unknown("axis", word, &names))
        }
        // `2k` is 2,048 only where it cannot be twice the axis k.
        other if axes.iter().any(|(name, _)| is_times(other, name)) => Err(Error::bad_input(
            format!("`{other}` may be a size or a product: write the number out, or use `*`"),
        )),
        other => (typed::number(other).or_else(|_| typed::count(other).map(|count| count as f64)))
            .map_err(|_| Error::bad_input(format!("unexpected `{other}`"))),
    }
}

fn is_times(token: &str, axis: &str) -> bool {
    let suffix = token.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    suffix.eq_ignore_ascii_case(axis)
}

/// Values between brackets of any kind, parted by commas.
fn list(tokens: &mut Vec<&str>, axes: &[(String, u64)]) -> Result<Vec<f64>> {
    let is_any = |marks: [&'static str; 3]| move |token: &mut &str| marks.contains(token);
    if tokens.pop_if(is_any(["(", "[", "{"])).is_none() {
        return Err(Error::bad_input("a list in brackets must follow `in`"));
    }
    let mut values = vec![operation(tokens, 0, axes)?];
    while tokens.pop_if(|token| *token == ",").is_some()
        && !matches!(tokens.last(), Some(&(")" | "]" | "}")))
    {
        values.push(operation(tokens, 0, axes)?);
    }
    let closed = tokens.pop_if(is_any([")", "]", "}"])).map(|_| values);
    closed.ok_or_else(|| Error::bad_input("a bracket is not closed"))
}

type Apply = fn(f64, f64) -> f64;

fn operator(token: &str) -> Option<(u8, Apply)> {
    Some(match token {
        "or" | "OR" | "||" => (1, |a, b| f64::from(a != 0.0 || b != 0.0)),
        "and" | "AND" | "&&" => (2, |a, b| f64::from(a != 0.0 && b != 0.0)),
        "==" => (COMPARISON, |a, b| f64::from(a == b)),
        "!=" | "≠" => (COMPARISON, |a, b| f64::from(a != b)),
        "<" => (COMPARISON, |a, b| f64::from(a < b)),
        "<=" | "≤" => (COMPARISON, |a, b| f64::from(a <= b)),
        ">" => (COMPARISON, |a, b| f64::from(a > b)),
        ">=" | "≥" => (COMPARISON, |a, b| f64::from(a >= b)),
        "|" => (4, |a, b| (a as i64 | b as i64) as f64),
        "&" => (5, |a, b| (a as i64 & b as i64) as f64),
        "<<" => (6, |a, b| a * b.exp2()),
        ">>" => (6, |a, b| (a / b.exp2()).floor()),
        "+" => (7, |a, b| a + b),
        "-" => (7, |a, b| a - b),
        "*" => (8, |a, b| a * b),
        "/" => (8, |a, b| a / b),
        "//" => (8, |a, b| (a / b).floor()),
        "%" => (8, |a, b| a - b * (a / b).floor()),
        "**" | "^" => (UNARY + 1, f64::powf),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    fn evaluate(formula: &str) -> Result<f64, String> {
        super::evaluate(formula, &[("n".to_owned(), 10)]).map_err(|error| error.message)
    }

    #[test]
    fn operators_bind_as_in_python() {
        for (formula, value) in [
            ("2 * n + 1", 21.0),
            ("n - 3 - 2", 5.0),
            ("(n + 3) // 4 * 4", 12.0),
            ("-2 ** 2", -4.0),
            ("2 ** 3 ** 2", 512.0),
            ("-n % 3", 2.0),
            ("n % 5 == 0", 1.0),
            ("1e3 / n", 100.0),
            ("2 <= n <= 8", 0.0),
            ("16 >= n >= 8", 1.0),
            ("n % 4 == 0 and n > 8 or n < 3", 0.0),
            ("n % 5 == 0 && n > 16 || !(N == 10)", 0.0),
            ("not n == 3", 1.0),
            ("n & (n - 1) == 0 OR n ≥ 2^4", 0.0),
            ("1k + 1_000 + 0x10 + 1,000 + abs(-1e+1)", 3050.0),
            ("n in {10, 32,}", 1.0),
            ("n + 6 in (8, 16) and n not in [10]", 0.0),
            ("min(n, 4) + max(n, 1 << 2 + 2)", 20.0),
        ] {
            assert_eq!(evaluate(formula), Ok(value), "{formula}");
        }
    }

    #[test]
    fn a_bad_formula_says_why() {
        for (formula, why) in [
            ("m", "unknown axis `m`"),
            ("(n", "bracket"),
            ("n n", "unexpected"),
            ("2n", "a size or a product"),
            ("n / 0", "finite"),
            ("", "ends"),
        ] {
            assert!(evaluate(formula).unwrap_err().contains(why), "{formula}");
        }
        assert!(
            evaluate(&"(".repeat(100_000))
                .unwrap_err()
                .contains("too long")
        );
    }
}
