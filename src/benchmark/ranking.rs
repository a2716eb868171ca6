//! What is asked of a ranking, and its rows.

use serde::Serialize;

use crate::build::Builder;
use crate::config::Config;
use crate::judge::{Comparison, Judge};
use crate::registry::{Lane, Registry};
use crate::run::Programs;
use crate::task::Task;

/// A GEMM lane's first arguments, by the registry's convention.
pub(super) const AXES: [&str; 3] = ["m", "n", "k"];

pub struct Request<'a> {
    pub judge: &'a Judge,
    pub builder: &'a Builder,
    pub programs: Programs<'a>,
    pub registry: &'a Registry,
    /// By default a judged lane meets its problem's baseline, and any other the first lane of its
    /// problem that is tagged `control`.
    pub control: Option<&'a Lane>,
    /// With none, each lane runs at its own.
    pub shapes: &'a [String],
    pub task: &'a Task,
}

#[derive(Default, Serialize)]
pub struct Ranking {
    /// Grouped by problem and shape; in a group, fastest first and failures last.
    pub rows: Vec<Row>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Default, Serialize)]
pub struct Row {
    pub name: String,
    pub problem: Option<String>,
    pub shape: String,
    pub correct: bool,
    /// The lane checked and timed itself.
    pub self_reported: bool,
    pub time_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tflops: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gbps: Option<f64>,
    /// The control's time over this lane's.
    pub ratio: Option<f64>,
    pub control: Option<String>,
    pub control_us: Option<f64>,
    /// These two come from the judge.
    pub comparison: Option<Comparison>,
    pub run_id: Option<String>,
    /// Why there is no time or no ratio.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub name: String,
    pub reason: String,
}

impl Request<'_> {
    pub(super) fn config(&self) -> &Config {
        &self.programs.launcher.config
    }
}

impl Row {
    /// Times compare only within a group.
    pub fn group(&self) -> (Option<String>, String, bool) {
        (self.problem.clone(), self.shape.clone(), self.self_reported)
    }

    pub(super) fn of(lane: &Lane) -> Self {
        Self {
            name: lane.name.clone(),
            problem: lane.problem.clone(),
            ..Self::default()
        }
    }
}
