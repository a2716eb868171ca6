//! Reads arguments as clients really send them: numbers, booleans, lists and objects as strings,
//! and unset options as `""` or null. Only what cannot be read one way is refused.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Entry;
use crate::error::{Error, Result};
use crate::{text, typed};

/// Gives each argument the type that the tool's schema declares.
pub fn normalize(tool: &Entry, given: Map<String, Value>) -> Result<Map<String, Value>> {
    let mut arguments = Map::new();
    for (name, value) in given {
        let Some((_, schema)) = tool.properties().find(|(known, _)| **known == name) else {
            let valid = tool.properties().map(|(known, _)| known);
            return Err(Error::unknown("argument", &name, valid).context(tool.name));
        };
        let unset =
            value.is_null() || value == "" || (value == "null" && schema["type"] != "string");
        if !unset {
            let value = coerce(&name, value, schema)?;
            arguments.insert(name, value);
        }
    }
    let mut properties = tool.properties();
    match properties.find(|(name, _)| tool.requires(name) && !arguments.contains_key(*name)) {
        Some((name, schema)) => Err(Error::bad_input(format!(
            "{} needs `{name}`: {}",
            tool.name,
            schema["description"].as_str().unwrap_or_default()
        ))),
        None => Ok(arguments),
    }
}

pub fn into_request<T: DeserializeOwned>(arguments: Map<String, Value>) -> Result<T> {
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| Error::bad_input(format!("argument {error}")))
}

/// The ranks that `offset` and `limit` ask for.
pub fn window(
    offset: usize,
    limit: Option<usize>,
    default: usize,
) -> Result<std::ops::Range<usize>> {
    const MOST: usize = 1000;
    match limit.unwrap_or(default) {
        limit @ 0..=MOST => Ok(offset..offset.saturating_add(limit)),
        _ => Err(Error::bad_input(format!(
            "`limit` is at most {MOST}: page on with `offset`"
        ))),
    }
}

/// A value as a suggested call shows it, so that a shell reads it as one word.
pub fn word(value: &str) -> Cow<'_, str> {
    shlex::try_quote(value).unwrap_or(value.into())
}

/// Refuses a query or pattern over the configured size.
pub fn check_query(name: &str, query: &str, limit: usize) -> Result<()> {
    if query.len() > limit {
        return Err(Error::bad_input(format!(
            "`{name}` has {} bytes, over the limit of {limit} (limits.query_bytes)",
            query.len()
        )));
    }
    Ok(())
}

/// `^` and `$` match at the ends of each line.
pub fn regex(pattern: &str, ignore_case: bool) -> Result<regex::Regex> {
    let mut builder = regex::RegexBuilder::new(pattern);
    builder.multi_line(true).case_insensitive(ignore_case).build().map_err(|error| {
        Error::bad_input(format!(
            "bad regex: {error}\nEscape special characters, or leave `regex` off to search for the text as it is."
        ))
    })
}

fn coerce(name: &str, value: Value, schema: &Value) -> Result<Value> {
    let written = text::plain(&value);
    let wrong = |wanted: &str| {
        Error::bad_input(format!(
            "`{name}` must be {wanted}, not {}",
            text::quote(&written)
        ))
    };
    let because = |wanted: &'static str| {
        move |why: String| Error::bad_input(format!("{}: {why}", wrong(wanted)))
    };
    let parsed = || serde_json::from_str::<Value>(&written).ok();
    match schema["type"].as_str().unwrap_or_default() {
        "integer" => {
            (typed::count(&written).map(Value::from)).map_err(because("a whole number, 0 or more"))
        }
        "number" => {
            (typed::number(&written).map(Value::from)).map_err(because("a number, 0 or more"))
        }
        "boolean" => typed::flag(&written)
            .map(Value::from)
            .ok_or_else(|| wrong("true or false")),
        "array" => {
            let items = match parsed() {
                Some(Value::Array(items)) => items,
                _ => vec![value],
            };
            let items = items.into_iter().filter(|item| !item.is_null());
            items
                .map(|item| coerce(name, item, &schema["items"]))
                .collect()
        }
        "object" => (parsed().filter(Value::is_object))
            .map_or_else(|| pairs(&written), Ok)
            .map_err(because("an object, or key=value pairs")),
        _ if value.is_array() => Err(wrong("one string")),
        _ => match schema["enum"].as_array() {
            None => Ok(Value::from(written)),
            Some(choices) => {
                let choices = || choices.iter().filter_map(Value::as_str);
                let chosen = choices().find(|choice| choice.eq_ignore_ascii_case(&written));
                chosen
                    .map(Value::from)
                    .ok_or_else(|| Error::unknown(name, &written, choices()))
            }
        },
    }
}

/// `elements=4096, op=max`.
fn pairs(written: &str) -> std::result::Result<Value, String> {
    let mut object = Map::new();
    for (key, value) in typed::pairs(written).ok_or("it has no `=`")?? {
        if object.insert(key.to_owned(), value.into()).is_some() {
            return Err(format!("`{key}` is given twice"));
        }
    }
    Ok(object.into())
}
