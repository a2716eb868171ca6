use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::knowledge::diffs::{self, Hit, Terms};
use crate::knowledge::query::Filters;
use crate::task::Task;
use crate::tools::markdown::{self, count};
use crate::tools::{App, Tool, arguments};

const NO_DIFFS: &str = "No pull-request diffs are mounted. This command brings about 3,650, from vLLM, SGLang, CUTLASS, \
    FlashInfer and others:\n\n    warpsmith corpus add pilot BBuf/kernel-pilot\n\n\
    `warpsmith corpus import NAME REPO RANGE` makes them from any git repository.";

const NONE_PASSES: &str =
    "No page that passes the filters has a diff. `warpsmith corpus add` mounts more.";

pub struct SearchPrDiffs;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// Literal text, in any case. All must match.
    terms: Vec<String>,
    /// One term is enough.
    #[serde(default)]
    any: bool,
    /// `owner/name` or `name`.
    repo: Option<String>,
    /// Only this corpus.
    corpus: Option<String>,
    /// As in query.
    architecture: Option<String>,
    /// Default 10.
    limit: Option<usize>,
    /// Lines in all. Default: 3 per hit.
    max_lines: Option<usize>,
    /// Results to skip.
    #[serde(default)]
    offset: usize,
}

#[derive(Serialize)]
pub struct Reply {
    /// Pull requests that match.
    total: usize,
    /// Diffs that were read.
    searched: usize,
    offset: usize,
    next_offset: Option<usize>,
    hits: Vec<Hit>,
    hint: Option<&'static str>,
}

impl Tool for SearchPrDiffs {
    const NAME: &str = "search_pr_diffs";
    const TITLE: &str = "Search PR diffs";
    const DESCRIPTION: &str = "Search the pull request diffs of mounted corpora, to see how real \
        projects made a change. Read on with get_page.";
    const POSITIONAL: &[&str] = &["terms"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let most_bytes = app.config.limits.query_bytes;
        arguments::check_query("terms", &request.terms.concat(), most_bytes)?;
        let terms = Terms::new(request.terms, request.any)?;
        let mut window = arguments::window(request.offset, request.limit, 10)?;
        let lines = request.max_lines.unwrap_or(usize::MAX);
        window.end = window.end.min(window.start.saturating_add(lines));
        let filters = Filters {
            repo: request.repo,
            corpus: request.corpus,
            architecture: request.architecture,
            ..Filters::default()
        };
        let library = app.library(task)?;
        let mut found = diffs::search(&library, &terms, &filters, window.clone(), task)?;
        let each = lines / found.hits.len().max(1);
        (found.hits.iter_mut()).for_each(|hit| hit.matches.truncate(each));
        let by_architecture = filters.architecture.is_some() && !filters.is_for_amd();
        let is_filtered = library.corpora.len() > 1 && (filters.narrows_pages() || by_architecture);
        Ok(Reply {
            total: found.total,
            searched: found.searched,
            offset: window.start,
            next_offset: (window.end < found.total).then_some(window.end),
            hits: found.hits,
            hint: (found.searched == 0).then_some(if is_filtered { NONE_PASSES } else { NO_DIFFS }),
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        if let Some(hint) = reply.hint {
            return hint.to_owned();
        }
        let total = count(reply.total, "pull request");
        let mut out = format!("{total} in {}.\n", count(reply.searched, "diff"));
        let shown = markdown::push_fitting(&mut out, reply.hits.iter().map(entry), budget);
        let next = match reply.hits.first() {
            Some(hit) => {
                let offset = hit.matches.first().map_or(0, |found| found.offset);
                &format!(
                    "get_page {} file=diff offset={offset}",
                    arguments::word(&hit.id)
                )
            }
            None if reply.total > 0 => "repeat with a lower offset or a higher limit",
            None => "search_pr_diffs with `any` or fewer terms, or grep_upstream",
        };
        out + &markdown::more(reply.offset, shown, reply.total) + "\nNext: " + next
    }
}

fn entry(hit: &Hit) -> String {
    let lines = hit.matches.iter();
    let lines = lines.map(|own| format!("{} {}\n{}: {}\n", own.file, own.hunk, own.line, own.text));
    let (id, remark, cited) = (&hit.id, hit.provenance.remark(), hit.provenance.brief());
    let (title, total) = (&hit.title, count(hit.matching_lines, "line"));
    let code = markdown::fence("", &lines.collect::<String>());
    format!("\n**{id}**{remark}: {title} ({total})\n{cited}\n{code}")
}
