//! Rows from the judge: each lane at each shape, in a process of its own beside its control.

use super::ranking::{AXES, Request, Row};
use crate::candidate::{Candidate, Options};
use crate::error::{Kind, Result};
use crate::judge::{self, Verdict};
use crate::language::Code;
use crate::problem::{self, Problem, Shape, Workload};
use crate::registry::Lane;
use crate::task::{self, Task};

struct Entrant<'a> {
    lane: &'a Lane,
    problem: Problem,
    workloads: Vec<Workload>,
    candidate: Result<Candidate>,
}

pub fn rows<'a>(request: &Request<'a>, lanes: &[&'a Lane]) -> Result<Vec<Row>> {
    let Request { judge, task, .. } = *request;
    let (languages, config) = (request.programs.languages, request.config());
    let candidate = |lane| languages.candidate(Code::Lane(lane, Options::default()), task);
    let control = request
        .control
        .filter(|_| !lanes.is_empty())
        .map(candidate)
        .transpose()?;
    let enter = |&lane: &&'a Lane| {
        let problem = problem::bundled(
            lane.problem.as_deref().unwrap_or_default(),
            languages,
            config,
        )?;
        Ok(Entrant {
            lane,
            workloads: workloads(lane, &problem, request.shapes)?,
            candidate: candidate(lane),
            problem,
        })
    };
    let entrants: Vec<Entrant> = lanes.iter().map(enter).collect::<Result<_>>()?;
    // All are compiled before any is timed, so that no compiler competes with a run. Errors are
    // ignored here, because judging meets them again.
    let builds = task.count(entrants.len(), "builds");
    let _held_in_cache = task::in_parallel(&entrants, |entrant| {
        let candidate = entrant.candidate.as_ref().ok()?;
        builds.step(|| judge.compile(candidate, &entrant.problem, task).ok())
    });
    drop(builds);

    let measurements = entrants
        .iter()
        .flat_map(|entrant| entrant.workloads.iter().map(move |at| (entrant, at)));
    let measurements = Vec::from_iter(measurements);
    let runs = task.count(measurements.len(), "runs");
    task::try_on_threads(
        judge.width(),
        &measurements,
        task,
        |&(entrant, workload), task| {
            runs.step(|| entrant.row(request, workload, control.as_ref(), task))
        },
    )
}

impl Entrant<'_> {
    fn row(
        &self,
        request: &Request,
        workload: &Workload,
        control: Option<&Candidate>,
        task: &Task,
    ) -> Result<Row> {
        let row = Row {
            shape: workload.shape.clone(),
            ..Row::of(self.lane)
        };
        let candidate = match &self.candidate {
            Ok(candidate) => candidate,
            // One lane's missing source need not cost the others their ranking.
            Err(error) if error.kind == Kind::BadInput => {
                let reason = Some(error.message.clone());
                return Ok(Row { reason, ..row });
            }
            Err(error) => return Err(error.clone()),
        };
        let judged = judge::Request {
            problem: &self.problem,
            workloads: std::slice::from_ref(workload),
            candidate,
            baseline: control,
            timeout: request.config().limits.run_s.0,
            note: Some("benchmark_kernels"),
            sanitizes: false,
        };
        Ok(row.judged(request.judge.evaluate(&judged, task)?))
    }
}

/// The shapes given, else the one in a GEMM lane's run command, else the problem's last.
fn workloads(lane: &Lane, problem: &Problem, shapes: &[String]) -> Result<Vec<Workload>> {
    if !shapes.is_empty() {
        return problem.workloads(shapes);
    }
    let mut arguments = lane.own_args();
    let is_gemm = problem.definition.variable_axes() == AXES;
    arguments.truncate(if is_gemm { AXES.len() } else { 0 });
    let own = Shape::parse(&arguments.join("x"), &AXES).map(|shape| shape.to_string());
    Ok(Vec::from_iter(
        problem.workloads(&Vec::from_iter(own))?.pop(),
    ))
}

impl Row {
    fn judged(self, evaluation: judge::Evaluation) -> Self {
        let passed = evaluation.verdict == Verdict::Passed;
        let timing = evaluation.workloads.first().filter(|_| passed);
        Self {
            correct: passed,
            time_us: timing.map(|timing| timing.time_us),
            tflops: timing.and_then(|timing| timing.tflops),
            gbps: timing
                .filter(|timing| timing.tflops.is_none())
                .map(|timing| timing.gbps),
            ratio: timing.map(|timing| timing.speedup),
            control_us: timing.map(|timing| timing.baseline_us),
            comparison: timing.map(|timing| timing.comparison),
            control: Some(evaluation.baseline),
            run_id: Some(evaluation.run_id),
            reason: (!passed).then_some(evaluation.reason),
            ..self
        }
    }
}
