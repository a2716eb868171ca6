//! What passes between the server and a worker: files in the worker's folder, and lines on its
//! standard streams.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, IoContext, Result};
use crate::exec::command::{Command, Outcome};
use crate::{files, made};

pub const COMMAND_FILE: &str = "command.json";
pub const RESULT_FILE: &str = "result.json";
pub const SCRATCH: &str = "scratch";
/// The line that says that a result has been left.
pub const DONE: &str = "\u{4}done";

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The work, and the owner under whose name it waits for the GPU.
    Assign(Assignment, String),
    /// Another command is in the next step's folder.
    Next,
}

/// The work for a command that stands by.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Assignment {
    pub label: String,
    /// The time allowed while it prepares, and the time allowed otherwise.
    pub preparation: Duration,
    pub timeout: Duration,
    /// End as `NotStarted` if the card is taken, or if anyone else asks for it during the preparation.
    pub only_if_idle: bool,
}

/// A folder for a worker, in which the caller may first put files for the command.
pub fn new_folder(cache: &Path) -> Result<tempfile::TempDir> {
    made::temporary_folder(&cache.join("jobs"))
}

/// Where a worker's command of this number, from 0, has its files.
pub fn step_folder(folder: &Path, step: usize) -> PathBuf {
    match step {
        0 => folder.to_owned(),
        later => folder.join(format!("step-{later}")),
    }
}

pub fn read_command(folder: &Path) -> Result<Command> {
    let path = folder.join(COMMAND_FILE);
    files::parse_json(COMMAND_FILE, &fs::read_to_string(&path).at(&path)?)
}

pub fn leave_result(folder: &Path, result: &Result<Outcome>) -> Result<()> {
    let json = serde_json::to_vec(result).map_err(Error::internal)?;
    files::write_atomically(&folder.join(RESULT_FILE), &json)?;
    tell(DONE);
    Ok(())
}

/// A failed write is ignored: if the server has gone, the worker learns it when its input closes.
pub fn tell(status: &str) {
    let _ = writeln!(io::stdout(), "{}", status.replace('\n', " "));
}
