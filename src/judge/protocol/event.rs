//! From the runner to the server.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::order::Role;
use crate::hardware::monitor::Clocks;
use crate::judge::statistics::Round;
use crate::problem::Operand;
use crate::text;

/// What came of a request to the loader.
pub type Answered<T> = Result<T, Fault>;
/// What came of a step of the runner: it goes on, or the whole run ends.
pub type Step<T> = Result<T, Ending>;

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
    /// The same for code that is only being compiled, before any card is held. `None` follows it.
    Prebuilding(Option<Role>),
    /// Files of the workspace that interpreted code has read, beyond those that it came with.
    Read(Role, BTreeMap<PathBuf, String>),
    /// The digest of each file that the baseline's compilers had left before a candidate was loaded.
    BaselineBuilt(BTreeMap<PathBuf, String>),
    Warning(String),
    Measured(Box<Measurement>),
    /// A capture begins. Much code exits when one fails, and then this is how the run ended.
    Capturing(Passed),
    Ended(Ending),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub rounds: Vec<Round>,
    /// The backward passes' part of those.
    pub backward: Option<Vec<Round>>,
    pub returns_outputs: bool,
    /// The wall time of a call when calls run back to back: the candidate's, and the baseline's.
    pub call_us: [f64; 2],
    pub checked_calls: usize,
    /// The largest share of its tolerance that any of the candidate's errors took.
    pub tolerance_used: f64,
    pub launched: Vec<String>,
    pub baseline_launched: Vec<String>,
    pub clocks: Option<Clocks>,
    /// The most that were seen on the card at once, if that can be told.
    pub other_processes: Option<u32>,
    /// Of a Python reference: what it does, and its error against FP64 on random data.
    pub operations: Option<Operations>,
    pub reference_error: Option<f64>,
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ending {
    Passed(Passed),
    /// The data of this name lies outside the reference's domain, and ended the GPU's context.
    FatalData(String),
    Observed,
    /// The loader's answer to an order that is no verdict.
    Described(serde_json::Value),
    Wrong(Role, Box<Failure>),
    InvalidProblem(String),
    Fault(Fault),
}

/// Every call was right.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Passed {
    /// Why that proves nothing about this problem, if it does not.
    pub objection: Option<String>,
    pub checks: Vec<CheckReport>,
    pub capturable: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckReport {
    pub name: String,
    pub status: CheckStatus,
    /// Why it failed or was skipped, or else what it covered, if that is not every shape.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    Failed,
    Skipped,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Failure {
    /// The name of the check that found it.
    pub check: String,
    pub summary: String,
    pub shape: String,
    /// The data that showed it, and which call of this workload it was, from 1.
    pub data: String,
    pub call: usize,
    pub tensor: String,
    pub mismatches: u64,
    pub elements: u64,
    /// The first wrong element. Its values are text, since JSON has no NaN.
    pub first: Option<String>,
    pub expected: Option<String>,
    pub actual: Option<String>,
    pub pattern: Option<String>,
    pub hint: Option<String>,
    pub cause: Option<Cause>,
    /// For a failure without a `cause`, each of which has a guide of its own.
    pub guide: Option<Guide>,
}

/// The section of a bundled page that explains a fault and its mend.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Guide {
    pub page: String,
    pub section: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Fault {
    /// The code that was being loaded or called failed.
    Code(Complaint),
    /// There is no room for the judge's own tensors.
    OutOfMemory(String),
    Machine(String),
    /// A bug in the runner.
    Internal(String),
    /// The loader has died, and how it did will tell why.
    LoaderGone,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Complaint {
    pub phase: Phase,
    pub message: String,
    pub line: Option<u64>,
    pub cause: Option<Cause>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Compile,
    Runtime,
    /// It ran, and broke the rules: a result of the wrong kind, a patch, a thread.
    Conduct,
}

/// The causes of a failure that change who is blamed, or what the reply advises.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Elements at the end of a row, or at the edge of a tile, are lost or wrong.
    Tail,
    /// An illegal or misaligned access.
    BadAddress,
    OutOfMemory,
    /// Work is not in the order of the caller's stream.
    Stream,
    /// A CUDA graph of the call replays wrongly.
    Graph,
    /// Two accesses to shared memory have no barrier between them.
    Race,
}

/// The card that the loader was given.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Card {
    pub uuid: String,
    pub name: String,
}

/// What PyTorch's operators did in one run of a reference.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Operations {
    /// Matrix products and convolutions, and their operations.
    pub products: u64,
    pub flops: f64,
    pub longest_sum: f64,
    pub allows_tf32: bool,
    /// It picks indices or rounds to codes, so a rounding error can rightly change its answer.
    pub chooses: bool,
    pub rounds_to_fp8: bool,
}

impl CheckReport {
    pub fn new(name: &str, status: CheckStatus, reason: Option<String>) -> Self {
        Self {
            name: name.to_owned(),
            status,
            reason,
        }
    }
}

impl Failure {
    pub fn about(tensor: &Operand, summary: String, hint: Option<&str>) -> Self {
        Self {
            summary,
            tensor: tensor.name.clone(),
            elements: tensor.count(),
            hint: hint.map(str::to_owned),
            ..Self::default()
        }
    }

    pub fn add_hint(&mut self, sentence: &str) {
        self.hint = Some(match self.hint.take() {
            Some(hint) => format!("{hint} {sentence}"),
            None => sentence.to_owned(),
        });
    }
}

impl Guide {
    /// Give two literals: `tests/it/guides.rs` finds every call, and opens its section.
    pub fn new(page: &'static str, section: &'static str) -> Self {
        Self {
            page: page.to_owned(),
            section: section.to_owned(),
        }
    }
}

impl Cause {
    pub fn guide(self) -> Option<Guide> {
        Some(match self {
            Self::Tail => Guide::new("skill-vectorized-access", "Tails"),
            Self::BadAddress => {
                Guide::new("reasoning-memory-faults", "Reads and writes out of bounds")
            }
            Self::OutOfMemory => return None,
            Self::Stream => Guide::new("reasoning-stream-faults", "The wrong stream"),
            Self::Graph => Guide::new("reasoning-stream-faults", "Graph replay"),
            Self::Race => Guide::new("reasoning-memory-faults", "Races"),
        })
    }
}

impl Complaint {
    pub fn fault(phase: Phase, message: String, cause: Option<Cause>) -> Fault {
        Fault::Code(Self {
            phase,
            message,
            line: None,
            cause,
        })
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&text::head_and_tail(&self.message, 1000))
    }
}

impl From<Fault> for Ending {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}
