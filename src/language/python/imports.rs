//! Tells Python from other code, and finds the modules beside a file that it imports.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::candidate::Candidate;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::files;
use crate::text;

/// The most that are sent with a program. It reads any others from the workspace as it runs.
pub const MOST_FILES: usize = 64;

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

/// Adds the modules in the workspace that the entry seems to import from `folder`, directly or not.
/// The judge's loader records any that this misses.
pub fn gather(candidate: &mut Candidate, folder: &Path, config: &Config) -> Result<()> {
    let entry = candidate.entry.file.clone();
    // Importing a module runs the packages round it.
    let mut wanted = files_of_module(entry.parent().unwrap_or(Path::new("")));
    wanted.extend(imported_by(&entry, candidate.text()));
    while let Some(name) = wanted.pop().filter(|_| candidate.files.len() < MOST_FILES) {
        let found = config.in_workspace(&folder.join(&name).to_string_lossy());
        let is_new = |found: &PathBuf| found.is_file() && !candidate.files.contains_key(&name);
        if let Some(found) = found.ok().filter(is_new) {
            let content = files::read_code(&found, config.limits.source_bytes, "source_bytes")?;
            wanted.extend(imported_by(&name, &content));
            candidate.files.insert(name, content);
        }
    }
    Ok(())
}

/// The folder from which a file is imported: its own, or the one that holds its outermost package.
pub fn import_root<'a>(file: &'a Path, config: &Config) -> &'a Path {
    let is_package = |folder: &Path| {
        let above = folder.parent().map(Path::to_string_lossy);
        folder.join("__init__.py").is_file()
            && folder
                .file_name()
                .and_then(|name| name.to_str())
                .is_some_and(text::is_identifier)
            && above.is_some_and(|above| config.in_workspace(&above).is_ok())
    };
    let mut folders = file.ancestors().skip(1);
    folders.find(|folder| !is_package(folder)).unwrap_or(file)
}

/// The files that the import statements of `file` may run, whether they exist or not.
fn imported_by(file: &Path, text: &str) -> Vec<PathBuf> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"(?m)^[ \t]*(?:from +(\.*)([\w.]*) +)?import\b *(?:\(([^)]*)|([\w., ]*))")
    });
    let mut modules = Vec::new();
    for found in IMPORT.captures_iter(text) {
        let [dots, from, enclosed, bare] =
            [1, 2, 3, 4].map(|at| found.get(at).map_or("", |own| own.as_str()));
        // A plain name may lie beside the file, or in the root.
        let beside = file.ancestors().nth(dots.len().max(1));
        let starts = beside
            .into_iter()
            .chain(dots.is_empty().then_some(Path::new("")));
        let names = enclosed.split([',', '\n']).chain(bare.split(','));
        let names = names.map(|name| name.split_whitespace().next().unwrap_or_default());
        for name in names.filter(|name| {
            name.split('.')
                .all(|step| step.is_empty() || text::is_identifier(step))
        }) {
            let path = PathBuf::from_iter(from.split('.').chain(name.split('.')));
            modules.extend(starts.clone().map(|start| start.join(&path)));
        }
    }
    modules
        .iter()
        .flat_map(|path| files_of_module(path))
        .collect()
}

pub fn check_count(candidate: &Candidate) -> Result<()> {
    match candidate
        .files
        .keys()
        .filter(|name| name.is_relative())
        .count()
        <= MOST_FILES
    {
        true => Ok(()),
        false => Err(Error::bad_input(format!(
            "a Python program may have {MOST_FILES} files; install a larger one as a package"
        ))),
    }
}

/// The files that importing `a/b` may run.
fn files_of_module(module: &Path) -> Vec<PathBuf> {
    // Without the empty steps, which leave a slash at the end.
    let module = PathBuf::from_iter(module.components());
    let levels = module
        .ancestors()
        .filter(|level| level.file_name().is_some());
    levels
        .flat_map(|level| [".py", "/__init__.py"].map(|end| format!("{}{end}", level.display())))
        .map(PathBuf::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_imports_climb_and_none_leaves_the_root() {
        let imports = |text| imported_by("lib/ops/a.py".as_ref(), text);
        for (text, file) in [
            ("from ..utils import x", "lib/utils.py"),
            ("from .. import (\n  b,  # why\n  c as d,\n)", "lib/c.py"),
            ("from .b import *", "lib/ops/b.py"),
            (
                "def f():\r\n    import os, lib.b as c\r\n",
                "lib/b/__init__.py",
            ),
        ] {
            assert!(imports(text).contains(&file.into()), "{text}");
        }
        assert!(imports("from ....above import x").is_empty());
    }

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
