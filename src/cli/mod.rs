//! The command line: every tool as a subcommand, and the commands for people.

mod bare_words;
mod corpus;
mod launch;
mod options;
mod output;
mod script_flags;
mod status_line;
mod subcommands;
mod tool_command;

use std::process::ExitCode;

use crate::tools::Answer;

/// Runs the `warpsmith` program on this process's arguments.
///
/// The exit code is 0 on success, 1 when a kernel failed to compile or pass, 2 for bad input,
/// 3 when something needed is missing, 4 for a fault of the machine and 5 for a bug.
pub fn main() -> ExitCode {
    let level = std::env::var("WARPSMITH_LOG").unwrap_or_default();
    // In `serve`, stdout belongs to the protocol.
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .with_max_level(level.parse().unwrap_or(tracing::Level::WARN))
        .init();

    let code = match subcommands::all().try_get_matches() {
        Ok(matches) => {
            let given = options::Given::new(&matches);
            subcommands::run(&matches, &given)
                .unwrap_or_else(|error| output::answer(&Answer::of_error(&error, given.format)))
        }
        Err(help_or_error) => {
            output::note(help_or_error.print());
            help_or_error.exit_code() as u8
        }
    };
    output::finish(code)
}
