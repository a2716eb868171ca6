//! `warpsmith report`.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::write_line;
use crate::commands::report;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::tools::Format;

pub fn command() -> Command {
    let output = Arg::new("output")
        .long("output")
        .short('o')
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .default_value("warpsmith-report.html");
    let problem = |id| Arg::new(id).value_name("PROBLEM");
    Command::new("report")
        .about("Write the history as one HTML page: progress, rooflines and the best source")
        .arg(problem("bare").help("The same as --problem"))
        .arg(
            problem("problem")
                .long("problem")
                .conflicts_with("bare")
                .help("Only the runs of this problem"),
        )
        .arg(output.help("The file to write, or to replace"))
}

pub fn run(config: &Config, given: &ArgMatches, format: Format) -> Result<()> {
    let problem = given.get_one::<String>("problem").or(given.get_one("bare"));
    let output: &PathBuf = given.get_one("output").expect("it has a default");
    let written = report::write(config, problem.map(String::as_str), output)?;
    write_line(&match format {
        Format::Json => serde_json::to_string(&written).map_err(Error::internal)?,
        Format::Markdown => written.text(),
    });
    Ok(())
}
