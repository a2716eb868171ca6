use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::page_sources::{self, Source};
use crate::error::{Error, Result};
use crate::knowledge::bundles::{self, Bundle};
use crate::knowledge::evidence::{self, Provenance};
use crate::knowledge::ledger::{self, Decision};
use crate::knowledge::{Heading, Located, Page, yaml};
use crate::task::Task;
use crate::tools::{App, Tool, markdown};
use crate::{text, upstream};

/// The most that the outline, and the bundle's list of files, may each add to a Markdown reply.
const LIST_BYTES: usize = 600;
/// The least room that `follow_sources` gets.
const SOURCES_BYTES: usize = 1400;

pub struct GetPage;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Request {
    /// A page id from `query`, such as `skill-coalescing`. Also `corpus:id`, or a path in a corpus.
    id: String,
    /// Read only this section, by its heading or a part of it.
    section: Option<String>,
    /// Read this file of the page's bundle instead: `diff`, a path that the page lists, or `.` to list them all.
    file: Option<String>,
    /// Where to go on from: the `next_offset` of the previous reply. Default 0.
    #[serde(default)]
    offset: usize,
    /// Also list the pages and documents that it cites, and the read_upstream calls for its code. Default false.
    #[serde(default)]
    follow_sources: bool,
    /// Go on from the page to every text file of its bundle. Default false.
    #[serde(default)]
    include_code: bool,
    /// Give the text alone. Default false.
    #[serde(default)]
    body_only: bool,
    /// Give the front matter in place of the text. Default false.
    #[serde(default)]
    frontmatter_only: bool,
    /// As in `query`: with a ROCm or DCU one, a CUDA page is marked as inspiration.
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
    const DESCRIPTION: &str = "Read a knowledge page, whole or one section of it. A pull request's page also \
        gives its ledger's decision and lists its bundle, whose diff and files `file` reads. Long \
        text comes in parts, each ending with the offset of the next.";
    const POSITIONAL: &[&str] = &["id"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let library = app.library(task)?;
        let (located, anchor) = match (library.find(request.id.trim()), request.id.split_once('#'))
        {
            (Err(_), Some((id, anchor))) => (library.find(id.trim())?, Some(anchor)),
            (found, _) => (found?, None),
        };
        let (page, bundle) = (located.read()?, Bundle::of(&located));
        let section = request
            .section
            .as_deref()
            .or(anchor)
            .map(|name| page.section(name))
            .transpose()?;
        let (file, whole) = match (&request.file, &section) {
            (Some(_), Some(_)) => {
                return Err(Error::bad_input("give `section` or `file`, not both"));
            }
            (Some(file), None) => {
                of_bundle(file, bundle.as_ref(), &located).map(|(path, text)| (Some(path), text))?
            }
            (None, Some((_, range))) => (None, page.body[range.clone()].to_owned()),
            (None, None) if request.frontmatter_only => (None, yaml::write(&page.frontmatter)),
            (None, None) => (
                None,
                with_code(
                    &page,
                    bundle.as_ref().filter(|_| request.include_code),
                    &located,
                ),
            ),
        };
        if request.offset > whole.len() {
            return Err(Error::bad_input(format!(
                "`offset` {} is past the end, at {}",
                request.offset,
                whole.len()
            )));
        }

        let lists = LIST_BYTES * (1 + usize::from(bundle.is_some()))
            + SOURCES_BYTES * usize::from(request.follow_sources);
        let room = app.config.limits.reply_bytes - lists - 2 * markdown::FOOTER_BYTES;
        let start = text::prefix(&whole, request.offset).len();
        let mut body = text::whole_lines(&whole[start..], room);
        // A file's fence is longer than its longest run of backticks.
        if file.is_some() && markdown::fence("", body).len() > room + 100 {
            body = text::whole_lines(body, room / 3);
        }
        let end = start + body.len();
        let map = request
            .follow_sources
            .then(|| upstream::Map::load(&app.config))
            .transpose()?;
        let is_opening = file.is_none() && start == 0;
        Ok(Reply {
            id: located.handle(),
            corpus: located.corpus.name.clone(),
            section: section.map(|(heading, _)| heading.title.clone()),
            body: body.to_owned(),
            next_offset: (end < whole.len()).then_some(end),
            sources: map.map(|map| page_sources::of(&page, &located, &map)),
            ledger: is_opening.then(|| ledger::decision(&located)).flatten(),
            description: is_opening
                .then(|| bundles::description(located.entry, located.corpus))
                .flatten(),
            provenance: located.provenance(
                request
                    .architecture
                    .as_deref()
                    .is_some_and(evidence::is_amd),
            ),
            path: page.path.clone(),
            title: page.title.clone(),
            frontmatter: page.frontmatter.clone(),
            outline: page.outline.clone(),
            file,
            bundle,
            request,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let ending = reply.ending();
        if reply.request.body_only || reply.request.frontmatter_only {
            return format!("{}{ending}", reply.body);
        }
        let confidence = reply
            .frontmatter
            .get("confidence")
            .map(|level| format!("; confidence: {}", text::one_line(&text::plain(level))));
        let about = format!(
            "{}{} ({}{})",
            reply.id,
            reply.provenance.remark(),
            reply.provenance.citation,
            confidence.unwrap_or_default()
        );
        let mut out = text::clip(&about, 400) + "\n";
        if let Some(Decision {
            decision: Some(decision),
            reason,
            ..
        }) = &reply.ledger
        {
            out += &text::clip(
                &format!(
                    "Ledger: {decision} ({})",
                    reason.as_deref().unwrap_or("no reason given")
                ),
                200,
            );
            out.push('\n');
        }
        out += &match &reply.file {
            Some(file) => format!(
                "\n{}:\n{}",
                text::clip(file, 150),
                markdown::fence("", &reply.body)
            ),
            None if reply.outline.first().is_some_and(|first| first.level == 1)
                || reply.request.offset > 0
                || reply.section.is_some() =>
            {
                format!("\n{}\n", reply.body.trim_end())
            }
            None => format!(
                "\n# {}\n\n{}\n",
                text::clip(&reply.title, 150),
                reply.body.trim_end()
            ),
        };
        let closing = reply.lists() + &ending;
        let room = |out: &String| budget.saturating_sub(out.len() + closing.len() + 100);
        if let Some(sources) = &reply.sources {
            let each = (room(&out) / sources.len().max(1)).saturating_sub(150);
            let lines: String = sources.iter().map(|source| source.markdown(each)).collect();
            let shown = text::whole_lines(&lines, room(&out));
            let rest = if shown.len() < lines.len() {
                "- more with format=json\n"
            } else {
                ""
            };
            out += &format!("\nSources ({}):\n{shown}{rest}", sources.len());
        }
        if let Some(description) = reply
            .description
            .as_ref()
            .filter(|_| room(&out) > 400 && reply.section.is_none())
        {
            out += &format!(
                "\nIts author's description:\n{}",
                markdown::fence("", &text::clip(description, (room(&out) - 100).min(3000)))
            );
        }
        out + &closing
    }
}

impl Reply {
    fn lists(&self) -> String {
        let mut out = String::new();
        if let Some(bundle) = self.bundle.as_ref().filter(|_| self.file.is_none()) {
            let listing = listing(bundle);
            let shown = text::whole_lines(&listing, LIST_BYTES - 100);
            let rest = if shown.len() < listing.len() {
                "- more with file=.\n"
            } else {
                ""
            };
            out += &format!(
                "\nIts bundle has {}:\n{shown}{rest}",
                markdown::count(bundle.files.len(), "file")
            );
        }
        if self.file.is_none() && (self.section.is_some() || self.next_offset.is_some()) {
            let sections = self.outline.iter().filter(|heading| heading.level == 2);
            let titles: Vec<&str> = sections.map(|heading| heading.title.as_str()).collect();
            out += &format!(
                "\nSections: {}\n",
                text::clip(&titles.join("; "), LIST_BYTES - 100)
            );
        }
        out
    }

    fn ending(&self) -> String {
        let part = (self
            .section
            .iter()
            .map(|name| format!(", section \"{name}\"")))
        .chain(self.file.iter().map(|file| format!(", file={file}")))
        .chain(
            self.request
                .include_code
                .then(|| ", include_code".to_owned()),
        )
        .chain(
            self.request
                .frontmatter_only
                .then(|| ", frontmatter_only".to_owned()),
        );
        let first_file = self.bundle.as_ref().and_then(|bundle| bundle.files.first());
        let is_plain = self.file.is_none()
            && !(self.request.include_code
                || self.request.body_only
                || self.request.frontmatter_only);
        match (self.next_offset, first_file) {
            (Some(offset), _) => format!(
                "\nThere is more. Next: get_page {}{}, offset={offset}",
                self.id,
                part.collect::<String>()
            ),
            (None, Some(file)) if is_plain => {
                format!("\nNext: get_page {}, file={}", self.id, file.path)
            }
            _ => String::new(),
        }
    }
}

fn listing(bundle: &Bundle) -> String {
    markdown::bullets(
        bundle
            .files
            .iter()
            .map(|file| format!("{} ({} bytes)", file.path, file.bytes)),
    )
}

/// A file's path in the bundle, and its text.
fn of_bundle(wanted: &str, bundle: Option<&Bundle>, page: &Located) -> Result<(String, String)> {
    let bundle = bundle.ok_or_else(|| match page.entry.bundle(page.corpus) {
        Some(folder) => Error::bad_input(format!(
            "{}'s bundle, {folder}, is not in this copy of the corpus",
            page.entry.id
        )),
        None => Error::bad_input(format!("{} has no bundle", page.entry.id)),
    })?;
    if wanted == "." {
        return Ok((wanted.to_owned(), listing(bundle)));
    }
    let file = bundle.find(wanted)?;
    Ok((file.path.clone(), bundle.text(file, page.corpus)?))
}

fn with_code(page: &Page, bundle: Option<&Bundle>, located: &Located) -> String {
    let files = bundle.into_iter().flat_map(|bundle| {
        (bundle.files.iter())
            .filter_map(|file| Some((file, bundle.text(file, located.corpus).ok()?)))
    });
    let parts =
        files.map(|(file, code)| format!("\n## {}\n\n{}", file.path, markdown::fence("", &code)));
    page.body.clone() + &parts.collect::<String>()
}
