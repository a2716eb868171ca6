//! Narrows a search by front matter.

use crate::error::{Error, Result};
use crate::knowledge::corpus::bundles;
use crate::knowledge::index::fields::FACETS;
use crate::knowledge::index::library::Library;
use crate::{provenance, text};

/// A page that gives this as a value passes the filter whatever is asked.
const ANY: &str = "*";

/// A page must pass every filter that is set.
#[derive(Default)]
pub struct Filters {
    pub kind: Option<String>,
    /// One tag, or several with commas between them.
    pub tag: Option<String>,
    pub repo: Option<String>,
    pub language: Option<String>,
    /// One of ROCm or a DCU filters nothing out, and orders the results instead.
    pub architecture: Option<String>,
    pub symptom: Option<String>,
    pub confidence: Option<String>,
    pub vendor: Option<String>,
    pub corpus: Option<String>,
    pub has_code: bool,
}

impl Filters {
    pub fn is_for_amd(&self) -> bool {
        self.architecture.as_deref().is_some_and(provenance::is_amd)
    }

    /// Whether it asks for something that only a page can be, and no file of source.
    pub fn narrows_pages(&self) -> bool {
        let subjects = [&self.kind, &self.tag, &self.repo, &self.symptom];
        let origins = [&self.confidence, &self.vendor, &self.corpus];
        self.has_code || subjects.iter().chain(&origins).any(|given| given.is_some())
    }

    /// For each page, whether it passes. A value that no page has is an error, not an empty result.
    pub fn apply(&self, library: &Library) -> Result<Vec<bool>> {
        let mut passes = vec![true; library.len()];
        for (filter, given) in [
            ("repo", &self.repo),
            ("language", &self.language),
            ("architecture", &self.architecture),
            ("symptom", &self.symptom),
            ("confidence", &self.confidence),
            ("vendor", &self.vendor),
            ("type", &self.kind),
            ("tag", &self.tag),
        ] {
            let values = match (filter, given.as_deref()) {
                (_, None) | ("vendor", Some("all")) => continue,
                ("architecture", _) if self.is_for_amd() => continue,
                ("type" | "tag", Some(list)) => list.split(',').collect(),
                (_, Some(one)) => vec![one],
            };
            for value in values {
                let mut narrowed = vec![false; library.len()];
                for page in passing(library, filter, value)? {
                    narrowed[page] = passes[page];
                }
                passes = narrowed;
            }
        }
        if let Some(name) = &self.corpus {
            let names = || library.corpora.iter().map(|corpus| &corpus.name);
            let name = (names().find(|known| *known == name))
                .or_else(|| names().find(|known| known.eq_ignore_ascii_case(name)))
                .ok_or_else(|| Error::unknown("corpus", name, names()))?;
            (library.pages()).for_each(|page| passes[page.number] &= page.corpus.name == *name);
        }
        for page in library.pages().take_while(|_| self.has_code) {
            passes[page.number] = passes[page.number] && bundles::has_code(page.entry, page.corpus);
        }
        Ok(passes)
    }
}

fn passing(library: &Library, filter: &str, given: &str) -> Result<impl Iterator<Item = usize>> {
    let values = |filter: &str, test: &dyn Fn(&str) -> bool| {
        let start = format!("{filter}:");
        (library.lookup).terms(FACETS, &start, |term| test(&term[start.len()..]))
    };
    let (spellings, part) = (library.aliases.of_value(given), text::squash(given));
    let is_named = |value: &str| spellings.contains(&text::squash(value));
    let mut found = values(filter, &is_named);
    // The corpora's own scripts take a part of a repository's name, and a language among the tags.
    if filter == "repo" && found.is_empty() && !part.is_empty() {
        found = values(filter, &|value| text::squash(value).contains(&part));
    } else if filter == "language" {
        found.extend(values("tag", &is_named));
    }
    if found.is_empty() {
        let valid = values(filter, &|value| value != ANY);
        let valid = valid.keys().map(|term| &term[filter.len() + 1..]);
        return Err(Error::unknown(filter, given, valid));
    }
    found.extend(values(filter, &|value| value == ANY));
    Ok(found.into_values().flatten())
}
