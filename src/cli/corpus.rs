//! `warpsmith corpus`.

use std::path::Path;

use clap::Subcommand;
use serde_json::{Value, json};

use crate::commands::corpus::{self, ImportRequest, Listed};
use crate::error::Result;
use crate::knowledge::import::Summary;
use crate::markdown::count;
use crate::task::Task;
use crate::text;
use crate::tools::App;

#[derive(Subcommand)]
pub enum Action {
    /// Mount a knowledge base, or a manual in Markdown, reStructuredText or HTML. A git repository is copied, unless it is a --local folder
    Add {
        /// What to call the corpus
        name: String,
        /// A git URL, owner/name, or a folder
        source: String,
        /// It is your own source, which DCU work ranks first
        #[arg(long)]
        local: bool,
    },
    /// List the corpora, and what could not be read of each
    List,
    /// Fetch a copied corpus again, or all of them
    Update { name: Option<String> },
    /// Forget a corpus. Only a copy that `add` made is deleted
    Remove { name: String },
    /// Make a corpus of a git repository's changes, or add what is new to one
    Import(ImportRequest),
}

/// The result, as text and as JSON.
pub fn run(app: &App, action: Action, task: &Task) -> Result<(String, Value)> {
    let config = &app.config;
    // Listing also builds the index, so that no query has to wait for it.
    let listed = |only: Option<String>| -> Result<(String, Value)> {
        let mut corpora = corpus::list(&*app.library(task)?, config)?;
        corpora.retain(|corpus| only.as_ref().is_none_or(|name| corpus.name == *name));
        let text = Vec::from_iter(corpora.iter().map(describe)).join("\n");
        Ok((text, json!({"corpora": corpora})))
    };
    Ok(match action {
        Action::Add {
            name,
            source,
            local,
        } => {
            corpus::add(config, &name, &source, local, task)?;
            listed(Some(name))?
        }
        Action::List => listed(None)?,
        Action::Update { name } => {
            match corpus::update(config, name.as_deref(), task)?.as_slice() {
                [] => ("no corpus has been added".to_owned(), listed(name)?.1),
                said => (said.join("\n"), listed(name)?.1),
            }
        }
        Action::Remove { name } => (
            corpus::remove(config, &name, task)?,
            json!({"removed": name}),
        ),
        Action::Import(request) => {
            let summary = corpus::import(config, request, task)?;
            (describe_import(&summary), json!(summary))
        }
    })
}

fn describe(corpus: &Listed) -> String {
    let (name, pages, pulls) = (&corpus.name, corpus.pages, corpus.pull_requests);
    let mut line = match corpus.files {
        Some(files) => format!(
            "{name}: a manual of {} from {}",
            count(pages, "section"),
            count(files, "file")
        ),
        None => format!("{name}: {pages} pages, {pulls} of them pull requests"),
    };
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
