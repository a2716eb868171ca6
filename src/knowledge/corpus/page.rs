//! One page: YAML front matter, then Markdown.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde::Serialize;
use serde_json::{Map, Value};

use super::yaml;
use crate::error::{Error, Result};
use crate::text;

/// The keys that hold a list, which people also write as `a, b`.
const LISTS: &str = "aliases architectures hardware_features kernel_types languages operator \
    prerequisites related sources symptoms tags techniques vendor";

pub struct Page {
    pub id: String,
    /// Relative to the corpus.
    pub path: String,
    pub title: String,
    pub frontmatter: Map<String, Value>,
    pub body: String,
    pub outline: Vec<Heading>,
}

#[derive(Clone, Serialize)]
pub struct Heading {
    pub level: usize,
    pub title: String,
    /// In bytes of the body.
    pub offset: usize,
    /// In a manual.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anchor: Option<String>,
}

impl Page {
    pub fn parse(path: &str, content: &str) -> Result<Self> {
        let (yaml, body) = split_frontmatter(content)
            .ok_or_else(|| Error::bad_input("no front matter between two `---` lines"))?;
        let Value::Object(mut frontmatter) = yaml::parse(yaml).map_err(Error::bad_input)? else {
            return Err(Error::bad_input("the front matter is not a map"));
        };
        for key in LISTS.split(' ') {
            (frontmatter.get_mut(key).into_iter()).for_each(split_at_commas);
        }
        let field = |key| first_text(yaml::strings(frontmatter.get(key)));
        let id = field("id").ok_or_else(|| Error::bad_input("the front matter has no `id`"))?;
        let outline = outline(body);
        let title = field("title").or_else(|| outline.first().map(|heading| heading.title.clone()));
        Ok(Self {
            title: title.unwrap_or_else(|| id.clone()),
            id,
            path: path.to_owned(),
            body: body.to_owned(),
            outline,
            frontmatter,
        })
    }

    /// The strings under a front-matter key, whether it holds one or a list.
    pub fn strings(&self, key: &str) -> Vec<String> {
        yaml::strings(self.frontmatter.get(key))
    }

    /// The strings under all of the keys.
    pub fn all(&self, keys: &[&str]) -> Vec<String> {
        keys.iter().flat_map(|key| self.strings(key)).collect()
    }

    /// The first string under any of the keys.
    pub fn first(&self, keys: &[&str]) -> Option<String> {
        first_text(self.all(keys))
    }

    pub fn summary(&self) -> String {
        self.first(&["summary", "description"]).unwrap_or_default()
    }

    /// Its summary or, if it has none, its body.
    pub fn opening(&self) -> String {
        first_text(vec![self.summary(), self.body.clone()]).unwrap_or_default()
    }

    /// The folder that it lies in under `wiki/` or `sources/`, if any.
    pub fn folder(&self) -> Option<&str> {
        (self.path.split('/').nth(1)).filter(|name| without_page_ending(name).is_none())
    }

    /// A section with its subsections, by its heading, its anchor or a part of the heading.
    pub fn section(&self, name: &str) -> Result<(&Heading, Range<usize>)> {
        let (wanted, outline) = (text::squash(name), || self.outline.iter());
        // The page's own title spans everything, so only the whole of it matches.
        let is_in = |h: &Heading| h.level > 1 && text::squash(&h.title).contains(&wanted);
        let unknown = || Error::unknown("section", name, outline().map(|heading| &heading.title));
        let anchor = Some(name.trim_start_matches('#'));
        let at = (outline().position(|heading| heading.anchor.as_deref() == anchor))
            .or_else(|| outline().position(|heading| text::squash(&heading.title) == wanted))
            .or_else(|| outline().position(is_in).filter(|_| !wanted.is_empty()))
            .ok_or_else(|| unknown().context(&self.id))?;
        Ok((&self.outline[at], self.span(at)))
    }

    /// The bytes under the outline's heading number `at`.
    pub fn span(&self, at: usize) -> Range<usize> {
        let (heading, later) = (&self.outline[at], &self.outline[at + 1..]);
        let next = later.iter().find(|h| h.level <= heading.level);
        heading.offset..next.map_or(self.body.len(), |h| h.offset)
    }

    /// The innermost section that holds a byte of the body, below the page's title.
    pub fn heading_at(&self, offset: usize) -> Option<&Heading> {
        let heading = self.outline.iter().rfind(|h| h.offset <= offset)?;
        (heading.level > 1).then_some(heading)
    }
}

/// A page's path without its `.md` or `.markdown`, in any letter case. `None` for any other file.
pub fn without_page_ending(path: &str) -> Option<&str> {
    let (stem, ending) = path.rsplit_once('.')?;
    (ending.eq_ignore_ascii_case("md") || ending.eq_ignore_ascii_case("markdown")).then_some(stem)
}

/// The YAML keeps its opening `---`, so that a parser's line numbers are the file's.
pub fn split_frontmatter(content: &str) -> Option<(&str, &str)> {
    let mut lines = content.split_inclusive('\n');
    let mut end = lines.next().filter(|line| line.trim_end() == "---")?.len();
    for line in lines {
        if line.trim_end() == "---" {
            let body = content[end + line.len()..].trim_start_matches('\n');
            return Some((&content[..end], body));
        }
        end += line.len();
    }
    None
}

fn first_text(texts: Vec<String>) -> Option<String> {
    texts.into_iter().find(|text| !text.trim().is_empty())
}

fn split_at_commas(value: &mut Value) {
    let written = value.as_str().unwrap_or_default();
    // A URL may hold a comma, but not a space.
    let gap = if written.contains("://") { ", " } else { "," };
    if written.contains(gap) {
        let items = written.split(gap).map(str::trim);
        *value = items.filter(|item| !item.is_empty()).collect();
    }
}

fn outline(body: &str) -> Vec<Heading> {
    let mut headings = Vec::new();
    let mut open: Option<Heading> = None;
    for (event, range) in Parser::new(body).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::Heading { level, .. }), _) => {
                open = Some(Heading {
                    level: level as usize,
                    title: String::new(),
                    offset: range.start,
                    anchor: None,
                });
            }
            (Event::Text(words) | Event::Code(words), Some(heading)) => heading.title += &words,
            (Event::End(TagEnd::Heading(_)), Some(heading)) => {
                heading.title = text::one_line(&heading.title);
                headings.extend(open.take());
            }
            _ => {}
        }
    }
    headings
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(content: &str) -> Result<Page> {
        Page::parse("wiki/p.md", content)
    }

    #[test]
    fn a_section_holds_its_subsections_and_code_holds_no_headings() {
        let body = "# T\n## One\n```\n# not a heading\n```\n### Sub\n\n---\n## Two `x`\nend\n";
        let page = parse(&format!("--- \nid: p\n---\n{body}")).unwrap();
        let titles: Vec<&str> = page.outline.iter().map(|h| h.title.as_str()).collect();
        assert_eq!(titles, ["T", "One", "Sub", "Two x"]);
        let section = |name| &page.body[page.section(name).unwrap().1];
        assert!(section("one").ends_with("### Sub\n\n---\n"));
        assert_eq!(section("#two-x"), "## Two `x`\nend\n");
    }

    #[test]
    fn broken_front_matter_is_placed_in_the_file() {
        let error = parse("---\nid: p\ntitle: a: b\n---\n").err().unwrap();
        assert!(error.message.contains("line 3"), "{error}");
    }
}
