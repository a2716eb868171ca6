//! The options that every subcommand takes, before or after its name.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, Parser};

use super::script_flags::ROOT_VARIABLES;
use crate::config::{Config, CorpusSetting, Settings};
use crate::error::{Error, Result};
use crate::tools::Format;

#[derive(Parser)]
#[command(
    no_binary_name = true,
    args_override_self = true,
    next_help_heading = "Settings"
)]
struct Shared {
    #[command(flatten)]
    settings: Settings,
    /// Read this TOML file instead of the usual config.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Mount a corpus; repeatable. A NAME alone filters `query`
    #[arg(long, value_name = "NAME=DIR")]
    corpus: Vec<String>,
    /// Mount a corpus of your own source, which DCU work ranks first
    #[arg(long, value_name = "NAME=DIR")]
    local_corpus: Vec<String>,
    /// Print JSON
    #[arg(long, help_heading = None::<&str>)]
    json: bool,
}

/// The shared options, gathered from the environment and from every level of the command line.
pub struct Given {
    /// Each use of a setting, in order. A switch has no value.
    pub settings: Vec<(Arg, Option<OsString>)>,
    pub format: Format,
}

pub fn arguments() -> Vec<Arg> {
    let repeatable = |option: &Arg| match option.get_action() {
        ArgAction::Set => option.clone().action(ArgAction::Append),
        _ => option.clone(),
    };
    Shared::command().get_arguments().map(repeatable).collect()
}

impl Given {
    pub fn new(matches: &ArgMatches) -> Self {
        let levels = || std::iter::successors(Some(matches), |level| Some(level.subcommand()?.1));
        let mut settings = Vec::new();
        for option in arguments()
            .iter()
            .filter(|option| option.get_id() != "json")
        {
            let id = option.get_id().as_str();
            let typed = levels().filter(|l| l.value_source(id) == Some(ValueSource::CommandLine));
            let typed: Vec<_> = typed
                .filter_map(|level| level.get_raw(id))
                .flatten()
                .collect();
            let variables = from_environment(id, !typed.is_empty());
            for value in variables
                .into_iter()
                .chain(typed.into_iter().map(Into::into))
            {
                let value = option.get_action().takes_values().then_some(value);
                settings.push((option.clone(), value));
            }
        }
        let asks_for_json = |level: &ArgMatches| {
            let named = level.try_get_one::<String>("format").ok().flatten();
            level.get_flag("json") || named.is_some_and(|format| format == "json")
        };
        let format = match levels().any(asks_for_json) {
            true => Format::Json,
            false => Format::Markdown,
        };
        Self { settings, format }
    }

    pub fn config(&self) -> Result<Config> {
        let mut shared = self.parse()?;
        if shared.local_corpus.iter().any(|mount| !mount.contains('=')) {
            return Err(Error::bad_input("--local-corpus takes NAME=DIR"));
        }
        for (mounts, local) in [(&shared.corpus, false), (&shared.local_corpus, true)] {
            for (name, path) in mounts.iter().filter_map(|mount| mount.split_once('=')) {
                let (name, path) = (name.to_owned(), path.into());
                (shared.settings.corpus).insert(name, CorpusSetting::Table { path, local });
            }
        }
        Config::load(shared.settings, shared.config.as_deref())
    }

    /// The `--corpus NAME` that mounts nothing, and so is `query`'s filter of the same name.
    pub fn corpus_filter(&self) -> Result<Option<String>> {
        let mut values = self.parse()?.corpus.into_iter();
        Ok(values.rfind(|value| !value.contains('=')))
    }

    fn parse(&self) -> Result<Shared> {
        let words = self.settings.iter().map(|(option, value)| {
            let flag = OsString::from(flag(option));
            let value = value.iter().flat_map(|value| ["=".into(), value.clone()]);
            OsString::from_iter([flag].into_iter().chain(value))
        });
        Shared::try_parse_from(words).map_err(|error| Error::bad_input(error.to_string()))
    }
}

pub fn flag(option: &Arg) -> String {
    format!("--{}", option.get_long().unwrap_or_default())
}

/// The values that variables give an option.
fn from_environment(option: &str, is_typed: bool) -> Vec<OsString> {
    let variables = match option {
        "home" if !is_typed => vec![("WARPSMITH_HOME", String::new())],
        "corpus" => Vec::from(ROOT_VARIABLES.map(|(key, name)| (key, format!("{name}=")))),
        _ => Vec::new(),
    };
    let values = variables.into_iter().filter_map(|(key, start)| {
        let folder = std::env::var_os(key).filter(|folder| !folder.is_empty())?;
        Some(OsString::from_iter([start.into(), folder]))
    });
    values.collect()
}
