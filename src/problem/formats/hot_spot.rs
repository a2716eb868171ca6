//! A call that a model made, which `profile_model` has stored as a problem that is only code.
//!
//! The history names these, so they are data and not a cache. Each carries the code that reads its record.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::context::{Context, Sizes};
use super::python_code;
use crate::candidate::Candidate;
use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::problem::{Problem, Statement};
use crate::{embedded, files, text};

const FORMAT: u32 = 1;
const FOLDER: &str = "hot-spots";
/// Where its own files lie, under the model's folder.
const PACKAGE: &str = "warpsmith_problem";
const READERS: [&str; 3] = ["calls.py", "layouts.py", "recorded.py"];
const DIGEST_LENGTH: usize = 8;
const MOST_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct HotSpot {
    pub description: String,
    pub pages: Vec<String>,
    /// The texts of `problem.py` and `recorded.json`.
    pub reference: String,
    pub record: String,
    pub starter: String,
    pub shapes: Vec<Sizes>,
    /// What an exported package needs to take the call's place.
    pub replaces: Value,
    /// The model's folder, and its files by their whole paths, if the call runs their code.
    pub folder: Option<PathBuf>,
    pub model_files: BTreeMap<PathBuf, String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    readers: BTreeMap<String, String>,
    #[serde(flatten)]
    hot_spot: HotSpot,
}

impl HotSpot {
    /// Returns its name, which ends in a digest of all that it holds.
    pub fn store(self, target: &str, config: &Config) -> Result<String> {
        let reader = |name: &str| (name.to_owned(), embedded::package_file(name).to_owned());
        let stored = Stored {
            format: FORMAT,
            readers: READERS.map(reader).into(),
            hot_spot: self,
        };
        let json = serde_json::to_vec(&stored).map_err(Error::internal)?;
        let plain = target.replace(|own: char| !own.is_ascii_alphanumeric(), "_");
        let digest = &text::digest([&json])[..DIGEST_LENGTH];
        let name = format!("{}-{digest}", text::prefix(&plain, 80));
        let (folder, path) = (config.data.join(FOLDER), file_of(&name, config));
        std::fs::create_dir_all(&folder).at(&folder)?;
        files::write_atomically(&path, &json).map(|()| name)
    }
}

pub fn read(statement: &Statement, context: &Context) -> Option<Result<Problem>> {
    let name = statement.problem.as_deref()?;
    let (target, digest) = name.rsplit_once('-')?;
    let is_name = digest.len() == DIGEST_LENGTH
        && digest.bytes().all(|own| own.is_ascii_hexdigit())
        && text::is_identifier(&format!("_{target}"));
    match is_name.then(|| file_of(name, context.config))? {
        path if path.exists() => Some(problem(name, digest, &path, statement, context)),
        _ if context.config.in_workspace(name).is_ok() => None,
        _ => Some(Err(Error::bad_input(format!(
            "unknown problem {name}: profile_model prints the names of a model's problems"
        )))),
    }
}

fn problem(
    name: &str,
    digest: &str,
    path: &Path,
    statement: &Statement,
    context: &Context,
) -> Result<Problem> {
    if statement.reference.is_some() {
        return Err(Error::bad_input(format!(
            "{name} is a hot spot, whose reference is the model's own code: leave out `reference`"
        )));
    }
    let json = files::read_text(path, MOST_BYTES, "output_bytes")?;
    let Stored {
        format,
        readers,
        hot_spot,
    } = files::parse_json(name, &json)?;
    if format != FORMAT {
        return Err(Error::unavailable(format!(
            "{name} was stored by a newer Warpsmith, in format {format}: upgrade, or run profile_model again"
        )));
    }
    let (python, place) = (context.languages.python.about(), Path::new(PACKAGE));
    let mut code = Candidate::of_one_file(
        name,
        python.name,
        place.join("problem.py"),
        hot_spot.reference,
    );
    let own = readers
        .into_iter()
        .chain([("recorded.json".to_owned(), hot_spot.record)]);
    code.files
        .extend(own.map(|(name, text)| (place.join(name), text)));
    code.files.extend(hot_spot.model_files);
    code.folder = hot_spot.folder;

    let shapes = match statement.shapes.as_slice() {
        [] => hot_spot.shapes,
        written => python_code::sizes(written)?,
    };
    let mut problem = python_code::problem(name, code, &shapes, context)?;
    problem.definition.description = Some(hot_spot.description);
    problem.definition.pages = hot_spot.pages;
    let starter = Candidate::of_one_file(name, python.name, python.main_file, hot_spot.starter);
    Ok(Problem {
        version: digest.to_owned(),
        replaces: Some(hot_spot.replaces),
        starters: vec![starter],
        ..problem
    })
}

fn file_of(name: &str, config: &Config) -> PathBuf {
    config.data.join(FOLDER).join(format!("{name}.json"))
}
