use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::files;
use crate::provenance::Provenance;
use crate::task::Task;
use crate::tools::excerpt::Excerpt;
use crate::tools::{App, Effect, Tool, arguments, markdown};
use crate::upstream::{self, Map};

pub struct ReadUpstream;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// As in grep_upstream.
    repo: String,
    /// Relative to its root.
    path: String,
    /// Default 1.
    start_line: Option<usize>,
    /// Default: what fits.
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
    const TITLE: &str = "Read a repository";
    const DESCRIPTION: &str = "Read a file, or list a folder, of a repository that grep_upstream \
        searches.";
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
            let path = arguments::word(path);
            out += &format!("Next: read_upstream repo={repo} path={path} start_line={line}");
        }
        out
    }
}
