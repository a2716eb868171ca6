//! `warpsmith validate`: checks a corpus against itself, and ours against everything it speaks of.

mod examples;
mod figures;
mod generated;
mod links;
mod mounted;
mod schema;
mod source;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::Serialize;

use self::source::Files;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::hardware::{self, Device};
use crate::knowledge::Page;
use crate::knowledge::measurements::{self, PROBE_PREFIX, Record};
use crate::routing::{self, Names, Tree};
use crate::task::Task;
use crate::{files, lab};

pub struct Options<'a> {
    /// `None` is the corpus inside the program.
    pub folder: Option<&'a Path>,
    /// Rewrite figures and generated blocks that are out of date.
    pub fix: bool,
    /// By default only our own format promises that its examples compile.
    pub compile: Option<bool>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub ok: bool,
    pub pages: usize,
    pub bundles: usize,
    pub ledgers: usize,
    pub trees: usize,
    pub figures: usize,
    pub examples: usize,
    pub excerpts: usize,
    pub errors: Vec<Fault>,
    /// What was left out, and why.
    pub not_checked: Vec<String>,
    pub fixed: Vec<String>,
}

#[derive(Serialize)]
pub struct Fault {
    pub path: String,
    pub line: Option<usize>,
    pub check: &'static str,
    pub message: String,
}

/// A page with the text of its file, in which faults are placed.
struct Document {
    page: Page,
    text: String,
}

/// What the pages may speak of.
struct World<'a> {
    files: &'a Files,
    trees: Vec<Tree>,
    records: Vec<Record>,
    hardware: serde_json::Value,
}

pub fn run(config: &Config, lab: &lab::Lab, options: &Options, task: &Task) -> Result<Report> {
    let files = Files::open(options.folder, config)?;
    if options.fix && options.folder.is_none() {
        return Err(Error::bad_input(
            "--fix rewrites files, so it needs a folder",
        ));
    }
    let mut report = Report::default();
    let documents = read_pages(&files, &mut report);
    links::check(&documents, &files, &mut report);
    match files.foreign_root() {
        Some(root) => mounted::check(root, &documents, config, &mut report)?,
        None => check_own(&files, &documents, options.fix, &mut report)?,
    }
    match (options.compile, files.foreign_root()) {
        (None, Some(_)) => report.not_checked.push(
            "its CUDA blocks, which such corpora leave as fragments; --compile tries them"
                .to_owned(),
        ),
        (compile, _) => examples::check(
            config,
            lab,
            &documents,
            &files,
            compile != Some(false),
            &mut report,
            task,
        )?,
    }
    report.ok = report.errors.is_empty();
    Ok(report)
}

fn check_own(files: &Files, documents: &[Document], fix: bool, report: &mut Report) -> Result<()> {
    let lanes = files.manifest("registry_kernels.json")?["kernels"].take();
    let lanes: HashSet<&str> = (lanes.as_array().into_iter().flatten())
        .filter_map(|lane| lane["name"].as_str())
        .collect();
    let world = World {
        trees: read_trees(files, documents, &lanes, report),
        records: read_records(files, &lanes, report),
        hardware: files.manifest("hardware.json")?,
        files,
    };
    for document in documents {
        let mut findings = Report::default();
        let current = generated::refresh(document, &world, &mut findings);
        let current = figures::refresh(document, &current, &world, &mut findings);
        report.figures += findings.figures;
        if fix && current != document.text {
            let page = files.on_disk(&document.page.path);
            files::publish(&page, current.as_bytes(), files::Audience::Anyone)?;
            report.fixed.push(document.page.path.clone());
            findings.errors.retain(|fault| fault.check != STALE);
        }
        report.errors.append(&mut findings.errors);
    }
    schema::check(documents, &world, report)
}

/// The check whose faults `--fix` mends.
const STALE: &str = "stale";

