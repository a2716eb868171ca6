//! One file of a manual, split into sections that each have an anchor of their own.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::outline::{Mark, Outlined};
use super::{html, markdown, names, rst};
use crate::error::{Error, Result};
use crate::knowledge::corpus::page::{Heading, Page, split_frontmatter};
use crate::knowledge::corpus::yaml;
use crate::mounts::Format;
use crate::text;

/// Ten times as many as the PTX manual has, in a single file.
const MOST_HEADINGS: usize = 10_000;
/// What a section takes over from its file's front matter, and how much of each.
const KEYS: [&str; 5] = ["url", "tags", "architectures", "languages", "vendor"];
const MOST_VALUES: usize = 16;
const VALUE_BYTES: usize = 300;
const ANCHOR_BYTES: usize = 160;
/// Two sections with the same heading and so many of the same first letters are copies.
const OPENING_LETTERS: usize = 200;

pub struct Document {
    path: String,
    /// The `id` of its front matter.
    id: Option<String>,
    title: String,
    frontmatter: Map<String, Value>,
    body: String,
    marks: Vec<Mark>,
    /// Each mark's number, by its anchor.
    anchors: FxHashMap<String, usize>,
    /// Its version as a citation gives it, and whether it has uncommitted edits.
    pub version: OnceLock<(String, bool)>,
}

/// What the index keeps of a section, beyond what it keeps of any page.
#[derive(Serialize, Deserialize)]
pub struct Section {
    pub anchor: String,
    /// Its place in the file.
    pub number: usize,
    /// The `id` of the file's front matter.
    pub file_id: Option<String>,
    /// The instructions or functions that it is the reference for, in lower case.
    pub names: Vec<String>,
    /// Those that it declares or lists among other things.
    pub declared: Vec<String>,
    /// With its subsections.
    pub bytes: usize,
    /// The same for its copies, since converted manuals often repeat a chapter's sections.
    pub fingerprint: String,
}

impl Document {
    pub fn parse(path: &str, content: &str) -> Result<Self> {
        let format = Format::of(path).ok_or_else(|| Error::bad_input("it is no document"))?;
        let (front, content) = front_matter(content).unwrap_or((Map::new(), content));
        let Outlined {
            title,
            body,
            mut marks,
        } = match format {
            Format::Markdown => markdown::read(content),
            Format::Rst => rst::read(content),
            Format::Html => html::read(content),
        };
        if marks.len() > MOST_HEADINGS {
            let why = format!("it has over {MOST_HEADINGS} headings: split the file");
            return Err(Error::bad_input(why));
        }
        let values = |key: &str| {
            let all = yaml::strings(front.get(key)).into_iter().take(MOST_VALUES);
            Vec::from_iter(all.map(|value| text::clip(&value, VALUE_BYTES)))
        };
        marks.retain(|mark| !mark.title.is_empty());
        // The first heading is the file's title only if all the others stand under it.
        let is_alone = |first: &&Mark| marks[1..].iter().all(|mark| mark.level > first.level);
        let first = marks.first().filter(is_alone).map(|own| own.title.clone());
        let title = values("title").pop().or(title).or(first);
        let mut top = Mark::heading(usize::MAX, title.as_deref().unwrap_or(path), 0, 0);
        let title = top.title.replace('`', "");
        let before = &body[..marks.first().map_or(body.len(), |first| first.offset)];
        let has_prose = match format {
            Format::Rst => rst::has_prose(before),
            _ => before.contains(char::is_alphanumeric),
        };
        if has_prose {
            top.anchor = Some("top".to_owned());
            marks.insert(0, top);
        }
        // Sphinx gives a function a page whose heading is its name, and then its signature.
        for at in 1..marks.len() {
            let is_named = |above: &Mark| above.title.replace('`', "") == marks[at].title;
            let above = &marks[at - 1];
            marks[at].is_inner |= marks[at].is_entry && !above.is_entry && is_named(above);
        }
        let kept = KEYS.map(|key| (key.to_owned(), values(key)));
        let kept = kept.into_iter().filter(|(_, values)| !values.is_empty());
        Ok(Self {
            path: path.to_owned(),
            id: values("id").pop(),
            title,
            frontmatter: kept.map(|(key, values)| (key, values.into())).collect(),
            anchors: give_anchors(&mut marks),
            body,
            marks,
            version: OnceLock::new(),
        })
    }

    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    /// Each section as it is searched, with the titles of the file and of the sections above it.
    pub fn sections(&self) -> impl Iterator<Item = (Section, Page, Vec<String>)> {
        let mut above: Vec<&Mark> = Vec::new();
        let starts = self.marks.iter().enumerate().filter(|(_, m)| !m.is_inner);
        starts.map(move |(at, mark)| {
            above.retain(|outer| outer.level < mark.level);
            let nearest = above
                .iter()
                .rev()
                .take(3)
                .map(|outer| outer.title.replace('`', ""));
            let trail = nearest.chain([self.title.clone()]).collect();
            above.push(mark);
            let page = self.own_text(at);
            let opening = text::squash(text::prefix(&page.body, 4 * OPENING_LETTERS));
            let opening = text::prefix(&opening, OPENING_LETTERS);
            // A short text, such as "None.", stands under the same heading in many places.
            let is_short =
                opening.len() < OPENING_LETTERS / 4 && !page.title.starts_with(char::is_numeric);
            let place = if is_short { &page.id } else { "" };
            let mut declared = Vec::from_iter(mark.listed.iter().map(|name| name.to_lowercase()));
            declared.extend(names::declared_in(&page.body));
            let mut names = match mark.is_entry {
                true => vec![mark.title.to_lowercase()],
                false => names::of_heading(&mark.title),
            };
            // An inline overload wraps the function of that name, whose own entry comes first.
            if mark.is_entry && text::first_line(&page.body).ends_with("[inline]") {
                declared.append(&mut names);
            }
            let section = Section {
                anchor: mark.anchor.clone().unwrap_or_default(),
                number: at,
                file_id: self.id.clone(),
                names,
                declared,
                bytes: self.offset(self.end(at)) - mark.offset,
                fingerprint: text::digest([&text::squash(&page.title), opening, place]),
            };
            (section, page, trail)
        })
    }

