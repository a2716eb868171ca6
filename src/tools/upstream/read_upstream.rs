use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::grep_upstream;
use crate::error::{Error, Result};
use crate::knowledge::evidence::Provenance;
use crate::task::Task;
use crate::tools::excerpt::Excerpt;
use crate::tools::{App, Effect, Tool, markdown};
use crate::upstream::{self, Map};
use crate::{files, text};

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
        let content = match snapshot.files.iter().find(|file| file.path == path) {
            Some(file) => (snapshot.text(file)?).ok_or_else(|| {
                Error::bad_input(format!(
                    "{} is binary, huge, or absent from this copy",
                    text::quote(&path)
                ))
            })?,
            None if snapshot.entries(&path).is_empty() => {
                let paths = snapshot.files.iter().map(|file| &file.path);
                let context = format!("{} (symlinks are not followed)", repo.id);
                return Err(Error::unknown("path", &path, paths).context(context));
            }
            None => snapshot.entries(&path).join("\n"),
        };
        let budget = app.config.limits.reply_bytes;
        let excerpt = Excerpt::of(&content, request.start_line, request.end_line, budget)?;
        Ok(Reply {
            url: grep_upstream::link(&repo, &snapshot, &path, excerpt.start_line),
            provenance: grep_upstream::provenance(
                &repo,
                &snapshot,
                &path,
                excerpt.start_line,
                false,
            ),
            commit: snapshot.commit.clone(),
            repo: repo.id,
            path,
            excerpt,
        })
    }

    fn markdown(reply: &Reply, _: usize) -> String {
        let Excerpt {
            start_line,
            end_line,
            total_lines,
            ..
        } = reply.excerpt;
        let (repo, path) = (&reply.repo, &reply.path);
        let mut out = format!(
            "{repo}: {path}, lines {start_line}-{end_line} of {total_lines}{}\n{}\n",
            reply.provenance.remark(),
            reply.url
        );
        out += &markdown::fence("", &reply.excerpt.numbered());
        out.extend(reply.excerpt.next_line.map(|line| {
            format!(
                "\nThere is more. Next: read_upstream repo={repo} path={path} start_line={line}"
            )
        }));
        out
    }
}
