use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::knowledge::evidence::{Provenance, Tier};
use crate::knowledge::{self, Correction, Filters, Located, Search};
use crate::mounts::BUNDLED;
use crate::task::Task;
use crate::tools::{App, Tool, arguments, markdown};
use crate::upstream::{self, Map};

const OFF_TOPIC: &str = "Nothing here is about that: these pages cover GPU kernels. Name the operator, instruction, \
    metric or error; or mount more with `warpsmith corpus add`.";
const LOCAL_SOURCE: &str = "local-source";
/// The most files of each local repository that a query lists; `grep_upstream` has the rest.
const LOCAL_FILES: usize = 5;

pub struct Query;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    /// Keywords, a symptom, an error message or an identifier such as `cp.async.bulk.tensor`.
    /// Leave it out to list the pages that pass the filters.
    query: String,
    /// Only pages of this type, such as `skill`, `hardware`, `pr` or `source-reference`; `wiki` is any written-up page.
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Only pages with this tag or technique, or with all of several, parted by commas.
    tag: Option<String>,
    /// Only pages about this repository, as `owner/name` or a part of that.
    repo: Option<String>,
    /// Only pages for this language, such as `cuda-cpp` or `ptx`.
    language: Option<String>,
    /// Only pages that hold for this architecture, such as `sm90`, `sm_90a` or `hopper`. A ROCm or DCU
    /// one (`dcu`, `gfx928`) keeps all, in the order of evidence: local source, ROCm and DCU
    /// documents, upstream code, then CUDA material as inspiration.
    architecture: Option<String>,
    /// Only pages that treat this symptom, such as `bank-conflicts` or `register-spills`.
    symptom: Option<String>,
    /// Only pages of this confidence: `verified`, `source-reported` or `inferred`.
    confidence: Option<String>,
    /// Only pages of this vendor, such as `nvidia` or `amd`.
    vendor: Option<String>,
    /// Only pages of this corpus. The bundled one is `warpsmith`.
    corpus: Option<String>,
    /// Only pages whose bundle holds a source file. Default false.
    has_code: bool,
    /// Read `query` as a regular expression, ignoring case, and grep the pages. Default false.
    regex: bool,
    /// One line a hit, without snippets. Default false.
    compact: bool,
    /// Only each hit's path in its corpus. Default false.
    paths_only: bool,
    /// The most hits to return. Default 10.
    limit: Option<usize>,
    /// How many hits to skip. Default 0.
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

#[derive(Serialize)]
struct Hit {
    id: String,
    /// For a file of local source, its repository.
    corpus: String,
    path: String,
    title: String,
    #[serde(rename = "type")]
    kind: String,
    score: f32,
    snippet: String,
    section: Option<String>,
    /// The same pull request in other corpora.
    also_in: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(flatten)]
    provenance: Provenance,
}

