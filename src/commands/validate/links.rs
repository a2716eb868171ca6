//! Links between pages, and to their headings.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::contents::Document;
use super::files::Files;
use super::findings::{Findings, Place};
use crate::knowledge::Page;
use crate::{files, text};

/// The keys of front matter that list pages by id.
const REFERRING: [&str; 4] = [
    "related",
    "sources",
    "prerequisites",
    "candidate_techniques",
];

pub fn check(documents: &[Document], files: &Files, found: &mut Findings) {
    let pages = || documents.iter().map(|document| &document.page);
    let by_path: HashMap<&str, &Page> = pages().map(|page| (page.path.as_str(), page)).collect();
    let ids: HashSet<&String> = pages().map(|page| &page.id).collect();
    let foreign_root = files.foreign_root();
    for document @ Document { page, .. } in documents {
        for key in REFERRING {
            let unknown = page.strings(key).into_iter().filter(|id| !ids.contains(id));
            let faults = unknown.map(|id| format!("{key}: there is no page {id}"));
            found.add(Place::file(&page.path), "link", faults);
        }
        // Other families' source pages quote text whose links were made for another place.
        if foreign_root.is_some() && !page.path.starts_with("wiki/") {
            continue;
        }
        for (event, range) in Parser::new(&page.body).into_offset_iter() {
            if let Event::Start(Tag::Link {
                dest_url,
                link_type,
                ..
            }) = event
                && link_type != LinkType::Email
                && !dest_url.contains(':')
                && let Some((check, fault)) = follow(page, &dest_url, &by_path, foreign_root)
            {
                found.add(document.place(range.start), check, [fault]);
            }
        }
    }
}

/// The check that a link fails, and why. Under `other_files`, it may lead to a file that is no page.
fn follow(
    from: &Page,
    link: &str,
    by_path: &HashMap<&str, &Page>,
    other_files: Option<&Path>,
) -> Option<(&'static str, String)> {
    let decoded = percent_decode_str(link).decode_utf8_lossy();
    let (file, anchor) = decoded.split_once('#').unwrap_or((&decoded, ""));
    let path = match file {
        "" => from.path.clone(),
        _ => format!("{}/../{file}", from.path),
    };
    let path = files::relative_path(&path, "the corpus").unwrap_or(path);
    let Some(target) = by_path.get(path.as_str()) else {
        let exists = other_files.is_some_and(|root| root.join(&path).exists());
        return (!exists).then(|| ("link", format!("{link} leads to no page")));
    };
    let anchors = Vec::from_iter(target.outline.iter().map(|heading| slug(&heading.title)));
    if anchor.is_empty() || anchors.iter().any(|known| known == anchor) {
        return None;
    }
    let (id, hint) = (&target.id, text::suggest(anchor, &anchors));
    Some(("anchor", format!("{id} has no heading #{anchor}. {hint}")))
}

/// A heading's anchor, as GitHub makes it.
fn slug(title: &str) -> String {
    let kept = title.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
    kept.to_lowercase().replace(' ', "-")
}
