//! Other people's YAML as JSON values, with every scalar's text kept.
//!
//! The corpora were written under YAML 1.1, where the hash `1649e236` is a string; under 1.2 it is a
//! float. So a plain scalar is a number here only if the number is written back the same way. serde
//! gets a number without its text, so this reads the parser's events instead.

use std::collections::HashMap;

use serde_json::{Map, Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::text;

const MAX_DEPTH: usize = 64;
/// What aliases may add to a document, so that a small file cannot expand without end.
const MAX_COPIED_BYTES: usize = 16 << 20;

/// A value, with the bytes and the depth that an alias of it adds to a document.
type Node = (Value, usize, usize);

/// The first document. Of two equal keys, the later counts.
pub fn parse(text: &str) -> Result<Value, String> {
    // Each open collection's anchor and items.
    let mut open: Vec<(usize, Vec<Node>)> = Vec::new();
    let (mut anchors, mut copied) = (HashMap::<usize, Node>::new(), 0);
    for event in Parser::new_from_str(text) {
        let (anchor, node) = match event.map_err(|error| error.to_string())?.0 {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() == MAX_DEPTH {
                    return Err(format!("it is nested more than {MAX_DEPTH} deep"));
                }
                open.push((anchor_id, Vec::new()));
                continue;
            }
            end @ (Event::SequenceEnd { .. } | Event::MappingEnd { .. }) => {
                let (anchor, items) = open.pop().unwrap_or_default();
                let is_map = matches!(end, Event::MappingEnd { .. });
                (anchor, collection(items, is_map))
            }
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let bytes = value.len() + size_of::<Value>();
                let value = match style {
                    ScalarStyle::Plain { .. } => plain(&value),
                    _ => value.into(),
                };
                (anchor_id, (value, bytes, 0))
            }
            Event::Alias { anchor_id, .. } => {
                let node @ (_, bytes, depth) =
                    anchors.get(&anchor_id).ok_or("an alias refers to itself")?;
                copied += bytes;
                if copied > MAX_COPIED_BYTES || open.len() + depth > MAX_DEPTH {
                    return Err("its aliases expand too far".to_owned());
                }
                (0, node.clone())
            }
            _ => continue,
        };
        anchors.extend((anchor != 0).then(|| (anchor, node.clone())));
        match open.last_mut() {
            Some((_, items)) => items.push(node),
            None => return Ok(node.0),
        }
    }
    Ok(Value::Null)
}

/// A map as block YAML, which `parse` and any other reader take back unchanged.
pub fn write(map: &Map<String, Value>) -> String {
    let mut out = String::new();
    for (key, value) in map {
        match value.as_array().filter(|items| !items.is_empty()) {
            Some(items) => {
                out += &format!("{key}:\n");
                out.extend(items.iter().map(|item| format!("- {item}\n")));
            }
            None => out += &format!("{key}: {value}\n"),
        }
    }
    // JSON is YAML, but for the characters that YAML forbids or reads as line breaks.
    let escape = |c: char| match u32::from(c) {
        code @ (0x7f..=0x9f | 0x2028 | 0x2029 | 0xfeff | 0xfffe | 0xffff) => {
            format!("\\u{code:04x}")
        }
        _ => c.to_string(),
    };
    out.chars().map(escape).collect()
}

/// The text of each scalar in a value that holds one or a list, on one line.
pub fn strings(value: Option<&Value>) -> Vec<String> {
    let items = match value {
        Some(Value::Array(items)) => items.iter().collect(),
        other => Vec::from_iter(other),
    };
    let scalars = (items.into_iter()).filter(|item| item.is_string() || item.is_number());
    (scalars.map(|item| text::one_line(&text::plain(item)))).collect()
}

fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => match text.parse::<Number>() {
            Ok(number) if !text.contains('e') && number.to_string() == text => number.into(),
            _ => text.into(),
        },
    }
}

fn collection(items: Vec<Node>, is_map: bool) -> Node {
    let bytes = 1 + items.iter().map(|(_, bytes, _)| bytes).sum::<usize>();
    let depth = 1 + items.iter().map(|(.., depth)| depth).max().unwrap_or(&0);
    let mut items = items.into_iter().map(|(value, ..)| value);
    let value = match is_map {
        true => std::iter::from_fn(|| Some((text::plain(&items.next()?), items.next()?))).collect(),
        false => items.collect(),
    };
    (value, bytes, depth)
}
