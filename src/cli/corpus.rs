//! `warpsmith corpus`.

use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Value, json};

use super::{status_line, write_line};
use crate::commands::corpus::{self, ImportRequest, Listed};
use crate::error::Result;
use crate::task::Task;
use crate::text;
use crate::tools::{App, Format};

pub fn subcommands() -> [Command; 5] {
    let word = |id: &'static str, help: &'static str| {
        Arg::new(id)
            .value_name(id.to_uppercase())
            .required(true)
            .help(help)
    };
    let option = |id: &'static str, value: &'static str, help: &'static str| {
        Arg::new(id).long(id).value_name(value).help(help)
    };
    let name = || word("name", "What to call the corpus");
    let local = || {
        Arg::new("local")
            .long("local")
            .action(ArgAction::SetTrue)
            .help("It is your own source, which DCU work ranks first")
    };
    [
        Command::new("add")
            .about("Mount a corpus from now on. A git repository is copied, unless it is a --local folder")
            .args([name(), word("source", "A git URL, owner/name, or a folder"), local()]),
        Command::new("list").about("List the corpora, and what could not be read of each"),
        Command::new("update").about("Fetch a copied corpus again, or all of them").arg(name().required(false)),
        Command::new("remove").about("Forget a corpus. Only a copy that `add` made is deleted").arg(name()),
        Command::new("import").about("Make a corpus of a git repository's changes, or add what is new to one").args([
            name(),
            word("repo", "A folder, a git URL, an id from list-upstream, or owner/name"),
            word("range", "A..B, or one revision for all of its history"),
            option("path", "PATH", "A kernel path; repeatable. Default: the repository map's, else any source file").action(ArgAction::Append),
            option("architecture", "NAME", "What the changes are for, such as gfx928; repeatable").action(ArgAction::Append),
            option("repo-name", "OWNER/NAME", "What the pages call the repository. Default: from its URL or folder"),
            option("into", "DIR", "Where to write the corpus. Default: the data folder"),
            local(),
        ]),
    ]
}

pub fn run(app: &App, action: &str, given: &ArgMatches, format: Format) -> Result<()> {
    let (text, json) = status_line::during(|task| perform(app, action, given, task))?;
    write_line(&match format {
        Format::Json => json.to_string(),
        Format::Markdown => text,
    });
    Ok(())
}

fn perform(app: &App, action: &str, given: &ArgMatches, task: &Task) -> Result<(String, Value)> {
    let one = |id| {
        given
            .try_get_one::<String>(id)
            .ok()
            .flatten()
            .map(String::as_str)
    };
    let many = |id| {
        given
            .get_many::<String>(id)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    };
    let name = one("name").unwrap_or_default();
    // Listing also builds the index, so that no query has to wait for it.
    let listed = |only: Option<&str>| -> Result<(String, Value)> {
        let mut corpora = corpus::list(app, task)?;
        corpora.retain(|corpus| only.is_none_or(|name| corpus.name == name));
        Ok((
            corpora.iter().map(describe).collect::<Vec<_>>().join("\n"),
            json!({"corpora": corpora}),
        ))
    };
    match action {
        "add" => {
            corpus::add(
                app,
                name,
                one("source").unwrap_or_default(),
                given.get_flag("local"),
                task,
            )?;
            listed(Some(name))
        }
        "update" => {
            let said = corpus::update(app, one("name"), task)?;
            let text = if said.is_empty() {
                "no corpus has been added".to_owned()
            } else {
                said.join("\n")
            };
            Ok((text, listed(one("name"))?.1))
        }
        "remove" => Ok((corpus::remove(app, name, task)?, json!({"removed": name}))),
        "import" => {
            let request = ImportRequest {
                name,
                repo: one("repo").unwrap_or_default(),
                range: one("range").unwrap_or_default(),
                paths: many("path"),
                architectures: many("architecture"),
                repo_name: one("repo-name"),
                into: one("into").map(Path::new),
                local: given.get_flag("local"),
            };
            let (summary, folder) = corpus::import(app, &request, task)?;
            let mut text = format!(
                "added {} of {} commits to {}: {} were there already, and {} touch no kernel path",
                summary.added,
                summary.commits,
                folder.display(),
                summary.already_there,
                summary.outside_kernel_paths
            );
            text.extend(
                summary
                    .unreadable
                    .iter()
                    .map(|why| format!("\nleft out {why}")),
            );
            text.extend(summary.earlier_ledger.iter().map(|copy| {
                let copy = copy.display();
                format!("\nthe ledger keeps its values, and its comments and layout are in {copy}")
            }));
            let mut json = json!(summary);
            json["path"] = folder.to_string_lossy().into();
            Ok((text, json))
        }
        _ => listed(None),
    }
}

fn describe(corpus: &Listed) -> String {
    let place = corpus
        .path
        .as_ref()
        .map(|path| format!(" in {}", path.display()))
        .unwrap_or_default();
    let mut line = format!(
        "{}: {} pages, {} of them pull requests{place}",
        corpus.name, corpus.pages, corpus.pull_requests
    );
    line.extend(corpus.url.iter().map(|url| format!(", from {url}")));
    line.extend(
        corpus
            .commit
            .iter()
            .map(|commit| format!(" at {}", text::prefix(commit, 12))),
    );
    line += if corpus.local { " (local)" } else { "" };
    line.extend(
        corpus
            .skipped
            .iter()
            .map(|why| format!("\n  skipped {why}")),
    );
    line
}
