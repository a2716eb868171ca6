//! A program to run, and how it ended.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::lease::Claim;
use super::programs::base_environment;
use super::sandbox::Policy;

/// There is no shell: `words[0]` is the program and the rest its arguments.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Command {
    /// What to tell a waiting caller once the program has started.
    pub label: String,
    pub words: Vec<String>,
    /// The whole environment, apart from `HOME` and `TMPDIR`, which name a scratch folder.
    pub env: BTreeMap<String, String>,
    /// By default, the scratch folder.
    pub cwd: Option<PathBuf>,
    /// Counted from the start of the program, not from the wait for the lease.
    pub timeout: Duration,
    pub caps: Option<Caps>,
    pub sandbox: Option<Policy>,
    /// The most that is kept of each output stream.
    pub output_bytes: usize,
    /// It needs one of this machine's cards to itself.
    pub lease: Option<Claim>,
    /// It needs a card from a scheduler.
    pub queue: Option<Queue>,
    pub standby: Option<Standby>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Queue {
    /// The executor's name in `executors`.
    pub executor: String,
    /// What that executor needs in order to submit the worker.
    pub submission: serde_json::Value,
    /// The variables by which the scheduler tells a job which cards are its own.
    pub card_variables: Vec<String>,
}

/// For a program that is started before its work is known. It has no deadline until the work is
/// assigned, and no lease until its companion, a second process in the same sandbox, asks for one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Standby {
    /// The arguments of `warpsmith` that make it the companion.
    pub companion: Vec<String>,
    /// Time counts as preparation, and not against the time-out, until this file exists.
    pub ready_signal: PathBuf,
    /// It also counts as preparation for as long as this file exists. If the file is not empty, the
    /// program can do without its card meanwhile, as `worker/aside.rs` describes.
    pub pause_signal: PathBuf,
}

/// For the program and all that it starts, together.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Caps {
    pub memory_bytes: u64,
    pub scratch_bytes: u64,
    pub processes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cap {
    Memory,
    Scratch,
    Processes,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub end: End,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    /// The device that it had leased.
    pub card: Option<String>,
    /// How many other commands had a context on it, and had lent it while they compiled or ended.
    pub set_aside: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Exceeded(Cap),
    NotStarted,
}

impl Command {
    /// A question to one of the operator's own programs, which needs no sandbox.
    pub fn question(program: &Path, arguments: &[&str]) -> Self {
        let program = program.to_string_lossy();
        let words = [&*program].into_iter().chain(arguments.iter().copied());
        Self {
            label: format!("asking {program}"),
            words: words.map(str::to_owned).collect(),
            env: base_environment(),
            timeout: Duration::from_secs(30),
            output_bytes: 1 << 20,
            ..Self::default()
        }
    }

    pub fn uses_gpu(&self) -> bool {
        self.lease.is_some() || self.queue.is_some()
    }

    pub fn set(&mut self, variable: &str, value: impl AsRef<Path>) {
        let value = value.as_ref().to_string_lossy().into_owned();
        self.env.insert(variable.to_owned(), value);
    }

    /// Puts folders at the front of a list such as `PATH`, and drops its relative ones.
    pub fn search_first(&mut self, variable: &str, folders: impl IntoIterator<Item = PathBuf>) {
        let rest = self.env.remove(variable).unwrap_or_default();
        let rest = std::env::split_paths(&rest).filter(|folder| folder.is_absolute());
        let all = std::env::join_paths(folders.into_iter().chain(rest));
        self.set(variable, all.unwrap_or_default());
    }

    pub fn allow_reading(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        if let Some(policy) = &mut self.sandbox {
            policy.read.extend(paths);
        }
    }
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }

    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        let unfinished = !self.stdout.is_empty() && !self.stdout.ends_with('\n');
        let gap = if unfinished { "\n" } else { "" };
        format!("{}{gap}{}", self.stdout, self.stderr)
    }

    /// How the program ended, to follow its name in a sentence.
    pub fn ending(&self) -> String {
        match self.end {
            End::Exited(code) => format!("exited with code {code}"),
            End::Signalled(6) => "aborted (SIGABRT)".to_owned(),
            End::Signalled(11) => "crashed with a segmentation fault (SIGSEGV)".to_owned(),
            End::Signalled(signal) => format!("was killed by signal {signal}"),
            End::Exceeded(Cap::Memory) => {
                "used too much host memory (limits.memory_bytes)".to_owned()
            }
            End::Exceeded(Cap::Scratch) => {
                "wrote too much to disk (limits.scratch_bytes)".to_owned()
            }
            End::Exceeded(Cap::Processes) => {
                "started too many processes (limits.processes)".to_owned()
            }
            End::NotStarted => "did not start".to_owned(),
            End::TimedOut => format!("timed out after {:.1} s", self.elapsed.as_secs_f64()),
        }
    }
}
