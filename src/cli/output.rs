//! All that commands print. A failed write is remembered for the exit code, where `println!` would
//! panic.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;

use crate::text;

static FAILURE: OnceLock<io::Error> = OnceLock::new();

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

/// Whether anything was lost. It says so too, unless the reader, such as `head`, has only left.
pub fn has_failed() -> bool {
    let Some(error) = FAILURE.get() else {
        return false;
    };
    if error.kind() != io::ErrorKind::BrokenPipe {
        write_aside(&format!("error: cannot write the output: {error}"));
    }
    true
}
