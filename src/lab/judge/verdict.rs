//! From what the judge's process reported, and how it ended, to a verdict.

use serde::Serialize;

use super::Request;
use super::channel::{Ending, Event, Measurement, Role};
use super::failure::Failure;
use super::harness::Fault;
use super::host::{Complaint, Offence};
use super::statistics::{Comparison, Estimate};
use crate::error::{Error, Result};
use crate::exec::{End, Outcome};
use crate::hardware::monitor::Clocks;
use crate::hardware::roofline::{self, Bound};
use crate::hardware::{Device, Gpu};
use crate::lab::problem::{Precision, Workload};
use crate::lab::report::demangle;
use crate::lab::{Diagnostic, KernelResources, Severity};
use crate::text;

/// Below this share of free memory at the start, running out of it is the neighbour's doing.
const CROWDED: f64 = 0.5;
const NEIGHBOUR: &str =
    "another process was using the card, so the times may be too long and the comparison off";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Incorrect,
    CompileError,
    #[default]
    RuntimeError,
    Timeout,
    InvalidProblem,
}

#[derive(Default, Serialize)]
pub struct Evaluation {
    pub run_id: String,
    pub verdict: Verdict,
    pub reason: String,
    pub warning: Option<String>,
    pub problem: String,
    pub candidate: String,
    pub baseline: String,
    pub device: Option<&'static str>,
    /// The card that both sides ran on.
    pub gpu_uuid: Option<String>,
    /// `cupti` or `events`, once the GPU has been reached.
    pub timing_method: Option<&'static str>,
    /// The kernels, copies and fills that the candidate ran. Only CUPTI can tell.
    pub launched: Vec<String>,
    /// Those that passed, which after a failure is not all that were asked for.
    pub workloads: Vec<Timing>,
    pub failure: Option<Failure>,
    pub diagnostics: Vec<Diagnostic>,
    pub kernels: Vec<KernelResources>,
    /// What the process printed. It has no bearing on the verdict.
    pub output: String,
    pub sandbox_gaps: Vec<&'static str>,
    /// The candidate's compile, and the whole call.
    pub compile_s: f64,
    pub elapsed_s: f64,
}

#[derive(Serialize)]
pub struct Timing {
    pub shape: String,
    pub time_us: f64,
    pub baseline_us: f64,
    pub speedup: f64,
    pub speedup_interval: [f64; 2],
    pub comparison: Comparison,
    pub tflops: Option<f64>,
    pub gbps: f64,
    /// The roofline floor over `time_us`, for a card whose peaks are known.
    pub roofline_share: Option<f64>,
    pub bound: Option<Bound>,
    pub timed_calls: usize,
    pub checked_calls: usize,
    pub tolerance_used: f64,
    /// For a Python reference: its own largest error against FP64, which set the tolerance.
    pub reference_error: Option<f64>,
    pub clocks: Option<Clocks>,
    /// How many were using the card during the timing, where the driver tells.
    pub other_processes: Option<u32>,
    pub launched: Vec<String>,
    pub baseline_launched: Vec<String>,
}

/// Where the process had got to.
struct Progress {
    role: Option<Role>,
    workload: usize,
    candidate_loaded: bool,
    free_share: f64,
}

