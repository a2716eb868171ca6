//! The headings of a reStructuredText file, and the functions that its Sphinx directives document.
//!
//! The text is kept as it is. No directive is carried out, so `include` reads nothing.

use std::sync::LazyLock;

use regex::Regex;

use super::names;
use super::outline::{Mark, Outlined};
use crate::text;

const OBJECTS: &str = "attribute class data enum exception function macro method struct type";
/// The directives that put no text of their own on the page.
const UNSHOWN: &str = "contents currentmodule default-domain default-role highlight image include \
    index meta module namespace raw role toctree";
const MODULE_BYTES: usize = 200;

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^\s*\.\. (?:\w+:)?(?:auto)?([\w-]+)::\s*(.*)"));

pub fn read(body: &str) -> Outlined {
    let mut start = 0;
    let lines = Vec::from_iter(body.split_inclusive('\n').map(|line| {
        start += line.len();
        (start - line.len(), line.trim_end())
    }));
    let line = |at: usize| lines.get(at).copied().unwrap_or((body.len(), ""));
    let (mut marks, mut styles): (Vec<Mark>, _) = (Vec::new(), Vec::new());
    // The last directive that is not indented, and the class that it documents, if it does.
    let (mut level, mut module, mut directive, mut class) = (0, "", String::new(), None);
    let mut at = 0;
    while let Some(&(offset, written)) = lines.get(at) {
        let is_indented = written.starts_with([' ', '\t']);
        if !is_indented && !written.is_empty() {
            (directive, class) = (String::new(), None);
        }
        if let Some((title, style, length)) = heading([0, 1, 2].map(|next| line(at + next).1)) {
            // A style has the level at which it first appears.
            styles.extend((!styles.contains(&style)).then_some(style));
            level = 1 + styles.iter().take_while(|known| **known != style).count();
            at += length;
            let title = plain(title);
            let mark = marks.push_mut(Mark::heading(level, &title, offset, line(at).0));
            mark.anchor = Some(anchor(&mark.title));
            continue;
        }
        at += 1;
        let Some(found) = DIRECTIVE.captures(written) else {
            if let ("summary", Some(mark)) = (&*directive, marks.last_mut())
                && !written.trim().is_empty()
                && !written.trim().starts_with(':')
            {
                (mark.listed).push(within(module, written.trim().trim_start_matches('~')));
            }
            continue;
        };
        let (kind, argument) = (&found[1], found.get(2).map_or("", |own| own.as_str()));
        let name = names::of_signature(argument).filter(|_| OBJECTS.split(' ').any(|o| o == kind));
        match (name, &class) {
            (Some(name), _) if !is_indented => {
                let mark = marks.push_mut(Mark::entry(level + 1, &within(module, name), offset));
                class = (kind == "class").then(|| mark.title.clone());
            }
            (Some(name), Some(class)) => {
                marks.push(Mark::entry(level + 2, &within(class, name), offset));
            }
            _ if is_indented => {}
            _ if kind.ends_with("module") => module = text::prefix(argument, MODULE_BYTES),
            _ => directive = kind.to_owned(),
        }
    }
    Outlined {
        title: None,
        body: body.to_owned(),
        marks,
    }
}

/// The labels, comments and settings that open most files are no prose, but a note or a table is.
pub fn has_prose(text: &str) -> bool {
    let mut is_shown = true;
    text.lines().any(|line| {
        let mut words = line.trim();
        if line.starts_with(".. ") || line.trim_end() == ".." {
            let found = DIRECTIVE.captures(line);
            let found = found.filter(|found| !UNSHOWN.split(' ').any(|own| own == &found[1]));
            is_shown = found.is_some();
            words = found
                .and_then(|own| own.get(2))
                .map_or("", |own| own.as_str());
        } else if line.starts_with(|c: char| !c.is_whitespace()) {
            is_shown = true;
        }
        let first = words.split(' ').next().unwrap_or_default();
        let is_option = first.starts_with(':') && first.ends_with(':');
        is_shown && !is_option && words.contains(char::is_alphanumeric)
    })
}

/// The title that starts at the first of these lines, its style, and how many lines it takes.
fn heading([first, second, third]: [&str; 3]) -> Option<(&str, (char, bool), usize)> {
    let rule = |line: &str, title: &str| {
        let sign = line.chars().next().filter(char::is_ascii_punctuation)?;
        // Docutils forgives a rule that is too short, if it has four signs.
        let is_long = line.len() >= title.chars().count().min(4);
        let is_title = title.chars().any(char::is_alphanumeric);
        (is_long && is_title && line.chars().all(|c| c == sign)).then_some(sign)
    };
    match rule(first, second).filter(|_| first == third) {
        Some(sign) => Some((second, (sign, true), 3)),
        None if first.starts_with([' ', '\t']) || first.starts_with(".. ") => None,
        None => Some((first, (rule(second, first)?, false), 2)),
    }
}

/// A title without its roles and escapes.
fn plain(title: &str) -> String {
    static ROLE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(:[\w-]+)+:`~?|``"));
    ROLE.replace_all(title, "`").replace('\\', "")
}

/// As docutils makes it.
fn anchor(title: &str) -> String {
    let lower = title.to_lowercase();
    let words = (lower.trim_start_matches(|c: char| !c.is_alphabetic()))
        .split(|c: char| !c.is_alphanumeric());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("-")
}

fn within(scope: &str, name: &str) -> String {
    match scope.is_empty() || name.starts_with(&format!("{scope}.")) {
        true => name.to_owned(),
        false => format!("{scope}.{name}"),
    }
}
