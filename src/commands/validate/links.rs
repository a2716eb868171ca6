//! Links between pages, and to their headings.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::source::Files;
use super::{Document, Report};
use crate::knowledge::Page;
use crate::{files, text};

pub fn check(documents: &[Document], files: &Files, report: &mut Report) {
    let pages = || documents.iter().map(|document| &document.page);
    let by_path: HashMap<&str, &Page> = pages().map(|page| (page.path.as_str(), page)).collect();
    let ids: HashSet<&String> = pages().map(|page| &page.id).collect();
    for document @ Document { page, .. } in documents {
        for key in [
            "related",
            "sources",
            "prerequisites",
            "candidate_techniques",
        ] {
            for id in page.strings(key).iter().filter(|id| !ids.contains(id)) {
                report.fault(&page.path, "link", format!("{key}: there is no page {id}"));
            }
        }
        // Other families' source pages quote text whose links were made for another place.
        if files.foreign_root().is_some() && !page.path.starts_with("wiki/") {
            continue;
        }
        for (event, range) in Parser::new(&page.body).into_offset_iter() {
            if let Event::Start(Tag::Link {
                dest_url,
                link_type,
                ..
            }) = event
                && link_type != LinkType::Email
                && let Some((check, fault)) =
                    follow(page, &dest_url, &by_path, files.foreign_root())
            {
                report.fault_after(document, document.before(range.start), check, fault);
            }
        }
    }
}

/// Under `other_files`, a link may also lead to a file that is no page.
fn follow(
    from: &Page,
    link: &str,
    by_path: &HashMap<&str, &Page>,
    other_files: Option<&Path>,
) -> Option<(&'static str, String)> {
    if link.contains(':') {
        return None;
    }
    let decoded = percent_decode_str(link).decode_utf8_lossy();
    let (file, anchor) = decoded.split_once('#').unwrap_or((&decoded, ""));
    let path = match file {
        "" => Ok(from.path.clone()),
        _ => files::relative_path(&format!("{}/../{file}", from.path), "the corpus"),
    };
    let path = path.unwrap_or_else(|_| format!("{}/../{file}", from.path));
    let Some(target) = by_path.get(path.as_str()) else {
        let exists = other_files.is_some_and(|root| root.join(&path).exists());
        return (!exists).then(|| ("link", format!("{link} leads to no page")));
    };
    let anchors: Vec<String> = target
        .outline
        .iter()
        .map(|heading| slug(&heading.title))
        .collect();
    (!anchor.is_empty() && !anchors.iter().any(|known| known == anchor)).then(|| {
        (
            "anchor",
            format!(
                "{} has no heading #{anchor}. {}",
                target.id,
                text::suggest(anchor, &anchors)
            ),
        )
    })
}

/// A heading's anchor, as GitHub makes it.
fn slug(title: &str) -> String {
    let kept = title
        .chars()
        .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
