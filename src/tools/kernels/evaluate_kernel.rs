use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::compile_kernel;
use super::subject::SubjectArguments;
use crate::config::Seconds;
use crate::error::Result;
use crate::judge::{Cause, CheckStatus, Comparison, Evaluation, Guide, Timing, Verdict};
use crate::markdown::{self, figure};
use crate::task::Task;
use crate::text::{self, word};
use crate::tools::{App, Effect, Tool, arguments};

/// From this share of the roofline on, little is left to gain.
const NEAR_THE_ROOF: f64 = 0.8;

pub struct EvaluateKernel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    #[serde(flatten)]
    subject: SubjectArguments,
    /// A lane, file, run id, `git:REV` or `torch.compile`. Default: the problem's.
    baseline: Option<String>,
    /// Default 60.
    timeout_s: Option<f64>,
    /// What you changed, for the history.
    note: Option<String>,
}

#[derive(Serialize)]
pub struct Reply {
    #[serde(flatten)]
    evaluation: Evaluation,
    /// Pages about this problem.
    pages: Vec<String>,
    /// What to read about this verdict.
    guide: Option<Guide>,
}

impl Tool for EvaluateKernel {
    const NAME: &str = "evaluate_kernel";
    const TITLE: &str = "Judge a kernel";
    const DESCRIPTION: &str = "Compile a kernel, check it against a reference, and time it against \
        a baseline with a cold L2. The verdict is passed, incorrect, compile_error, runtime_error, timeout or \
        invalid_problem. A pass is faster, slower, same, or mixed (faster only in CUDA graphs). Give \
        one of `name`, `source` and `path` (which may be a solution's JSON). CUDA exports `extern \
        \"C\" void run(inputs, outputs, int64_t axes, cudaStream_t stream)` and launches on \
        `stream`. It may use CUB, cuBLAS and the driver API. `flags` come from an allow-list. \
        Python defines `run(*inputs, *outputs)`, a `run` that returns the outputs, or \
        `ModelNew`. `entry` may name a Python function or module class, or a C++ function that takes \
        torch::Tensor. `defines` also set Python's module-level constants. `problem` is a name from \
        list_kernels or profile_model, a KernelBench, SOL-ExecBench, FlashInfer or GPU MODE path, or \
        JSON: \
        {\"name\":\"relu\",\"axes\":{\"n\":{\"type\":\"var\"}},\"inputs\":{\"x\":{\"shape\":[\"n\"],\"dtype\":\"float32\"}},\"outputs\":{\"y\":{\"shape\":[\"n\"],\"dtype\":\"float32\"}}}. \
        JSON needs a `reference`: PyTorch whose `run` returns the outputs, or CUDA with the same \
        `run`. PyTorch with `get_inputs()` needs no `problem`. `backward` needs a PyTorch reference \
        and a kernel with autograd. `shapes` replace the problem's own. `timeout_s` excludes \
        waiting, and compiling except in CuTe DSL and TileLang. For HIP, use run_kernel.";
    const EFFECT: Effect = Effect::Executes;
    const POSITIONAL: &[&str] = &["name"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let config = &app.config;
        let timeout = Seconds::or_default("timeout_s", request.timeout_s, config.limits.run_s)?;
        let note = request.note.as_deref();
        arguments::check_query("note", note.unwrap_or_default(), config.limits.query_bytes)?;
        let subject = (request.subject).resolve(request.baseline.as_deref(), app, task)?;
        let evaluation = app.judge.evaluate(&subject.request(timeout, note), task)?;
        Ok(Reply {
            guide: evaluation.guide(),
            evaluation,
            pages: subject.problem.definition.pages,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let run = &reply.evaluation;
        let mut out = match (run.verdict, run.workloads.last()) {
            (Verdict::Passed, Some(last)) => passed(run, last, budget),
            (Verdict::CompileError, _) if !run.diagnostics.is_empty() => {
                format!(
                    "compile_error\n{}",
                    compile_kernel::diagnostics(&run.diagnostics, budget - markdown::FOOTER_BYTES)
                )
            }
            _ => failed(run),
        };
        out.extend(
            run.warning
                .iter()
                .map(|warning| format!("Warning: {warning}.\n")),
        );
        out += &markdown::sandbox_warning(&run.sandbox_gaps);
        out + &format!("\nRecorded as {}. Next: {}", run.run_id, next(reply))
    }

    fn failed(reply: &Reply) -> bool {
        reply.evaluation.verdict != Verdict::Passed
    }
}

pub fn relation(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Faster => "faster than",
        Comparison::Slower => "slower than",
        Comparison::Same => "the same as",
        Comparison::Mixed => "faster only under CUDA graphs than",
    }
}

fn passed(run: &Evaluation, last: &Timing, budget: usize) -> String {
    let relation = relation(last.comparison);
    let on_the_host = match (last.comparison, run.capturable) {
        (Comparison::Mixed, capturable) => format!(
            ": with the host's work, a call takes {} us against {}{}",
            figure(last.call_us),
            figure(last.baseline_call_us),
            if capturable == Some(false) {
                ", and no graph can hold it"
            } else {
                ""
            }
        ),
        _ => String::new(),
    };
    let mut out = format!(
        "passed: {} us at {}, {relation} {} ({}x){on_the_host}. Right at {}:\n\n",
        passes(last.time_us, last.backward_us),
        last.shape,
        run.baseline,
        figure(last.speedup),
        markdown::count(run.workloads.len(), "shape"),
    );
    out += &markdown::header(&[
        "shape",
        "us",
        "baseline us",
        "speed-up (interval)",
        "comparison",
        "rate",
        "of roofline",
    ]);
    let rows = run.workloads.iter().map(row);
    markdown::push_rows(&mut out, rows, "shapes", budget / 2);

    let method = match run.timing_method {
        Some("cupti") => "CUPTI spans over all streams",
        _ => "CUDA events, which add some microseconds to both sides",
    };
    let clocks = last.clocks.as_ref().map(|clocks| {
        let throttled = match clocks.throttled_by.as_slice() {
            [] => "not throttled".to_owned(),
            causes => format!("throttled by {}", causes.join(" and ")),
        };
        format!(
            " at {}-{} MHz, {throttled}",
            clocks.sm_mhz_min, clocks.sm_mhz_max
        )
    });
    let device = run.device.as_deref().unwrap_or_default();
    out += &format!(
        "\nMedians of {method}, cold L2, on the {device}{}.\n",
        clocks.unwrap_or_default()
    );
    out += &format!(
        "Back to back, host included, a call at the last shape takes {} us, and the baseline's {}.\n",
        figure(last.call_us),
        figure(last.baseline_call_us)
    );
    let is_native = !run.kernels.is_empty();
    let is_news =
        |name: &str| name == "graphs" || (is_native && ["memcheck", "racecheck"].contains(&name));
    for check in
        (run.checks.iter()).filter(|own| own.status == CheckStatus::Skipped && is_news(&own.name))
    {
        let reason = text::one_line(check.reason.as_deref().unwrap_or_default());
        out += &format!(
            "Skipped {}: {}.\n",
            check.name,
            reason.trim_end_matches('.')
        );
    }
    if !run.launched.is_empty() {
        let names: Vec<String> = run.launched.iter().map(|name| text::quote(name)).collect();
        out += &format!("Ran: {}\n", text::clip(&names.join(", "), 600));
    }
    out + &compile_kernel::diagnostics(&run.diagnostics, budget / 4)
}

fn passes(forward_us: f64, backward_us: Option<f64>) -> String {
    match backward_us {
        Some(backward_us) => format!(
            "{} forward + {} backward",
            figure(forward_us),
            figure(backward_us)
        ),
        None => figure(forward_us),
    }
}

fn row(timing: &Timing) -> String {
    let [low, high] = timing.speedup_interval.map(figure);
    let share = timing.roofline_share.zip(timing.bound);
    markdown::row(&[
        timing.shape.clone(),
        passes(timing.time_us, timing.backward_us),
        passes(timing.baseline_us, timing.baseline_backward_us),
        format!("{}x ({low}-{high})", figure(timing.speedup)),
        word(timing.comparison),
        markdown::rate(timing.tflops, Some(timing.gbps)),
        share
            .map(|(share, bound)| format!("{:.0}% ({})", 100.0 * share, word(bound)))
            .unwrap_or_default(),
    ])
}

fn failed(run: &Evaluation) -> String {
    let mut out = format!("{}: {}\n", word(run.verdict), run.reason);
    out.extend(
        run.failure
            .iter()
            .filter_map(|failure| Some(format!("{}\n", failure.hint.as_ref()?))),
    );
    if !run.workloads.is_empty() {
        let shapes: Vec<&str> = run
            .workloads
            .iter()
            .map(|timing| timing.shape.as_str())
            .collect();
        out += &format!(
            "It passed before that at {}.\n",
            text::clip(&shapes.join("; "), 600)
        );
    }
    if !run.output.trim().is_empty() {
        out += &format!(
            "It printed:\n{}",
            markdown::fence("", &text::head_and_tail(&run.output, 1500))
        );
    }
    out
}

fn next(reply: &Reply) -> String {
    let run = &reply.evaluation;
    if let Some(Guide { page, section }) = &reply.guide {
        let (read, id) = (
            format!("get_page {page}, section \"{section}\""),
            &run.run_id,
        );
        return match run.cause {
            Some(Cause::Race) => {
                format!("{read}; profile_kernel run_id={id} mode=racecheck lists every race")
            }
            Some(Cause::BadAddress) => {
                format!("{read}; profile_kernel run_id={id} mode=memcheck lists every bad access")
            }
            _ => read,
        };
    }
    let again = format!(
        "evaluate_kernel your next version with baseline={}",
        run.run_id
    );
    let share = run
        .workloads
        .last()
        .and_then(|last| last.roofline_share)
        .unwrap_or(0.0);
    match (run.verdict, reply.pages.first()) {
        (Verdict::Passed, _) if run.kernels.iter().any(|kernel| kernel.spill_bytes > 0) => {
            "get_page skill-register-pressure, since a kernel spills".to_owned()
        }
        (Verdict::Passed, page) if share < NEAR_THE_ROOF => {
            let page = page
                .map(|page| format!(" or get_page {page},"))
                .unwrap_or_default();
            format!("profile_kernel run_id={},{page} then {again}", run.run_id)
        }
        (Verdict::Passed, _) => again,
        (Verdict::Incorrect, _) => "mend it, and call again".to_owned(),
        (Verdict::CompileError, _) => {
            "fix the first error; list_kernels with `problem` shows the signature".to_owned()
        }
        (Verdict::Timeout, _) => {
            "query symptom=hang, or give smaller `shapes` or a longer `timeout_s`".to_owned()
        }
        (Verdict::InvalidProblem, _) => "mend the problem or its shapes".to_owned(),
        (Verdict::RuntimeError, _) => "query the error's text".to_owned(),
    }
}
