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
    /// The text to find within a line; with `regex`, a regular expression.
    pattern: String,
    /// A repository id from list_upstream, or `owner/name` for any other. Give this or `topic`.
    repo: Option<String>,
    /// Search every repository of this topic.
    topic: Option<String>,
    /// Read `pattern` as a regular expression. Default false.
    #[serde(default)]
    regex: bool,
    /// Default false.
    #[serde(default)]
    ignore_case: bool,
    /// A file, a folder or a glob such as `*.cuh`; `.` for everything. Default: the repository's
    /// kernel paths.
    path: Option<String>,
    /// Lines to show before and after each hit, up to 20. Default 0.
    #[serde(default)]
    context: usize,
    /// Fetch the newest commit first. Default false: use the cached clone.
    #[serde(default)]
    update: bool,
    /// As in `query`: a ROCm or DCU one ranks local source first and marks CUDA code as inspiration.
    architecture: Option<String>,
    /// The most hits to return. Default 20.
    limit: Option<usize>,
    /// How many hits to skip. Default 0.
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
    const DESCRIPTION: &str = "Grep real kernel code in one upstream repository, or in all those of \
        a topic. A repository is cloned on first use, which can take a minute. Hits are spread over \
        files, each with its line and a permalink; read on with read_upstream.";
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
