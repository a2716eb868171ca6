//! Turns a saved web page into Markdown, without its scripts, menus and permalink signs.
//!
//! It follows the stream of tags and builds no tree, so that no nesting can exhaust the stack.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use super::names;
use super::outline::{Mark, Outlined, without_signs};
use crate::markdown;

const VOID: &str = "area base br col embed hr img input link meta param source track wbr";
const BLOCKS: &str = "address article aside blockquote caption details div dl figcaption figure \
    header hr ol p section summary table ul";
const HEADINGS: &str = "h1 h2 h3 h4 h5 h6";
const UNREAD_TAGS: &str = "button footer iframe nav noscript script select style svg template";
const UNREAD_ROLES: &str = "banner contentinfo navigation search";
/// The classes and ids under which Sphinx, MkDocs, Docusaurus and Doxygen put no content.
const UNREAD_NAMES: &str = "MSearchSelectWindow footer hash-link headerlink lineno linenos navpath \
    permalink sphinxsidebar tablist titlearea toc toctree-l1 viewcode-link";
/// Plain elements below this depth count as text of the one that holds them. Old pages get there by
/// leaving tags open, so headings and the like may go twice as deep.
const DEEPEST: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Plain,
    Unread,
    /// The page's own content, as against what surrounds it on every page of the site.
    Main,
    Title,
    Heading(usize),
    /// A term of a list, which may be a function's signature.
    Term,
    Signature,
    Code,
    Preformatted,
}

struct Element {
    tag: String,
    role: Role,
    /// Where its text starts in the body.
    start: usize,
}

#[derive(Default)]
struct Reader {
    out: Outlined,
    open: Vec<Element>,
    /// The id that the next heading or signature goes by, and whether it is that element's own.
    id: Option<(String, bool)>,
    /// Doxygen gives a member's id well ahead of its signature.
    member_id: Option<String>,
    /// That of the last heading.
    level: usize,
    has_main: bool,
    /// The table's current row has had a cell, even an empty one.
    has_cell: bool,
}

pub fn read(html: &str) -> Outlined {
    let (mut reader, mut emitter) = (Reader::default(), DefaultEmitter::<()>::default());
    // Without this, a `<` in a script would open a tag.
    emitter.naively_switch_states(true);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => reader.start(&tag),
            Token::EndTag(tag) => reader.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) => reader.text(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    reader.close_to(0);
    reader.out
}

impl Reader {
    fn start(&mut self, tag: &StartTag<()>) {
        let name = String::from_utf8_lossy(&tag.name).into_owned();
        let get = |key: &str| {
            let value = tag.attributes.get(key.as_bytes());
            value.map(|value| String::from_utf8_lossy(value).into_owned())
        };
        let [class, aria_role] = ["class", "role"].map(|key| get(key).unwrap_or_default());
        let id = get("id").or(get("name").filter(|_| name == "a"));
        let has_class = |list| class.split(' ').any(|own| among(list, own));
        // These need no end tag before the next of their kind.
        if among("dd dt li p td th tr", &name) {
            let is_like = |tag: &str| tag == name || (among("dd dt", tag) && among("dd dt", &name));
            let kept = self.open.iter().rposition(|own| !is_like(&own.tag));
            self.close_to(kept.map_or(0, |at| at + 1));
        }
        let is_furniture = !among("html body section", &name)
            && (has_class(UNREAD_NAMES)
                || (name == "div" && id.iter().any(|id| among(UNREAD_NAMES, id))));
        let role = match name.as_bytes() {
            _ if among(UNREAD_TAGS, &name) || among(UNREAD_ROLES, &aria_role) => Role::Unread,
            _ if self.is_in(Role::Unread) || self.is_in_line() => match is_furniture {
                true => Role::Unread,
                false if name == "code" && self.is_in_heading() => Role::Code,
                false => Role::Plain,
            },
            _ if name == "main" || aria_role == "main" => Role::Main,
            [b'h', digit @ b'1'..=b'6'] => Role::Heading(usize::from(digit - b'0')),
            _ if is_furniture => Role::Unread,
            b"aside" if !self.is_in(Role::Main) => Role::Unread,
            b"title" => Role::Title,
            b"dt" if has_class("sig") || id.iter().any(|id| id.contains('.')) => Role::Signature,
            b"td" if has_class("memname") => Role::Signature,
            b"dt" => Role::Term,
            b"code" | b"tt" => Role::Code,
            b"pre" => Role::Preformatted,
            _ => Role::Plain,
        };
        if role == Role::Main && !self.has_main {
            (self.out.body, self.out.marks, self.has_main) = (String::new(), Vec::new(), true);
            self.open.iter_mut().for_each(|own| own.start = 0);
        }
        if has_class("anchor") {
            self.member_id.clone_from(&id);
        }
        let id = id.or_else(|| {
            self.member_id
                .take_if(|_| has_class("memname") && name == "td")
        });
        if has_class("headerlink hash-link") && self.is_in_line() {
            let target = get("href").and_then(|href| Some(href.rsplit_once('#')?.1.to_owned()));
            self.id = target.map(|target| (target, true)).or(self.id.take());
        } else if let Some(id) = id.filter(|_| role != Role::Main && self.is_read()) {
            let is_own = matches!(role, Role::Heading(_) | Role::Signature);
            // Sphinx puts a section's labels after its id.
            if is_own || name != "span" && !self.id.as_ref().is_some_and(|(_, is_own)| *is_own) {
                self.id = Some((id, is_own));
            }
        }
        if role != Role::Unread {
            self.separate(&name, role);
        }
        let deepest = DEEPEST * if role == Role::Plain { 1 } else { 2 };
        if !among(VOID, &name) && !tag.self_closing && self.open.len() < deepest {
            let start = self.out.body.len();
            let tag = name;
            self.open.push(Element { tag, role, start });
        }
    }

