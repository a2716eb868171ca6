//! From the runner to the server.

use std::fmt;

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
    pub operations: Option<Operations>,
    pub reference_error: Option<f64>,
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Ending {
    /// Every call was right.
    Passed {
        /// Why that proves nothing about this problem, if it does not.
        objection: Option<String>,
    },
    Observed,
    Described(serde_json::Value),
    Wrong(Role, Box<Failure>),
    InvalidProblem(String),
    Fault(Fault),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Failure {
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
