//! The command line: every tool as a subcommand, and the commands for people.

mod completions;
mod corpus;
mod launch;
mod options;
mod output;
mod report;
mod script_flags;
mod serve;
mod setup;
mod status_line;
mod tool_command;
mod validate;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use serde_json::json;

use self::output::{write_aside, write_line};
use crate::error::{Kind, Result};
use crate::tools::doctor::{self, Status};
use crate::tools::{self, Answer, App, Format};
use crate::{exec, lab, privacy};

const KERNEL_FAILED: u8 = 1;
const MACHINE_FAILED: u8 = 4;

/// Runs the `warpsmith` program on this process's arguments.
///
/// The exit code is 0 on success, 1 when a kernel failed to compile or pass, 2 for bad input,
/// 3 when something needed is missing, 4 for a fault of the machine and 5 for a bug.
pub fn main() -> ExitCode {
    let level = std::env::var("WARPSMITH_LOG")
        .ok()
        .and_then(|level| level.parse().ok());
    // In `serve`, stdout belongs to the protocol.
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .with_max_level(level.unwrap_or(tracing::Level::WARN))
        .init();

    let code = match command().try_get_matches() {
        Ok(matches) => carry_out(&matches),
        Err(help_or_error) => {
            output::note(help_or_error.print());
            ExitCode::from(help_or_error.exit_code() as u8)
        }
    };
    // A command's own failure says more than that its message was lost.
    let has_result = [ExitCode::SUCCESS, KERNEL_FAILED.into()].contains(&code);
    match output::has_failed() && has_result {
        true => MACHINE_FAILED.into(),
        false => code,
    }
}

fn carry_out(matches: &ArgMatches) -> ExitCode {
    let Some((name, below)) = matches.subcommand() else {
        unreachable!("clap requires a subcommand");
    };
    // `setup` keeps no state, and writes only other programs' files.
    if name != "setup" {
        privacy::begin();
    }
    let mut levels = vec![matches, below];
    levels.extend(below.subcommand().map(|(_, lowest)| lowest));
    let levels = levels.as_slice();
    run(name, levels).unwrap_or_else(|error| print(&Answer::of_error(&error, format(levels))))
}

fn command() -> Command {
    let json = Arg::new("json")
        .long("json")
        .action(ArgAction::SetTrue)
        .help("Print JSON");
    let shared = || options::arguments().chain([json.clone()]);
    let internal = |name: &'static str, about: &'static str| {
        let folder = Arg::new("folder")
            .required(true)
            .value_parser(value_parser!(PathBuf));
        Command::new(name).about(about).arg(folder).hide(true)
    };
    let own = [
        serve::command(),
        Command::new("doctor").about("Say what works on this machine, and how to get the rest"),
        setup::command(),
        completions::command(),
        validate::command(),
        report::command(),
        Command::new("corpus")
            .about("Add, list, update, remove or import knowledge bases")
            .subcommand_required(true)
            .subcommands(corpus::subcommands().map(|subcommand| subcommand.args(shared()))),
        Command::new("tool-reference")
            .about("Print docs/tools.md")
            .hide(true),
        internal("worker", "Run the command in a job folder"),
        internal("submit", "Have Slurm run that worker"),
        Command::new("node")
            .about("Describe this machine's card, and say which of these paths it lacks")
            .arg(
                Arg::new("paths")
                    .num_args(0..)
                    .value_parser(value_parser!(PathBuf)),
            )
            .hide(true),
        internal("confine", "Enter a job's sandbox, and become its command"),
        internal("judge", "Carry out the plan in a judge's folder"),
        internal(
            "judge-python",
            "The same, as the companion of a Python process",
        ),
    ];
    // Not clap's global arguments: those drop the values given before the subcommand when more follow.
    let subcommands = own
        .into_iter()
        .chain(tools::table().iter().map(tool_command::command));
    Command::new("warpsmith")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .args(shared())
        .subcommands(subcommands.map(|subcommand| subcommand.args(shared())))
}

/// `levels` holds what came before the subcommand, after it, and after its own subcommand.
fn run(name: &str, levels: &[&ArgMatches]) -> Result<ExitCode> {
    let app = || options::config(levels).map(|config| App::new(config, name == "serve"));
    let folder = || {
        levels[1]
            .get_one::<PathBuf>("folder")
            .cloned()
            .unwrap_or_default()
    };
    match name {
        "worker" => exec::worker::main(&folder())?,
        "submit" => exec::slurm::main(&folder())?,
        "node" => {
            let paths = levels[1].get_many("paths").into_iter().flatten();
            write_line(&lab::describe_node(paths.cloned().collect())?);
        }
        "confine" => exec::worker::confine(&folder())?,
        "judge" => lab::judge::driver::main(&folder())?,
        "judge-python" => lab::judge::driver::main_beside_python(&folder())?,
        "tool-reference" => write_line(tools::reference::markdown().trim_end()),
        "serve" => serve::run(app, levels[1])?,
        "validate" => return validate::run(&*app()?, levels[1], format(levels)),
        "corpus" => {
            let (action, given) = levels[1].subcommand().expect("clap requires one");
            corpus::run(&*app()?, action, given, format(levels))?;
        }
        "setup" => setup::run(levels, format(levels))?,
        "completions" => completions::run(&command(), levels[1]),
        "report" => report::run(app()?.config(), levels[1], format(levels))?,
        "doctor" => return Ok(doctor(&*app()?, format(levels))),
        _ => {
            let (tool, app) = (tools::find(&name.replace('-', "_"))?, app()?);
            let arguments = tool_command::arguments(tool, levels, format(levels))?;
            let call = |task: &_| tools::call(&app, tool, arguments, Duration::MAX, task);
            let code = print(&status_line::during(call));
            // Freeing a large index piece by piece would add a tenth to a query's time.
            std::mem::forget(app);
            return Ok(code);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn doctor(app: &App, format: Format) -> ExitCode {
    let checks = status_line::during(|task| doctor::checks(app, task));
    match format {
        Format::Json => write_line(&json!({"checks": checks}).to_string()),
        Format::Markdown => checks.iter().for_each(|check| {
            let status = crate::text::word(check.status);
            write_line(&format!("{status:8}{:11}{}", check.name, check.detail));
        }),
    }
    ExitCode::from(u8::from(
        checks.iter().any(|check| check.status == Status::Broken),
    ))
}

fn format(levels: &[&ArgMatches]) -> Format {
    let named = levels[1].try_get_one::<String>("format").ok().flatten();
    match levels.iter().any(|level| level.get_flag("json")) || named.is_some_and(|f| f == "json") {
        true => Format::Json,
        false => Format::Markdown,
    }
}

fn print(answer: &Answer) -> ExitCode {
    match (answer.error, &answer.json) {
        (Some(_), None) => write_aside(&format!("error: {}", answer.text)),
        _ => write_line(&answer.text),
    }
    ExitCode::from(match answer.error {
        None if answer.failed => KERNEL_FAILED,
        None => 0,
        Some(Kind::BadInput) => 2,
        Some(Kind::Unavailable) => 3,
        Some(Kind::Machine | Kind::Cancelled) => MACHINE_FAILED,
        Some(Kind::Internal) => 5,
    })
}
