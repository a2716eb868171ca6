//! The flags and variables of the KernelWiki family's scripts, so that a skill file written for
//! those only has to change the program's name.

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};

use crate::text;

/// The variables that point those scripts at a corpus, each with the name to mount it under.
pub const ROOT_VARIABLES: [(&str, &str); 3] = [
    ("BLACKWELL_WIKI_ROOT", "kernelwiki"),
    ("KERNEL_KNOWLEDGE_ROOT", "kernel-knowledge"),
    ("ROCM_WIKI_ROOT", "rocm-wiki"),
];
const TAG_ALIASES: [&str; 3] = ["technique", "kernel-type", "operator"];
/// Switches of `query`, each with an argument and the value that it adds to that.
const FILTERS: [(&str, &str, &str); 2] = [
    ("has-recipe", "tag", "has-recipe"),
    ("synthesis", "type", "wiki"),
];
/// Switches of `query` that ask for what it always does.
const IGNORED: [&str; 3] = ["verbose", "no-cache", "include-out-of-scope"];

pub fn add(tool: &str, command: Command) -> Command {
    let switch = |id: &'static str| Arg::new(id).long(id).action(ArgAction::SetTrue).hide(true);
    match tool {
        "query" => command
            .mut_arg("tag", |tag| {
                tag.action(ArgAction::Append).aliases(TAG_ALIASES)
            })
            .args(FILTERS.map(|(name, ..)| switch(name)))
            .args(IGNORED.map(switch)),
        "get_page" => command.mut_arg("frontmatter_only", |flag| flag.alias("frontmatter")),
        _ => command,
    }
}

pub fn translate(tool: &str, given: &ArgMatches, arguments: &mut Map<String, Value>) {
    // That script's limit is on lines.
    if let ("search_pr_diffs", Some(limit)) = (tool, arguments.get("limit").cloned()) {
        arguments.entry("max_lines").or_insert(limit);
    }
    for (switch, argument, value) in FILTERS {
        if tool == "query" && given.get_flag(switch) {
            let before = arguments.get(argument).map(|old| text::plain(old) + ",");
            let all = before.unwrap_or_default() + value;
            arguments.insert(argument.to_owned(), all.into());
        }
    }
}
