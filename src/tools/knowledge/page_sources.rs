//! What a page cites: other pages, documents elsewhere, and lines of upstream code.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::knowledge::{Located, Page, SourceRef};
use crate::text;
use crate::upstream::Map;

const OPENING_BYTES: usize = 500;

/// A page has an `id`, a document a `url`, and code a `call`.
#[derive(Default, Serialize)]
pub struct Source {
    title: String,
    id: Option<String>,
    url: Option<String>,
    summary: String,
    /// The tool call that reads the lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<Value>,
    /// Where the lines were counted. They may have moved since.
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<String>,
}

pub fn of(page: &Page, located: &Located, map: &Map) -> Vec<Source> {
    let list = |key: &str| {
        page.frontmatter
            .get(key)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
    };
    let code = list("source_refs")
        .filter_map(|cited| SourceRef::deserialize(cited).ok())
        .map(|cited| Source::of_code(cited, map));
    let pages = page
        .strings("sources")
        .into_iter()
        .map(|id| match located.resolve(&id) {
            Some(source) => Source::of_page(&source),
            None => Source {
                title: id,
                ..Source::default()
            },
        });
    let documents = list("references").chain(list("source")).map(|cited| {
        let field = |keys: [&str; 2]| keys.iter().find_map(|key| cited.get(key));
        Source {
            title: text::plain(field(["title", "anchor"]).unwrap_or(cited)),
            url: field(["url", "path"]).map(text::plain),
            ..Source::default()
        }
    });
    code.chain(pages).chain(documents).collect()
}

impl Source {
    fn of_page(source: &Located) -> Self {
        let opening = source.read().map(|page| {
            Some(page.summary())
                .filter(|summary| !summary.is_empty())
                .unwrap_or_else(|| page.body.clone())
        });
        let words: Vec<&str> =
            text::prefix(opening.as_deref().unwrap_or_default(), 2 * OPENING_BYTES)
                .split_whitespace()
                .collect();
        Self {
            title: source.entry.title.clone(),
            id: Some(source.handle()),
            url: source.entry.url.clone(),
            summary: text::clip(&words.join(" "), OPENING_BYTES),
            ..Self::default()
        }
    }

    fn of_code(cited: SourceRef, map: &Map) -> Self {
        let (repo, lines) = (map.repo(&cited.source_id, &[]).ok(), cited.lines());
        let mut arguments = json!({"repo": cited.source_id, "path": cited.path});
        if let Some((first, last)) = lines {
            (arguments["start_line"], arguments["end_line"]) = (first.into(), last.into());
        }
        let commit = cited.commit.as_deref().unwrap_or("HEAD");
        Self {
            title: format!("{}, {}", cited.source_id, cited.path),
            url: repo.as_ref().map(|repo| {
                repo.permalink(
                    Some(commit),
                    &cited.path,
                    lines.map_or(1, |(first, _)| first),
                )
            }),
            call: repo.map(|_| json!({"tool": "read_upstream", "arguments": arguments})),
            commit: cited.commit,
            ..Self::default()
        }
    }

    /// `room` is what a cited page's opening may take.
    pub fn markdown(&self, room: usize) -> String {
        if let Some(arguments) = self
            .call
            .as_ref()
            .and_then(|call| call["arguments"].as_object())
        {
            let pairs = arguments
                .iter()
                .map(|(name, value)| format!(" {name}={}", text::plain(value)));
            let commit = self
                .commit
                .iter()
                .map(|commit| format!(" (as of {})", text::prefix(commit, 8)));
            return format!(
                "- read_upstream{}\n",
                pairs.chain(commit).collect::<String>()
            );
        }
        let place = self
            .id
            .as_ref()
            .or(self.url.as_ref())
            .map_or("not in any corpus", String::as_str);
        let opening =
            Some(text::clip(&self.summary, room)).filter(|_| room > 40 && !self.summary.is_empty());
        format!(
            "- {}: {place}\n{}",
            self.title,
            opening
                .map(|opening| format!("  {opening}\n"))
                .unwrap_or_default()
        )
    }
}
