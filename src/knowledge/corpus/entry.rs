//! What is known of a page without reading it: enough to rank it, name it and cite it.

use serde::{Deserialize, Serialize};

use super::manual::Section;
use super::page::{Page, without_page_ending};
use super::reader::Corpus;
use crate::provenance::{self, Provenance, Tier};
use crate::{files, text};

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub path: String,
    pub title: String,
    pub kind: String,
    pub class: Class,
    pub repo: Option<String>,
    /// The repository's name without its owner, squashed, as a query would give it.
    pub repo_word: Option<String>,
    pub pr: Option<u64>,
    pub url: Option<String>,
    /// The upstream commit that the page is about.
    pub commit: Option<String>,
    /// The folder of its diff and files, if it names one.
    artifact_dir: Option<String>,
    local: bool,
    /// About ROCm or a DCU.
    amd: bool,
    /// It only points at a source that needs a login.
    pointer: bool,
    /// For a section of a manual.
    pub section: Option<Box<Section>>,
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
    /// A section of a manual.
    Manual,
}

impl Entry {
    pub fn of(page: &Page) -> Self {
        let kind = kind(page);
        let class = match kind.as_str() {
            "pr" | "mr" => Class::PullRequest,
            _ if page.path.starts_with("wiki/") => Class::Article,
            "experience" | "code" => Class::Record,
            _ if page.path.starts_with("sources/prs/") => Class::PullRequest,
            _ => Class::Source,
        };
        let repo = page.first(&["repo", "upstream_repo"]);
        let repo_word = repo.as_deref().and_then(|repo| repo.rsplit('/').next());
        let number = page.first(&["pr", "mr"]);
        let named = page.first(&["artifact_dir"]).unwrap_or_default();
        Self {
            id: page.id.clone(),
            path: page.path.clone(),
            title: text::clip(&page.title, 300),
            kind,
            class,
            repo_word: repo_word.map(text::squash),
            repo,
            pr: number.and_then(|number| number.trim_start_matches(['#', '!']).parse().ok()),
            url: page.first(&["url"]),
            commit: page.first(&["merge_sha", "merge_commit", "commit", "head_ref_oid"]),
            artifact_dir: (files::relative_path(&named, "").ok()).filter(|dir| !dir.is_empty()),
            local: page.frontmatter.get("local") == Some(&true.into()),
            amd: is_about_amd(page),
            pointer: is_pointer(page),
            section: None,
        }
    }

    /// `trail` has the titles above the section, the nearest first.
    pub fn of_section(section: Section, page: &Page, trail: &[String]) -> Self {
        let mut entry = Self::of(page);
        // "Syntax" or "Example" says little without the heading above it.
        let is_vague = section.names.is_empty() && page.title.split(' ').count() <= 2;
        if let Some(above) = trail
            .first()
            .filter(|above| is_vague && **above != page.title)
        {
            entry.title = text::one_line(&format!("{above} > {}", page.title));
        }
        entry.amd |= (trail.iter().chain([&page.path])).any(|own| provenance::mentions_amd(own));
        (entry.kind, entry.class) = ("manual".to_owned(), Class::Manual);
        entry.section = Some(Box::new(section));
        entry
    }

    pub fn anchor(&self) -> Option<&str> {
        self.section.as_ref().map(|section| &*section.anchor)
    }

    /// A section's id without its anchor. It differs from a path that has odd white space.
    pub fn id_of_file(&self) -> Option<&str> {
        self.id.strip_suffix(self.anchor()?)?.strip_suffix('#')
    }

