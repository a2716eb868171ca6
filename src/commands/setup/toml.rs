//! Puts our entry into Codex's `config.toml`, keeping its comments, order and layout.

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::entry::{HAS_URL, Launch, Merged, NAME};
use crate::error::{Error, Result};

const SERVERS: &str = "mcp_servers";
/// What the server reads and Codex withholds, unless `env_vars` names it. Without the XDG folders,
/// the server would not share the history and corpora of the command line.
const PASSED_ON: [&str; 21] = [
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "LD_LIBRARY_PATH",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
    "PYTHONPATH",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "SSL_CERT_FILE",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
];

pub fn merge(text: &str, launch: &Launch) -> Result<Merged> {
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let why = error.to_string();
        Error::bad_input(format!("it is not valid TOML: {}", why.trim_end()))
    })?;
    let before = document.to_string();
    add_section(&mut document);
    let entry = table(table(document.as_table_mut(), SERVERS)?, NAME)?;
    if entry.contains_key("url") {
        return Err(Error::bad_input(format!("`{SERVERS}.{NAME}` {HAS_URL}")));
    }
    set(entry, "command", launch.command.as_str().into());
    let replaced_args = set(entry, "args", launch.args.iter().collect());
    pass_on_variables(entry)?;

    let after = document.to_string();
    let text = match after == before {
        true => text.to_owned(),
        // toml_edit ends every line with LF.
        false if text.contains("\r\n") => after.replace("\r\n", "\n").replace('\n', "\r\n"),
        false => after,
    };
    Ok(Merged {
        text,
        replaced_args,
    })
}

/// Starts `[mcp_servers.warpsmith]` at the very end, so that every comment stays where it was.
fn add_section(document: &mut DocumentMut) {
    let last_comments = document.trailing().as_str().unwrap_or_default();
    let above = match last_comments.trim_end() {
        "" if document.is_empty() => String::new(),
        "" => "\n".to_owned(),
        comments => format!("{comments}\n\n"),
    };
    let servers = document.entry(SERVERS).or_insert_with(|| {
        let mut servers = Table::new();
        servers.set_implicit(true);
        Item::Table(servers)
    });
    if let Some(servers) = servers.as_table_mut()
        && !servers.contains_key(NAME)
    {
        let mut entry = Table::new();
        entry.decor_mut().set_prefix(above);
        entry.set_position(Some(isize::MAX));
        servers.insert(NAME, Item::Table(entry));
        document.set_trailing("");
    }
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        parent.insert(key, toml_edit::table());
    }
    (parent.get_mut(key).and_then(Item::as_table_like_mut))
        .ok_or_else(|| Error::bad_input(format!("`{key}` is not a table")))
}

/// Returns the text of the value that it replaced. An equal value keeps its layout and comments.
fn set(entry: &mut dyn TableLike, key: &str, mut value: Value) -> Option<String> {
    let Some(old) = entry.get_mut(key).and_then(Item::as_value_mut) else {
        entry.insert(key, Item::Value(value));
        return None;
    };
    if is_same(old, &value) {
        return None;
    }
    *value.decor_mut() = std::mem::take(old.decor_mut());
    Some(std::mem::replace(old, value).to_string())
}

fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(a), Value::String(b)) => a.value() == b.value(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        _ => false,
    }
}

/// Adds to the user's own list, in which an item is a name or `{name = ...}`.
fn pass_on_variables(entry: &mut dyn TableLike) -> Result<()> {
    const KEY: &str = "env_vars";
    const PER_LINE: usize = 4;
    let Some(listed) = entry.get_mut(KEY) else {
        let mut list = Array::from_iter(PASSED_ON);
        for name in list.iter_mut().step_by(PER_LINE) {
            name.decor_mut().set_prefix("\n  ");
        }
        list.set_trailing("\n");
        entry.insert(KEY, toml_edit::value(list));
        return Ok(());
    };
    let listed =
        (listed.as_array_mut()).ok_or_else(|| Error::bad_input("`env_vars` is not an array"))?;
    for name in PASSED_ON {
        let is_it = |item: &Value| {
            let named = item.as_inline_table().and_then(|table| table.get("name"));
            named.unwrap_or(item).as_str() == Some(name)
        };
        if !listed.iter().any(is_it) {
            listed.push(name);
        }
    }
    Ok(())
}
