//! The macros, headers and flags that a lane's own command gives its source, so that the judge
//! compiles the same code as that command does.

use super::code::is_allowed_flag;
use super::template::Filled;
use super::{Lane, Options};
use crate::config::Config;
use crate::error::{Error, Result};

const DEFINE: [&str; 2] = ["-D", "--define-macro"];
const FOLDER: [&str; 2] = ["-I", "--include-path"];
const SYSTEM_FOLDER: [&str; 2] = ["-isystem", "--system-include"];
const OPTIONS_FILE: [&str; 2] = ["-optf", "--options-file"];
const FIRST_HEADER: [&str; 2] = ["-include", "--pre-include"];

impl Options {
    /// These options after the ones in a lane's compile command, which they override.
    pub(super) fn after_command(
        &self,
        command: &Filled,
        lane: &Lane,
        config: &Config,
    ) -> Result<Self> {
        let root = lane.root(config)?;
        let words = &with_options_files(&command.words, lane, config)?;
        let listed = |flags| values(words, flags).flat_map(|list| list.split(','));
        let variable = |wanted: &'static str| {
            let set = command.env.iter().filter(move |(name, _)| name == wanted);
            set.flat_map(|(_, list)| list.split(':'))
        };
        // In the order in which the compiler searches them.
        let folders = (listed(&FOLDER).chain(variable("CPATH")))
            .chain(listed(&SYSTEM_FOLDER))
            .chain(variable("CPLUS_INCLUDE_PATH"));
        // The command runs in the root, where a first header is looked for before anywhere else.
        let first_header = |name: &str| match root.join(name) {
            file if file.is_file() => file.to_string_lossy().into_owned(),
            _ => name.to_owned(),
        };
        let first_headers = listed(&FIRST_HEADER).map(first_header).collect();
        let defines = values(words, &DEFINE).map(str::to_owned);
        let flags = words.iter().filter(|word| is_allowed_flag(word)).cloned();
        Ok(Self {
            defines: (defines.chain(lane.defines.clone()))
                .chain(self.defines.clone())
                .collect(),
            include_dirs: (folders.map(|folder| root.join(folder)))
                .chain(self.include_dirs.clone())
                .collect(),
            flags: flags.chain(self.flags.clone()).collect(),
            first_headers,
            arch: None,
        })
    }
}

fn with_options_files(words: &[String], lane: &Lane, config: &Config) -> Result<Vec<String>> {
    let mut all = words.to_vec();
    for name in values(words, &OPTIONS_FILE).flat_map(|list| list.split(',')) {
        let more = shlex::split(&config.read_manifest(&lane.file(name, config)?)?);
        let unclosed = || Error::bad_input(format!("{name}: a quote is not closed"));
        all.extend(more.ok_or_else(unclosed)?);
    }
    Ok(all)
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
