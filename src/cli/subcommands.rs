//! The subcommands that are not tools, and the way from any subcommand to its code.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, FromArgMatches, Subcommand};
use clap_complete::Shell;
use serde_json::json;

use super::options::{self, Given};
use super::output::{self, show, write_aside, write_line};
use super::{corpus, launch, status_line, tool_command};
use crate::commands::doctor::{self, Status};
use crate::commands::{report, setup, validate};
use crate::error::{Error, IoContext, Result};
use crate::language::nvcc_passes;
use crate::mcp::{self, http};
use crate::tools::{self, App, Format};
use crate::{exec, judge, privacy, text};

#[derive(Subcommand)]
enum Own {
    /// Speak MCP on stdin and stdout, or over HTTP
    Serve(http::Options),
    /// Say what works on this machine, and how to get the rest
    Doctor {
        /// Build its test programs, but leave the GPU alone
        #[arg(long)]
        no_run: bool,
    },
    /// Print a client's configuration for this binary, with the settings given here
    Setup(setup::Options),
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Check a corpus: pages, links, examples, figures and trees
    Validate(validate::Options),
    /// Write the history as one HTML page: progress, rooflines and the best source
    Report(report::Options),
    /// Add, list, update, remove or import knowledge bases
    #[command(subcommand)]
    Corpus(corpus::Action),
    /// Print docs/tools.md
    #[command(hide = true)]
    ToolReference,
    /// Run the command in this folder
    #[command(hide = true)]
    Worker { folder: PathBuf },
    /// Have a scheduler run that worker
    #[command(hide = true)]
    Submit { folder: PathBuf },
    /// Describe this machine's card, and say which of these paths it lacks
    #[command(hide = true)]
    Node { paths: Vec<PathBuf> },
    /// Enter a worker's sandbox, and become its command
    #[command(hide = true)]
    Confine { folder: PathBuf },
    /// Carry out the plan in a judge's folder
    #[command(hide = true)]
    Judge { folder: PathBuf },
    /// Load and call libraries for that judge
    #[command(hide = true)]
    Load { signal: PathBuf },
    /// Run the passes of an nvcc command side by side
    #[command(hide = true)]
    Passes {
        #[arg(long)]
        plain: bool,
        #[arg(required = true)]
        words: Vec<String>,
    },
}

pub fn all() -> Command {
    // Not clap's global arguments: those drop the values given before the subcommand when more follow.
    fn at_every_level(command: Command, shared: &[Arg]) -> Command {
        (command.args(shared)).mut_subcommands(|below| at_every_level(below, shared))
    }
    let tools = tools::table().iter().map(tool_command::command);
    let command = Own::augment_subcommands(program()).subcommands(tools);
    let command = command.subcommand_required(true);
    at_every_level(command.arg_required_else_help(true), &options::arguments())
}

/// Returns the exit code.
pub fn run(matches: &ArgMatches, given: &Given) -> Result<u8> {
    let (name, below) = matches.subcommand().expect("clap requires one");
    // `setup` keeps no state, and writes only other programs' files.
    if name != "setup" {
        privacy::begin();
    }
    let app = || Ok::<_, Error>(App::new(given.config()?, name == "serve"));
    if !Own::has_subcommand(name) {
        return tool_command::run(name, app()?, below, given);
    }
    let format = given.format;
    match Own::from_arg_matches(matches).map_err(Error::internal)? {
        Own::Serve(options) => {
            // SAFETY: nothing has started a thread yet.
            let token = unsafe { http::take_token_variable() };
            match &options.http {
                Some(address) => http::serve(app()?, address, &options, token)?,
                None => mcp::serve_stdio(app()?)?,
            }
        }
        Own::Doctor { no_run } => return Ok(doctor(&*app()?, !no_run, format)),
        Own::Setup(options) => {
            let done = setup::run(&options, launch::with_settings(given)?)?;
            show(format, &done, &done.text())?;
            if let (Some(file), false, Format::Markdown) = (&done.file, options.write, format) {
                write_aside(&format!("This belongs in {file}; --write merges it there."));
            }
        }
        Own::Completions { shell } => write_line(completions(shell).trim_end()),
        Own::Validate(options) => {
            let app = app()?;
            let found = status_line::during(|task| {
                validate::run(&app.launcher, &app.builder, &app.languages, &options, task)
            })?;
            show(format, &found, &found.text())?;
            return Ok(if found.ok { 0 } else { output::FAILED });
        }
        Own::Report(options) => {
            let written = report::write(&app()?.config, &options)?;
            show(format, &written, &written.text())?;
        }
        Own::Corpus(action) => {
            let app = app()?;
            let (text, json) = status_line::during(|task| corpus::run(&app, action, task))?;
            show(format, &json, &text)?;
        }
        Own::ToolReference => write_line(tools::reference::markdown().trim_end()),
        Own::Worker { folder } => exec::worker::main(&folder)?,
        Own::Submit { folder } => exec::executors::submit(&folder)?,
        Own::Node { paths } => write_line(&exec::node::describe(paths)?),
        Own::Confine { folder } => exec::worker::confine(&folder)?,
        Own::Judge { folder } => judge::runner::main(&folder)?,
        Own::Load { signal } => judge::load_libraries().at(&signal)?,
        Own::Passes { plain, words } => {
            return nvcc_passes::main(&words, plain).at(words[0].as_ref());
        }
    }
    Ok(0)
}

fn program() -> Command {
    Command::new("warpsmith")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
}

fn doctor(app: &App, may_run: bool, format: Format) -> u8 {
    let checks =
        status_line::during(|task| doctor::checks(&app.library, app.collector(task), may_run));
    match format {
        Format::Json => write_line(&json!({"checks": checks}).to_string()),
        Format::Markdown => checks.iter().for_each(|check| {
            let status = text::word(check.status);
            write_line(&format!("{status:8}{:11}{}", check.name, check.detail));
        }),
    }
    u8::from(checks.iter().any(|check| check.status == Status::Broken))
}

fn completions(shell: Shell) -> String {
    let all = all();
    // The generators would offer the hidden subcommands too.
    let shown = all.get_subcommands().filter(|one| !one.is_hide_set());
    let mut public = program().args(all.get_arguments()).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public, all.get_name(), &mut script);
    text::decode(&script)
}
