//! The options that every subcommand takes, before or after its name.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches};

use super::script_flags::ROOT_VARIABLES;
use crate::config::{Config, CorpusSetting, Settings};
use crate::error::{Error, Result};

const OPTIONS: [(&str, &str, &str); 15] = [
    (
        "home",
        "DIR",
        "Keep all state under this folder [env: WARPSMITH_HOME]",
    ),
    (
        "config",
        "FILE",
        "Read this TOML file instead of the usual config.toml",
    ),
    (
        "corpus",
        "NAME=DIR",
        "Mount a corpus; repeatable. A NAME alone filters `query`",
    ),
    (
        "local-corpus",
        "NAME=DIR",
        "Mount a corpus of your own source, which DCU work ranks first",
    ),
    ("registry", "FILE", "Add a registry of lanes; repeatable"),
    ("upstream-index", "FILE", "Add a repository map; repeatable"),
    (
        "upstream-host",
        "URL",
        "Clone owner/name from this host, not GitHub; \"\" allows none",
    ),
    (
        "workspace",
        "DIR",
        "The folder under which a `path` argument must lie",
    ),
    (
        "include",
        "DIR",
        "A header folder for every compile; repeatable",
    ),
    ("nvcc", "PATH", "Use this nvcc"),
    ("hipcc", "PATH", "Use this hipcc"),
    (
        "python",
        "PATH",
        "Run Triton and PyTorch code with this interpreter",
    ),
    ("gpus", "LIST", "Use these cards, by number or UUID: 0,2"),
    ("executor", "KIND", "Where GPU work runs: local or slurm"),
    (
        "allow-read",
        "DIR",
        "Let code read this folder or file too, hidden files included; repeatable",
    ),
];

const SWITCHES: [(&str, &str); 3] = [
    (
        "allow-sockets",
        "Profile even where the program could reach other programs' sockets",
    ),
    (
        "no-sandbox",
        "Run compilers and kernels with all of your rights",
    ),
    (
        "no-cupti",
        "Time kernels by CUDA events, even where CUPTI is installed",
    ),
];

pub fn arguments() -> impl Iterator<Item = Arg> {
    let valued = OPTIONS.map(|(name, value, help)| {
        Arg::new(name)
            .long(name)
            .value_name(value)
            .help(help)
            .action(ArgAction::Append)
    });
    let switches = SWITCHES.map(|(name, help)| {
        Arg::new(name)
            .long(name)
            .help(help)
            .action(ArgAction::SetTrue)
    });
    valued
        .into_iter()
        .chain(switches)
        .map(|option| option.help_heading("Settings"))
}

pub fn config(levels: &[&ArgMatches]) -> Result<Config> {
    let paths = |name| values(levels, name).map(PathBuf::from).collect::<Vec<_>>();
    let switch = |name| levels.iter().any(|level| level.get_flag(name));
    let from_env = std::env::var_os("WARPSMITH_HOME").filter(|home| !home.is_empty());
    let variables = ROOT_VARIABLES.into_iter().filter_map(|(variable, name)| {
        let folder = std::env::var_os(variable).filter(|folder| !folder.is_empty())?;
        Some((name.to_owned(), CorpusSetting::Folder(folder.into())))
    });
    if values(levels, "local-corpus").any(|mount| !mount.contains('=')) {
        return Err(Error::bad_input("--local-corpus takes NAME=DIR"));
    }
    let mounts = [("corpus", false), ("local-corpus", true)]
        .into_iter()
        .flat_map(|(flag, local)| {
            let pairs = values(levels, flag).filter_map(|mount| mount.split_once('='));
            pairs.map(move |(name, path)| {
                (
                    name.to_owned(),
                    CorpusSetting::Table {
                        path: path.into(),
                        local,
                    },
                )
            })
        });
    let hosts: Vec<String> = values(levels, "upstream-host").cloned().collect();
    let flags = Settings {
        home: paths("home").pop().or(from_env.map(PathBuf::from)),
        corpus: variables.chain(mounts).collect(),
        registry: paths("registry"),
        upstream_index: paths("upstream-index"),
        upstream_host: (!hosts.is_empty()).then_some(hosts),
        workspace: paths("workspace").pop(),
        include: paths("include"),
        nvcc: paths("nvcc").pop(),
        hipcc: paths("hipcc").pop(),
        python: paths("python").pop(),
        no_sandbox: switch("no-sandbox"),
        no_cupti: switch("no-cupti"),
        allow_read: paths("allow-read"),
        allow_sockets: switch("allow-sockets"),
        gpus: values(levels, "gpus").cloned().collect(),
        executor: values(levels, "executor").last().cloned(),
        ..Settings::default()
    };
    Config::load(flags, values(levels, "config").last().map(Path::new))
}

/// The `--corpus NAME` that mounts nothing, and so is `query`'s filter of the same name.
pub fn corpus_filter<'a>(levels: &'a [&'a ArgMatches]) -> Option<&'a String> {
    values(levels, "corpus")
        .filter(|value| !value.contains('='))
        .last()
}

pub fn values<'a>(levels: &'a [&'a ArgMatches], name: &'a str) -> impl Iterator<Item = &'a String> {
    levels
        .iter()
        .flat_map(move |level| level.get_many(name).into_iter().flatten())
}
