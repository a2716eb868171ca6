//! Narrows a search by front matter.

use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::knowledge::Library;
use crate::knowledge::corpus::bundles;
use crate::knowledge::evidence;
use crate::text;

/// A page must pass every filter that is set.
#[derive(Default)]
pub struct Filters<'a> {
    pub kind: Option<&'a str>,
    /// One tag, or several with commas between them.
    pub tag: Option<&'a str>,
    pub repo: Option<&'a str>,
    pub language: Option<&'a str>,
    /// One of ROCm or a DCU filters nothing out, and orders the results instead.
    pub architecture: Option<&'a str>,
    pub symptom: Option<&'a str>,
    pub confidence: Option<&'a str>,
    pub vendor: Option<&'a str>,
    pub corpus: Option<&'a str>,
    pub has_code: bool,
}

impl Filters<'_> {
    pub fn is_for_amd(&self) -> bool {
        self.architecture.is_some_and(evidence::is_amd)
    }

    /// Whether it asks for something that only a page can be.
    pub fn narrows_pages(&self) -> bool {
        let named = [
            self.kind,
            self.tag,
            self.repo,
            self.symptom,
            self.confidence,
            self.vendor,
            self.corpus,
        ];
        named.iter().any(Option::is_some) || self.has_code
    }

    /// For each page, whether it passes. A value that no page has is an error, not an empty result.
    pub fn apply(&self, library: &Library) -> Result<Vec<bool>> {
        let lists = [("type", self.kind), ("tag", self.tag)].into_iter();
        let lists = lists.flat_map(|(filter, list)| {
            list.into_iter()
                .flat_map(|list| list.split(','))
                .map(move |one| (filter, Some(one)))
        });
        let filters = [
            ("repo", self.repo),
            ("language", self.language),
            (
                "architecture",
                self.architecture.filter(|_| !self.is_for_amd()),
            ),
            ("symptom", self.symptom),
            ("confidence", self.confidence),
            ("vendor", self.vendor.filter(|vendor| *vendor != "all")),
        ];
        let mut passes = vec![true; library.len()];
        for (filter, given) in filters.into_iter().chain(lists) {
            if let Some(given) = given {
                let listed = passing(library, filter, given)?;
                passes
                    .iter_mut()
                    .zip(listed)
                    .for_each(|(pass, listed)| *pass &= listed);
            }
        }
        if let Some(name) = self.corpus {
            let names = || library.corpora.iter().map(|corpus| &corpus.name);
            let name = (names().find(|known| *known == name))
                .or_else(|| names().find(|known| known.eq_ignore_ascii_case(name)))
                .ok_or_else(|| Error::unknown("corpus", name, names()))?;
            library
                .pages()
                .for_each(|page| passes[page.number] &= page.corpus.name == *name);
        }
        if self.has_code {
            library.pages().for_each(|page| {
                passes[page.number] = passes[page.number] && bundles::has_code(&page)
            });
        }
        Ok(passes)
    }
}

fn passing(library: &Library, filter: &str, given: &str) -> Result<Vec<bool>> {
    let (spellings, part) = (library.aliases.spellings(given), text::squash(given));
    let is_named = |value: &str, _: &str| spellings.iter().any(|spelling| spelling == value);
    let mut listed = vec![false; library.len()];
    library.with_facet(filter, is_named, |page| listed[page] = true);
    match filter {
        // The corpora's own scripts take a part of a repository's name, and a language among the tags.
        "repo" if !listed.contains(&true) && !part.is_empty() => library.with_facet(
            filter,
            |value, _| value.contains(&part),
            |page| listed[page] = true,
        ),
        "language" => library.with_facet("tag", is_named, |page| listed[page] = true),
        _ => {}
    }
    if !listed.contains(&true) {
        let mut valid = BTreeSet::new();
        library.with_facet(
            filter,
            |_, written| valid.insert(written.to_owned()),
            |_| {},
        );
        return Err(Error::unknown(
            filter,
            given,
            valid.iter().filter(|value| *value != "*"),
        ));
    }
    library.with_facet(
        filter,
        |_, written| written == "*",
        |page| listed[page] = true,
    );
    Ok(listed)
}
