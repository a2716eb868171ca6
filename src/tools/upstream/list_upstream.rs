use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::task::Task;
use crate::text;
use crate::tools::{App, Tool, markdown};
use crate::upstream::{Map, Repo, Topic};

pub struct ListUpstream;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// Only the repositories of this topic, such as `attention` or `matmul-gemm`.
    topic: Option<String>,
    /// Only the repositories with this tag, such as `wgmma`.
    tag: Option<String>,
    /// How many repositories to skip. Default 0.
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
    const DESCRIPTION: &str = "List the upstream kernel repositories that grep_upstream can search \
        (CUTLASS, CCCL, FlashAttention, DeepGEMM and others), and the topics that group them.";
    const POSITIONAL: &[&str] = &["topic"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, _: &Task) -> Result<Reply> {
        let map = Map::load(&app.config)?;
        let (mut repos, mut topics) = (map.repos.clone(), map.topics.clone());
        if let Some(name) = &request.topic {
            let topic = map.topic(name)?;
            (repos, topics) = (map.repos_of(topic).cloned().collect(), vec![topic.clone()]);
        }
        if let Some(tag) = &request.tag {
            let same = |other: &String| text::squash(other) == text::squash(tag);
            let known = || {
                let of_topics = map.topics.iter().flat_map(|topic| &topic.tags);
                map.repos
                    .iter()
                    .flat_map(|repo| &repo.tags)
                    .chain(of_topics)
            };
            if !known().any(same) {
                return Err(Error::unknown("tag", tag, known()));
            }
            repos.retain(|repo| repo.tags.iter().any(same));
            topics.retain(|topic| request.topic.is_some() || topic.tags.iter().any(same));
        }
        Ok(Reply {
            total: repos.len(),
            offset: request.offset,
            repos: repos.into_iter().skip(request.offset).collect(),
            topics,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let topics: Vec<&str> = reply.topics.iter().map(|topic| topic.id.as_str()).collect();
        let topics = if topics.is_empty() {
            "none".to_owned()
        } else {
            topics.join(", ")
        };
        let mut out = format!("Repositories: {}. Topics: {topics}.\n\n", reply.total);
        let entries = reply.repos.iter().map(|repo| {
            let about = if repo.description.is_empty() {
                &repo.name
            } else {
                &repo.description
            };
            format!(
                "- **{}** ({}): {about} [{}]\n",
                repo.id,
                repo.shown_url(),
                repo.tags.join(", ")
            )
        });
        let shown = markdown::push_fitting(&mut out, entries, budget);
        out + &markdown::more(reply.offset, shown, reply.total)
            + "\nNext: grep_upstream with a `pattern`, and a `repo` or a `topic`"
    }
}
