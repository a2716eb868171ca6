//! A page's front matter: its keys, their types, and the vocabulary of their values.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::{Document, Report, World};
use crate::error::{Error, Result};
use crate::knowledge::SourceRef;
use crate::text;

pub const VOCABULARY: &str = "data/vocabulary.yaml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "reading a field checks its type")]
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reference {
    title: String,
    url: String,
}

pub fn check(documents: &[Document], world: &World, report: &mut Report) -> Result<()> {
    let (_, yaml) = (world.files.under(VOCABULARY, "yaml").next())
        .ok_or_else(|| Error::bad_input(format!("there is no {VOCABULARY}")))?;
    let vocabulary: IndexMap<String, Vec<String>> =
        serde_saphyr::from_str(&yaml?).map_err(|error| {
            Error::bad_input(format!(
                "{VOCABULARY}: {}",
                text::first_line(&error.to_string())
            ))
        })?;
    let upstream = world.files.manifest("upstream.json")?;
    let repositories: Vec<&str> = (upstream["frameworks"].as_array().into_iter().flatten())
        .filter_map(|repo| repo["id"].as_str())
        .collect();

    for document @ Document { page, .. } in documents {
        for (key, allowed) in &vocabulary {
            for word in page
                .strings(key)
                .iter()
                .filter(|word| !allowed.contains(word))
            {
                let message = format!(
                    "`{word}` is not among the {key} of {VOCABULARY}. {}",
                    text::suggest(word, allowed)
                );
                report.fault(&page.path, "vocabulary", message);
            }
        }
        let faults = match serde_path_to_error::deserialize(Value::from(page.frontmatter.clone())) {
            Ok(front) => rules(document, &front, &repositories),
            Err(error) => vec![error.to_string()],
        };
        faults
            .into_iter()
            .for_each(|fault| report.fault(&page.path, "schema", fault));
    }
    for id in repositories {
        if !documents
            .iter()
            .any(|document| document.page.id == format!("ref-{id}"))
        {
            report.fault(
                "manifests/upstream.json",
                "link",
                format!("{id} has no page ref-{id}"),
            );
        }
    }
    Ok(())
}

fn rules(document: &Document, front: &FrontMatter, repositories: &[&str]) -> Vec<String> {
    let mut faults = Vec::new();
    let mut require = |holds: bool, fault: &str| faults.extend((!holds).then(|| fault.to_owned()));
    require(
        document.page.path.ends_with(&format!("/{}.md", front.id)),
        "the file must be named after the id",
    );
    require(
        !front.references.is_empty() || front.access.is_some(),
        "`references` must cite a source",
    );
    require(
        (front.references.iter())
            .all(|cited| cited.url.starts_with("http") && !cited.title.is_empty()),
        "a reference needs a title and a URL",
    );
    let is_measured = super::figures::has_measurement(&document.text);
    require(
        front.confidence != "verified" || is_measured,
        "a verified page must give a probe's figure",
    );
    require(
        front.evidence_level != "measured" || is_measured,
        "a measured page must give a probe's figure",
    );
    for cited in front.source_refs.iter().flatten() {
        let id = &cited.source_id;
        require(
            repositories.contains(&id.as_str()),
            &format!("source_refs: {id} is not in the repository map"),
        );
        require(
            cited.anchor.is_none() || cited.lines().is_some(),
            &format!(
                "source_refs: the anchor in {} must be like L10-L40",
                cited.path
            ),
        );
    }
    faults
}
