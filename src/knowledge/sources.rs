//! What a page cites: other pages, documents elsewhere, and lines of upstream code.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::corpus::page::Page;
use super::index::library::Located;
use crate::text;
use crate::upstream::Map;

const OPENING_BYTES: usize = 500;

/// A page has an `id`, a document a `url`, and code a `call`.
#[derive(Default, Serialize)]
pub struct Source {
    pub title: String,
    pub id: Option<String>,
    pub url: Option<String>,
    pub summary: String,
    /// The tool call that reads the lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Value>,
    /// Where the lines were counted. They may have moved since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// An item of a page's `source_refs`.
#[derive(Deserialize)]
pub struct SourceRef {
    /// An id in the repository map.
    pub source_id: String,
    pub path: String,
    pub anchor: Option<String>,
    /// The commit at which the lines were counted.
    pub commit: Option<String>,
}

impl Source {
    pub fn all_of(page: &Page, located: &Located, map: &Map) -> Vec<Self> {
        let front = &page.frontmatter;
        let list = |key| (front.get(key).and_then(Value::as_array).into_iter()).flatten();
        let code = list("source_refs").flat_map(SourceRef::deserialize);
        let mut sources: Vec<Self> = code.map(|cited| Self::of_code(cited, map)).collect();
        for id in page.strings("sources") {
            let known = located.resolve(&id).map(Self::of_page);
            sources.push(known.unwrap_or_else(|| Self::titled(id, None)));
        }
        for cited in list("references").chain(list("source")) {
            let field = |keys: [&str; 2]| keys.iter().find_map(|key| cited.get(key));
            let title = text::plain(field(["title", "anchor"]).unwrap_or(cited));
            sources.push(Self::titled(title, field(["url", "path"]).map(text::plain)));
        }
        sources
    }

    fn titled(title: String, url: Option<String>) -> Self {
        Self {
            title,
            url,
            ..Self::default()
        }
    }

    fn of_page(source: Located) -> Self {
        let opening = source.read().map(|page| page.opening()).unwrap_or_default();
        let words = Vec::from_iter(text::prefix(&opening, 2 * OPENING_BYTES).split_whitespace());
        Self {
            id: Some(source.handle()),
            summary: text::clip(&words.join(" "), OPENING_BYTES),
            ..Self::titled(source.entry.title.clone(), source.entry.url.clone())
        }
    }

    fn of_code(cited: SourceRef, map: &Map) -> Self {
        let (repo, lines) = (map.repo(&cited.source_id, &[]).ok(), cited.lines());
        let mut arguments = json!({"repo": cited.source_id, "path": cited.path});
        if let Some((first, last)) = lines {
            (arguments["start_line"], arguments["end_line"]) = (first.into(), last.into());
        }
        let commit = cited.commit.as_deref().or(Some("HEAD"));
        let line = lines.map_or(1, |(first, _)| first);
        let url = (repo.as_ref()).map(|repo| repo.permalink(commit, &cited.path, line));
        Self {
            call: repo.map(|_| json!({"tool": "read_upstream", "arguments": arguments})),
            commit: cited.commit,
            ..Self::titled(format!("{}, {}", cited.source_id, cited.path), url)
        }
    }
}

impl SourceRef {
    /// The first and last line of an anchor such as `L10-L40` or `L7`.
    pub fn lines(&self) -> Option<(usize, usize)> {
        let anchor = self.anchor.as_ref()?.trim_start_matches('#');
        let anchor = anchor.strip_prefix('L')?;
        let (first, last) = anchor.split_once('-').unwrap_or((anchor, anchor));
        let last = last.trim_start_matches('L');
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        (1 <= first && first <= last).then_some((first, last))
    }
}