    /// Writes what parts an element from the text before it.
    fn separate(&mut self, tag: &str, role: Role) {
        if !self.is_read() {
            return;
        }
        match (tag, role) {
            ("br", _) if self.is_in(Role::Preformatted) => self.out.body.push('\n'),
            // Without these, 2 to the 31st would read as 231.
            ("sup", _) => self.out.body.push('^'),
            ("sub", _) => self.out.body.push('_'),
            ("br", _) if self.is_in_line() => self.text(" "),
            _ if self.is_in_line() => {}
            (_, Role::Heading(_) | Role::Signature | Role::Term | Role::Preformatted) => {
                self.break_lines(2);
            }
            ("li", _) => {
                self.break_lines(1);
                self.out.body += "- ";
            }
            ("td" | "th", _) if self.has_cell => {
                self.out.body += if self.out.body.ends_with([' ', '\n']) {
                    "| "
                } else {
                    " | "
                };
            }
            ("p", _) if self.is_in_item() => self.text(" "),
            ("br" | "dd" | "tr", _) => self.break_lines(1),
            _ if among(BLOCKS, tag) => self.break_lines(2),
            _ => {}
        }
        self.has_cell = tag != "tr" && (self.has_cell || among("td th", tag));
    }

    fn end(&mut self, tag: &str) {
        // As in a browser, the end tag of any heading ends the one that is open.
        let is_heading = among(HEADINGS, tag);
        let is_ended = |own: &Element| own.tag == tag || (is_heading && among(HEADINGS, &own.tag));
        if let Some(at) = self.open.iter().rposition(is_ended) {
            self.close_to(at);
            match tag {
                _ if !self.is_read() || self.is_in_line() => {}
                "p" if self.is_in_item() => self.text(" "),
                _ if among(BLOCKS, tag) => self.break_lines(2),
                _ => {}
            }
        }
    }

    fn close_to(&mut self, depth: usize) {
        while self.open.len() > depth {
            let Element { role, start, .. } = self.open.pop().expect("it is deeper than 0");
            if matches!(role, Role::Plain | Role::Unread | Role::Main) {
                continue;
            }
            let content = self.out.body.split_off(start);
            let (words, id) = (content.trim(), self.id.clone().map(|(id, _)| id));
            let entry = match role {
                Role::Signature => names::of_signature(words),
                Role::Term => names::of_doxygen_line(words),
                _ => None,
            };
            match (role, entry) {
                _ if words.is_empty() => self.out.body += &content,
                (Role::Title, _) => self.out.title = Some(words.to_owned()),
                (Role::Code, _) => {
                    self.out.body += &content.replacen(words, &format!("`{words}`"), 1)
                }
                (Role::Preformatted, _) => {
                    self.out.body += &markdown::fence("", content.trim_start_matches('\n'));
                }
                (Role::Heading(level), _) => {
                    self.out.body += &format!("{} {}\n\n", "#".repeat(level), without_signs(words));
                    let mark = Mark::heading(level, words, start, self.out.body.len());
                    self.out.marks.push(Mark { anchor: id, ..mark });
                    (self.level, self.id) = (level, None);
                }
                (_, Some(name)) => {
                    // A Python method's signature leaves out its class, which its id has.
                    let whole = id
                        .as_deref()
                        .filter(|id| id.ends_with(name))
                        .unwrap_or(name);
                    let lists = self.open.iter().filter(|own| own.tag == "dl").count();
                    let mut mark = Mark::entry(self.level + lists.max(1), whole, start);
                    mark.anchor = id.or(mark.anchor);
                    self.out.marks.push(mark);
                    self.out.body += words;
                    self.id = None;
                }
                _ => {
                    self.out.body += words;
                    self.id = None;
                }
            }
        }
    }

    fn text(&mut self, text: &str) {
        if !self.is_read() {
            return;
        }
        if !text.trim().is_empty() && !self.is_in_line() {
            self.id = None;
        }
        if self.is_in(Role::Preformatted) {
            return self.out.body += text;
        }
        for c in text.chars() {
            let body = &mut self.out.body;
            match c.is_whitespace() {
                true if body.is_empty() || body.ends_with([' ', '\n']) => {}
                true => body.push(' '),
                false => body.push(c),
            }
        }
    }

    fn break_lines(&mut self, count: usize) {
        let body = &mut self.out.body;
        while !body.is_empty() && !body.ends_with(&"\n\n"[..count]) {
            body.push('\n');
        }
    }

    fn is_in(&self, role: Role) -> bool {
        self.open.iter().any(|own| own.role == role)
    }

    fn is_read(&self) -> bool {
        !self.is_in(Role::Unread) && (!self.has_main || self.is_in(Role::Main))
    }

    /// Whether the text goes into something that is rewritten when it ends, and holds no headings.
    fn is_in_line(&self) -> bool {
        (self.open.iter()).any(|own| !matches!(own.role, Role::Plain | Role::Unread | Role::Main))
    }

    fn is_in_item(&self) -> bool {
        (self.open.last()).is_some_and(|own| among("dd li td th", &own.tag))
    }

    fn is_in_heading(&self) -> bool {
        let is_heading = |own: &Element| matches!(own.role, Role::Heading(_));
        self.open.iter().any(is_heading) && !self.is_in(Role::Code)
    }
}

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|own| own == word)
}
