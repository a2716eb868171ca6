//! What passes between the server and the judge's process: an order one way, and events the other.
//!
//! Events go to a file that the sandbox may write and not read. Each carries a secret from the
//! order, which is deleted before the candidate loads, so nothing that it prints or writes counts.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::failure::Failure;
use super::harness::{Card, Fault};
use super::host::{Census, Program};
use super::statistics::Round;
use crate::error::{Error, IoContext, Result};
use crate::hardware::monitor::Clocks;
use crate::lab::problem::{Precision, Sizes, Workload};
use crate::{files, text};

/// The files of the judge's folder.
const ORDER: &str = "order.json";
/// Made by the judge's process as it loads the candidate.
pub const STARTED: &str = "started";
pub const ALGORITHMS: &str = "algorithms";

#[derive(Serialize, Deserialize)]
pub struct Channel {
    secret: String,
    events: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    Judge(Box<Plan>),
    /// Find the operands of a problem that is only Python code, at each set of sizes.
    Describe {
        program: Program,
        shapes: Vec<Sizes>,
        has_gpu: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub cupti: Option<PathBuf>,
    pub harness: PathBuf,
    pub reference: Part,
    pub baseline: Part,
    /// A library appears, whole, when it has compiled.
    pub candidate: Part,
    pub baseline_computes: bool,
    /// The function of a Python reference that makes its inputs.
    pub input_maker: Option<String>,
    /// Whether a CUDA reference exports `prepare`.
    pub prepares: bool,
    pub precision: Precision,
    pub may_narrow: bool,
    pub weighted_rows: bool,
    pub workloads: Vec<Workload>,
    pub purpose: Purpose,
}

#[derive(Serialize, Deserialize)]
pub enum Part {
    Library(PathBuf),
    Python(Program),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Verdict,
    /// Only call the candidate, for a tool that is watching.
    Observation {
        warm_up: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Candidate,
    Baseline,
    Reference,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Opened {
        uses_cupti: bool,
        free_share: f64,
        card: Card,
    },
    /// Whose code runs from here on, should the process die.
    Entering {
        role: Role,
        workload: usize,
    },
    Measured(Box<Measurement>),
    Ended(Ending),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub rounds: Vec<Round>,
    pub checked_calls: usize,
    /// The largest share of its tolerance that any of the candidate's errors took.
    pub tolerance_used: f64,
    pub launched: Vec<String>,
    pub baseline_launched: Vec<String>,
    pub clocks: Option<Clocks>,
    /// The most that were seen on the card at once, if that can be told.
    pub other_processes: Option<u32>,
    /// Of a Python reference: what it does, and its error against FP64 on random data.
    pub census: Option<Census>,
    pub reference_error: Option<f64>,
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ending {
    /// With what would have passed as well without computing anything, if something would.
    Passed(Option<String>),
    Observed,
    Described(serde_json::Value),
    Wrong(Role, Box<Failure>),
    InvalidProblem(String),
    Fault(Fault),
}

pub struct Reporter {
    file: File,
    secret: String,
}

impl Channel {
    /// Creates the file of events in `root`, or empties it.
    pub fn new(root: &Path) -> Result<Self> {
        let events = Self::events_in(root);
        fs::write(&events, "").at(&events)?;
        let secret = format!("{:x}", getrandom::u64().map_err(Error::internal)?);
        Ok(Self { secret, events })
    }

    pub fn events_in(root: &Path) -> PathBuf {
        root.join("events")
    }

    pub fn send(&self, order: &Order, folder: &Path) -> Result<()> {
        let json = serde_json::to_vec(&(self, order)).map_err(Error::internal)?;
        fs::write(folder.join(ORDER), json).at(folder)
    }

    pub fn receive(folder: &Path) -> Result<(Order, Reporter)> {
        let path = folder.join(ORDER);
        let (Self { secret, events }, order) =
            files::parse_json(ORDER, &fs::read_to_string(&path).at(&path)?)?;
        fs::remove_file(&path).at(&path)?;
        let file = File::options().append(true).open(&events).at(&events)?;
        Ok((order, Reporter { file, secret }))
    }

    pub fn read_events(&self) -> Result<Vec<Event>> {
        const MOST_BYTES: usize = 256 << 20;
        let written = files::read_code(&self.events, MOST_BYTES, "output_bytes");
        let written = written.map_err(|error| Error::machine(text::clip(&error.message, 300)))?;
        let genuine = written
            .lines()
            .filter_map(|line| line.strip_prefix(&self.secret));
        Ok(genuine
            .filter_map(|json| serde_json::from_str(json).ok())
            .collect())
    }
}

impl Reporter {
    /// An event that cannot be written is missed by the server, which then passes nothing.
    pub fn send(&self, event: &Event) {
        let json = serde_json::to_string(event).unwrap_or_default();
        // One write, which starts its own line whatever came before.
        let _ = (&self.file).write_all(format!("\n{}{json}\n", self.secret).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_events_with_the_secret_count() {
        let folder = tempfile::tempdir().unwrap();
        let channel = Channel::new(folder.path()).unwrap();
        let order = Order::Describe {
            program: Program::default(),
            shapes: Vec::new(),
            has_gpu: false,
        };
        channel.send(&order, folder.path()).unwrap();
        let (_, reporter) = Channel::receive(folder.path()).unwrap();
        assert!(!folder.path().join(ORDER).exists());

        let forged = serde_json::to_string(&Event::Ended(Ending::Passed(None))).unwrap();
        write!(&reporter.file, "{forged}\nguess{forged}\nhalf a line").unwrap();
        reporter.send(&Event::Ended(Ending::InvalidProblem(String::new())));
        assert!(matches!(
            channel.read_events().unwrap()[..],
            [Event::Ended(Ending::InvalidProblem(_))]
        ));
    }
}
