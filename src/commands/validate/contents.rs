//! Reads what a corpus holds: its pages, and the data that ours speak of.

use std::collections::HashMap;

use super::files::{Files, column};
use super::findings::{Findings, Place};
use crate::embedded;
use crate::embedded::PROBE_PREFIX;
use crate::error::Result;
use crate::knowledge::Page;
use crate::knowledge::measurements::{self, Record};
use crate::routing::Tree;

/// A page with the whole text of its file.
pub struct Document {
    pub page: Page,
    pub text: String,
}

/// What figures and generated blocks are made from.
pub struct Data {
    /// Each with the path of its file.
    pub trees: Vec<(String, Tree)>,
    pub records: Vec<Record>,
    pub hardware: serde_json::Value,
    pub lanes: Vec<String>,
}

impl Document {
    /// The line on which a byte of the page's body lies.
    pub fn place(&self, offset: usize) -> Place<'_> {
        let body = self.text.len() - self.page.body.len();
        Place::line(&self.page, &self.text, body + offset)
    }
}

pub fn read_pages(files: &Files, found: &mut Findings) -> Vec<Document> {
    let (mut documents, mut paths) = (Vec::new(), HashMap::new());
    for (path, text) in (files.under("wiki", "md")).chain(files.under("sources", "md")) {
        match text.and_then(|text| Ok((Page::parse(&path, &text)?, text))) {
            Ok((page, text)) => {
                let twin = paths.insert(page.id.clone(), path.clone());
                let fault =
                    twin.map(|twin| format!("duplicate id {}, which {twin} has too", page.id));
                found.add(Place::file(&path), "id", fault);
                documents.push(Document { page, text });
            }
            Err(error) => found.add(Place::file(&path), "schema", [error.message]),
        }
    }
    found.pages = documents.len();
    documents
}

pub fn read_data(files: &Files, found: &mut Findings) -> Result<Data> {
    let registry = files.manifest("registry_kernels.json", embedded::REGISTRY)?;
    let mut data = Data {
        trees: Vec::new(),
        records: Vec::new(),
        hardware: files.manifest("hardware.json", embedded::HARDWARE)?,
        lanes: column(&registry["kernels"], "name"),
    };
    for (path, yaml) in files.under("routing", "yaml") {
        let yaml = yaml.map_err(|error| error.message);
        match yaml.and_then(|yaml| Tree::parse(&yaml)) {
            Ok(tree) => data.trees.push((path, tree)),
            Err(why) => found.add(Place::file(&path), "tree", [why]),
        }
    }
    found.trees = data.trees.len();
    for (path, json) in files.under(measurements::FOLDER, "json") {
        match json.and_then(|json| crate::files::parse_json::<Record>("the record", &json)) {
            Ok(record) => data.records.push(record),
            Err(error) => found.add(Place::file(&path), "figure", [error.message]),
        }
    }
    let probes = (data.lanes.iter()).filter_map(|lane| lane.strip_prefix(PROBE_PREFIX));
    let lacks = |probe: &&str| !(data.records.iter()).any(|one| one.probes.contains_key(*probe));
    let absent = probes.filter(lacks);
    let faults = absent.map(|probe| format!("{PROBE_PREFIX}{probe} was never recorded"));
    found.add(Place::file(measurements::FOLDER), "figure", faults);
    Ok(data)
}
