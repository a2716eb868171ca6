//! Puts our entry into a JSON file, and leaves every other byte of it alone.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::entry::{HAS_URL, Launch, Merged, NAME};
use crate::error::{Error, Result};

#[derive(PartialEq)]
pub enum Dialect {
    Strict,
    /// And with trailing commas.
    WithComments,
}

pub fn merge(text: &str, dialect: Dialect, servers: &str, launch: &Launch) -> Result<Merged> {
    let invalid = |why: String| Error::bad_input(format!("it is not valid JSON: {why}"));
    // The editing parser takes comments even when it is told not to.
    if dialect == Dialect::Strict && !text.trim().is_empty() {
        serde_json::from_str::<IgnoredAny>(text).map_err(|error| invalid(error.to_string()))?;
    }
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let root = CstRootNode::parse(text, &options).map_err(|error| invalid(error.to_string()))?;
    let top = (root.object_value_or_create())
        .ok_or_else(|| Error::bad_input("it does not hold a JSON object"))?;
    let entry = object(&object(&top, servers)?, NAME)?;
    if entry.get("url").is_some() {
        return Err(Error::bad_input(format!("`{servers}.{NAME}` {HAS_URL}")));
    }
    set(&entry, "type", json!("stdio"), "stdio".into())?;
    let Launch { command, args } = launch;
    set(&entry, "command", json!(command), command.as_str().into())?;
    let replaced_args = set(&entry, "args", json!(args), args.clone().into())?;
    Ok(Merged {
        text: root.to_string(),
        replaced_args,
    })
}

fn object(parent: &CstObject, key: &str) -> Result<CstObject> {
    only(parent, key)?;
    (parent.object_value_or_create(key))
        .ok_or_else(|| Error::bad_input(format!("`{key}` is not an object")))
}

/// Returns the text of the value that it replaced. An equal value keeps its layout and comments.
fn set(entry: &CstObject, key: &str, value: Value, node: CstInputValue) -> Result<Option<String>> {
    let Some(property) = only(entry, key)? else {
        entry.append(key, node);
        return Ok(None);
    };
    if property.to_serde_value() == Some(value) {
        return Ok(None);
    }
    let before = property.value().map(|old| old.to_string());
    property.set_value(node);
    Ok(before)
}

/// Parsers differ on which of two equal keys counts, so an edit to either might have no effect.
fn only(parent: &CstObject, key: &str) -> Result<Option<CstObjectProp>> {
    let mut found = parent.properties();
    found.retain(|property| property.decoded_name().as_deref() == Some(key));
    if found.len() > 1 {
        return Err(Error::bad_input(format!("`{key}` is given twice")));
    }
    Ok(found.pop())
}
