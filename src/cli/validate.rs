//! `warpsmith validate`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::{status_line, write_line};
use crate::commands::validate;
use crate::error::Result;
use crate::tools::{App, Format};

pub fn command() -> Command {
    let switch = |name, help| {
        Arg::new(name)
            .long(name)
            .action(ArgAction::SetTrue)
            .help(help)
    };
    let folder = Arg::new("folder")
        .value_name("DIR")
        .value_parser(value_parser!(PathBuf));
    Command::new("validate")
        .about("Check a corpus: pages, links, examples, figures and trees")
        .arg(folder.help("A corpus, or a checkout of Warpsmith. Default: the bundled corpus"))
        .arg(switch(
            "fix",
            "Rewrite figures and generated blocks that disagree with their data",
        ))
        .arg(switch(
            "no-compile",
            "Leave out the examples, which need nvcc",
        ))
        .arg(
            switch(
                "compile",
                "Compile the CUDA blocks of another family's corpus too",
            )
            .conflicts_with("no-compile"),
        )
}

pub fn run(app: &App, given: &ArgMatches, format: Format) -> Result<ExitCode> {
    let options = validate::Options {
        folder: given.get_one::<PathBuf>("folder").map(PathBuf::as_path),
        fix: given.get_flag("fix"),
        compile: [("compile", true), ("no-compile", false)]
            .into_iter()
            .find_map(|(flag, wanted)| given.get_flag(flag).then_some(wanted)),
    };
    let report = status_line::during(|task| validate::run(&app.config, &app.lab, &options, task))?;
    write_line(&match format {
        Format::Json => serde_json::json!(report).to_string(),
        Format::Markdown => report.text(),
    });
    Ok(ExitCode::from(u8::from(!report.ok)))
}
