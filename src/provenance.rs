//! Where a result comes from, how far it may be relied on, and the order of evidence for ROCm and
//! DCU work.

use serde::Serialize;

use crate::text;

/// What a reader of CUDA material needs before using it on a ROCm card or a DCU.
const TRANSLATION_PAGE: &str = "migration-cuda-to-hip";

/// What every result says of itself.
#[derive(Serialize)]
pub struct Provenance {
    #[serde(rename = "use")]
    usage: Usage,
    pub citation: String,
    /// For DCU work only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// For inspiration: the page on how to carry it over.
    #[serde(skip_serializing_if = "Option::is_none")]
    translation: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    uncommitted: bool,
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

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Usage {
    Evidence,
    /// Written for other hardware: an idea to translate and then measure.
    Inspiration,
    /// It names a source that nobody here has read, so it cannot be cited.
    Pointer,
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
        match self.citation.split_once(" (") {
            Some((upstream, _)) if upstream.contains(", commit ") => text::clip(upstream, 300),
            _ => text::clip(&self.citation, 300),
        }
    }

    /// What a Markdown reply adds after a result's name; nothing for plain evidence.
    pub fn remark(&self) -> String {
        let mut remark = match (self.usage, self.tier) {
            (Usage::Inspiration, _) => format!(" [inspiration: translate by {TRANSLATION_PAGE}]"),
            (Usage::Pointer, _) => " [pointer: not citable]".to_owned(),
            (_, Some(Tier::Local)) => " [local]".to_owned(),
            _ => String::new(),
        };
        remark.extend(self.uncommitted.then_some(" [uncommitted]"));
        remark
    }
}

/// Whether an architecture, vendor, tag or language is of ROCm or a DCU.
pub fn is_amd(name: &str) -> bool {
    const NAMES: [&str; 8] = ["amd", "cdna", "dcu", "dtk", "hip", "hygon", "rdna", "rocm"];
    const FAMILIES: [&str; 5] = ["gfx", "cdna", "rdna", "mi", "hygondcu"];
    let name = text::squash(name);
    let after = |start: &&str| name.strip_prefix(start);
    (NAMES.iter().filter_map(after)).any(|rest| rest.is_empty() || rest.starts_with("dcu"))
        || (FAMILIES.iter().filter_map(after)).any(|rest| rest.starts_with(char::is_numeric))
}

/// Whether any word of a title or path is of ROCm or a DCU.
pub fn mentions_amd(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).any(is_amd)
}