impl Evaluation {
    /// Fails when the fault is the machine's or a chosen baseline's, since that says nothing of
    /// the candidate.
    pub(super) fn conclude(
        &mut self,
        request: &Request,
        gpu: &'static Gpu,
        events: Vec<Event>,
        outcome: &Outcome,
    ) -> Result<()> {
        let mut at = Progress {
            role: None,
            workload: 0,
            candidate_loaded: false,
            free_share: 1.0,
        };
        let mut ending = None;
        for event in events {
            match event {
                Event::Opened {
                    uses_cupti,
                    free_share,
                    card,
                } => {
                    self.gpu_uuid = Some(card.uuid);
                    self.timing_method = Some(if uses_cupti { "cupti" } else { "events" });
                    at.free_share = free_share;
                }
                Event::Entering { role, workload } => {
                    (at.role, at.workload) = (Some(role), workload);
                    at.candidate_loaded |= role == Role::Candidate;
                }
                Event::Measured(measured) => self.add(request, gpu, *measured),
                Event::Ended(end) => ending = Some(end),
            }
        }
        self.output = outcome.output();

        let shape = &request.workloads[at.workload].shape;
        let complaint = outcome.stderr.lines().rfind(|line| !line.trim().is_empty());
        let complaint = complaint
            .map(|line| format!(": {}", text::clip(line, 300)))
            .unwrap_or_default();
        let (verdict, what) = match ending {
            // A bundled problem is sound, whichever of its shapes were chosen.
            Some(Ending::Passed(Some(why))) if !request.problem.is_bundled() => {
                return self.decide(Verdict::InvalidProblem, why);
            }
            Some(Ending::Passed(too_easy)) if self.workloads.len() == request.workloads.len() => {
                self.warn(too_easy);
                let calls: usize = self
                    .workloads
                    .iter()
                    .map(|timing| timing.checked_calls)
                    .sum();
                let shapes: Vec<&str> = self
                    .workloads
                    .iter()
                    .map(|timing| timing.shape.as_str())
                    .collect();
                return self.decide(
                    Verdict::Passed,
                    format!("right in all {calls} calls, at {}", shapes.join("; ")),
                );
            }
            Some(Ending::Observed) => {
                return self.decide(Verdict::Passed, "it ran, unchecked".to_owned());
            }
            Some(Ending::InvalidProblem(why)) => return self.decide(Verdict::InvalidProblem, why),
            Some(Ending::Wrong(role, failure)) => {
                let what = format!(
                    "{}, at {shape}, in call {} on {}",
                    failure.summary, failure.call, failure.data
                );
                (at.role, self.failure) = (Some(role), Some(*failure));
                (Verdict::Incorrect, what)
            }
            Some(Ending::Fault(Fault::Call(error))) => {
                (Verdict::RuntimeError, format!("{error}, at {shape}"))
            }
            Some(Ending::Fault(Fault::Load(error))) => (Verdict::CompileError, unresolved(&error)),
            Some(Ending::Fault(Fault::Python(complaint))) => self.complain(request, &at, complaint),
            Some(Ending::Fault(Fault::OutOfMemory(error))) => {
                let free = 100.0 * at.free_share;
                return Err(Error::machine(format!(
                    "the GPU has no room for the workload: {error}. {free:.0}% of its memory was free at the start; \
                     if that is nearly all, see whether the kernel allocates on every call and never frees"
                )));
            }
            Some(Ending::Fault(Fault::Machine(error))) => {
                return Err(Error::machine(format!("the GPU failed: {error}")));
            }
            Some(Ending::Passed(_) | Ending::Described(_) | Ending::Fault(Fault::HostGone)) => {
                return Err(Error::machine("the judge's report is incomplete"));
            }
            None if outcome.end == End::TimedOut => (
                Verdict::Timeout,
                format!("it {}, at {shape}", outcome.ending()),
            ),
            None => (
                Verdict::RuntimeError,
                format!(
                    "the process {} before the judge had finished, at {shape}{complaint}",
                    outcome.ending()
                ),
            ),
        };
        self.blame(request, &at, verdict, what)
    }

    pub(super) fn decide(&mut self, verdict: Verdict, reason: String) -> Result<()> {
        (self.verdict, self.reason) = (verdict, reason);
        Ok(())
    }

    /// A failure of the problem's code or of the baseline, as against the candidate's.
    pub(super) fn blame_other(&mut self, request: &Request, role: Role, what: &str) -> Result<()> {
        match role {
            Role::Baseline if request.baseline.is_some() => Err(Error::bad_input(format!(
                "the baseline {} failed, so nothing can be compared with it: {what}",
                self.baseline
            ))),
            Role::Baseline if self.failure.is_some() && request.problem.is_its_own_baseline() => self.decide(
                Verdict::InvalidProblem,
                format!("its reference disagrees with itself, as a random or stateful one does: {what}"),
            ),
            Role::Baseline => self.decide(
                Verdict::InvalidProblem,
                format!("its baseline failed: {what}"),
            ),
            _ => self.decide(
                Verdict::InvalidProblem,
                format!("its reference failed: {what}"),
            ),
        }
    }

    pub(super) fn warn(&mut self, warning: Option<String>) {
        self.warning = match (self.warning.take(), warning) {
            (Some(old), Some(new)) if !old.contains(&new) => Some(format!("{old}; {new}")),
            (old, new) => old.or(new),
        };
    }

    fn complain(
        &mut self,
        request: &Request,
        at: &Progress,
        complaint: Complaint,
    ) -> (Verdict, String) {
        let shape = &request.workloads[at.workload].shape;
        if complaint.kind == Offence::Compile && at.role == Some(Role::Candidate) {
            self.diagnostics.push(Diagnostic {
                severity: Severity::Error,
                file: Some(self.candidate.clone()),
                line: complaint.line,
                message: text::head_and_tail(&complaint.message, 1000),
            });
        }
        match complaint.kind {
            Offence::Compile => (Verdict::CompileError, complaint.to_string()),
            Offence::Runtime => (Verdict::RuntimeError, format!("{complaint}, at {shape}")),
            Offence::Conduct => (Verdict::Incorrect, complaint.to_string()),
        }
    }

