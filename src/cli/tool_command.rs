//! A tool's subcommand, made from its schema. Values stay strings, which the tools read anyway.

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};

use super::{options, script_flags};
use crate::error::{Error, Result};
use crate::text;
use crate::tools::{Entry, Format};

pub fn command(tool: &'static Entry) -> Command {
    let summary = tool
        .description
        .split_inclusive(". ")
        .next()
        .unwrap_or_default();
    let name = tool.name.replace('_', "-");
    let mut command = Command::new(&name)
        .about(summary.trim_end())
        .long_about(tool.description);
    if name != tool.name {
        command = command.alias(tool.name);
    }
    for (name, schema) in own_properties(tool) {
        let help = text::plain(&schema["description"]);
        let mut flag = Arg::new(name).long(name.replace('_', "-")).help(&help);
        if name.contains('_') {
            flag = flag.alias(name);
        }
        if name == "frontmatter_only" {
            flag = flag.alias("frontmatter");
        }
        command = command.arg(match schema["type"].as_str() {
            Some("boolean") => flag
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true"),
            Some("array" | "object") => {
                let singular = name.replace('_', "-").strip_suffix('s').map(str::to_owned);
                flag.action(ArgAction::Append)
                    .allow_hyphen_values(true)
                    .aliases(singular)
            }
            _ if tool.name == "query" && name == "tag" => flag.action(ArgAction::Append),
            _ if name == "limit" => flag.short('n').allow_hyphen_values(true),
            _ => flag.allow_hyphen_values(true),
        });
    }
    for (at, name) in tool.positional.iter().enumerate() {
        let bare = Arg::new(positional_id(name)).value_name(name.to_uppercase());
        let bare = bare.help(format!("The same as --{name}"));
        command = command.arg(if at + 1 == tool.positional.len() {
            bare.num_args(1..)
        } else {
            bare
        });
    }
    command.args(script_flags::arguments(tool.name))
}

pub fn arguments(
    tool: &Entry,
    levels: &[&ArgMatches],
    format: Format,
) -> Result<Map<String, Value>> {
    let mut arguments = Map::new();
    for (name, schema) in own_properties(tool) {
        let given = |id: &str| {
            levels[1]
                .try_get_many::<String>(id)
                .ok()
                .flatten()
                .into_iter()
                .flatten()
        };
        let values: Vec<&str> = given(&positional_id(name))
            .chain(given(name))
            .map(String::as_str)
            .collect();
        let value = match schema["type"].as_str() {
            _ if values.is_empty() => continue,
            Some("array") if values.len() > 1 || name == "terms" => Value::from(values),
            _ if name == "tag" => Value::from(values.join(",")),
            _ => Value::from(values.join(" ")),
        };
        arguments.insert(name.clone(), value);
    }
    if let Some(corpus) = options::corpus_filter(levels) {
        if !tool.properties().any(|(name, _)| name == "corpus") {
            return Err(Error::bad_input("--corpus takes NAME=DIR"));
        }
        arguments.insert("corpus".to_owned(), corpus.as_str().into());
    }
    script_flags::translate(tool.name, levels[1], &mut arguments);
    if format == Format::Json {
        arguments.insert("format".to_owned(), "json".into());
    }
    Ok(arguments)
}

/// `corpus` is left to the shared option of that name.
fn own_properties(tool: &Entry) -> impl Iterator<Item = (&String, &Value)> {
    tool.properties().filter(|(name, _)| *name != "corpus")
}

fn positional_id(name: &str) -> String {
    format!("bare {name}")
}
