use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::knowledge::evidence::{self, Provenance, Tier};
use crate::task::{self, Task};
use crate::text;
use crate::tools::markdown::{self, count};
use crate::tools::{App, Effect, Tool, arguments};
use crate::upstream::grep::{self, Found, Line};
use crate::upstream::{self, Map, Repo, Snapshot};

const MAX_CONTEXT: usize = 20;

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
    hits: Vec<Hit>,
    searched: Vec<Searched>,
    /// Repositories that could not be searched, or not updated.
    errors: Vec<Failure>,
}

#[derive(Serialize)]
struct Hit {
    repo: String,
    commit: Option<String>,
    path: String,
    line: usize,
    text: String,
    before: Vec<String>,
    after: Vec<String>,
    url: String,
    #[serde(flatten)]
    provenance: Provenance,
}

#[derive(Serialize)]
struct Searched {
    repo: String,
    commit: Option<String>,
    /// Empty for the whole repository.
    paths: Vec<String>,
    lines: usize,
    files: usize,
}

#[derive(Serialize)]
struct Failure {
    repo: String,
    message: String,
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
        let source = if request.regex {
            request.pattern.clone()
        } else {
            regex::escape(&request.pattern)
        };
        let pattern = arguments::regex(&source, request.ignore_case)?;
        let repos = request.repos(app)?;

        let results = task::in_parallel(&repos, |repo| {
            let snapshot = upstream::open(repo, request.update, &app.config, task)?;
            grep::search(repo, snapshot, &pattern, request.path.as_deref(), task)
        });
        task.check()?;
        if let Some(Err(first)) = results
            .first()
            .filter(|_| results.iter().all(Result::is_err))
        {
            let each = results.iter().filter_map(|result| result.as_ref().err());
            let message = each.map(Error::to_string).collect::<Vec<_>>().join("\n");
            return Err(Error {
                kind: first.kind,
                message,
            });
        }
        let (mut found, mut errors) = (Vec::new(), Vec::new());
        for (repo, result) in repos.iter().zip(results) {
            let message = match result {
                Ok(mut result) => {
                    let warning = result.snapshot.warning.take();
                    found.push(result);
                    warning
                }
                Err(error) => Some(error.message),
            };
            errors.extend(message.map(|message| Failure {
                repo: repo.id.clone(),
                message,
            }));
        }

        let total = found.iter().map(Found::lines).sum();
        let for_amd = request
            .architecture
            .as_deref()
            .is_some_and(evidence::is_amd);
        let lines = grep::spread(
            &found,
            &pattern,
            window.clone(),
            request.context,
            |repo, path| for_amd.then(|| tier(repo, path)),
        )?;
        Ok(Reply {
            total,
            offset: window.start,
            next_offset: (window.end < total).then_some(window.end),
            hits: lines
                .into_iter()
                .map(|line| Hit::of(line, for_amd))
                .collect(),
            searched: found.iter().map(Searched::of).collect(),
            errors,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let files = reply.searched.iter().map(|searched| searched.files).sum();
        let mut out = format!(
            "{} in {}.\n",
            count(reply.total, "matching line"),
            count(files, "file")
        );
        out += &markdown::bullets(reply.searched.iter().map(|searched| {
            let commit = searched
                .commit
                .as_deref()
                .map_or("a local folder", |id| &id[..12]);
            let paths = match searched.paths.as_slice() {
                [] => "all files".to_owned(),
                paths => text::clip(&paths.join(", "), 100),
            };
            format!(
                "{} at {commit}: {} ({paths})",
                searched.repo, searched.lines
            )
        }));
        out += &markdown::bullets(
            reply
                .errors
                .iter()
                .map(|failure| text::clip(&failure.message, 300)),
        );
        let shown = markdown::push_fitting(&mut out, reply.hits.iter().map(Hit::markdown), budget);
        out += &markdown::more(reply.offset, shown, reply.total);
        out + &match reply.hits.first() {
            Some(hit) => format!(
                "\nNext: read_upstream repo={} path={} start_line={}",
                hit.repo,
                hit.path,
                hit.line.saturating_sub(10).max(1)
            ),
            None => "\nNext: grep_upstream with ignore_case, a shorter pattern, or path=\".\""
                .to_owned(),
        }
    }
}

impl Request {
    fn repos(&self, app: &App) -> Result<Vec<Repo>> {
        let map = Map::load(&app.config)?;
        match (&self.repo, &self.topic) {
            (Some(repo), None) => Ok(vec![map.repo(repo, &app.config.upstream_hosts)?]),
            (None, Some(topic)) => Ok(map.repos_of(map.topic(topic)?).cloned().collect()),
            _ => Err(Error::bad_input(
                "give either `repo` or `topic`; list_upstream names them",
            )),
        }
    }
}

impl Hit {
    fn of(line: Line, for_amd: bool) -> Self {
        let Found { repo, snapshot, .. } = line.found;
        Self {
            repo: repo.id.clone(),
            commit: snapshot.commit.clone(),
            path: line.path.to_owned(),
            line: line.number,
            text: line.text,
            before: line.before,
            after: line.after,
            url: link(repo, snapshot, line.path, line.number),
            provenance: provenance(repo, snapshot, line.path, line.number, for_amd),
        }
    }

    fn markdown(&self) -> String {
        let lines = self.before.iter().chain([&self.text]).chain(&self.after);
        let numbered = lines
            .zip(self.line - self.before.len()..)
            .map(|(text, number)| {
                format!(
                    "{number}{} {text}\n",
                    if number == self.line { ':' } else { '-' }
                )
            });
        let code = markdown::fence("", &numbered.collect::<String>());
        format!(
            "\n{}{}: [{}:{}]({})\n{code}",
            self.repo,
            self.provenance.remark(),
            self.path,
            self.line,
            self.url
        )
    }
}

impl Searched {
    fn of(found: &Found) -> Self {
        Self {
            repo: found.repo.id.clone(),
            commit: found.snapshot.commit.clone(),
            paths: found.paths.clone(),
            lines: found.lines(),
            files: found.files(),
        }
    }
}

/// An edited file is not at its commit, so its link is to the folder.
pub fn link(repo: &Repo, snapshot: &Snapshot, path: &str, line: usize) -> String {
    repo.permalink(
        snapshot
            .commit
            .as_deref()
            .filter(|_| !snapshot.is_uncommitted(path)),
        path,
        line,
    )
}

pub fn provenance(
    repo: &Repo,
    snapshot: &Snapshot,
    path: &str,
    line: usize,
    for_amd: bool,
) -> Provenance {
    Provenance::new(
        repo.citation(snapshot, path, line),
        tier(repo, path),
        for_amd,
        snapshot.is_uncommitted(path),
    )
}

/// In a repository that serves both vendors, the path says which a file is for.
fn tier(repo: &Repo, path: &str) -> Tier {
    let is_amd_repo = repo.tags.iter().any(|tag| evidence::is_amd(tag))
        && !repo.tags.iter().any(|tag| tag == "cuda");
    match (repo.local, evidence::mentions_amd(path) || is_amd_repo) {
        (true, _) => Tier::Local,
        (false, true) => Tier::Upstream,
        (false, false) => Tier::Cuda,
    }
}
