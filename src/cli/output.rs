//! All that commands print. A failed write is remembered for the exit code, where `println!` would
//! panic.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::OnceLock;

use serde::Serialize;

use crate::error::{Error, Kind, Result};
use crate::text;
use crate::tools::{Answer, Format};

/// The command did its work, and a kernel or a check failed.
pub const FAILED: u8 = 1;
const MISSING: u8 = 3;
const MACHINE_FAILED: u8 = 4;

static FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Prints a command's result.
pub fn show(format: Format, result: &impl Serialize, text: &str) -> Result<()> {
    match format {
        Format::Json => write_line(&serde_json::to_string(result).map_err(Error::internal)?),
        Format::Markdown => write_line(text),
    }
    Ok(())
}

/// Prints a tool's answer or any error, and returns its exit code.
pub fn answer(answer: &Answer) -> u8 {
    match (answer.error, &answer.json) {
        (Some(_), None) => write_aside(&format!("error: {}", answer.text)),
        _ => write_line(&answer.text),
    }
    match answer.error {
        None if answer.unavailable => MISSING,
        None if answer.failed => FAILED,
        None => 0,
        Some(Kind::BadInput) => 2,
        Some(Kind::Unavailable) => MISSING,
        Some(Kind::Machine | Kind::Cancelled) => MACHINE_FAILED,
        Some(Kind::Internal) => 5,
    }
}

pub fn write_line(line: &str) {
    // `Stdout` itself reports success for a descriptor that is not open for writing.
    let stdout = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    let line = text::printable(line) + "\n";
    note(stdout.and_then(|mut stdout| stdout.write_all(line.as_bytes())));
}

pub fn write_aside(line: &str) {
    note(writeln!(io::stderr(), "{}", text::printable(line)));
}

pub fn note(written: io::Result<()>) {
    if let Err(error) = written {
        FAILURE.get_or_init(|| error);
    }
}

/// The exit code, which also tells whether any output was lost.
pub fn finish(code: u8) -> ExitCode {
    let Some(error) = FAILURE.get() else {
        return code.into();
    };
    // A reader such as `head` may simply have left.
    if error.kind() != io::ErrorKind::BrokenPipe {
        write_aside(&format!("error: cannot write the output: {error}"));
    }
    // A command's own error says more than that its message was lost.
    ExitCode::from(if code > FAILED { code } else { MACHINE_FAILED })
}
