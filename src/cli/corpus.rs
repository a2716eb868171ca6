//! `warpsmith corpus`.

use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Value, json};

use super::output::write_line;
use super::status_line;
use crate::commands::corpus::{self, ImportRequest, Listed};
use crate::error::Result;
use crate::knowledge::import::Summary;
use crate::task::Task;
use crate::text;
use crate::tools::{App, Format};

pub fn subcommands() -> [Command; 5] {
    let word = |id: &'static str, help: &'static str| {
        let name = id.to_uppercase();
        Arg::new(id).value_name(name).required(true).help(help)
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
    let one = |id| Some(given.try_get_one::<String>(id).ok()??.as_str());
    let many = |id| Vec::from_iter(given.get_many::<String>(id).into_iter().flatten().cloned());
    let (name, config) = (one("name").unwrap_or_default(), app.config());
    // Listing also builds the index, so that no query has to wait for it.
    let listed = || -> Result<(String, Value)> {
        let mut corpora = corpus::list(&*app.library(task)?, config)?;
        corpora.retain(|corpus| one("name").is_none_or(|name| corpus.name == name));
        let text = Vec::from_iter(corpora.iter().map(describe)).join("\n");
        Ok((text, json!({"corpora": corpora})))
    };
    match action {
        "add" => {
            let source = one("source").unwrap_or_default();
            corpus::add(config, name, source, given.get_flag("local"), task)?;
            listed()
        }
        "update" => {
            let text = match corpus::update(config, one("name"), task)?.as_slice() {
                [] => "no corpus has been added".to_owned(),
                said => said.join("\n"),
            };
            Ok((text, listed()?.1))
        }
        "remove" => Ok((
            corpus::remove(config, name, task)?,
            json!({"removed": name}),
        )),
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
            let summary = corpus::import(config, request, task)?;
            Ok((describe_import(&summary), json!(summary)))
        }
        _ => listed(),
    }
}

fn describe(corpus: &Listed) -> String {
    let (name, pages, pulls) = (&corpus.name, corpus.pages, corpus.pull_requests);
    let mut line = format!("{name}: {pages} pages, {pulls} of them pull requests");
    line.extend((corpus.path.iter()).map(|path| format!(" in {}", path.display())));
    line.extend(corpus.url.iter().map(|url| format!(", from {url}")));
    line.extend((corpus.commit.iter()).map(|id| format!(" at {}", text::prefix(id, 12))));
    line.extend(corpus.local.then_some(" (local)"));
    line.extend((corpus.skipped.iter()).map(|why| format!("\n  skipped {why}")));
    line
}

fn describe_import(summary: &Summary) -> String {
    let mut text = format!(
        "added {} of {} commits to {}: {} were there already, and {} touch no kernel path",
        summary.added,
        summary.commits,
        summary.path,
        summary.already_there,
        summary.outside_kernel_paths
    );
    text.extend((summary.unreadable.iter()).map(|why| format!("\nleft out {why}")));
    if let Some(copy) = summary.earlier_ledger.as_deref().map(Path::display) {
        text +=
            &format!("\nthe ledger keeps its values, and its comments and layout are in {copy}");
    }
    text
}