    fn blame(
        &mut self,
        request: &Request,
        at: &Progress,
        verdict: Verdict,
        what: String,
    ) -> Result<()> {
        let out_of_memory =
            what.contains("out of memory") || what.contains("cudaErrorMemoryAllocation");
        // A bundled problem's CUDA is known to work, until a candidate has been in the process.
        let trusted = |role| {
            let has_own = request.baseline.is_none() && !request.problem.baseline.is_python();
            request.problem.is_bundled() && (role == Role::Reference || has_own)
        };
        match at.role {
            None => Err(Error::machine(format!("the judge could not start: {what}"))),
            Some(role) if out_of_memory && (at.free_share < CROWDED || role != Role::Candidate) => {
                Err(Error::machine(format!(
                    "the GPU ran out of memory, of which {:.0}% was free at the start: {what}",
                    100.0 * at.free_share
                )))
            }
            Some(Role::Candidate) => self.decide(verdict, what),
            // Time runs out wherever it happens to, and a stray thread can crash anyone.
            Some(role)
                if at.candidate_loaded
                    && (verdict == Verdict::Timeout
                        || (verdict == Verdict::RuntimeError && trusted(role))) =>
            {
                self.decide(
                    verdict,
                    format!("{what} (the {} was running)", text::word(role)),
                )
            }
            Some(role) => self.blame_other(request, role, &what),
        }
    }

    fn add(&mut self, request: &Request, gpu: &'static Gpu, measured: Measurement) {
        let Some(workload) = request.workloads.get(self.workloads.len()) else {
            return;
        };
        let crowded = measured.other_processes.filter(|others| *others > 0);
        self.warn(crowded.map(|_| NEIGHBOUR.to_owned()));
        self.warn(measured.warning.clone());
        let timing = Timing::new(workload, request.problem.precision(), gpu, measured);
        let new = timing
            .launched
            .iter()
            .filter(|name| !self.launched.contains(name));
        self.launched.extend(new.cloned().collect::<Vec<_>>());
        self.workloads.push(timing);
    }
}

impl Timing {
    fn new(
        workload: &Workload,
        precision: Precision,
        gpu: &'static Gpu,
        measured: Measurement,
    ) -> Self {
        let estimate = Estimate::of(&measured.rounds);
        let census = measured.census.unwrap_or_default();
        let flops = workload
            .flops
            .or((census.flops > 0.0).then_some(census.flops));
        let precision = text::word(match precision {
            Precision::Fp32 if census.allows_tf32 => Precision::Tf32,
            declared => declared,
        });
        let floor = Device::of(gpu).spec.and_then(|spec| match flops {
            Some(flops) => roofline::floor(spec, flops, workload.bytes, &precision).ok(),
            None => roofline::floor(spec, 0.0, workload.bytes, "fp32").ok(),
        });
        let names = |symbols: &[String]| symbols.iter().map(|symbol| demangle(symbol)).collect();
        Self {
            shape: workload.shape.clone(),
            time_us: estimate.time_us,
            baseline_us: estimate.baseline_us,
            speedup: estimate.speedup,
            speedup_interval: estimate.interval,
            comparison: estimate.comparison(),
            tflops: flops.map(|flops| flops / estimate.time_us / 1e6),
            gbps: workload.bytes / estimate.time_us / 1e3,
            roofline_share: floor
                .as_ref()
                .map(|floor| floor.floor_us / estimate.time_us),
            bound: floor.map(|floor| floor.bound),
            timed_calls: 2 * measured.rounds.len(),
            checked_calls: measured.checked_calls,
            tolerance_used: measured.tolerance_used,
            reference_error: measured.reference_error,
            clocks: measured.clocks,
            other_processes: measured.other_processes,
            launched: names(&measured.launched),
            baseline_launched: names(&measured.baseline_launched),
        }
    }
}

/// A shared library links with symbols missing; they show only when it is loaded.
fn unresolved(error: &str) -> String {
    match error.split_once("undefined symbol: ") {
        Some((_, symbol)) => format!("`{}` is used and never defined", demangle(symbol.trim())),
        None => format!("it cannot be loaded: {error}"),
    }
}
