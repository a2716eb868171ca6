//! A page's front matter: its keys, their types, and the vocabulary of their values.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::contents::Document;
use super::files::{Files, VOCABULARY, column};
use super::findings::{Findings, Place};
use crate::error::{Error, Result};
use crate::knowledge::SourceRef;
use crate::{embedded, text};

const REQUIRED: [&str; 11] = [
    "id",
    "title",
    "type",
    "summary",
    "vendor",
    "architectures",
    "languages",
    "tags",
    "confidence",
    "evidence_level",
    "references",
];

/// Every field has a default, so that each key can be read, and found at fault, by itself.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FrontMatter {
    id: String,
    title: String,
    #[serde(rename = "type")]
    kind: String,
    summary: String,
    vendor: String,
    architectures: Vec<String>,
    languages: Vec<String>,
    tags: Vec<String>,
    confidence: String,
    evidence_level: String,
    references: Vec<Reference>,
    symptoms: Option<Vec<String>>,
    aliases: Option<Vec<String>>,
    signs: Option<Vec<String>>,
    related: Option<Vec<String>>,
    source_refs: Option<Vec<SourceRef>>,
    operator: Option<String>,
    repo: Option<String>,
    url: Option<String>,
    commit: Option<String>,
    license: Option<String>,
    access: Option<String>,
    imported_path: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Reference {
    title: String,
    url: String,
}

pub fn check(documents: &[Document], files: &Files, found: &mut Findings) -> Result<()> {
    let (_, yaml) = (files.under(VOCABULARY, "yaml").next())
        .ok_or_else(|| Error::bad_input(format!("there is no {VOCABULARY}")))?;
    let vocabulary: IndexMap<String, Vec<String>> = serde_saphyr::from_str(&yaml?)
        .map_err(|why| Error::bad_input(text::first_line(&why.to_string())).context(VOCABULARY))?;
    let upstream = files.manifest("upstream.json", embedded::UPSTREAM)?;
    let repositories = column(&upstream["frameworks"], "id");

    for document @ Document { page, .. } in documents {
        for (key, allowed) in &vocabulary {
            for word in page.strings(key).iter().filter(|it| !allowed.contains(it)) {
                let hint = text::suggest(word, allowed);
                let fault = format!("`{word}` is not among the {key} of {VOCABULARY}. {hint}");
                found.add(Place::file(&page.path), "vocabulary", [fault]);
            }
        }
        let mut faults = wrong_keys(&page.frontmatter);
        if faults.is_empty() {
            let front = serde_json::from_value(page.frontmatter.clone().into());
            faults = broken_rules(document, &front.map_err(Error::internal)?, &repositories);
        }
        found.add(Place::file(&page.path), "schema", faults);
    }
    let has_page = |id: &String| documents.iter().any(|it| it.page.id == format!("ref-{id}"));
    let pageless = repositories.iter().filter(|id| !has_page(id));
    let faults = pageless.map(|id| format!("{id} has no page ref-{id}"));
    found.add(Place::file("manifests/upstream.json"), "link", faults);
    Ok(())
}

/// The keys that are unknown, of the wrong type, or missing.
fn wrong_keys(front: &Map<String, Value>) -> Vec<String> {
    let errors = front.iter().filter_map(|(key, value)| {
        serde_path_to_error::deserialize::<_, FrontMatter>(json!({key: value})).err()
    });
    let mut faults = Vec::from_iter(errors.map(|error| error.to_string()));
    let missing = Vec::from_iter(REQUIRED.into_iter().filter(|key| !front.contains_key(*key)));
    if !missing.is_empty() {
        faults.push(format!("the front matter lacks `{}`", missing.join("`, `")));
    }
    faults
}

fn broken_rules(document: &Document, front: &FrontMatter, repositories: &[String]) -> Vec<String> {
    let mut faults = Vec::new();
    let mut require = |holds: bool, fault: &str| faults.extend((!holds).then(|| fault.to_owned()));
    let is_named = document.page.path.ends_with(&format!("/{}.md", front.id));
    require(is_named, "the file must be named after the id");
    let cites = !front.references.is_empty() || front.access.is_some();
    require(cites, "`references` must cite a source");
    let is_whole = |cited: &Reference| cited.url.starts_with("http") && !cited.title.is_empty();
    let are_whole = front.references.iter().all(is_whole);
    require(are_whole, "a reference needs a title and a URL");
    for (given, claim) in [
        (&front.confidence, "verified"),
        (&front.evidence_level, "measured"),
    ] {
        let holds = given != claim || super::figures::has_measurement(&document.text);
        require(holds, &format!("a {claim} page must give a probe's figure"));
    }
    for cited in front.source_refs.iter().flatten() {
        let (id, path) = (&cited.source_id, &cited.path);
        let unknown = format!("source_refs: {id} is not in the repository map");
        require(repositories.contains(id), &unknown);
        let malformed = format!("source_refs: the anchor in {path} must be like L10-L40");
        require(
            cited.anchor.is_none() || cited.lines().is_some(),
            &malformed,
        );
    }
    faults
}
