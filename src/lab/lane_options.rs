//! The macros, headers and flags that a lane's own command gives its source, so that the judge
//! compiles the same code as that command does.

use std::path::Path;

use super::code::is_allowed_flag;
use super::template::Filled;
use super::{Lane, Options};

const DEFINE: [&str; 2] = ["-D", "--define-macro"];
const FOLDER: [&str; 4] = ["-I", "--include-path", "-isystem", "--system-include"];
const FIRST_HEADER: [&str; 2] = ["-include", "--pre-include"];
const FOLDER_VARIABLES: [&str; 2] = ["CPATH", "CPLUS_INCLUDE_PATH"];

impl Options {
    /// These options after the ones in a lane's compile command, which they override.
    pub(super) fn after_command(&self, command: &Filled, lane: &Lane, root: &Path) -> Self {
        let words = &command.words;
        let listed = |flags| values(words, flags).flat_map(|list| list.split(','));
        let is_folders = |(name, _): &&(String, String)| FOLDER_VARIABLES.contains(&name.as_str());
        let variables = command.env.iter().filter(is_folders);
        let first_headers: Vec<String> = listed(&FIRST_HEADER).map(str::to_owned).collect();
        // The command runs in the root, where a first header is looked for before anywhere else.
        let folders = (first_headers.first().map(|_| "").into_iter())
            .chain(listed(&FOLDER))
            .chain(variables.flat_map(|(_, list)| list.split(':')));
        let defines = values(words, &DEFINE).map(str::to_owned);
        let flags = words.iter().filter(|word| is_allowed_flag(word)).cloned();
        Self {
            defines: (defines.chain(lane.defines.clone()))
                .chain(self.defines.clone())
                .collect(),
            include_dirs: (folders.map(|folder| root.join(folder)))
                .chain(self.include_dirs.clone())
                .collect(),
            flags: flags.chain(self.flags.clone()).collect(),
            first_headers,
            arch: None,
        }
    }
}

/// What follows any of the flags: in the same word, after `=` or not, or as the next word.
fn values<'a>(words: &'a [String], flags: &'a [&str]) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(|(at, word)| {
        match flags.iter().find_map(|flag| word.strip_prefix(flag))? {
            "" => words.get(at + 1).map(String::as_str),
            attached => Some(attached.strip_prefix('=').unwrap_or(attached)),
        }
    })
}
