use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::task::Task;
use crate::tools::markdown::{self, count};
use crate::tools::{App, Effect, Tool, arguments};
use crate::upstream::Map;
use crate::upstream::grep::{Grep, Hit, Results};
use crate::{provenance, text};

const MAX_CONTEXT: usize = 20;
const ONE_SOURCE: &str = "give either `repo` or `topic`; list_upstream names them";

pub struct GrepUpstream;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// Text to find within a line.
    pattern: String,
    /// An id from list_upstream, or any `owner/name`.
    repo: Option<String>,
    /// From list_upstream.
    topic: Option<String>,
    /// Treat `pattern` as a regex.
    #[serde(default)]
    regex: bool,
    /// Match any case.
    #[serde(default)]
    ignore_case: bool,
    /// A file, folder, glob, or `.` for all. Default: its kernel folders.
    path: Option<String>,
    /// Lines around each hit, up to 20.
    #[serde(default)]
    context: usize,
    /// Fetch the newest commit first.
    #[serde(default)]
    update: bool,
    /// A ROCm or DCU one ranks CUDA sources last.
    architecture: Option<String>,
    /// Default 20.
    limit: Option<usize>,
    /// Results to skip.
    #[serde(default)]
    offset: usize,
}

#[derive(Serialize)]
pub struct Reply {
    /// Matching lines.
    total: usize,
    offset: usize,
    next_offset: Option<usize>,
    #[serde(flatten)]
    found: Results,
}

impl Tool for GrepUpstream {
    const NAME: &str = "grep_upstream";
    const TITLE: &str = "Grep repositories";
    const DESCRIPTION: &str = "Grep real kernel code, such as CUTLASS, in one `repo` or a whole \
        `topic`. First use clones it, which can take a minute.";
    const EFFECT: Effect = Effect::Fetches;
    const POSITIONAL: &[&str] = &["pattern"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        arguments::check_query("pattern", &request.pattern, app.config.limits.query_bytes)?;
        if request.context > MAX_CONTEXT {
            let why = format!("`context` is at most {MAX_CONTEXT}: read more with read_upstream");
            return Err(Error::bad_input(why));
        }
        let window = arguments::window(request.offset, request.limit, 20)?;
        let pattern = match request.regex {
            true => request.pattern,
            false => regex::escape(&request.pattern),
        };
        let grep = Grep {
            pattern: arguments::regex(&pattern, request.ignore_case)?,
            path: request.path.as_deref(),
            update: request.update,
            context: request.context,
            for_amd: (request.architecture.as_deref()).is_some_and(provenance::is_amd),
        };
        let map = Map::load(&app.config)?;
        let repos = match (request.repo, request.topic.as_deref()) {
            (Some(repo), None) => vec![map.repo(&repo, &app.config.upstream_hosts)?],
            (None, topic @ Some(_)) => map.narrowed(topic, None)?.repos,
            _ => return Err(Error::bad_input(ONE_SOURCE)),
        };
        if repos.is_empty() {
            let why = "this topic's `applies_to` names no repository of the map: give `repo`";
            return Err(Error::bad_input(why));
        }
        let found = grep.run(&repos, window.clone(), &app.config, task)?;
        let total = found.searched.iter().map(|searched| searched.lines).sum();
        Ok(Reply {
            total,
            offset: window.start,
            next_offset: (window.end < total).then_some(window.end),
            found,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let (found, total) = (&reply.found, count(reply.total, "matching line"));
        let files = found.searched.iter().map(|searched| searched.files).sum();
        let mut out = format!("{total} in {}.\n", count(files, "file"));
        out += &markdown::bullets(found.searched.iter().map(|own| {
            let commit = (own.commit.as_deref()).map_or("a local folder", |id| &id[..12]);
            let paths = match own.paths.as_slice() {
                [] => "all files".to_owned(),
                paths => text::clip(&paths.join(", "), 100),
            };
            format!("{} at {commit}: {} ({paths})", own.repo, own.lines)
        }));
        out += &markdown::bullets(found.errors.iter().map(|own| text::clip(&own.message, 300)));
        let shown = markdown::push_fitting(&mut out, found.hits.iter().map(entry), budget);
        let next = match found.hits.first() {
            Some(hit @ Hit { repo, path, .. }) => {
                let start = hit.line.saturating_sub(10).max(1);
                let path = arguments::word(path);
                &format!("read_upstream repo={repo} path={path} start_line={start}")
            }
            None => "grep_upstream with ignore_case, a shorter pattern, or path=\".\"",
        };
        out + &markdown::more(reply.offset, shown, reply.total) + "\nNext: " + next
    }
}

fn entry(hit: &Hit) -> String {
    let lines = hit.before.iter().chain([&hit.text]).chain(&hit.after);
    let (repo, path, line, url) = (&hit.repo, &hit.path, hit.line, &hit.url);
    let numbered = lines.zip(line - hit.before.len()..).map(|(text, number)| {
        let mark = if number == line { ':' } else { '-' };
        format!("{number}{mark} {text}\n")
    });
    let code = markdown::fence("", &numbered.collect::<String>());
    let remark = hit.provenance.remark();
    format!("\n{repo}{remark}: [{path}:{line}]({url})\n{code}")
}
