use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::knowledge::bundles::{self, Bundle};
use crate::knowledge::ledger::{self, Decision};
use crate::knowledge::reading::{self, Wanted};
use crate::knowledge::{Heading, Located, Source};
use crate::provenance::{self, Provenance};
use crate::task::Task;
use crate::tools::arguments::word;
use crate::tools::{App, Tool, markdown};
use crate::{text, upstream};

/// The most that the outline, and the bundle's list of files, may each add to a Markdown reply.
const LIST_BYTES: usize = 600;
/// The least room that `follow_sources` gets.
const SOURCES_BYTES: usize = 1400;

pub struct GetPage;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// An id from query, `corpus:id`, or a path in a corpus.
    id: String,
    /// All or part of a heading.
    section: Option<String>,
    /// An attached file, `diff`, or `.` to list them.
    file: Option<String>,
    /// The last reply's `next_offset`.
    #[serde(default)]
    offset: usize,
    /// Also list what it cites.
    #[serde(default)]
    follow_sources: bool,
    /// Append the attached files.
    #[serde(default)]
    include_code: bool,
    /// Only the text.
    #[serde(default)]
    body_only: bool,
    /// Only the front matter.
    #[serde(default)]
    frontmatter_only: bool,
    /// A ROCm or DCU one marks CUDA sources.
    architecture: Option<String>,
}

#[derive(Serialize)]
pub struct Reply {
    id: String,
    corpus: String,
    path: String,
    title: String,
    frontmatter: Map<String, Value>,
    outline: Vec<Heading>,
    section: Option<String>,
    file: Option<String>,
    body: String,
    next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sources: Option<Vec<Source>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bundle: Option<Bundle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ledger: Option<Decision>,
    /// A pull request's own, where only its bundle has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(flatten)]
    provenance: Provenance,
    #[serde(skip)]
    request: Request,
}

