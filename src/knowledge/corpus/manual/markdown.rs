//! The headings of a Markdown file, whose text is kept as it is.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use rustc_hash::FxHashSet;

use super::names;
use super::outline::{Mark, Outlined};

pub fn read(body: &str) -> Outlined {
    let mut marks: Vec<Mark> = Vec::new();
    // The level of the last heading that starts a section, and whether an entry has followed it.
    let (mut outer, mut in_entry) = (0, false);
    // The headings within that entry.
    let mut parts = FxHashSet::default();
    for (event, range) in Parser::new(body).into_offset_iter() {
        let source = &body[range.clone()];
        let (level, written) = match event {
            Event::Start(Tag::Heading { level, .. }) => (level as usize, source),
            // Converters write headings deeper than the six levels that Markdown has.
            Event::Start(Tag::Paragraph) if source.starts_with("#######") => {
                let line = source.lines().next().unwrap_or_default();
                let title = line.trim_start_matches('#');
                (
                    line.len() - title.len(),
                    &line[line.len() - title.len() - 1..],
                )
            }
            Event::Start(Tag::Paragraph) => {
                if let Some(name) = names::of_doxygen_line(source) {
                    marks.push(Mark::entry(outer + 1, name, range.start));
                    in_entry = true;
                    parts.clear();
                }
                continue;
            }
            _ => continue,
        };
        let (title, anchor) = title_and_anchor(written);
        let end = range.start + source.find(written).unwrap_or(0) + written.len();
        let mark = marks.push_mut(Mark::heading(level, &title, range.start, end));
        in_entry &= level > outer + 1;
        (mark.anchor, mark.is_inner) = (anchor, in_entry);
        outer = if in_entry { outer } else { level };
        // Where a converter has lost a signature, the next entry shows only by its parts.
        let starts_anew = parts.contains(&title) || (title == "Parameters" && !parts.is_empty());
        if in_entry && starts_anew {
            (mark.level, mark.is_inner) = (outer + 1, false);
            parts.clear();
        }
        parts.insert(title);
    }
    Outlined {
        title: None,
        body: body.to_owned(),
        marks,
    }
}

/// A heading gives its anchor as `{#anchor}`, or as a link to itself.
fn title_and_anchor(heading: &str) -> (String, Option<String>) {
    let (mut title, mut anchor, mut link_start) = (String::new(), None, 0);
    for event in Parser::new(heading) {
        match event {
            Event::Text(words) => title += &words,
            Event::Code(code) => title += &format!("`{code}`"),
            Event::SoftBreak => title.push(' '),
            Event::Start(Tag::Link { dest_url, .. }) => {
                anchor = dest_url.strip_prefix('#').map(str::to_owned).or(anchor);
                link_start = title.len();
            }
            Event::End(TagEnd::Link) if &title[link_start..] == "#" => title.truncate(link_start),
            _ => {}
        }
    }
    match (title.strip_suffix('}')).and_then(|rest| rest.rsplit_once("{#")) {
        Some((title, anchor)) => (title.to_owned(), Some(anchor.to_owned())),
        None => (title, anchor),
    }
}
