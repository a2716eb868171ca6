//! Opens a page, and picks the text that a reader asked for.

use std::sync::Arc;

use super::corpus::bundles::Bundle;
use super::corpus::page::Page;
use super::corpus::yaml;
use super::index::library::{Library, Located};
use crate::error::{Error, Result};
use crate::markdown;

pub struct Wanted<'a> {
    /// It may end in `#SECTION`.
    pub id: &'a str,
    pub section: Option<&'a str>,
    /// A file of the page's bundle, or `.` for the list of them.
    pub file: Option<&'a str>,
    pub frontmatter_only: bool,
    /// Follow the body with every text file of the bundle.
    pub include_code: bool,
}

pub struct Opened<'a> {
    pub located: Located<'a>,
    /// What opens the same text again.
    pub id: String,
    /// Where the text starts, in a file of a manual.
    pub anchor: Option<String>,
    pub page: Arc<Page>,
    pub bundle: Option<Bundle>,
    /// The full names of what was asked for.
    pub section: Option<String>,
    pub file: Option<String>,
    pub text: String,
}

pub fn open<'a>(library: &'a Library, wanted: &Wanted) -> Result<Opened<'a>> {
    let (located, anchor) = find(library, wanted.id.trim())?;
    let Located { entry, corpus, .. } = located;
    // A manual's file is found by way of its first section, but is then read whole.
    let is_named = (wanted.id.trim().to_lowercase()).ends_with(&entry.id.to_lowercase());
    let mut start = entry.anchor().filter(|_| is_named).map(str::to_owned);
    let page = located.read_at(start.as_deref())?;
    let bundle = Bundle::of(entry, corpus);
    let (mut section, mut file) = (None, wanted.file.map(str::to_owned));
    let text = match (wanted.section.or(anchor), wanted.file, &bundle) {
        (Some(_), Some(_), _) => {
            return Err(Error::bad_input("give `section` or `file`, not both"));
        }
        (Some(name), None, _) => {
            let (heading, range) = page.section(name)?;
            // Headings repeat in a manual, and anchors do not.
            start = heading.anchor.clone();
            section = Some(start.clone().unwrap_or_else(|| heading.title.clone()));
            page.body[range].to_owned()
        }
        (None, Some("."), Some(bundle)) => bundle.listing(),
        (None, Some(name), Some(bundle)) => {
            let found = bundle.find(name)?;
            file = Some(found.path.clone());
            bundle.text(found, corpus)?
        }
        (None, Some(_), None) => {
            let why = match entry.bundle(corpus) {
                Some(folder) => format!("'s bundle, {folder}, is not in this copy of the corpus"),
                None => " has no bundle".to_owned(),
            };
            return Err(Error::bad_input(entry.id.clone() + &why));
        }
        _ if wanted.frontmatter_only => yaml::write(&page.frontmatter),
        (None, None, Some(bundle)) if wanted.include_code => {
            let files = bundle.files.iter().filter_map(|file| {
                let code = markdown::fence("", &bundle.text(file, corpus).ok()?);
                Some(format!("\n## {}\n\n{code}", file.path))
            });
            page.body.clone() + &files.collect::<String>()
        }
        _ => page.body.clone(),
    };
    Ok(Opened {
        id: match corpus.is_manual {
            true => format!("{}:{}", corpus.name, page.id),
            false => located.handle(),
        },
        anchor: start,
        located,
        page,
        bundle,
        section,
        file,
        text,
    })
}

/// A page, and the section that its id goes on to name. Both a path and a heading may hold a `#`.
fn find<'a, 'b>(library: &'a Library, id: &'b str) -> Result<(Located<'a>, Option<&'b str>)> {
    let at = |(page, section): (&str, &'b str)| Ok((library.find(page.trim())?, Some(section)));
    match (
        library.find(id),
        id.split_once('#').zip(id.rsplit_once('#')),
    ) {
        (Err(_), Some((first, last))) if first != last => at(last).or_else(|_| at(first)),
        (Err(_), Some((only, _))) => at(only),
        (found, _) => Ok((found?, None)),
    }
}
