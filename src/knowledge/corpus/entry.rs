//! What the index keeps of a page: enough to rank, filter and name it without reading it.

use serde::{Deserialize, Serialize};

use crate::knowledge::Corpus;
use crate::knowledge::Page;
use crate::knowledge::corpus::bundles;
use crate::knowledge::evidence;
use crate::{files, text};

/// The front-matter lists that say what a page is about.
const TAG_KEYS: [&str; 5] = [
    "tags",
    "techniques",
    "hardware_features",
    "kernel_types",
    "operator",
];
/// Sections that say, in a reader's words, when a page is wanted.
const LEAD_SECTIONS: [&str; 7] = [
    "symptom",
    "when to use",
    "overview",
    "likely cause",
    "summary",
    "description",
    "diagnos",
];
/// Beyond this, a pull request's description is mostly logs and check-lists.
const DESCRIPTION_BYTES: usize = 1000;

/// The text fields, in the order of `texts`.
pub const FIELDS: [&str; 6] = ["title", "labels", "signs", "lead", "headings", "body"];

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub path: String,
    pub title: String,
    pub kind: String,
    pub class: Class,
    pub repo: Option<String>,
    pub pr: Option<u64>,
    pub url: Option<String>,
    /// The upstream commit that the page is about.
    pub commit: Option<String>,
    /// The folder of its diff and files, if it names one.
    artifact_dir: Option<String>,
    pub local: bool,
    /// About ROCm or a DCU.
    pub amd: bool,
    /// It only points at a source that needs a login.
    pub pointer: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    /// Written up to be read: everything under `wiki/`.
    Article,
    /// About one document, blog post or repository.
    Source,
    PullRequest,
    /// One of many of its kind, such as the log of an experiment.
    Record,
}

impl Class {
    /// As against the bulk of pull requests and records.
    pub fn is_written(self) -> bool {
        matches!(self, Self::Article | Self::Source)
    }
}

impl Entry {
    pub fn of(page: &Page) -> Self {
        let kind = kind(page);
        let class = match (page.path.starts_with("wiki/"), kind.as_str()) {
            (_, "pr" | "mr") => Class::PullRequest,
            (true, _) => Class::Article,
            (_, "experience" | "code") => Class::Record,
            _ if page.path.starts_with("sources/prs/") => Class::PullRequest,
            _ => Class::Source,
        };
        let named = page
            .first(&["artifact_dir"])
            .and_then(|folder| files::relative_path(&folder, "").ok());
        Self {
            id: page.id.clone(),
            path: page.path.clone(),
            title: text::clip(&page.title, 300),
            kind,
            class,
            repo: page.first(&["repo", "upstream_repo"]),
            pr: page
                .first(&["pr", "mr"])
                .and_then(|number| number.trim_start_matches(['#', '!']).parse().ok()),
            url: page.first(&["url"]),
            commit: page.first(&["merge_sha", "merge_commit", "commit", "head_ref_oid"]),
            artifact_dir: named.filter(|folder| !folder.is_empty()),
            local: page
                .frontmatter
                .get("local")
                .is_some_and(|local| *local == true),
            amd: evidence::is_about_amd(page),
            pointer: evidence::is_pointer(page),
        }
    }

    /// The folder of its diff and files. One that it does not name may come and go without it.
    pub fn bundle(&self, corpus: &Corpus) -> Option<String> {
        (self.artifact_dir.clone()).or_else(|| bundles::by_convention(&self.path, corpus))
    }

    /// Names a pull request or a commit the same way in every corpus.
    pub fn change(&self) -> Option<String> {
        let repo = self
            .repo
            .as_ref()
            .filter(|_| self.class == Class::PullRequest)?;
        let change = self
            .pr
            .map(|number| number.to_string())
            .or_else(|| self.commit.clone())?;
        Some(format!("{repo} {change}").to_lowercase())
    }

    /// What is searched, field by field.
    pub fn texts(&self, page: &Page, corpus: &Corpus) -> [String; FIELDS.len()] {
        let mut labels = page.all(&["aliases", "symptoms"]);
        labels.extend(page.all(&TAG_KEYS));
        labels.extend(self.repo.iter().cloned());
        let mut lead = vec![page.summary()];
        let mut headings = Vec::new();
        for (at, heading) in page
            .outline
            .iter()
            .enumerate()
            .filter(|(_, heading)| heading.level > 1)
        {
            let title = heading.title.to_lowercase();
            if self.class == Class::Article
                && LEAD_SECTIONS.iter().any(|name| title.starts_with(name))
            {
                lead.push(page.body[page.span(at)].to_owned());
            }
            headings.push(heading.title.as_str());
        }
        let description = bundles::description(self, corpus).unwrap_or_default();
        // An article's own architectures are worth a mention; a PR's are often a default.
        let about = if self.class == Class::Article {
            page.all(&["architectures", "languages"])
        } else {
            Vec::new()
        };
        [
            format!("{}\n{}", page.title, page.id),
            labels.join("\n"),
            page.strings("signs").join("\n"),
            lead.join("\n"),
            headings.join("\n"),
            format!(
                "{}\n{}\n{}",
                page.body,
                text::prefix(&description, DESCRIPTION_BYTES),
                about.join(" ")
            ),
        ]
    }

    /// Each filter with the values for which this page passes it.
    pub fn facets(&self, page: &Page) -> Vec<(&'static str, Vec<String>)> {
        let mut types = page.all(&["type", "source_type", "source_category"]);
        types.extend([
            self.kind.clone(),
            format!(
                "{}-{}",
                page.path
                    .split('/')
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches('s'),
                self.kind
            ),
        ]);
        types.extend(folder(page).map(str::to_owned));
        types.extend((self.class == Class::Article).then(|| "wiki".to_owned()));
        types.extend((self.kind == "source-reference").then(|| "ref".to_owned()));
        let mut tags = page.all(&TAG_KEYS);
        tags.extend(page.all(&["languages", "symptoms"]));
        tags.extend(
            page.frontmatter
                .contains_key("operator_recipe")
                .then(|| "has-recipe".to_owned()),
        );
        // `NVIDIA/cutlass` also answers to `cutlass`, and a PR to its folder's name.
        let mut repos: Vec<String> = self
            .repo
            .iter()
            .flat_map(|repo| [repo, repo.rsplit('/').next().unwrap_or(repo)])
            .map(str::to_owned)
            .collect();
        let below = page
            .path
            .strip_prefix("sources/prs/")
            .and_then(|rest| rest.split_once('/'));
        repos.extend(below.map(|(folder, _)| folder.to_owned()));
        vec![
            ("type", types),
            ("tag", tags),
            ("repo", repos),
            ("language", page.strings("languages")),
            ("architecture", page.strings("architectures")),
            ("symptom", page.strings("symptoms")),
            ("confidence", page.strings("confidence")),
            ("vendor", page.strings("vendor")),
        ]
    }
}

/// A page's type without its `wiki-` or `source-`. One that gives none has its folder's.
fn kind(page: &Page) -> String {
    let given = page.first(&["type"]);
    let kind = match &given {
        Some(kind) => kind
            .strip_prefix("wiki-")
            .or(kind.strip_prefix("source-"))
            .unwrap_or(kind),
        None => folder(page).map_or("page", |name| name.strip_suffix('s').unwrap_or(name)),
    };
    match kind {
        "ref" | "reference" => "source-reference".to_owned(),
        other => text::one_line(other),
    }
}

fn folder(page: &Page) -> Option<&str> {
    page.path
        .split('/')
        .nth(1)
        .filter(|name| crate::knowledge::corpus::reader::without_page_ending(name).is_none())
}
