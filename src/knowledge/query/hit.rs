//! One result of a query: a page, or a file of the user's own source.

use serde::Serialize;

use crate::provenance::Provenance;

#[derive(Serialize)]
pub struct Hit {
    pub id: String,
    /// For a file of local source, its repository.
    pub corpus: String,
    pub path: String,
    pub title: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub score: f32,
    pub snippet: String,
    /// The heading to pass to `get_page`.
    pub section: Option<String>,
    /// The same pull request in other corpora, or the same section in other files.
    pub also_in: Vec<String>,
    /// For a file of local source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(flatten)]
    pub provenance: Provenance,
}
