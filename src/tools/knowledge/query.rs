use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::knowledge::query::{self, Correction, Filters, Hit, Search};
use crate::mounts::BUNDLED;
use crate::task::Task;
use crate::text;
use crate::tools::{App, Tool, arguments, markdown};

const OFF_TOPIC: &str = "Nothing here is about that: these pages cover GPU kernels. Name the operator, instruction, \
    metric or error; or mount more with `warpsmith corpus add`.";
const LIMITS: &str =
    "hardware_specs gives each GPU's own limits: shared memory, registers, threads, SMs and L2.";
const NO_PAGE: &str = "No page has these words and passes the filters.";

pub struct Query;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    /// Keywords, a symptom, an error message or an identifier. Omit it to list pages.
    query: String,
    /// Such as `skill`, `hardware`, `pr`, `source-reference` or `wiki` (any article).
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Tags, comma-separated. All must match.
    tag: Option<String>,
    /// All or part of `owner/name`.
    repo: Option<String>,
    /// Such as `cuda-cpp` or `ptx`.
    language: Option<String>,
    /// Such as `sm90`. A ROCm or DCU one (`gfx928`) filters nothing, but ranks local and ROCm sources above
    /// CUDA ones.
    architecture: Option<String>,
    /// Such as `bank-conflicts`.
    symptom: Option<String>,
    /// `verified`, `source-reported` or `inferred`.
    confidence: Option<String>,
    /// Such as `nvidia`.
    vendor: Option<String>,
    /// The bundled one is `warpsmith`.
    corpus: Option<String>,
    /// Has source files attached.
    has_code: bool,
    /// Treat `query` as a regex, in any case.
    regex: bool,
    /// One line per hit.
    compact: bool,
    /// Only the paths.
    paths_only: bool,
    /// Default 10.
    limit: Option<usize>,
    /// Results to skip.
    offset: usize,
}

#[derive(Serialize)]
pub struct Reply {
    total: usize,
    offset: usize,
    next_offset: Option<usize>,
    hits: Vec<Hit>,
    /// Words that no page has, and what was searched for instead.
    corrections: Vec<Correction>,
    hint: Option<String>,
    /// Pages of mounted corpora that could not be read, and so were not searched.
    skipped_pages: usize,
    #[serde(skip)]
    paths_only: bool,
}

impl Tool for Query {
    const NAME: &str = "query";
    const TITLE: &str = "Search knowledge";
    const DESCRIPTION: &str = "Search the GPU kernel knowledge base and mounted corpora. Each hit \
        names a page and section for get_page. Arguments from `type` to `has_code` are filters.";
    const POSITIONAL: &[&str] = &["query"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        arguments::check_query("query", &request.query, app.config.limits.query_bytes)?;
        let window = arguments::window(request.offset, request.limit, 10)?;
        let search = match request.regex {
            true => Search::Pattern(arguments::regex(&request.query, true)?),
            false => Search::Words(&request.query),
        };
        let filters = Filters {
            kind: request.kind,
            tag: request.tag,
            repo: request.repo,
            language: request.language,
            architecture: request.architecture,
            symptom: request.symptom,
            confidence: request.confidence,
            vendor: request.vendor,
            corpus: request.corpus,
            has_code: request.has_code,
        };
        let (library, config) = (app.library(task)?, &app.config);
        let mut found = query::search(&library, &search, &filters, window.clone(), config, task)?;
        if request.compact {
            found.hits.iter_mut().for_each(|hit| hit.snippet.clear());
        }
        (found.notes).extend(found.asks_for_limit.then(|| LIMITS.to_owned()));
        let why_none = if found.off_topic { OFF_TOPIC } else { NO_PAGE };
        (found.notes).extend((found.total == 0).then(|| why_none.to_owned()));
        Ok(Reply {
            total: found.total,
            offset: window.start,
            next_offset: (window.end < found.total).then_some(window.end),
            hits: found.hits,
            corrections: found.corrections,
            hint: (!found.notes.is_empty()).then(|| found.notes.join("\n")),
            skipped_pages: library.skipped.len(),
            paths_only: request.paths_only,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let more = |shown| markdown::more(reply.offset, shown, reply.total);
        let mut out = String::new();
        if reply.paths_only {
            let paths = reply.hits.iter().map(|hit| format!("{}\n", hit.path));
            let shown = markdown::push_fitting(&mut out, paths, budget);
            out.extend((shown < reply.hits.len()).then(|| more(shown)));
            return out;
        }
        out += &format!("{} found.\n", markdown::count(reply.total, "page"));
        if !reply.corrections.is_empty() {
            let pair = |word: &Correction| format!("`{}` for `{}`", word.to, word.from);
            let pairs = Vec::from_iter(reply.corrections.iter().map(pair));
            out += &format!("Spelling corrected: searched {}.\n", pairs.join(", "));
        }
        out.extend(reply.hint.iter().map(|hint| format!("{hint}\n")));
        if reply.skipped_pages > 0 {
            let skipped = markdown::count(reply.skipped_pages, "mounted page");
            out += &format!("{skipped} could not be read; `warpsmith corpus list` says why.\n");
        }
        out.push('\n');
        let ranks = reply.offset.saturating_add(1)..=usize::MAX;
        let shown =
            markdown::push_fitting(&mut out, reply.hits.iter().zip(ranks).map(entry), budget);
        let next = match reply.hits.first() {
            Some(hit) => format!("\nNext: {}", call_for(hit)),
            None if reply.total > 0 => "Next: repeat with a lower offset or a higher limit".into(),
            None => {
                "Next: query with other words or fewer filters, or grep_upstream for code".into()
            }
        };
        out + &more(shown) + &next
    }
}

fn entry((hit, rank): (&Hit, usize)) -> String {
    let (id, kind, remark) = (&hit.id, &hit.kind, hit.provenance.remark());
    let mut out = format!("{rank}. **{id}** ({kind}){remark}: {}\n", hit.title);
    match (&hit.section, hit.snippet.as_str()) {
        (_, "") => {}
        (Some(section), snippet) => out += &format!("   [{section}] {snippet}\n"),
        (None, snippet) => out += &format!("   {}\n", text::one_line(snippet)),
    }
    // A bundled page's id is citation enough, unless the answer is to be weighed as evidence.
    if hit.provenance.tier.is_some() || (hit.corpus != BUNDLED && !hit.snippet.is_empty()) {
        out += &format!("   {}\n", hit.provenance.brief());
    }
    out
}

/// The call that reads a hit.
fn call_for(hit: &Hit) -> String {
    let (id, repo, path) = (&hit.id, &hit.corpus, arguments::word(&hit.path));
    match (hit.line, &hit.section) {
        (Some(line), _) => format!("read_upstream repo={repo} path={path} start_line={line}"),
        (None, Some(section)) => format!("get_page {id}, section \"{section}\""),
        (None, None) => format!("get_page {id}"),
    }
}