    /// The folder of its diff and files: the one it names, or else the first that exists of those
    /// where the corpora's own tools look.
    pub fn bundle(&self, corpus: &Corpus) -> Option<String> {
        if self.artifact_dir.is_some() || corpus.root.is_none() || corpus.is_manual {
            return self.artifact_dir.clone();
        }
        let places = match Vec::from_iter(without_page_ending(&self.path)?.split('/'))[..] {
            ["sources", "prs", repo, name] => {
                let number = name.rsplit('-').next()?;
                vec![
                    format!("artifacts/prs/{repo}/{name}"),
                    format!("evidence/pull-bundles/{repo}/gh-{number}"),
                    format!("evidence/pull-bundles/{repo}/mr-{number}"),
                ]
            }
            ["sources", "blogs", name] => vec![format!("artifacts/blogs/{name}")],
            ["sources", "contests", held, name] => {
                vec![format!("artifacts/contests/{held}/{name}")]
            }
            ["wiki", "kernels", name] => vec![format!("artifacts/kernels/{name}")],
            _ => return None,
        };
        places.into_iter().find(|place| corpus.has(place))
    }

    /// Names a pull request or a commit the same way in every corpus.
    pub fn change(&self) -> Option<String> {
        let number = self.pr.map(|number| number.to_string());
        let (repo, change) = (self.repo.as_ref()?, number.or(self.commit.clone())?);
        (self.class == Class::PullRequest).then(|| format!("{repo} {change}").to_lowercase())
    }

    pub fn tier(&self, corpus: &Corpus) -> Tier {
        match self.class {
            _ if self.pointer => Tier::Pointer,
            _ if self.local || corpus.local => Tier::Local,
            Class::Manual if self.amd || provenance::mentions_amd(&corpus.name) => Tier::Document,
            _ if !self.amd => Tier::Cuda,
            Class::Article | Class::Source if self.kind != "source-reference" => Tier::Document,
            _ => Tier::Upstream,
        }
    }

    pub fn provenance(&self, corpus: &Corpus, for_amd: bool) -> Provenance {
        self.provenance_at(self.anchor(), corpus, for_amd)
    }

    /// The same for another place in its file.
    pub fn provenance_at(
        &self,
        anchor: Option<&str>,
        corpus: &Corpus,
        for_amd: bool,
    ) -> Provenance {
        let (page, uncommitted) = corpus.cite(&self.path, anchor);
        let citation = match (&self.url, &self.commit) {
            _ if self.pointer => {
                format!("not citable until it records imported_path, commit and license: {page}")
            }
            (url, Some(commit)) => {
                let source = url.as_deref().or(self.repo.as_deref());
                let source = source.unwrap_or("its source");
                format!("{source}, commit {commit} ({page})")
            }
            (Some(url), None) => format!("{url} ({page})"),
            (None, None) => page,
        };
        Provenance::new(citation, self.tier(corpus), for_amd, uncommitted)
    }
}

/// A page's type without its `wiki-` or `source-`. One that gives none has its folder's.
fn kind(page: &Page) -> String {
    let given = page.first(&["type"]);
    let kind = match (&given, page.folder()) {
        (Some(kind), _) => {
            (kind.strip_prefix("wiki-").or(kind.strip_prefix("source-"))).unwrap_or(kind)
        }
        (None, Some(folder)) => folder.strip_suffix('s').unwrap_or(folder),
        (None, None) => "page",
    };
    match kind {
        "ref" | "reference" => "source-reference".to_owned(),
        other => text::one_line(other),
    }
}

fn is_about_amd(page: &Page) -> bool {
    let mut names = page.all(&["vendor", "architectures", "languages", "tags"]);
    let repo = page.first(&["repo"]).unwrap_or_default();
    names.extend(repo.split_once('/').map(|(owner, _)| owner.to_owned()));
    // Some corpora give every pull request the same architecture, so the title counts too.
    provenance::mentions_amd(&page.title)
        || (names.iter()).any(|name| provenance::is_amd(name) || name == "hip-cpp")
}

fn is_pointer(page: &Page) -> bool {
    let has = |keys| page.first(keys).is_some();
    let is_imported = has(&["imported_path", "imported_paths"])
        && has(&["commit", "merge_sha"])
        && has(&["license", "licence"]);
    let is_protected = |access: &String| access.eq_ignore_ascii_case("protected");
    page.strings("access").iter().any(is_protected) && !is_imported
}
