use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::task::Task;
use crate::tools::{App, Tool, markdown};
use crate::upstream::{Map, Repo, Topic};

pub struct ListUpstream;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// Such as `attention`.
    topic: Option<String>,
    /// Such as `wgmma`.
    tag: Option<String>,
    /// Results to skip.
    #[serde(default)]
    offset: usize,
}

#[derive(Serialize)]
pub struct Reply {
    total: usize,
    offset: usize,
    repos: Vec<Repo>,
    topics: Vec<Topic>,
}

impl Tool for ListUpstream {
    const NAME: &str = "list_upstream";
    const TITLE: &str = "List repositories";
    const DESCRIPTION: &str = "List the repositories and topics that grep_upstream can search.";
    const POSITIONAL: &[&str] = &["topic"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, _: &Task) -> Result<Reply> {
        let (topic, tag) = (request.topic.as_deref(), request.tag.as_deref());
        let map = Map::load(&app.config)?.narrowed(topic, tag)?;
        Ok(Reply {
            total: map.repos.len(),
            offset: request.offset,
            repos: map.repos.into_iter().skip(request.offset).collect(),
            topics: map.topics,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let topics = Vec::from_iter(reply.topics.iter().map(|topic| &*topic.id)).join(", ");
        let topics = if topics.is_empty() { "none" } else { &topics };
        let mut out = format!("Repositories: {}. Topics: {topics}.\n\n", reply.total);
        let entries = reply.repos.iter().map(|repo| {
            let about = Some(&repo.description).filter(|about| !about.is_empty());
            let (about, tags) = (about.unwrap_or(&repo.name), repo.tags.join(", "));
            let (id, url) = (&repo.id, repo.shown_url());
            format!("- **{id}** ({url}): {about} [{tags}]\n")
        });
        let shown = markdown::push_fitting(&mut out, entries, budget);
        out + &markdown::more(reply.offset, shown, reply.total)
            + "\nNext: grep_upstream with a `pattern`, and a `repo` or a `topic`"
    }
}