impl Tool for Query {
    const NAME: &str = "query";
    const DESCRIPTION: &str = "Search the GPU kernel knowledge base and any mounted corpora: hardware facts, \
        measured optimization skills, decision trees, errors and pull requests. Ask in keywords, by \
        symptom, or paste an identifier, metric name or error message as it is. Each hit names a \
        page and section to read with get_page.";
    const POSITIONAL: &[&str] = &["query"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        arguments::check_query("query", &request.query, app.config.limits.query_bytes)?;
        let window = arguments::window(request.offset, request.limit, 10)?;
        let pattern = request
            .regex
            .then(|| arguments::regex(&request.query, true))
            .transpose()?;
        let search = pattern
            .as_ref()
            .map_or(Search::Words(&request.query), Search::Pattern);
        let filters = Filters {
            kind: request.kind.as_deref(),
            tag: request.tag.as_deref(),
            repo: request.repo.as_deref(),
            language: request.language.as_deref(),
            architecture: request.architecture.as_deref(),
            symptom: request.symptom.as_deref(),
            confidence: request.confidence.as_deref(),
            vendor: request.vendor.as_deref(),
            corpus: request.corpus.as_deref(),
            has_code: request.has_code,
        };
        let (local, mut hints) =
            match filters.is_for_amd() && !filters.narrows_pages() && !request.regex {
                true => local_source(app, &request.query, task)?,
                false => Default::default(),
            };
        let ahead = local.len();
        let rest: Range<usize> =
            window.start.saturating_sub(ahead)..window.end.saturating_sub(ahead);
        let library = app.library(task)?;
        let found = library.search(&search, &filters, rest, task)?;
        let pages = found.matches.into_iter().map(|found| Hit {
            id: found.page.handle(),
            corpus: found.page.corpus.name.clone(),
            path: found.page.entry.path.clone(),
            title: found.page.entry.title.clone(),
            kind: found.page.entry.kind.clone(),
            score: found.score,
            snippet: found.snippet.text,
            section: found.snippet.section,
            also_in: found.twins.iter().map(Located::handle).collect(),
            line: None,
            provenance: found.page.provenance(filters.is_for_amd()),
        });
        let mut hits: Vec<Hit> = local
            .into_iter()
            .skip(window.start)
            .take(window.len())
            .chain(pages)
            .collect();
        hits.iter_mut()
            .filter(|_| request.compact)
            .for_each(|hit| hit.snippet.clear());
        let total = ahead + found.total;
        match (total, found.off_topic) {
            (0, true) => hints.push(OFF_TOPIC.to_owned()),
            (0, false) => hints.push("No page has these words and passes the filters.".to_owned()),
            _ => {}
        }
        Ok(Reply {
            total,
            offset: window.start,
            next_offset: (window.end < total).then_some(window.end),
            hits,
            corrections: found.corrections,
            hint: (!hints.is_empty()).then(|| hints.join("\n")),
            skipped_pages: library.skipped.len(),
            paths_only: request.paths_only,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        if reply.paths_only {
            let mut out = String::new();
            let shown = markdown::push_fitting(
                &mut out,
                reply.hits.iter().map(|hit| format!("{}\n", hit.path)),
                budget,
            );
            let cut = (shown < reply.hits.len())
                .then(|| markdown::more(reply.offset, shown, reply.total));
            return out + &cut.unwrap_or_default();
        }
        let mut out = format!("{} found.\n", markdown::count(reply.total, "page"));
        let corrections: Vec<String> = reply
            .corrections
            .iter()
            .map(|word| format!("`{}` for `{}`", word.to, word.from))
            .collect();
        if !corrections.is_empty() {
            out += &format!("Spelling corrected: searched {}.\n", corrections.join(", "));
        }
        out.extend(reply.hint.iter().map(|hint| format!("{hint}\n")));
        if reply.skipped_pages > 0 {
            let skipped = markdown::count(reply.skipped_pages, "mounted page");
            out += &format!("{skipped} could not be read; `warpsmith corpus list` says why.\n");
        }
        out.push('\n');
        let ranks = reply.offset.saturating_add(1)..=usize::MAX;
        let entries = reply.hits.iter().zip(ranks).map(|(hit, rank)| {
            let line = format!(
                "{rank}. **{}** ({}){}: {}\n",
                hit.id,
                hit.kind,
                hit.provenance.remark(),
                hit.title
            );
            let snippet = match (&hit.section, hit.snippet.as_str()) {
                (_, "") => String::new(),
                (Some(section), snippet) => format!("   [{section}] {snippet}\n"),
                (None, snippet) => format!("   {}\n", crate::text::one_line(snippet)),
            };
            // A bundled page's id is citation enough, unless the answer is to be weighed as evidence.
            let is_cited =
                hit.provenance.tier.is_some() || (hit.corpus != BUNDLED && !snippet.is_empty());
            let citation = is_cited.then(|| format!("   {}\n", hit.provenance.brief()));
            line + &snippet + &citation.unwrap_or_default()
        });
        let shown = markdown::push_fitting(&mut out, entries, budget);
        out += &markdown::more(reply.offset, shown, reply.total);
        out + &match reply.hits.first() {
            Some(
                hit @ Hit {
                    line: Some(line), ..
                },
            ) => format!(
                "\nNext: read_upstream repo={} path={} start_line={line}",
                hit.corpus, hit.path
            ),
            Some(Hit {
                id,
                section: Some(section),
                ..
            }) => format!("\nNext: get_page {id}, section \"{section}\""),
            Some(hit) => format!("\nNext: get_page {}", hit.id),
            None if reply.total > 0 => {
                "Next: repeat with a lower offset or a higher limit".to_owned()
            }
            None => "Next: query with other words or fewer filters, or grep_upstream for code"
                .to_owned(),
        }
    }
}

/// Files of the map's `local` repositories that hold the query's words, and what was left out.
fn local_source(app: &App, query: &str, task: &Task) -> Result<(Vec<Hit>, Vec<String>)> {
    let (words, mut hits, mut hints) =
        (knowledge::significant_words(query), Vec::new(), Vec::new());
    for repo in Map::load(&app.config)?
        .repos
        .iter()
        .filter(|repo| repo.local && repo.local_folder().is_some() && !words.is_empty())
    {
        let searched = upstream::open(repo, false, &app.config, task).and_then(|snapshot| {
            Ok((
                upstream::grep::files_about(repo, &snapshot, &words, task)?,
                snapshot,
            ))
        });
        let (files, snapshot) = match searched {
            Ok(searched) => searched,
            Err(error) => {
                hints.push(format!(
                    "The local source {} was not searched: {error}",
                    repo.id
                ));
                continue;
            }
        };
        if files.len() > LOCAL_FILES {
            hints.push(format!(
                "{} more files of {} match: grep_upstream lists them.",
                files.len() - LOCAL_FILES,
                repo.id
            ));
        }
        hits.extend(files.into_iter().take(LOCAL_FILES).map(|about| {
            let file = &snapshot.files[about.file];
            Hit {
                id: format!("{}:{}", repo.id, file.path),
                corpus: repo.id.clone(),
                path: file.path.clone(),
                title: format!("line {}", about.line),
                kind: LOCAL_SOURCE.to_owned(),
                score: about.score,
                snippet: about.text,
                section: None,
                also_in: Vec::new(),
                line: Some(about.line),
                provenance: Provenance::new(
                    repo.citation(&snapshot, &file.path, about.line),
                    Tier::Local,
                    true,
                    file.uncommitted,
                ),
            }
        }));
    }
    task.check().map(|()| (hits, hints))
}
