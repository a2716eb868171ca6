use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::code::CodeArguments;
use super::compile_kernel;
use crate::config::Seconds;
use crate::embedded::PROBE_PREFIX;
use crate::error::{Error, Result};
use crate::exec::End;
use crate::exec::worker::Series;
use crate::language::{Code, Diagnostic, Product};
use crate::registry::Registry;
use crate::run::{self, Metrics, Program, Status};
use crate::task::Task;
use crate::tools::knowledge::probe_figures::ProbeFigures;
use crate::tools::{App, Effect, Tool};
use crate::{markdown, text};

pub struct RunKernel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    #[serde(flatten)]
    code: CodeArguments,
    /// The program's, replacing a lane's own. A GEMM lane takes M N K warmup iters skip_full_check.
    #[serde(default)]
    args: Vec<String>,
    /// Default 60.
    timeout_s: Option<f64>,
}

#[derive(Default, Serialize)]
pub struct Reply {
    ok: bool,
    name: String,
    #[serde(skip)]
    after_run: &'static str,
    #[serde(skip)]
    after_skip: &'static str,
    status: Status,
    reason: Option<String>,
    /// Absent unless the program ran and exited by itself.
    exit_code: Option<i32>,
    /// The program's own `key=value` lines.
    metrics: Metrics,
    #[serde(flatten)]
    probe: ProbeFigures,
    /// Always true: the judge has not seen these figures.
    unchecked: bool,
    sandbox_gaps: Vec<String>,
    output: String,
    diagnostics: Vec<Diagnostic>,
    command: Vec<String>,
}

impl Tool for RunKernel {
    const NAME: &str = "run_kernel";
    const TITLE: &str = "Run a program";
    const DESCRIPTION: &str = "Run a lane, a CUDA or HIP program with a `main`, or a Python script. \
        Returns its exit code and output, unchecked: for a verdict use evaluate_kernel. A lane \
        tagged `probe` repeats a page's measurement.";
    const EFFECT: Effect = Effect::Executes;
    const POSITIONAL: &[&str] = &["name", "args"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let timeout = Seconds::or_default("timeout_s", request.timeout_s, app.config.limits.run_s)?;
        run::check_args(&request.args)?;
        let registry = Registry::load(&app.config)?;
        let code = request.code.resolve(None, app, &registry)?;
        let about = app.languages.of_code(&code).about();
        let reply = Reply {
            name: code.name().to_owned(),
            after_run: about.after_run,
            after_skip: about.after_skip,
            unchecked: true,
            sandbox_gaps: app.launcher.sandbox_gaps(),
            ..Reply::default()
        };
        if let Code::Lane(lane, _) = code {
            if !lane.is_runnable() {
                let why = format!(
                    "lane {} is compile-only: use compile_kernel, or evaluate_kernel if it names a problem",
                    lane.name
                );
                return Err(Error::bad_input(why));
            }
            if let Some(reason) = app.programs().obstacle(lane, task)? {
                return Ok(Reply {
                    status: Status::Skipped,
                    reason: Some(reason),
                    ..reply
                });
            }
        }
        let build = app.builder.compile_code(&code, Product::Program, task)?;
        if !build.ok {
            let (reason, diagnostics) = (Some(build.first_error()), build.diagnostics);
            let output = build.output;
            return Ok(Reply {
                status: Status::CompileError,
                reason,
                diagnostics,
                output,
                ..reply
            });
        }

        let program = Program {
            code: &code,
            build: &build,
            args: &request.args,
            timeout,
            observer: None,
        };
        let run = app.programs().run(&program, &mut Series::default(), task)?;
        Ok(Reply {
            ok: run.status() == Status::Ok,
            status: run.status(),
            reason: run.failure(),
            exit_code: match run.outcome.end {
                End::Exited(code) => Some(code),
                _ => None,
            },
            probe: ProbeFigures::of(code.name(), &run.outcome.stdout, &run.metrics),
            output: run.outcome.output(),
            metrics: run.metrics,
            diagnostics: build.diagnostics,
            command: run.command,
            ..reply
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let (name, reason) = (&reply.name, reply.reason.as_deref().unwrap_or_default());
        let warning = markdown::sandbox_warning(&reply.sandbox_gaps);
        let (lead, next) = match reply.status {
            Status::CompileError => {
                let failure = compile_kernel::failure(&reply.diagnostics, budget);
                return format!("compile error in {name}\n{failure}");
            }
            Status::Skipped => {
                let next = reply.after_skip;
                return format!("skipped: {name}, because {reason}\nNext: {next}");
            }
            Status::Timeout => (
                format!("timeout: {name} {reason}"),
                "raise `timeout_s`, or look for a hang",
            ),
            Status::Failed => (format!("failed: {name} {reason}"), "query the error's text"),
            Status::Ok if let Some(table) = reply.probe.markdown() => {
                let subject = name.trim_start_matches(PROBE_PREFIX).replace('_', " ");
                let next = format!("query \"{subject}\", for the page that explains it");
                return format!("ok: {name}\n\n{table}{warning}\nNext: {next}");
            }
            Status::Ok => {
                let figures = ["time_us", "tflops", "gbps"].iter().filter_map(|key| {
                    Some(format!(", {key}={}", text::plain(reply.metrics.get(*key)?)))
                });
                let figures = String::from_iter(figures);
                let lead = format!("ok: {name}{figures} (its own figures, unchecked)");
                (lead, reply.after_run)
            }
        };
        let output = text::head_and_tail(&reply.output, budget - 3 * markdown::FOOTER_BYTES);
        let mut out = format!("{lead}\n{}", markdown::fence("", &output));
        if output.len() < reply.output.len() {
            out += "format=json has more of the output.\n";
        }
        format!("{out}{warning}\nNext: {next}")
    }

    fn failed(reply: &Reply) -> bool {
        !reply.ok
    }
}
