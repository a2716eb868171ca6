//! The candidate ledgers, `candidates/*.yaml`: which pull requests a corpus took in, and why.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::knowledge::Class;
use crate::knowledge::Corpus;
use crate::knowledge::Located;
use crate::knowledge::corpus::yaml;
use crate::text;

pub const FOLDER: &str = "candidates";

pub struct Ledger {
    /// Everything but the rows.
    pub head: Map<String, Value>,
    pub rows: Vec<Value>,
}

#[derive(Serialize)]
pub struct Decision {
    pub decision: Option<String>,
    pub reason: Option<String>,
    /// The ledger's path.
    pub path: String,
}

impl Ledger {
    pub fn parse(yaml: &str) -> Result<Self> {
        let Value::Object(mut head) = yaml::parse(yaml).map_err(Error::bad_input)? else {
            return Err(Error::bad_input("a ledger must be a map"));
        };
        match head
            .shift_remove("prs")
            .or_else(|| head.shift_remove("candidates"))
        {
            Some(Value::Array(rows)) => Ok(Self { head, rows }),
            Some(Value::Null) => Ok(Self {
                head,
                rows: Vec::new(),
            }),
            _ => Err(Error::bad_input(
                "a ledger must have a list of rows under `prs`",
            )),
        }
    }
}

pub fn field(row: &Value, keys: &[&str]) -> Option<String> {
    keys.iter()
        .find_map(|key| yaml::strings(row.get(key)).pop())
}

/// The paths of a corpus's ledgers.
pub fn paths(corpus: &Corpus) -> Vec<String> {
    let files = corpus
        .root
        .iter()
        .flat_map(|root| std::fs::read_dir(root.join(FOLDER)))
        .flatten()
        .flatten();
    let names = files.filter_map(|file| file.file_name().into_string().ok());
    let mut paths: Vec<String> = (names
        .filter(|name| name.ends_with(".yaml") || name.ends_with(".yml")))
    .map(|name| format!("{FOLDER}/{name}"))
    .collect();
    paths.sort();
    paths
}

/// The row of a pull request's page. A ledger that cannot be read has none; `validate` says why.
pub fn decision(page: &Located) -> Option<Decision> {
    let entry = Some(page.entry).filter(|entry| entry.class == Class::PullRequest)?;
    let folder = text::squash(entry.path.rsplit('/').nth(1).unwrap_or_default());
    let number = entry.pr.map(|number| number.to_string());
    let is_named_after =
        |path: &String| text::squash(path.trim_end_matches(".yaml")) == format!("{FOLDER}{folder}");
    let mut paths = paths(page.corpus);
    paths.sort_by_key(|path| !is_named_after(path));
    paths.into_iter().find_map(|path| {
        let content = page.corpus.large_text(&path).ok()?;
        // Parsing one takes a tenth of a second, and most are of other repositories.
        let repo = entry.repo.as_deref().unwrap_or_default();
        let may_hold = content.contains(number.as_ref().or(entry.commit.as_ref())?)
            && (is_named_after(&path) || content.to_lowercase().contains(&repo.to_lowercase()));
        let ledger = Ledger::parse(may_hold.then_some(&content)?).ok()?;
        let is_its_row = |row: &&Value| {
            let of = field(row, &["repo"]).or_else(|| yaml::strings(ledger.head.get("repo")).pop());
            let same_change = match &number {
                Some(_) => field(row, &["number", "pr"]) == number,
                None => field(row, &["commit"]) == entry.commit,
            };
            same_change
                && (is_named_after(&path) || of.is_some_and(|of| of.eq_ignore_ascii_case(repo)))
        };
        let row = ledger.rows.iter().find(is_its_row)?;
        Some(Decision {
            decision: field(row, &["decision"]),
            reason: field(row, &["reason"]),
            path,
        })
    })
}
