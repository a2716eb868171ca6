//! The macros, headers and flags that a lane's own command gives its source, so that the judge
//! compiles the same code as that command does.

use super::lane::Lane;
use crate::candidate::{Options, is_allowed_flag};
use crate::config::Config;
use crate::error::{Error, Result};

const DEFINE: [&str; 2] = ["-D", "--define-macro"];
const FOLDER: [&str; 2] = ["-I", "--include-path"];
const SYSTEM_FOLDER: [&str; 2] = ["-isystem", "--system-include"];
const OPTIONS_FILE: [&str; 2] = ["-optf", "--options-file"];
const FIRST_HEADER: [&str; 2] = ["-include", "--pre-include"];

impl Lane {
    /// Its `defines`, after whatever else its compile command sets.
    pub fn options(&self, config: &Config) -> Result<Options> {
        if self.hides_macros {
            return Err(Error::bad_input(format!(
                "lane {} is built by a script, so the judge cannot see its macros and might pass \
                 other code than the script builds. List them in the lane's `defines` (`[]` if \
                 there are none), or have its compile_cmd start with {{nvcc}}.",
                self.name
            )));
        }
        let root = self.root(config)?;
        let only_root = |placeholder: &str| match placeholder {
            "root" => Ok(root.display().to_string()),
            _ => Ok(String::new()),
        };
        let command = self.compile.as_ref().map(|own| own.fill(only_root));
        let command = command.transpose()?.unwrap_or_default();
        let words = &with_options_files(&command.words, self, config)?;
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
        Ok(Options {
            defines: defines.chain(self.defines.clone()).collect(),
            include_dirs: folders.map(|folder| root.join(folder)).collect(),
            flags: flags.collect(),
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
