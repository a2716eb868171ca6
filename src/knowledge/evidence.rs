//! How far a result may be relied on, and the order of evidence for ROCm and DCU work.

use serde::Serialize;

use crate::knowledge::Located;
use crate::knowledge::Page;
use crate::knowledge::corpus::entry::Class;
use crate::text;

/// What a reader of CUDA material needs before using it on a ROCm card or a DCU.
pub const TRANSLATION_PAGE: &str = "migration-cuda-to-hip";

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Usage {
    Evidence,
    /// Written for other hardware: an idea to translate and then measure.
    Inspiration,
    /// It names a source that nobody here has read, so it cannot be cited.
    Pointer,
}

/// In the order in which DCU work gets them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Local,
    Document,
    Upstream,
    Pointer,
    Cuda,
}

/// What every result says of itself.
#[derive(Serialize)]
pub struct Provenance {
    #[serde(rename = "use")]
    pub usage: Usage,
    pub citation: String,
    /// For DCU work only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// For inspiration: the page on how to carry it over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub translation: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uncommitted: bool,
}

impl Provenance {
    pub fn new(citation: String, tier: Tier, for_amd: bool, uncommitted: bool) -> Self {
        let usage = match tier {
            Tier::Pointer => Usage::Pointer,
            Tier::Cuda if for_amd => Usage::Inspiration,
            _ => Usage::Evidence,
        };
        Self {
            usage,
            citation: text::one_line(&citation),
            tier: for_amd.then_some(tier),
            translation: (usage == Usage::Inspiration).then_some(TRANSLATION_PAGE),
            uncommitted,
        }
    }

    /// The citation without the page's own place, where it has an upstream one.
    pub fn brief(&self) -> String {
        let upstream = self
            .citation
            .split_once(" (")
            .filter(|(first, _)| first.contains(", commit "));
        text::clip(upstream.map_or(&self.citation, |(first, _)| first), 300)
    }

    /// What a Markdown reply adds after a result's name; nothing for plain evidence.
    pub fn remark(&self) -> String {
        let usage = match (self.usage, self.tier) {
            (Usage::Inspiration, _) => format!(" [inspiration: translate by {TRANSLATION_PAGE}]"),
            (Usage::Pointer, _) => " [pointer: not citable]".to_owned(),
            (_, Some(Tier::Local)) => " [local]".to_owned(),
            _ => String::new(),
        };
        usage
            + if self.uncommitted {
                " [uncommitted]"
            } else {
                ""
            }
    }
}

impl Located<'_> {
    pub fn tier(&self) -> Tier {
        let entry = self.entry;
        let is_code = matches!(entry.class, Class::PullRequest | Class::Record)
            || entry.kind == "source-reference";
        match (entry.amd, is_code) {
            _ if entry.pointer => Tier::Pointer,
            _ if entry.local || self.corpus.local => Tier::Local,
            (true, false) => Tier::Document,
            (true, true) => Tier::Upstream,
            (false, _) => Tier::Cuda,
        }
    }

    pub fn provenance(&self, for_amd: bool) -> Provenance {
        let (entry, corpus) = (self.entry, self.corpus);
        let version = corpus.version(&entry.path);
        let page = format!("{}, {}", corpus.place(&entry.path), version.text);
        let citation = match (&entry.url, &entry.commit) {
            _ if entry.pointer => {
                format!("not citable until it records imported_path, commit and license: {page}")
            }
            (Some(url), Some(commit)) => format!("{url}, commit {commit} ({page})"),
            (Some(url), None) => format!("{url} ({page})"),
            (None, Some(commit)) => format!(
                "{}, commit {commit} ({page})",
                entry.repo.as_deref().unwrap_or("its source")
            ),
            (None, None) => page,
        };
        Provenance::new(citation, self.tier(), for_amd, version.uncommitted)
    }
}

/// Whether an architecture, vendor, tag or language is of ROCm or a DCU.
pub fn is_amd(name: &str) -> bool {
    let name = text::squash(name);
    let numbered = |family: &str| {
        name.strip_prefix(family)
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    ["amd", "cdna", "dcu", "dtk", "hip", "hygon", "rdna", "rocm"]
        .iter()
        .any(|word| name == *word || name.starts_with(&format!("{word}dcu")))
        || ["gfx", "cdna", "rdna", "mi", "hygondcu"]
            .into_iter()
            .any(numbered)
}

pub fn is_about_amd(page: &Page) -> bool {
    let owner = page
        .first(&["repo"])
        .and_then(|repo| Some(repo.split_once('/')?.0.to_owned()));
    let mut names = page
        .all(&["vendor", "architectures", "languages", "tags"])
        .into_iter()
        .chain(owner);
    // Some corpora give every pull request the same architecture, whatever its title says.
    names.any(|name| is_amd(&name) || name == "hip-cpp") || mentions_amd(&page.title)
}

/// Whether any word of a title or path is of ROCm or a DCU.
pub fn mentions_amd(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).any(is_amd)
}

pub fn is_pointer(page: &Page) -> bool {
    let records: [&[&str]; 3] = [
        &["imported_path", "imported_paths"],
        &["commit", "merge_sha"],
        &["license", "licence"],
    ];
    page.strings("access")
        .iter()
        .any(|access| access.eq_ignore_ascii_case("protected"))
        && !records.iter().all(|keys| page.first(keys).is_some())
}
