//! The judge's answer.

use serde::Serialize;

use crate::hardware::monitor::Clocks;
use crate::hardware::roofline::{self, Bound};
use crate::hardware::{Device, Gpu};
use crate::judge::protocol::{Cause, CheckReport, Failure, Guide, Measurement};
use crate::judge::statistics::{Comparison, Estimate, medians};
use crate::language::{Diagnostic, KernelResources, demangle};
use crate::problem::{Precision, Workload};
use crate::text;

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
    /// What the failure points to, where that is known.
    pub cause: Option<Cause>,
    pub warning: Option<String>,
    pub problem: String,
    pub candidate: String,
    pub baseline: String,
    pub device: Option<String>,
    /// What it was built for, such as `sm_90a`.
    pub arch: Option<String>,
    /// The card that both sides ran on.
    pub gpu_uuid: Option<String>,
    /// `cupti` or `events`, once the GPU has been reached.
    pub timing_method: Option<&'static str>,
    /// The kernels, copies and fills that the candidate ran. Only CUPTI can tell.
    pub launched: Vec<String>,
    /// Those that passed, which after a failure is not all that were asked for.
    pub workloads: Vec<Timing>,
    pub failure: Option<Failure>,
    /// Every check, with the reason for each that did not run. After a wrong call, only the one that failed.
    pub checks: Vec<CheckReport>,
    /// Whether a CUDA graph can hold the call, once that has been tried.
    pub capturable: Option<bool>,
    /// False for a trial of a sweep or a ranking, which left out a check that could have run.
    pub is_final: bool,
    /// Whether the candidate returned its outputs, as against writing those that it was given.
    pub returns_outputs: bool,
    pub diagnostics: Vec<Diagnostic>,
    pub kernels: Vec<KernelResources>,
    /// What the process printed. It has no bearing on the verdict.
    pub output: String,
    pub sandbox_gaps: Vec<String>,
    /// The candidate's compile, and the whole call.
    pub compile_s: f64,
    pub elapsed_s: f64,
    #[serde(skip)]
    pub(super) retry: Option<Retry>,
}

/// Why another attempt may tell more than this one.
pub(super) enum Retry {
    /// The data of this name was fatal to the reference.
    Without(String),
    /// A kernel that computes nothing would have passed at these shapes.
    AtFurtherShape,
}

#[derive(Serialize)]
pub struct Timing {
    pub shape: String,
    pub time_us: f64,
    pub baseline_us: f64,
    /// With `backward`, the two times above are the forward pass's, and all below are of both passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backward_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline_backward_us: Option<f64>,
    pub speedup: f64,
    pub speedup_interval: [f64; 2],
    pub comparison: Comparison,
    /// The wall time of a call when calls run back to back, the host's work included.
    pub call_us: f64,
    pub baseline_call_us: f64,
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

impl Evaluation {
    /// Where to read about the candidate's fault, or about a gain that the host's time undoes.
    pub fn guide(&self) -> Option<Guide> {
        match self.verdict {
            Verdict::Passed => (self.workloads.last()?.comparison == Comparison::Mixed)
                .then(|| Guide::new("reasoning-stream-faults", "Host time")),
            Verdict::Incorrect | Verdict::RuntimeError => match self.cause {
                Some(cause) => cause.guide(),
                None => self.failure.as_ref()?.guide.clone(),
            },
            Verdict::CompileError | Verdict::Timeout | Verdict::InvalidProblem => None,
        }
    }

    pub(super) fn warn(&mut self, warning: Option<String>) {
        self.warning = match (self.warning.take(), warning) {
            (Some(old), Some(new)) if !old.contains(&new) => Some(format!("{old}; {new}")),
            (old, new) => old.or(new),
        };
    }
}

impl Timing {
    /// The forward pass, and any backward pass.
    pub fn whole_us(&self) -> f64 {
        self.time_us + self.backward_us.unwrap_or(0.0)
    }

    pub fn baseline_whole_us(&self) -> f64 {
        self.baseline_us + self.baseline_backward_us.unwrap_or(0.0)
    }

    pub(super) fn new(
        workload: &Workload,
        precision: Precision,
        gpu: &Gpu,
        measured: Measurement,
    ) -> Self {
        let estimate = Estimate::of(&measured.rounds);
        let backward = measured.backward.as_deref().map(medians);
        let [backward_us, baseline_backward_us] = backward.unwrap_or_default();
        let operations = measured.operations.unwrap_or_default();
        let flops = workload
            .flops
            .or((operations.flops > 0.0).then_some(operations.flops));
        let precision = text::word(match precision {
            Precision::Fp32 if operations.allows_tf32 => Precision::Tf32,
            declared => declared,
        });
        let floor = Device::of(gpu).spec.and_then(|spec| match flops {
            Some(flops) => roofline::floor(spec, flops, workload.bytes, &precision).ok(),
            None => roofline::floor(spec, 0.0, workload.bytes, "fp32").ok(),
        });
        let names = |symbols: &[String]| symbols.iter().map(|symbol| demangle(symbol)).collect();
        Self {
            shape: workload.shape.clone(),
            time_us: estimate.time_us - backward_us,
            baseline_us: estimate.baseline_us - baseline_backward_us,
            backward_us: backward.map(|_| backward_us),
            baseline_backward_us: backward.map(|_| baseline_backward_us),
            speedup: estimate.speedup,
            speedup_interval: estimate.interval,
            comparison: (estimate.comparison()).with_host(estimate.time_us, measured.call_us),
            call_us: measured.call_us[0],
            baseline_call_us: measured.call_us[1],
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
