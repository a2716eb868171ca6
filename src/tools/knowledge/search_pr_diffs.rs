use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::knowledge::diffs::{Match, Terms};
use crate::knowledge::evidence::Provenance;
use crate::knowledge::{Filters, Located};
use crate::task::Task;
use crate::tools::markdown::{self, count};
use crate::tools::{App, Tool, arguments};

const MOST_TERMS: usize = 32;
const MATCHES_EACH: usize = 3;
const NO_DIFFS: &str = "No pull-request diffs are mounted. This command brings about 3,650, from vLLM, SGLang, CUTLASS, \
    FlashInfer and others:\n\n    warpsmith corpus add kernel-pilot https://github.com/BBuf/kernel-pilot\n\n\
    `warpsmith corpus import NAME REPO RANGE` makes them from any git repository.";

const NONE_PASSES: &str =
    "No page that passes the filters has a diff. `warpsmith corpus add` mounts more.";

pub struct SearchPrDiffs;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// Literal text to find, ignoring case, such as `cp.async.bulk` and `mbarrier`. A diff must hold all.
    terms: Vec<String>,
    /// One of the terms is enough. Default false.
    #[serde(default)]
    any: bool,
    /// Only pull requests of this repository, as `owner/name` or `name`.
    repo: Option<String>,
    /// Only this corpus.
    corpus: Option<String>,
    /// As in `query`: a ROCm or DCU one orders the hits as evidence, and any other filters them.
    architecture: Option<String>,
    /// The most pull requests to return. Default 10.
    limit: Option<usize>,
    /// The most matching lines to return in all. Default: three for each pull request.
    max_lines: Option<usize>,
    /// How many pull requests to skip. Default 0.
    #[serde(default)]
    offset: usize,
}

#[derive(Default, Serialize)]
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

#[derive(Serialize)]
struct Hit {
    id: String,
    corpus: String,
    title: String,
    repo: Option<String>,
    url: Option<String>,
    /// The diff, in its corpus.
    path: String,
    matching_lines: usize,
    matches: Vec<Match>,
    also_in: Vec<String>,
    #[serde(flatten)]
    provenance: Provenance,
}

impl Tool for SearchPrDiffs {
    const NAME: &str = "search_pr_diffs";
    const DESCRIPTION: &str = "Find the pull requests whose diffs hold some literal terms, to see how real \
        projects made a change. Hits are ranked, each with a few matching lines and their file and \
        hunk; read on with get_page and its `file`. It searches the mounted corpora.";
    const POSITIONAL: &[&str] = &["terms"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, mut request: Request, task: &Task) -> Result<Reply> {
        arguments::check_query(
            "terms",
            &request.terms.concat(),
            app.config.limits.query_bytes,
        )?;
        request.terms.retain(|term| !term.trim().is_empty());
        if !(1..=MOST_TERMS).contains(&request.terms.len())
            || request.terms.iter().any(|term| term.contains('\n'))
        {
            return Err(Error::bad_input(format!(
                "`terms` must hold from 1 to {MOST_TERMS} terms, each on one line"
            )));
        }
        let mut window = arguments::window(request.offset, request.limit, 10)?;
        let lines = request.max_lines.unwrap_or(usize::MAX);
        window.end = window.end.min(window.start.saturating_add(lines));
        let library = app.library(task)?;
        if library.corpora.len() == 1 {
            return Ok(Reply {
                hint: Some(NO_DIFFS),
                ..Reply::default()
            });
        }
        let filters = Filters {
            repo: request.repo.as_deref(),
            corpus: request.corpus.as_deref(),
            architecture: request.architecture.as_deref(),
            ..Filters::default()
        };
        let terms = Terms {
            terms: &request.terms,
            any: request.any,
        };
        let found = library.search_diffs(&terms, &filters, window.clone(), MATCHES_EACH, task)?;
        let is_filtered =
            filters.narrows_pages() || (filters.architecture.is_some() && !filters.is_for_amd());
        let each = lines / found.hits.len().max(1);
        let hits = found.hits.into_iter().map(|hit| Hit {
            id: hit.page.handle(),
            corpus: hit.page.corpus.name.clone(),
            title: hit.page.entry.title.clone(),
            repo: hit.page.entry.repo.clone(),
            url: hit.page.entry.url.clone(),
            path: hit.diff,
            matching_lines: hit.matching_lines,
            matches: hit.matches.into_iter().take(each).collect(),
            also_in: hit.twins.iter().map(Located::handle).collect(),
            provenance: hit.page.provenance(filters.is_for_amd()),
        });
        Ok(Reply {
            total: found.total,
            searched: found.searched,
            offset: window.start,
            next_offset: (window.end < found.total).then_some(window.end),
            hits: hits.collect(),
            hint: (found.searched == 0).then_some(if is_filtered { NONE_PASSES } else { NO_DIFFS }),
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        if let Some(hint) = reply.hint {
            return hint.to_owned();
        }
        let mut out = format!(
            "{} in {}.\n",
            count(reply.total, "pull request"),
            count(reply.searched, "diff")
        );
        let shown = markdown::push_fitting(&mut out, reply.hits.iter().map(Hit::markdown), budget);
        out += &markdown::more(reply.offset, shown, reply.total);
        out + &match reply.hits.first() {
            Some(hit) => format!(
                "\nNext: get_page {}, file=diff, offset={}",
                hit.id,
                hit.matches.first().map_or(0, |found| found.offset)
            ),
            None if reply.total > 0 => {
                "\nNext: repeat with a lower offset or a higher limit".to_owned()
            }
            None => {
                "\nNext: search_pr_diffs with `any` or fewer terms, or grep_upstream".to_owned()
            }
        }
    }
}

impl Hit {
    fn markdown(&self) -> String {
        let lines = (self.matches.iter()).map(|found| {
            format!(
                "{} {}\n{}: {}\n",
                found.file, found.hunk, found.line, found.text
            )
        });
        format!(
            "\n**{}**{}: {} ({})\n{}\n{}",
            self.id,
            self.provenance.remark(),
            self.title,
            count(self.matching_lines, "line"),
            self.provenance.brief(),
            markdown::fence("", &lines.collect::<String>())
        )
    }
}
