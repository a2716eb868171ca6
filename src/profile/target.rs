//! What is profiled, in which way, and at which shapes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::candidate::Candidate;
use crate::error::Result;
use crate::language::Code;
use crate::problem::{Problem, Workload};

/// The most bytes and operations of a shape that each sanitizer checks unasked. They run a kernel
/// tens and hundreds of times slower.
const MEMCHECK_WORK: (f64, f64) = (64e6, 2e9);
const RACECHECK_WORK: (f64, f64) = (10e6, 1e8);

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Ncu,
    Sass,
    Memcheck,
    Racecheck,
}

pub enum Target<'a> {
    Candidate {
        problem: Box<Problem>,
        /// At least one.
        workloads: Vec<Workload>,
        candidate: Candidate,
    },
    /// A lane or a source file that has its own `main`.
    Program {
        code: Code<'a>,
        /// In place of a lane's own, unless empty.
        args: Vec<String>,
    },
}

impl Target<'_> {
    /// Keeps the stated workloads that the mode can afford. `were_given` is whether the caller chose them.
    pub fn of_candidate(
        candidate: Candidate,
        problem: Problem,
        mode: Mode,
        were_given: bool,
    ) -> Result<Self> {
        let workloads = choose(problem.stated_workloads()?, mode, were_given);
        Ok(Self::Candidate {
            problem: Box::new(problem),
            workloads,
            candidate,
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Candidate { candidate, .. } => &candidate.name,
            Self::Program { code, .. } => code.name(),
        }
    }

    pub fn workloads(&self) -> &[Workload] {
        match self {
            Self::Candidate { workloads, .. } => workloads,
            Self::Program { .. } => &[],
        }
    }
}

fn choose(mut workloads: Vec<Workload>, mode: Mode, were_given: bool) -> Vec<Workload> {
    let work = |workload: &Workload| (workload.bytes, workload.flops.unwrap_or(0.0));
    let size = |workload: &Workload| work(workload).0 + work(workload).1;
    let most = match mode {
        Mode::Ncu | Mode::Sass => None,
        Mode::Memcheck => Some(MEMCHECK_WORK),
        Mode::Racecheck => Some(RACECHECK_WORK),
    };
    if !were_given {
        workloads.sort_by(|a, b| size(a).total_cmp(&size(b)));
    }
    match most {
        None if were_given => workloads.truncate(1),
        None => drop(workloads.drain(..workloads.len().saturating_sub(1))),
        Some(_) if were_given => {}
        Some((bytes, flops)) => {
            let least = workloads.first().map(size);
            workloads
                .retain(|w| Some(size(w)) == least || (work(w).0 <= bytes && work(w).1 <= flops));
        }
    }
    workloads
}
