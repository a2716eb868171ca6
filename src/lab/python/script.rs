//! The files of a Python program: one text, a file with the modules beside it, or a solution as
//! SOL-ExecBench and FlashInfer write them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::error::{Error, Result};
use crate::lab::Source;
use crate::{files, keys, text};

const MAIN: &str = "kernel.py";
const MOST_FILES: usize = 64;

/// What a `Source` in Python has besides its text.
#[derive(Clone, Serialize, Deserialize)]
pub struct Script {
    /// Where the text goes among the other files.
    pub main: String,
    pub others: BTreeMap<String, String>,
    /// The folder that the files came from.
    pub origin: Option<PathBuf>,
    /// What a solution declares: its function, and whether that returns its outputs.
    pub entry: Option<String>,
    pub returns: Option<bool>,
}

#[derive(Deserialize)]
struct Solution {
    spec: Spec,
    sources: Vec<SolutionFile>,
}

#[derive(Deserialize)]
struct Spec {
    entry_point: String,
    destination_passing_style: Option<bool>,
}

#[derive(Deserialize)]
struct SolutionFile {
    path: String,
    /// If empty, the file lies beside the solution.
    content: Option<String>,
}

pub fn looks_like_python(text: &str) -> bool {
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
        // C++'s `import` ends with a semicolon.
        let pattern = r"(?mR)^(?:def \w+ *\(|class \w+ *\(|import (?:torch|triton|[\w., ]+(?:#|$|; *\w))|from [\w.]+ import\b)";
        Regex::new(pattern).expect("a fixed pattern")
    });
    // CUDA may quote the Python that it replaces, in a comment.
    static CUDA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\A\s*(?://|/\*|# *(?:include *[<"]|pragma |define [A-Z_]+ ))"#)
            .expect("a fixed pattern")
    });
    PYTHON.is_match(text) && !CUDA.is_match(text)
}

impl Default for Script {
    fn default() -> Self {
        Self {
            main: MAIN.to_owned(),
            others: BTreeMap::new(),
            origin: None,
            entry: None,
            returns: None,
        }
    }
}

impl Script {
    /// For a file in the workspace, with the modules beside it that it imports.
    pub(in crate::lab) fn of_file(file: &Path, text: &str, config: &Config) -> Result<Self> {
        static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?m)^[ \t]*(?:from +\.?([\w.]*) +)?import +\(?\s*([\w., ]+)";
            Regex::new(pattern).expect("a fixed pattern")
        });
        let folder = file.parent().unwrap_or(file);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut script = Self {
            origin: Some(folder.to_owned()),
            ..Self::default()
        };
        if name.ends_with(".py") {
            script.main = name.into_owned();
        }
        let mut pending = vec![(PathBuf::new(), text.to_owned())];
        while let Some((within, importer)) = pending.pop() {
            let modules = IMPORT.captures_iter(&importer).flat_map(|found| {
                let from = found.get(1).map_or("", |from| from.as_str());
                let names = found.get(2).map_or("", |names| names.as_str()).split(',');
                names.map(move |name| {
                    format!(
                        "{from}.{}",
                        name.split_whitespace().next().unwrap_or_default()
                    )
                })
            });
            let places = modules.flat_map(|module| {
                let path: PathBuf = module.split('.').collect();
                [within.join(&path), path]
            });
            for name in places.flat_map(|path| files_of_module(&path)) {
                let known = name == script.main || script.others.contains_key(&name);
                let found = config.in_workspace(&folder.join(&name).to_string_lossy());
                let Some(found) = found.ok().filter(|found| found.is_file() && !known) else {
                    continue;
                };
                let content = files::read_code(&found, config.limits.source_bytes, "source_bytes")?;
                pending.push((Path::new(&name).with_file_name(""), content.clone()));
                script.others.insert(name, content);
                script.check_count()?;
            }
        }
        Ok(script)
    }

    fn check_count(&self) -> Result<()> {
        match self.others.len() < MOST_FILES {
            true => Ok(()),
            false => Err(Error::bad_input(format!(
                "a Python program may have {MOST_FILES} files; install a larger one as a package"
            ))),
        }
    }
}

impl Source {
    /// From a solution's JSON, which came from `folder` if from a file.
    pub(in crate::lab) fn of_solution(
        name: &str,
        json: &str,
        folder: Option<&Path>,
        config: &Config,
    ) -> Result<Self> {
        let Solution { spec, sources } = files::parse_json(name, json)?;
        let fail = |why: String| Error::bad_input(format!("{name}: {why}"));
        let written: serde_json::Value = files::parse_json(name, json)?;
        let checked = keys::unread::<Spec>(&written["spec"])
            .and_then(|_| keys::check_items::<SolutionFile>(&written, "sources"));
        checked.map_err(|error| error.context(name))?;
        let (main, entry) = spec
            .entry_point
            .split_once("::")
            .unwrap_or((&spec.entry_point, "run"));
        if !main.ends_with(".py") {
            return Err(fail(format!(
                "its entry point {} is not Python. Give CUDA as one file that exports `run`; list_kernels with `problem` has the signature",
                text::quote(main)
            )));
        }
        let mut others = BTreeMap::new();
        for file in sources {
            let path = files::relative_path(&file.path, "the solution")?;
            let content = match (file.content.filter(|content| !content.is_empty()), folder) {
                (Some(content), _) => text::decode(content.as_bytes()),
                (None, Some(folder)) if folder.join(&path).exists() => {
                    let beside = config.in_workspace(&folder.join(&path).to_string_lossy())?;
                    files::read_code(&beside, config.limits.source_bytes, "source_bytes")?
                }
                (None, _) => String::new(),
            };
            if others.insert(path, content).is_some() {
                return Err(fail(format!("{} is given twice", text::quote(&file.path))));
            }
        }
        let main = files::relative_path(main, "the solution")?;
        let text = others.remove(&main).filter(|text| !text.is_empty());
        let text = text.ok_or_else(|| {
            fail(format!(
                "its sources have no content for {}",
                text::quote(&main)
            ))
        })?;
        let script = Script {
            main,
            others,
            origin: None,
            entry: Some(entry.to_owned()),
            returns: Some(spec.destination_passing_style == Some(false)),
        };
        script.check_count()?;
        Ok(Self {
            name: name.to_owned(),
            text,
            python: Some(Box::new(script)),
            ..Self::default()
        })
    }
}

/// The files that importing `a/b` may run.
fn files_of_module(module: &Path) -> Vec<String> {
    let levels = module
        .ancestors()
        .filter(|level| level.file_name().is_some());
    levels
        .flat_map(|level| [".py", "/__init__.py"].map(|end| format!("{}{end}", level.display())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::looks_like_python;

    #[test]
    fn python_is_told_from_cuda_even_where_each_quotes_the_other() {
        for python in [
            "def run(x): return x",
            "import os, sys, torch\r\nprint(1)",
            "import numpy as np  # arrays",
            "import os; print(1)",
            "from cupy.cuda import Stream",
            "# define a kernel\nimport torch\ns = '''\n#include <a>\n'''",
        ] {
            assert!(looks_like_python(python), "{python}");
        }
        for cuda in [
            "/*\ndef run(x):\n*/",
            "#include <a>\n/*\nimport torch\n*/",
            "class A : B {};",
            "import std; // a module\nint main() {}",
        ] {
            assert!(!looks_like_python(cuda), "{cuda}");
        }
    }
}