    /// A section without its subsections, its heading and the addresses of its links.
    pub fn searched(&self, anchor: &str) -> Result<Page> {
        Ok(self.own_text(self.number(anchor)?))
    }

    /// A section with its subsections or, with no anchor, the whole file.
    pub fn page(&self, anchor: Option<&str>) -> Result<Page> {
        let at = anchor.map(|anchor| self.number(anchor)).transpose()?;
        let within = at.map_or(0..self.marks.len(), |at| at..self.end(at));
        let start = at.map_or(0, |at| self.offset(at));
        let mut page = self.page_of(at, self.body[start..self.offset(within.end)].to_owned());
        // The outline counts its levels from 1, however deep the section lies.
        let mut levels = Vec::new();
        for mark in &self.marks[within] {
            levels.retain(|outer| *outer < mark.level);
            levels.push(mark.level);
            page.outline.push(Heading {
                level: levels.len(),
                title: mark.title.replace('`', ""),
                offset: mark.offset - start,
                anchor: mark.anchor.clone(),
            });
        }
        Ok(page)
    }

    fn own_text(&self, at: usize) -> Page {
        static LINK: LazyLock<Regex> = LazyLock::new(|| {
            text::pattern(r#"\[([^\[\]\n]*)\]\([^()\s]*[#/][^()\s]*( "[^"\n]*")?\)"#)
        });
        let inner = self.marks[at + 1..].iter().take_while(|mark| mark.is_inner);
        let end = self.offset(at + 1 + inner.count());
        let own = &self.body[self.marks[at].text_offset.min(end)..end];
        self.page_of(Some(at), LINK.replace_all(own.trim(), "$1").into_owned())
    }

    fn page_of(&self, at: Option<usize>, body: String) -> Page {
        let mark = at.map(|at| &self.marks[at]);
        let mut id = text::one_line(&self.path);
        id.extend((mark.and_then(|mark| mark.anchor.as_ref())).map(|anchor| format!("#{anchor}")));
        Page {
            id,
            path: self.path.clone(),
            title: mark.map_or(self.title.clone(), |mark| {
                text::one_line(&mark.title.replace('`', ""))
            }),
            frontmatter: self.frontmatter.clone(),
            body,
            outline: Vec::new(),
        }
    }

    fn number(&self, anchor: &str) -> Result<usize> {
        let known = self.anchors.get(anchor).copied();
        known.ok_or_else(|| Error::unknown("anchor", anchor, self.anchors.keys()))
    }

    /// The number of the first mark that is not under this one.
    fn end(&self, at: usize) -> usize {
        let is_under = |mark: &&Mark| mark.level > self.marks[at].level;
        at + 1 + self.marks[at + 1..].iter().take_while(is_under).count()
    }

    fn offset(&self, at: usize) -> usize {
        (self.marks.get(at)).map_or(self.body.len(), |mark| mark.offset)
    }
}

/// A file may also open with a rule, and have another further down. What lies between can be valid
/// YAML by chance, as "Note: read this" is, but it starts with an empty line or a heading.
fn front_matter(content: &str) -> Option<(Map<String, Value>, &str)> {
    let (written, body) = split_frontmatter(content)?;
    let Value::Object(front) = yaml::parse(written).ok()? else {
        return None;
    };
    let opening = written.lines().nth(1)?.trim();
    let is_known = |key: &String| key == "id" || key == "title" || KEYS.contains(&key.as_str());
    let is_text = (opening.is_empty() || opening.starts_with('#')) && !front.keys().any(is_known);
    (!is_text).then_some((front, body))
}

/// A heading with no anchor gets the one that GitHub would give it. A repeat gets `-1`, `-2`.
fn give_anchors(marks: &mut [Mark]) -> FxHashMap<String, usize> {
    let (mut anchors, mut repeats) = (FxHashMap::default(), FxHashMap::<String, usize>::default());
    for (at, mark) in marks.iter_mut().enumerate() {
        let (written, signs) = match mark.anchor.take().filter(|given| !given.is_empty()) {
            Some(given) => (given, "-_.:"),
            None => (mark.title.to_lowercase().replace(' ', "-"), "-_"),
        };
        let plain = written.replace(|c: char| !c.is_alphanumeric() && !signs.contains(c), "");
        let stem = Some(text::prefix(&plain, ANCHOR_BYTES)).filter(|stem| !stem.is_empty());
        let stem = stem.unwrap_or("section");
        let (mut anchor, count) = (stem.to_owned(), repeats.entry(stem.to_owned()).or_default());
        while anchors.contains_key(&anchor) {
            *count += 1;
            anchor = format!("{stem}-{count}");
        }
        anchors.insert(anchor.clone(), at);
        mark.anchor = Some(anchor);
    }
    anchors
}
