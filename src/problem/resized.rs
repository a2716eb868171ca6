//! A problem that has been read, at other sizes than those that were stated.

use super::Problem;
use super::definition::WorkloadLine;
use super::formats::{self, Describer, Sizes};
use super::workload::Workload;
use crate::error::{Error, Result};
use crate::task::Task;

/// The sizes of a workload's variable axes.
pub fn sizes_of(problem: &Problem, workload: &Workload) -> Sizes {
    let variable = problem.definition.variable_axes();
    let all = workload.axes.iter().cloned();
    all.filter(|(axis, _)| variable.contains(&axis.as_str()))
        .collect()
}

/// A workload at sizes of the judge's own choosing.
pub fn workload_at(
    problem: &Problem,
    sizes: Sizes,
    describer: &dyn Describer,
    task: &Task,
) -> Result<Workload> {
    if problem.is_task() {
        return Err(Error::bad_input("a task promises a kernel its own cases"));
    }
    let line = match problem.is_only_code {
        true => formats::line_at(problem, sizes, describer, task)?,
        false => WorkloadLine {
            axes: sizes,
            ..problem.lines.last().cloned().unwrap_or_default()
        },
    };
    Workload::new(&problem.definition, &line)
}
