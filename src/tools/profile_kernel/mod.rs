//! `profile_kernel`. Each mode's file turns what `lab::profile` collected into findings.

mod causes;
mod counters;
mod hazards;
mod machine_code;
mod render;
mod reply;
mod target;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::reply::{Reply, Status, Unprofiled};
use super::subject::SubjectArguments;
use super::{App, Effect, Tool};
use crate::config::Seconds;
use crate::error::{Kind, Result};
use crate::hardware;
use crate::lab::Product;
use crate::lab::profile::{Built, Check, KernelFilter, Watched, Work};
use crate::task::Task;
use crate::text;

pub struct ProfileKernel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    #[serde(flatten)]
    subject: SubjectArguments,
    /// An earlier run, in place of the code and the problem.
    run_id: Option<String>,
    /// `ncu` (default), `sass`, `memcheck` or `racecheck`.
    mode: Option<Mode>,
    /// Only the kernels with this text in their names.
    kernel: Option<String>,
    /// Arguments for a program with its own `main`, in place of a lane's own.
    #[serde(default)]
    args: Vec<String>,
    /// For `sass`: the first instruction of the listing to show. Default 0.
    offset: Option<usize>,
    /// Seconds for each run on the GPU, not counting the compile or the wait. Default 60.
    timeout_s: Option<f64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Ncu,
    Sass,
    Memcheck,
    Racecheck,
}

impl Tool for ProfileKernel {
    const NAME: &str = "profile_kernel";
    const DESCRIPTION: &str = "Find out why a kernel is slow or wrong. Give a candidate with its \
        `problem`, a lane, a `run_id`, or a program with its own `main`. Mode `ncu` gives the time by \
        kernel, the bound (memory, compute, latency or launch) and up to five ranked findings, each \
        with its metrics, source lines and pages to read; it profiles one shape, the first given or \
        else the problem's largest. `sass` needs no GPU: the instruction mix, access widths, tensor \
        instructions, local memory and a paged listing. `memcheck` finds bad accesses and `racecheck` \
        missing barriers, with their lines. Where counters are denied or a tool is missing, the reply \
        says so and gives the static analysis and the timing.";
    const EFFECT: Effect = Effect::Executes;
    const POSITIONAL: &[&str] = &["name", "args"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let timeout = Seconds::or_default("timeout_s", request.timeout_s, app.config.limits.run_s)?;
        let filter = KernelFilter::new(request.kernel.as_deref())?;
        let mode = request.mode.unwrap_or_default();
        let registry = app.lab.registry()?;
        let target = target::resolve(&request, mode, app, &registry, task)?;
        let product = match mode {
            Mode::Sass => Product::Object,
            _ => Product::Program,
        };
        let built = app.lab.build_target(target, product, timeout, task)?;
        let workloads = built.target.workloads().iter();
        let mut reply = Reply {
            name: built.target.name().to_owned(),
            mode,
            shapes: workloads.map(|workload| workload.shape.clone()).collect(),
            diagnostics: built.build.report.diagnostics.clone(),
            sandbox_gaps: app.lab.sandbox_gaps(),
            ..Reply::default()
        };
        if !built.build.ok {
            reply.status = Status::CompileError;
            reply.reason = Some(built.build.first_error());
            if built.build.output.contains("undefined reference to `main'") {
                reply
                    .notes
                    .push("It has no `main`. If it exports `run`, give its `problem`.".to_owned());
            }
            return Ok(reply);
        }

        if mode != Mode::Sass {
            reply.sandbox_gaps.extend(app.lab.profiler_gap());
        }
        match mode {
            Mode::Sass => {
                let functions = machine_code::analyze(app, &built, &filter, &mut reply, task)?;
                let (offset, budget) = (request.offset.unwrap_or(0), app.config.limits.reply_bytes);
                machine_code::list(&functions, offset, budget, &mut reply)?;
            }
            Mode::Ncu => {
                let watched = app.lab.profile(&built, &filter, task)?;
                if let Some(profile) = reply.take(watched) {
                    let work = built.target.workloads().first().map(Work::of);
                    counters::diagnose(profile, &built.build.report.kernels, work, &mut reply)?;
                }
            }
            Mode::Memcheck | Mode::Racecheck => {
                let check = if mode == Mode::Memcheck {
                    Check::Memory
                } else {
                    Check::Races
                };
                let watched = app.lab.sanitize(&built, check, &filter, task)?;
                if let Some(log) = reply.take(watched) {
                    hazards::diagnose(log, &mut reply)?;
                    reply
                        .notes
                        .extend(hazards::coverage(&built, check, &filter));
                }
            }
        }
        if reply.status == Status::Unavailable {
            do_without(app, &built, &filter, &mut reply, task)?;
        }
        Ok(reply)
    }

    fn needs_gpu(request: &Request) -> bool {
        request.mode != Some(Mode::Sass)
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        render::markdown(reply, budget)
    }

    fn failed(reply: &Reply) -> bool {
        reply.status != Status::Ok
    }
}

impl Reply {
    /// What the tool saw, after noting how the run ended.
    fn take<T>(&mut self, watched: Watched<T>) -> Option<T> {
        let (seen, failure) = match watched {
            Watched::Saw(seen, failure) => (Some(seen), failure),
            Watched::Failed(failure) => (None, Some(failure)),
            Watched::Blind(reason) => {
                (self.status, self.reason) = (Status::Unavailable, Some(reason));
                return None;
            }
        };
        if let Some(failure) = failure {
            (self.status, self.reason) = (Status::Failed, Some(failure.reason));
            self.output = text::head_and_tail(&failure.output, 16 << 10);
        }
        seen
    }
}

/// Adds what can be had without the tool: the static analysis, and the time of a plain run.
fn do_without(
    app: &App,
    built: &Built,
    filter: &KernelFilter,
    reply: &mut Reply,
    task: &Task,
) -> Result<()> {
    match machine_code::analyze(app, built, filter, reply, task) {
        Ok(_) => {}
        Err(error) if error.kind == Kind::Unavailable => {
            reply
                .notes
                .push(format!("The machine code was not read: {}", error.message));
            machine_code::from_compiler(built, filter, reply)?;
        }
        Err(error) => return Err(error),
    }
    if hardware::attached().is_err() {
        return Ok(());
    }
    let timed = match built.request(Some("timed by profile_kernel")) {
        Some(request) => app
            .lab
            .evaluate(&request, task)
            .map(|run| Some(Unprofiled::judged(run))),
        None => (app.lab.run_target(built, None, task)).map(|run| run.map(Unprofiled::ran)),
    };
    task.check()?;
    match timed {
        Ok(timing) => reply.timing = timing,
        Err(error) => reply
            .notes
            .push(format!("It could not be timed: {}", error.message)),
    }
    Ok(())
}
