//! The headers that a source seems to include, for showing and searching them without a compiler.
//!
//! Conditions and macros are ignored, so nothing that decides a result may rest on this.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::config::Config;
use crate::files;

static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"//.*|/\*(?s:.*?)\*/").expect("a fixed pattern"));
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?m)^[ \t]*#[ \t]*include(?:_next)?[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)"#;
    Regex::new(pattern).expect("a fixed pattern")
});

/// The text of each header that `source` reaches through the `search` folders, by its real path.
/// Only those that the compiler could read too: in the workspace, `root` or an `--include` folder.
pub fn headers(
    source: &str,
    search: &[PathBuf],
    root: Option<&Path>,
    config: &Config,
) -> BTreeMap<PathBuf, String> {
    let operators = config.includes.iter().map(PathBuf::as_path);
    let screen =
        (operators.map(Some).chain([root])).fold(config.screen(), |all, one| all.over(one));
    let mut found = BTreeMap::new();
    let mut pending = included(source, None, search);
    while let Some(path) = pending.pop() {
        let real = path.canonicalize().unwrap_or_default();
        if screen.root_of(&real).is_none() || screen.hides(&real) || found.contains_key(&real) {
            continue;
        }
        if let Ok(text) = files::read_code(&real, config.limits.manifest_bytes, "manifest_bytes") {
            pending.extend(included(&text, path.parent(), search));
            found.insert(real, text);
        }
    }
    found
}

/// Code as the preprocessor first sees it: continued lines are joined, and comments are gone.
pub fn without_comments(code: &str) -> String {
    COMMENT.replace_all(&code.replace("\\\n", ""), " ").into()
}

fn included(code: &str, folder: Option<&Path>, search: &[PathBuf]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for include in INCLUDE.captures_iter(&without_comments(code)) {
        let beside = folder.filter(|_| include.get(1).is_some());
        let name = include
            .get(1)
            .or(include.get(2))
            .map_or("", |name| name.as_str());
        let folders = beside
            .into_iter()
            .chain(search.iter().map(PathBuf::as_path));
        found.extend(folders.map(|at| at.join(name)).find(|path| path.is_file()));
    }
    found
}
