//! A run that may be exported, with what it was judged on.

use crate::error::{Error, Result};
use crate::history::{History, Stored};
use crate::problem::{self, Problem, Workload};
use crate::task::Task;
use crate::text;

pub struct PassedRun {
    pub stored: Stored,
    pub problem: Problem,
    pub workloads: Vec<Workload>,
    /// Such as `sm_90a`.
    pub arch: String,
    /// It is a compiled `run`, which is given the problem's axes.
    pub takes_axes: bool,
}

impl PassedRun {
    pub fn read(
        run_id: &str,
        history: &History,
        problems: &problem::Reader,
        task: &Task,
    ) -> Result<Self> {
        let stored = history.run(run_id)?;
        let (summary, result) = (&stored.summary, &stored.result);
        let id = summary.run_id.clone();
        let refuse = |why: &str| Err(Error::bad_input(format!("{id} cannot be exported: {why}")));
        if summary.verdict != "passed" {
            return refuse(&format!("its verdict is {}", summary.verdict));
        }
        let Some(arch) = result["arch"]
            .as_str()
            .filter(|own| text::is_identifier(own))
        else {
            return refuse("it passed older, weaker checks. Judge it again with evaluate_kernel");
        };
        if result["is_final"] == false {
            return refuse(
                "it was one trial of a sweep or a ranking, which leave the sanitizer out. Judge it with evaluate_kernel",
            );
        }
        let problem = problems
            .read(&stored.statement, task)
            .map_err(|error| error.context(&id))?;
        if problem.is_task() {
            return refuse(
                "it is a submission to a task of GPU MODE, which takes no plain tensors",
            );
        }
        let workloads = problem.stated_workloads()?;
        let judged = result["workloads"].as_array().into_iter().flatten();
        if problem.version != summary.problem_version
            || !judged
                .map(|own| text::plain(&own["shape"]))
                .eq(workloads.iter().map(|own| own.shape.clone()))
        {
            return refuse(&format!(
                "{} has changed since. Judge it again with evaluate_kernel",
                summary.problem
            ));
        }
        Ok(Self {
            arch: arch.to_owned(),
            takes_axes: !problems
                .languages
                .of(&stored.candidate)
                .about()
                .is_interpreted,
            stored,
            problem,
            workloads,
        })
    }

    /// The module class or function of a model that it stands in for.
    pub fn target(&self) -> Option<&str> {
        self.problem.replaces.as_ref()?["target"].as_str()
    }
}
