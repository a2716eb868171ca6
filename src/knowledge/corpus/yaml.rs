//! Other people's YAML as JSON values, with every scalar's text kept.
//!
//! The corpora were written under YAML 1.1, where the hash `1649e236` is a string; under 1.2 it is a
//! float. So a plain scalar is a number here only if the number is written back the same way.

use std::collections::HashMap;

use serde_json::{Map, Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

const MAX_DEPTH: usize = 64;
/// What aliases may add to a document, so that a small file cannot expand without end.
const MAX_COPIED_BYTES: usize = 16 << 20;

/// The first document. Of two equal keys, the later counts.
pub fn parse(text: &str) -> Result<Value, String> {
    // Each open collection: its anchor, whether it is a map, its items, and their size.
    let mut open: Vec<(usize, bool, Vec<Value>, usize)> = Vec::new();
    let (mut anchors, mut copied) = (HashMap::<usize, (Value, usize, usize)>::new(), 0);
    for event in Parser::new_from_str(text) {
        let (value, anchor, size) = match event.map_err(|error| error.to_string())?.0 {
            Event::SequenceStart { .. } | Event::MappingStart { .. } if open.len() == MAX_DEPTH => {
                return Err(format!("it is nested more than {MAX_DEPTH} deep"));
            }
            Event::SequenceStart { anchor_id, .. } => {
                open.push((anchor_id, false, Vec::new(), 1));
                continue;
            }
            Event::MappingStart { anchor_id, .. } => {
                open.push((anchor_id, true, Vec::new(), 1));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match open.pop() {
                Some((anchor, true, items, size)) => (mapping(items), anchor, size),
                Some((anchor, false, items, size)) => (items.into(), anchor, size),
                None => continue,
            },
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let size = value.len() + size_of::<Value>();
                let value = if matches!(style, ScalarStyle::Plain { .. }) {
                    plain(&value)
                } else {
                    value.into()
                };
                (value, anchor_id, size)
            }
            Event::Alias { anchor_id, .. } => {
                let (value, size, depth) =
                    anchors.get(&anchor_id).ok_or("an alias refers to itself")?;
                copied += size;
                if copied > MAX_COPIED_BYTES || open.len() + depth > MAX_DEPTH {
                    return Err("its aliases expand too far".to_owned());
                }
                (value.clone(), 0, *size)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, (value.clone(), size, depth(&value)));
        }
        match open.last_mut() {
            Some((_, _, items, total)) => {
                items.push(value);
                *total += size;
            }
            None => return Ok(value),
        }
    }
    Ok(Value::Null)
}

/// A map as block YAML, which `parse` and any other reader take back unchanged.
pub fn write(map: &Map<String, Value>) -> String {
    // JSON is YAML, but for the characters that YAML forbids or reads as line breaks.
    let flow = |value: &Value| -> String {
        let escape = |c: char| match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => format!("\\u{:04x}", c as u32),
            _ => c.to_string(),
        };
        value.to_string().chars().map(escape).collect()
    };
    let entries =
        map.iter().map(
            |(key, value)| match value.as_array().filter(|items| !items.is_empty()) {
                Some(items) => format!(
                    "{key}:\n{}",
                    items
                        .iter()
                        .map(|item| format!("- {}\n", flow(item)))
                        .collect::<String>()
                ),
                None => format!("{key}: {}\n", flow(value)),
            },
        );
    entries.collect()
}

/// The text of each scalar in a value that holds one or a list, on one line.
pub fn strings(value: Option<&Value>) -> Vec<String> {
    let items = match value {
        Some(Value::Array(items)) => items.as_slice(),
        Some(one) => std::slice::from_ref(one),
        None => &[],
    };
    let scalars = items
        .iter()
        .filter(|item| item.is_string() || item.is_number());
    (scalars.map(|item| crate::text::one_line(&crate::text::plain(item)))).collect()
}

fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => {
            let digits = text
                .bytes()
                .all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
            let number = digits.then(|| text.parse::<Number>().ok()).flatten();
            number
                .filter(|number| number.to_string() == text)
                .map_or_else(|| text.into(), Value::from)
        }
    }
}

fn mapping(items: Vec<Value>) -> Value {
    let mut items = items.into_iter();
    std::iter::from_fn(|| Some((crate::text::plain(&items.next()?), items.next()?))).collect()
}

fn depth(value: &Value) -> usize {
    let inner = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(map) => map.values().map(depth).max(),
        _ => return 0,
    };
    1 + inner.unwrap_or(0)
}
