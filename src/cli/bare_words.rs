//! The words of a tool's subcommand that follow no flag. Replies suggest calls such as
//! `profile_kernel run_id=run-1`, so a `key=value` word names an argument. The others fill the
//! tool's positional arguments.

use clap::{Arg, ArgMatches, Command};

use crate::error::{Error, Result};
use crate::text;
use crate::tools::Entry;

/// The words of a tool that has no positional argument.
const PAIRS: &str = "bare pairs";
/// The words after `--`, which are never pairs.
const LITERAL: &str = "bare literal";
/// Arguments that hold text to search for, where `offset=0` may be that text.
const SEARCHES: [&str; 3] = ["query", "pattern", "terms"];

pub fn add(tool: &Entry, mut command: Command) -> Command {
    for (at, name) in tool.positional.iter().enumerate() {
        let bare = Arg::new(id(name)).value_name(name.to_uppercase());
        let bare = bare.help(format!("The same as --{}", name.replace('_', "-")));
        let is_last = at + 1 == tool.positional.len();
        command = command.arg(if is_last { bare.num_args(1..) } else { bare });
    }
    let hidden = |id: &'static str| Arg::new(id).value_name("WORD").num_args(1..).hide(true);
    let pairs = tool.positional.is_empty().then(|| hidden(PAIRS));
    command.args(pairs).arg(hidden(LITERAL).last(true))
}

/// Each word's value, with the argument that it belongs to.
pub fn read<'a>(tool: &'a Entry, given: &'a ArgMatches) -> Result<Vec<(&'a str, &'a str)>> {
    let ids = tool.positional.iter().map(|name| id(name));
    let words = (ids.chain([PAIRS.to_owned()])).flat_map(|id| values(given, &id));
    let (mut named, mut rest, mut first) = (Vec::new(), Vec::new(), None);
    for word in words {
        first.get_or_insert(word);
        match pair(tool, word) {
            Some(pair) => named.push(pair),
            None => rest.push(word),
        }
    }
    rest.extend(values(given, LITERAL));

    let is_open = |name: &str| {
        values(given, name).is_empty() && named.iter().all(|(other, _)| *other != name)
    };
    let last = tool.positional.last().copied();
    let open = tool.positional.iter().copied().filter(|name| is_open(name));
    let mut open = Vec::from_iter(open).into_iter().peekable();
    let lacks_text = |name: &&str| SEARCHES.contains(name) && tool.requires(name);
    if let (Some(word), true) = (
        first,
        rest.is_empty() && open.peek().is_some_and(lacks_text),
    ) {
        named.remove(0);
        rest.push(word);
    }
    let placed = rest.into_iter().map(|word| match open.next().or(last) {
        Some(name) => Ok((name, word)),
        None => {
            let key = word.split_once('=').map_or(word, |(key, _)| key);
            let hint = text::suggest(key, tool.properties().map(|(name, _)| name));
            Err(Error::bad_input(format!(
                "{} is not `key=value` with an argument of {} as its key. {hint}",
                text::quote(word),
                tool.name
            )))
        }
    });
    placed.chain(named.into_iter().map(Ok)).collect()
}

/// What clap read for a flag or a position, if the subcommand has it.
pub fn values<'a>(given: &'a ArgMatches, id: &str) -> Vec<&'a str> {
    let values = given.try_get_many::<String>(id).unwrap_or_default();
    values.into_iter().flatten().map(String::as_str).collect()
}

fn pair<'a>(tool: &'a Entry, word: &'a str) -> Option<(&'a str, &'a str)> {
    let (key, value) = word.split_once('=')?;
    let key = key.replace('-', "_");
    let (name, _) = tool.properties().find(|(name, _)| **name == key)?;
    let is_phrase = value.contains(char::is_whitespace)
        && (tool.positional.iter()).any(|own| SEARCHES.contains(own) && own != name);
    (!value.is_empty() && !is_phrase).then_some((name, value))
}

fn id(name: &str) -> String {
    format!("bare {name}")
}