impl Tool for GetPage {
    const NAME: &str = "get_page";
    const TITLE: &str = "Read a page";
    const DESCRIPTION: &str = "Read a knowledge page, or a file attached to it, such as a pull \
        request's diff.";
    const POSITIONAL: &[&str] = &["id"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let wanted = Wanted {
            id: &request.id,
            section: request.section.as_deref(),
            file: request.file.as_deref(),
            frontmatter_only: request.frontmatter_only,
            include_code: request.include_code,
        };
        let library = app.library(task)?;
        let opened = reading::open(&library, &wanted)?;
        let (whole, offset, page) = (&opened.text, request.offset, &opened.page);
        if offset > whole.len() {
            let why = format!("`offset` {offset} is past the end, at {}", whole.len());
            return Err(Error::bad_input(why));
        }

        let lists = LIST_BYTES * (1 + usize::from(opened.bundle.is_some()))
            + SOURCES_BYTES * usize::from(request.follow_sources);
        let room = app.config.limits.reply_bytes - lists - 2 * markdown::FOOTER_BYTES;
        let start = text::prefix(whole, offset).len();
        let mut body = text::whole_lines(&whole[start..], room);
        // A file's fence is longer than its longest run of backticks.
        if opened.file.is_some() && markdown::fence("", body).len() > room + 100 {
            body = text::whole_lines(body, room / 3);
        }
        let map = (request.follow_sources).then(|| upstream::Map::load(&app.config));
        let located @ Located { entry, corpus, .. } = opened.located;
        let if_opening = Some(entry).filter(|_| opened.file.is_none() && start == 0);
        let for_amd = (request.architecture.as_deref()).is_some_and(provenance::is_amd);
        Ok(Reply {
            id: opened.id,
            corpus: corpus.name.clone(),
            path: page.path.clone(),
            title: page.title.clone(),
            frontmatter: page.frontmatter.clone(),
            outline: page.outline.clone(),
            section: opened.section,
            file: opened.file,
            body: body.to_owned(),
            next_offset: Some(start + body.len()).filter(|end| *end < whole.len()),
            sources: (map.transpose()?).map(|map| Source::all_of(page, &located, &map)),
            bundle: opened.bundle,
            ledger: if_opening.and_then(|entry| ledger::decision(entry, corpus)),
            description: if_opening.and_then(|entry| bundles::description(entry, corpus)),
            provenance: entry.provenance_at(opened.anchor.as_deref(), corpus, for_amd),
            request,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        if reply.request.body_only || reply.request.frontmatter_only {
            return reply.body.clone() + &reply.next_call();
        }
        let (mut out, closing) = (reply.opening(), reply.lists() + &reply.next_call());
        let room = |out: &String| budget.saturating_sub(out.len() + closing.len() + 100);
        if let Some(sources) = &reply.sources {
            let each = (room(&out) / sources.len().max(1)).saturating_sub(150);
            let lines: String = sources.iter().map(|own| source_lines(own, each)).collect();
            let shown = cut_list(&lines, room(&out), "format=json");
            out += &format!("\nSources ({}):\n{shown}", sources.len());
        }
        if let (Some(description), None, 401..) = (&reply.description, &reply.section, room(&out)) {
            let shown = markdown::fence("", &text::clip(description, (room(&out) - 100).min(3000)));
            out += &format!("\nIts author's description:\n{shown}");
        }
        out + &closing
    }
}

impl Reply {
    /// Where the page comes from, and its text.
    fn opening(&self) -> String {
        let (remark, citation) = (self.provenance.remark(), &self.provenance.citation);
        let mut about = format!("{}{remark} ({citation}", self.id);
        if let Some(level) = self.frontmatter.get("confidence") {
            about += &format!("; confidence: {}", text::one_line(&text::plain(level)));
        }
        let mut out = text::clip(&(about + ")"), 400) + "\n";
        if let Some(row) = &self.ledger
            && let Some(decision) = &row.decision
        {
            let reason = row.reason.as_deref().unwrap_or("no reason given");
            out += &(text::clip(&format!("Ledger: {decision} ({reason})"), 200) + "\n");
        }
        if let Some(file) = &self.file {
            let (file, code) = (text::clip(file, 150), markdown::fence("", &self.body));
            return format!("{out}\n{file}:\n{code}");
        }
        let has_title = self.outline.first().is_some_and(|first| first.level == 1);
        if !has_title && self.request.offset == 0 && self.section.is_none() {
            out += &format!("\n# {}\n", text::clip(&self.title, 150));
        }
        format!("{out}\n{}\n", self.body.trim_end())
    }

    fn lists(&self) -> String {
        let mut out = String::new();
        if let (Some(bundle), None) = (&self.bundle, &self.file) {
            let files = markdown::count(bundle.files.len(), "file");
            let shown = cut_list(&bundle.listing(), LIST_BYTES - 100, "file=.");
            out += &format!("\nIts bundle has {files}:\n{shown}");
        }
        if self.file.is_none() && (self.section.is_some() || self.next_offset.is_some()) {
            let sections = self.outline.iter().filter(|heading| heading.level == 2);
            let titles = Vec::from_iter(sections.map(|heading| &*heading.title)).join("; ");
            let titles = text::clip(&titles, LIST_BYTES - 100);
            out.extend((!titles.is_empty()).then(|| format!("\nSections: {titles}\n")));
        }
        out
    }

    fn next_call(&self) -> String {
        let (mut call, request) = (format!("Next: get_page {}", word(&self.id)), &self.request);
        let Some(offset) = self.next_offset else {
            let is_plain = !(request.include_code || request.body_only || request.frontmatter_only);
            return match self.bundle.iter().find_map(|bundle| bundle.files.first()) {
                Some(file) if is_plain && self.file.is_none() => {
                    format!("\n{call} file={}", word(&file.path))
                }
                _ => String::new(),
            };
        };
        call.extend((self.section.iter()).map(|name| format!(" section={}", word(name))));
        call.extend(self.file.iter().map(|file| format!(" file={}", word(file))));
        call.extend(request.include_code.then_some(" include_code=true"));
        call.extend(request.frontmatter_only.then_some(" frontmatter_only=true"));
        format!("\nThere is more. {call} offset={offset}")
    }
}

/// As many lines as fit, and the argument that gives the rest.
fn cut_list(lines: &str, max_bytes: usize, argument: &str) -> String {
    match text::whole_lines(lines, max_bytes) {
        shown if shown.len() < lines.len() => format!("{shown}- more with {argument}\n"),
        all => all.to_owned(),
    }
}

/// `room` is what a cited page's opening may take.
fn source_lines(source: &Source, room: usize) -> String {
    if let Some(Value::Object(arguments)) = source.call.as_ref().map(|call| &call["arguments"]) {
        let pairs = (arguments.iter()).map(|(key, value)| format!(" {key}={}", text::plain(value)));
        let commit = (source.commit.iter()).map(|id| format!(" (as of {})", text::prefix(id, 8)));
        let arguments: String = pairs.chain(commit).collect();
        return format!("- read_upstream{arguments}\n");
    }
    let place = source.id.as_deref().or(source.url.as_deref());
    let place = place.unwrap_or("not in any corpus");
    let mut out = format!("- {}: {place}\n", source.title);
    if room > 40 && !source.summary.is_empty() {
        out += &format!("  {}\n", text::clip(&source.summary, room));
    }
    out
}
