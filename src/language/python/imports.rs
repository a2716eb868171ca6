//! Tells Python from other code, and finds the modules beside a file that it imports.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::candidate::Candidate;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::files;
use crate::text;

const MOST_FILES: usize = 64;

pub fn looks_like_python(text: &str) -> bool {
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
        // C++'s `import` ends with a semicolon.
        let pattern = r"(?mR)^(?:def \w+ *\(|class \w+ *\(|import (?:torch|triton|[\w., ]+(?:#|$|; *\w))|from [\w.]+ import\b)";
        text::pattern(pattern)
    });
    // CUDA may quote the Python that it replaces, in a comment.
    static CUDA: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r#"\A\s*(?://|/\*|# *(?:include *[<"]|pragma |define [A-Z_]+ ))"#)
    });
    PYTHON.is_match(text) && !CUDA.is_match(text)
}

/// Adds the modules in the workspace that the entry imports from `folder`, directly or not.
pub fn gather(candidate: &mut Candidate, folder: &Path, config: &Config) -> Result<()> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"(?m)^[ \t]*(?:from +\.?([\w.]*) +)?import +\(?\s*([\w., ]+)")
    });
    let mut pending = vec![(PathBuf::new(), candidate.text().to_owned())];
    while let Some((within, importer)) = pending.pop() {
        let modules = IMPORT.captures_iter(&importer).flat_map(|found| {
            let from = found.get(1).map_or("", |from| from.as_str());
            let names = found.get(2).map_or("", |names| names.as_str()).split(',');
            let names = names.map(|name| name.split_whitespace().next().unwrap_or_default());
            names.map(move |name| from.split('.').chain(name.split('.')).collect::<PathBuf>())
        });
        let places = modules.flat_map(|path| [within.join(&path), path]);
        for name in places
            .flat_map(|path| files_of_module(&path))
            .map(PathBuf::from)
        {
            let found = config.in_workspace(&folder.join(&name).to_string_lossy());
            let is_new = |found: &PathBuf| found.is_file() && !candidate.files.contains_key(&name);
            if let Some(found) = found.ok().filter(is_new) {
                let content = files::read_code(&found, config.limits.source_bytes, "source_bytes")?;
                pending.push((name.with_file_name(""), content.clone()));
                candidate.files.insert(name, content);
                check_count(candidate)?;
            }
        }
    }
    Ok(())
}

pub fn check_count(candidate: &Candidate) -> Result<()> {
    match candidate.files.len() <= MOST_FILES {
        true => Ok(()),
        false => Err(Error::bad_input(format!(
            "a Python program may have {MOST_FILES} files; install a larger one as a package"
        ))),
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
