//! A tool's subcommand, made from its schema. Values stay strings, which the tools read anyway.

use std::sync::Arc;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};

use super::options::Given;
use super::{bare_words, output, script_flags, status_line};
use crate::error::{Error, Result};
use crate::text;
use crate::tools::{self, App, Entry, Format};

pub fn command(tool: &'static Entry) -> Command {
    let summary = tool.description.split_inclusive(". ").next();
    let name = tool.name.replace('_', "-");
    let mut command = Command::new(&name)
        .about(summary.unwrap_or_default().trim_end())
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
        command = command.arg(match schema["type"].as_str() {
            Some("boolean") => flag
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true"),
            Some("array" | "object") => {
                let singular = name.replace('_', "-").strip_suffix('s').map(str::to_owned);
                let is_free = |alias: &String| tool.properties().all(|(other, _)| other != alias);
                flag.action(ArgAction::Append)
                    .allow_hyphen_values(true)
                    .aliases(singular.filter(is_free))
            }
            _ if name == "limit" => flag.short('n').allow_hyphen_values(true),
            _ => flag.allow_hyphen_values(true),
        });
    }
    script_flags::add(tool.name, bare_words::add(tool, command))
}

/// Calls the tool of a subcommand, and returns the exit code.
pub fn run(name: &str, app: Arc<App>, own: &ArgMatches, shared: &Given) -> Result<u8> {
    let tool = tools::find(&name.replace('-', "_"))?;
    let arguments = arguments(tool, own, shared)?;
    let answer =
        status_line::during(|task| tools::call(&app, tool, arguments, Duration::MAX, task));
    // Freeing a large index piece by piece would add a tenth to a query's time.
    std::mem::forget(app);
    Ok(output::answer(&answer))
}

fn arguments(tool: &Entry, own: &ArgMatches, shared: &Given) -> Result<Map<String, Value>> {
    let bare = bare_words::read(tool, own)?;
    let mut arguments = Map::new();
    for (name, schema) in tool.properties() {
        let words = bare.iter().filter(|(key, _)| key == name);
        let mut values = Vec::from_iter(words.map(|(_, value)| *value));
        if name != "corpus" {
            values.extend(bare_words::values(own, name));
        }
        let takes_words = tool.positional.last() == Some(&name.as_str());
        let value = match schema["type"].as_str() {
            _ if values.is_empty() => continue,
            Some("array") if values.len() > 1 || name == "terms" => Value::from(values),
            _ if name == "tag" => Value::from(values.join(",")),
            kind if values.len() == 1 || takes_words || kind == Some("object") => {
                Value::from(values.join(" "))
            }
            _ => return Err(Error::bad_input(format!("`{name}` is given twice"))),
        };
        arguments.insert(name.clone(), value);
    }
    if let Some(corpus) = shared.corpus_filter()? {
        if !tool.properties().any(|(name, _)| name == "corpus") {
            return Err(Error::bad_input("--corpus takes NAME=DIR"));
        }
        arguments.insert("corpus".to_owned(), corpus.into());
    }
    script_flags::translate(tool.name, own, &mut arguments);
    if shared.format == Format::Json {
        arguments.insert("format".to_owned(), "json".into());
    }
    Ok(arguments)
}

/// `corpus` is left to the shared option of that name.
fn own_properties(tool: &Entry) -> impl Iterator<Item = (&String, &Value)> {
    tool.properties().filter(|(name, _)| *name != "corpus")
}
