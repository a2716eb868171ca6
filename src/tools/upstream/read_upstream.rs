use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::files;
use crate::provenance::Provenance;
use crate::task::Task;
use crate::tools::excerpt::Excerpt;
use crate::tools::{App, Effect, Tool, markdown};
use crate::upstream::{self, Map};

pub struct ReadUpstream;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// A repository id from list_upstream, or `owner/name`.
    repo: String,
    /// A file, relative to the repository's root. A folder, or `.`, lists what it holds.
    path: String,
    /// The first line, counted from 1. Default 1.
    start_line: Option<usize>,
    /// The last line. Default: as many as fit in one reply.
    end_line: Option<usize>,
}

#[derive(Serialize)]
pub struct Reply {
    repo: String,
    commit: Option<String>,
    path: String,
    #[serde(flatten)]
    excerpt: Excerpt,
    url: String,
    #[serde(flatten)]
    provenance: Provenance,
}

impl Tool for ReadUpstream {
    const NAME: &str = "read_upstream";
    const DESCRIPTION: &str = "Read lines of a file in an upstream repository, or list a folder of \
        it, at the commit that grep_upstream searches. Clones the repository on first use.";
    const EFFECT: Effect = Effect::Fetches;
    const POSITIONAL: &[&str] = &["repo", "path"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let path = files::relative_path(&request.path, "the repository")?;
        let repo = Map::load(&app.config)?.repo(&request.repo, &app.config.upstream_hosts)?;
        let snapshot = upstream::open(&repo, false, &app.config, task)?;
        let content = snapshot.read(&path)?;
        let budget = app.config.limits.reply_bytes;
        let excerpt = Excerpt::of(&content, request.start_line, request.end_line, budget)?;
        Ok(Reply {
            url: snapshot.permalink(&path, excerpt.start_line),
            provenance: snapshot.provenance(&path, excerpt.start_line, false),
            commit: snapshot.commit.clone(),
            repo: repo.id,
            path,
            excerpt,
        })
    }

    fn markdown(reply: &Reply, _: usize) -> String {
        let (repo, path, lines) = (&reply.repo, &reply.path, &reply.excerpt);
        let (start, end, total) = (lines.start_line, lines.end_line, lines.total_lines);
        let (remark, url) = (reply.provenance.remark(), &reply.url);
        let mut out = format!("{repo}: {path}, lines {start}-{end} of {total}{remark}\n{url}\n");
        out += &markdown::fence("", &lines.numbered());
        if let Some(line) = lines.next_line {
            out += "\nThere is more. ";
            out += &format!("Next: read_upstream repo={repo} path={path} start_line={line}");
        }
        out
    }
}
