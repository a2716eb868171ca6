//! The candidate ledgers, `candidates/*.yaml`: which pull requests a corpus took in, and why.

use serde::Serialize;
use serde_json::{Map, Value};

use super::entry::{Class, Entry};
use super::reader::Corpus;
use super::yaml;
use crate::error::{Error, Result};
use crate::text;

pub const FOLDER: &str = "candidates";

#[derive(Default)]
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
    path: String,
}

impl Ledger {
    pub fn parse(yaml: &str) -> Result<Self> {
        const NO_ROWS: &str = "a ledger must have a list of rows under `prs`";
        let Value::Object(mut head) = yaml::parse(yaml).map_err(Error::bad_input)? else {
            return Err(Error::bad_input("a ledger must be a map"));
        };
        let rows = match (head.shift_remove("prs")).or_else(|| head.shift_remove("candidates")) {
            Some(Value::Array(rows)) => rows,
            Some(Value::Null) => Vec::new(),
            _ => return Err(Error::bad_input(NO_ROWS)),
        };
        Ok(Self { head, rows })
    }
}

pub fn field(row: &Value, keys: &[&str]) -> Option<String> {
    (keys.iter()).find_map(|key| yaml::strings(row.get(key)).pop())
}

/// The paths of a corpus's ledgers.
pub fn paths(corpus: &Corpus) -> Vec<String> {
    let folder = (corpus.root.iter()).flat_map(|root| root.join(FOLDER).read_dir());
    let names = (folder.flatten().flatten()).flat_map(|file| file.file_name().into_string());
    let ledgers = names.filter(|name| name.ends_with(".yaml") || name.ends_with(".yml"));
    let mut paths: Vec<String> = ledgers.map(|name| format!("{FOLDER}/{name}")).collect();
    paths.sort();
    paths
}

/// The row of a pull request's page. A ledger that cannot be read has none; `validate` says why.
pub fn decision(entry: &Entry, corpus: &Corpus) -> Option<Decision> {
    let (keys, change) = match entry.pr {
        _ if entry.class != Class::PullRequest => return None,
        Some(number) => (&["number", "pr"][..], number.to_string()),
        None => (&["commit"][..], entry.commit.clone()?),
    };
    let repo = entry.repo.as_deref().unwrap_or_default();
    // A ledger that is named after the page's folder is of its repository, whatever it says.
    let own_name = FOLDER.to_owned() + &text::squash(entry.path.rsplit('/').nth(1)?);
    let is_own = |path: &String| text::squash(path.trim_end_matches(".yaml")) == own_name;
    let mut paths = paths(corpus);
    paths.sort_by_key(|path| !is_own(path));
    paths.into_iter().find_map(|path| {
        let (content, is_own) = (corpus.large_text(&path).ok()?, is_own(&path));
        // Parsing one takes a tenth of a second, and most are of other repositories.
        let may_hold = content.contains(&change)
            && (is_own || content.to_lowercase().contains(&repo.to_lowercase()));
        let ledger = Ledger::parse(may_hold.then_some(&content)?).ok()?;
        let row = ledger.rows.iter().find(|row| {
            let of = field(row, &["repo"]).or_else(|| yaml::strings(ledger.head.get("repo")).pop());
            field(row, keys).as_ref() == Some(&change)
                && (is_own || of.is_some_and(|of| of.eq_ignore_ascii_case(repo)))
        })?;
        Some(Decision {
            decision: field(row, &["decision"]),
            reason: field(row, &["reason"]),
            path,
        })
    })
}
