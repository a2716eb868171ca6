//! Child processes. No other module starts a process.
//!
//! Every command runs under `warpsmith worker JOBDIR`, which holds its GPU lease, enforces its
//! deadline and kills everything it started. The worker's stdin is a pipe from the
//! server: when it closes, because of a cancellation or because the server died, the work ends.

mod capture;
mod clock;
mod job;
mod lease;
mod reap;
pub mod sandbox;
mod slots;
pub mod slurm;
pub mod standby;
mod usage;
pub mod worker;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use job::{Job, Seat, job_folder};
pub use lease::Claim;
pub use slots::Slots;

use self::slurm::Submission;
use self::standby::Standby;
use crate::error::Result;
use crate::task::Task;

const COMMAND_FILE: &str = "command.json";
const RESULT_FILE: &str = "result.json";

/// One program to run. There is no shell: `words[0]` is the program and the rest its arguments.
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
    /// A program that prepares first creates this file when it is ready, and `timeout` counts from
    /// then. The preparation has the time given here.
    pub ready_signal: Option<(PathBuf, Duration)>,
    pub caps: Option<Caps>,
    pub sandbox: Option<sandbox::Policy>,
    /// The most that is kept of each output stream.
    pub output_bytes: usize,
    /// The devices, by UUID, of which to have one to itself.
    pub lease: Option<Claim>,
    /// In place of a lease: run on a node of a cluster.
    pub slurm: Option<Submission>,
    /// End as `NotStarted` if the device is taken, or if anyone else asks for it before the program
    /// is ready.
    pub only_if_idle: bool,
    pub standby: Option<Standby>,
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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Exceeded(Cap),
    NotStarted,
}

/// Runs a command to its end, in a job folder under `cache`.
pub fn run(command: &Command, cache: &Path, task: &Task) -> Result<Outcome> {
    Seat::default().run(command.clone(), cache, task)
}

/// Where a job's command of this number, from 0, has its files.
fn step_folder(job: &Path, step: usize) -> PathBuf {
    match step {
        0 => job.to_owned(),
        later => job.join(format!("step-{later}")),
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

/// On Linux this link still works after an upgrade has replaced the file.
pub fn own_program() -> PathBuf {
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() {
        link
    } else {
        std::env::current_exe().unwrap_or(link)
    }
}
