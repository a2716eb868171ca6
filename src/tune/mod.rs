//! Sweeps a candidate's macros through the judge, within a budget. `docs/tuning.md` gives the method.

mod bench;
mod macros;
mod playoff;
mod search;
mod space;
mod sweep;
#[cfg(test)]
pub mod tests;

use std::time::{Duration, Instant};

use serde::Serialize;

pub use bench::{Request, Trial};
pub use playoff::{Best, Rematch};
pub use space::Space;

use self::bench::{JudgeBench, Setting};
use self::macros::Macros;
use self::search::Search;
use self::sweep::Sweep;
use crate::config::{Limits, Seconds};
use crate::error::{Error, Result};
use crate::judge::Judge;
use crate::language::Languages;
use crate::task::{self, Task};

/// Short enough that the reply comes before the call turns into a job.
pub const BUDGET: Seconds = Seconds(Duration::from_secs(40));
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, Serialize)]
pub struct Tuning {
    /// `None` if nothing passed.
    pub best: Option<Best>,
    /// Fastest first, and failures last.
    pub trials: Vec<Trial>,
    pub rematches: Vec<Rematch>,
    pub combinations: u64,
    pub untried: u64,
    /// The values that no trial had, as entries of a space.
    pub untried_values: Vec<String>,
    /// The macros that may have changed nothing, and why.
    pub warnings: Vec<String>,
    pub elapsed_s: f64,
    pub problem: String,
    /// What the trials' `speedup` is over.
    pub baseline: String,
    /// Every time is the geometric mean over these.
    pub ranked_shapes: Vec<String>,
    pub budget_s: f64,
}

/// A trial's time-out is a share of the budget, so that one which hangs does not take all of it.
pub fn default_timeout(budget: Duration, limits: &Limits) -> Seconds {
    Seconds((budget / 4).max(LEAST_TIMEOUT).min(limits.run_s.0))
}

pub fn tune(
    request: &Request,
    judge: &Judge,
    languages: &Languages,
    limits: &Limits,
    task: &Task,
) -> Result<Tuning> {
    let (began, candidate) = (Instant::now(), request.start.candidate);
    let macros = Macros::new(
        languages.of(candidate).macro_texts(candidate).into_iter(),
        &candidate.options.defines,
    );
    let axes = request.space.axes.iter();
    let values: Vec<_> = axes.clone().map(|axis| macros.value(&axis.name)).collect();
    let sweep = Sweep {
        bench: &JudgeBench { judge, request },
        space: request.space,
        compilers: compilers_beside_the_judge(limits),
        gpus: judge.width(),
        began,
        budget: request.budget,
    };
    let found =
        (judge.processes).during_sweep(|| search(&sweep, &values, fastrand::u64(..), task))?;
    let (problem, ranked) = (
        request.start.problem,
        &request.start.workloads[request.unranked..],
    );
    // Only a trial knows whether a stand-in took the baseline's place.
    let start = found.trials.iter().find(|trial| trial.setting.is_start);
    Ok(Tuning {
        problem: problem.name().to_owned(),
        baseline: (start.map_or(&problem.baseline.code.name, |it| &it.baseline)).clone(),
        ranked_shapes: ranked.iter().map(|at| at.shape.clone()).collect(),
        budget_s: request.budget.as_secs_f64(),
        warnings: axes.filter_map(|axis| macros.warning(&axis.name)).collect(),
        ..found
    })
}

/// Leaves a quarter of the cores to the judge, since a launch that waits for a core would be timed
/// as a gap between kernels, and one compile slot for the judge's own library.
fn compilers_beside_the_judge(limits: &Limits) -> usize {
    let cores = task::cores();
    (cores - cores.div_ceil(4)).min(limits.compiles - 1).max(1)
}

/// `values` holds what each macro is at the start, where that can be told.
fn search(sweep: &Sweep, values: &[Option<String>], seed: u64, task: &Task) -> Result<Tuning> {
    let space = sweep.space;
    let known = space.axes.iter().zip(values);
    let start = Setting {
        defines: known
            .filter_map(|(axis, value)| Some(format!("{}={}", axis.name, value.as_ref()?)))
            .collect(),
        is_start: true,
        point: space.find(values),
    };
    let search = Search::new(space, space.nearest(values), seed);
    let (mut trials, outcome) = sweep.run(&start, search, task);
    let decided = outcome.and_then(|()| playoff::decide(sweep.bench, &mut trials, task));
    trials.sort_by(|a, b| a.time_us().total_cmp(&b.time_us()));
    let (best, rematches) = decided.map_err(|error| interrupted(error, &trials))?;

    let points = trials.iter().filter_map(|t| t.setting.point.as_ref());
    Ok(Tuning {
        best,
        rematches,
        combinations: space.combinations,
        untried: space.combinations - points.clone().count() as u64,
        untried_values: space.unused(points),
        elapsed_s: sweep.began.elapsed().as_secs_f64(),
        trials,
        ..Tuning::default()
    })
}

/// Adds to an error what was found before it. `trials` are sorted, the fastest first.
fn interrupted(error: Error, trials: &[Trial]) -> Error {
    let Some(first) = trials.first() else {
        return error;
    };
    let lead = first.score.map(|_| {
        let defines = first.setting.defines.join(" ");
        format!("; the fastest, unconfirmed, is {} {defines}", first.run_id)
    });
    error.context(format!(
        "tuning stopped, and its trials so far ({}) are in the history{}",
        trials.len(),
        lead.unwrap_or_default().trim_end()
    ))
}