impl Report {
    pub fn text(&self) -> String {
        let mut out = String::new();
        for Fault {
            path,
            line,
            check,
            message,
        } in &self.errors
        {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            out += &format!("{path}{line}: {check}: {message}\n");
        }
        out.extend(self.fixed.iter().map(|path| format!("rewrote {path}\n")));
        out.extend(
            self.not_checked
                .iter()
                .map(|what| format!("not checked: {what}\n")),
        );
        let counts = [
            (self.pages, "page"),
            (self.bundles, "bundle"),
            (self.ledgers, "ledger"),
            (self.trees, "tree"),
            (self.figures, "figure"),
            (self.examples, "compiled example"),
            (self.excerpts, "excerpt"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let counts: Vec<String> = counts
            .map(|(count, noun)| crate::markdown::count(count, noun))
            .collect();
        let verdict = match self.errors.len() {
            0 => "ok".to_owned(),
            errors => crate::markdown::count(errors, "error"),
        };
        out + &format!("{verdict}: {}", counts.join(", "))
    }

    fn fault(&mut self, path: &str, check: &'static str, message: impl Into<String>) {
        let (path, message) = (path.to_owned(), message.into());
        self.errors.push(Fault {
            path,
            line: None,
            check,
            message,
        });
    }

    /// `before` is the file's text up to the fault.
    fn fault_after(
        &mut self,
        document: &Document,
        before: &str,
        check: &'static str,
        message: impl Into<String>,
    ) {
        self.errors.push(Fault {
            path: document.page.path.clone(),
            line: Some(before.matches('\n').count() + 1),
            check,
            message: message.into(),
        });
    }
}

impl Document {
    /// The file's text up to a byte of the body.
    fn before(&self, offset: usize) -> &str {
        &self.text[..self.text.len() - self.page.body.len() + offset]
    }
}

fn read_pages(files: &Files, report: &mut Report) -> Vec<Document> {
    let mut documents = Vec::new();
    let mut first_with: HashMap<String, String> = HashMap::new();
    for (path, text) in files
        .under("wiki", "md")
        .chain(files.under("sources", "md"))
    {
        match text.and_then(|text| Ok((Page::parse(&path, &text)?, text))) {
            Ok((page, text)) => {
                if let Some(other) = first_with.insert(page.id.clone(), path.clone()) {
                    report.fault(
                        &path,
                        "id",
                        format!("duplicate id {}, which {other} has too", page.id),
                    );
                }
                documents.push(Document { page, text });
            }
            Err(error) => report.fault(&path, "schema", error.message),
        }
    }
    report.pages = documents.len();
    documents
}

fn read_trees(
    files: &Files,
    documents: &[Document],
    lanes: &HashSet<&str>,
    report: &mut Report,
) -> Vec<Tree> {
    let devices = hardware::catalog().devices.iter().map(Device::listed);
    let names = Names {
        pages: documents
            .iter()
            .map(|document| document.page.id.as_str())
            .collect(),
        lanes: lanes.clone(),
        problems: lab::problem::bundled_names().into_iter().collect(),
        devices: devices
            .map(|device| routing::Target::of(Some(device)).facts())
            .collect(),
    };
    let mut trees = Vec::new();
    for (path, yaml) in files.under("routing", "yaml") {
        match yaml
            .map_err(|error| error.message)
            .and_then(|yaml| Tree::parse(&yaml))
        {
            Ok(tree) => {
                for fault in routing::check(&tree, &names)
                    .into_iter()
                    .chain(generated::lacking(&tree, documents))
                {
                    report.fault(&path, "tree", fault);
                }
                trees.push(tree);
            }
            Err(why) => report.fault(&path, "tree", why),
        }
    }
    report.trees = trees.len();
    trees
}

fn read_records(files: &Files, lanes: &HashSet<&str>, report: &mut Report) -> Vec<Record> {
    let mut records = Vec::new();
    for (path, json) in files.under(measurements::FOLDER, "json") {
        match json.and_then(|json| Record::parse("the record", &json)) {
            Ok(record) => {
                let probes = lanes
                    .iter()
                    .filter_map(|lane| lane.strip_prefix(PROBE_PREFIX));
                for probe in probes.filter(|probe| !record.probes.contains_key(*probe)) {
                    report.fault(
                        &path,
                        "figure",
                        format!("{PROBE_PREFIX}{probe} was never recorded"),
                    );
                }
                records.push(record);
            }
            Err(error) => report.fault(&path, "figure", error.message),
        }
    }
    records
}
