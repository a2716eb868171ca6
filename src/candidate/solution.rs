//! A solution as SOL-ExecBench and FlashInfer write it: JSON that lists files and names an entry.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Candidate, Entry, Options};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::{files, keys, text};

/// Among a solution's flags, these mark one that is for the C++ files alone, or for the link.
pub const FOR_HOST: &str = "host:";
pub const FOR_LINKER: &str = "link:";

#[derive(Deserialize)]
struct Solution {
    spec: Spec,
    sources: Vec<SolutionFile>,
}

#[derive(Deserialize)]
struct Spec {
    entry_point: String,
    destination_passing_style: Option<bool>,
    compile_options: Option<CompileOptions>,
}

#[derive(Deserialize)]
struct CompileOptions {
    #[serde(default)]
    cflags: Vec<String>,
    #[serde(default = "usual_cuda_flags")]
    cuda_cflags: Vec<String>,
    /// The driver's library, which is SOL-ExecBench's default, is always at hand.
    #[serde(default)]
    ld_flags: Vec<String>,
}

fn usual_cuda_flags() -> Vec<String> {
    vec!["-O3".to_owned(), "--use_fast_math".to_owned()]
}

#[derive(Deserialize)]
struct SolutionFile {
    path: String,
    /// If empty, the file lies beside the solution.
    content: Option<String>,
}

pub fn is_meant(text: &str) -> bool {
    text.trim_start().starts_with('{') && text.contains("\"entry_point\"")
}

/// `folder` is where the JSON lies, if it came from a file. The language is left for the caller to set.
/// The options are those of a solution in C++.
pub fn read(name: &str, json: &str, folder: Option<&Path>, config: &Config) -> Result<Candidate> {
    let Solution { spec, sources } = files::parse_json(name, json)?;
    let fail = |why: String| Error::bad_input(format!("{name}: {why}"));
    let written: serde_json::Value = files::parse_json(name, json)?;
    let checked = keys::unread::<Spec>(&written["spec"])
        .and_then(|_| keys::unread::<CompileOptions>(&written["spec"]["compile_options"]))
        .and_then(|_| keys::check_items::<SolutionFile>(&written, "sources"));
    checked.map_err(|error| error.context(name))?;
    let (main, function) =
        (spec.entry_point.split_once("::")).unwrap_or((&spec.entry_point, "run"));

    let mut all = BTreeMap::new();
    for file in sources {
        let path = PathBuf::from(files::relative_path(&file.path, "the solution")?);
        let content = match (file.content.filter(|content| !content.is_empty()), folder) {
            (Some(content), _) => text::decode(content.as_bytes()),
            (None, Some(folder)) if folder.join(&path).exists() => {
                let beside = config.in_workspace(&folder.join(&path).to_string_lossy())?;
                files::read_code(&beside, config.limits.source_bytes, "source_bytes")?
            }
            (None, _) => String::new(),
        };
        if all.insert(path, content).is_some() {
            return Err(fail(format!("{} is given twice", text::quote(&file.path))));
        }
    }
    let flags = spec.compile_options.map(|own| own.into_flags(name));
    Ok(Candidate {
        name: name.to_owned(),
        options: Options {
            flags: flags.transpose()?.unwrap_or_default(),
            ..Options::default()
        },
        files: all,
        entry: Entry {
            file: files::relative_path(main, "the solution")?.into(),
            function: Some(function.to_owned()),
            returns: Some(spec.destination_passing_style == Some(false)),
            ..Entry::default()
        },
        ..Candidate::default()
    })
}

impl CompileOptions {
    /// As one list, which the history keeps. An extension's build trusts none of them.
    fn into_flags(self, name: &str) -> Result<Vec<String>> {
        let lists = [
            ("", self.cuda_cflags),
            (FOR_HOST, self.cflags),
            (FOR_LINKER, self.ld_flags),
        ];
        let mut flags = Vec::new();
        for (start, list) in lists {
            // PyTorch hands them to a shell, so one item may be several words.
            let words = shlex::split(&list.join(" ")).ok_or_else(|| {
                Error::bad_input(format!(
                    "{name}: a quote in `compile_options` is not closed"
                ))
            })?;
            flags.extend(words.iter().map(|word| format!("{start}{word}")));
        }
        Ok(flags)
    }
}
