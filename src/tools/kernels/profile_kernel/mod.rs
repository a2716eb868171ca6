mod render;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Deserialize;

use super::subject::SubjectArguments;
use crate::config::Seconds;
use crate::error::{Error, Result};
use crate::history::History;
use crate::language::Code;
use crate::profile::collect::KernelFilter;
use crate::profile::diagnose::{self, Diagnosis, Status};
use crate::profile::{Mode, Target};
use crate::registry::Registry;
use crate::task::Task;
use crate::tools::{App, Effect, Tool};

pub struct ProfileKernel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    #[serde(flatten)]
    subject: SubjectArguments,
    /// An earlier run.
    run_id: Option<String>,
    /// Default ncu.
    mode: Option<Mode>,
    /// Part of a kernel's name.
    kernel: Option<String>,
    /// For a program's `main`.
    #[serde(default)]
    args: Vec<String>,
    /// For sass: instructions to skip.
    offset: Option<usize>,
    /// Per run. Default 60.
    timeout_s: Option<f64>,
}

impl Tool for ProfileKernel {
    const NAME: &str = "profile_kernel";
    const TITLE: &str = "Profile a kernel";
    const DESCRIPTION: &str = "Find out why a kernel is slow or wrong. Give a `run_id`, code as in \
        evaluate_kernel, or a program with a `main`. `ncu` ranks the bottlenecks at the first shape \
        given, or else the largest, with source lines. `sass` shows the instructions and needs no \
        GPU. `memcheck` finds bad accesses, and `racecheck` missing barriers.";
    const EFFECT: Effect = Effect::Executes;
    const POSITIONAL: &[&str] = &["name", "args"];
    type Request = Request;
    type Reply = Diagnosis;

    fn run(app: &App, request: Request, task: &Task) -> Result<Diagnosis> {
        let timeout = Seconds::or_default("timeout_s", request.timeout_s, app.config.limits.run_s)?;
        let filter = KernelFilter::new(request.kernel.as_deref())?;
        let mode = request.mode.unwrap_or_default();
        let registry = Registry::load(&app.config)?;
        let asked = diagnose::Request {
            target: request.target(mode, app, &registry, task)?,
            offset: request.offset.unwrap_or(0),
            mode,
            filter,
            timeout,
        };
        diagnose::diagnose(asked, &app.collector(task))
    }

    fn needs_gpu(request: &Request) -> bool {
        request.mode != Some(Mode::Sass)
    }

    fn markdown(reply: &Diagnosis, budget: usize) -> String {
        render::markdown(reply, budget)
    }

    fn failed(reply: &Diagnosis) -> bool {
        reply.status != Status::Ok
    }

    fn unavailable(reply: &Diagnosis) -> bool {
        reply.status == Status::Unavailable
    }
}

impl Request {
    fn target<'a>(
        &self,
        mode: Mode,
        app: &App,
        registry: &'a Registry,
        task: &Task,
    ) -> Result<Target<'a>> {
        let (arguments, args) = (&self.subject, self.args.clone());
        let has_shapes = !arguments.shapes.is_empty();
        crate::run::check_args(&args)?;
        let names_problem = arguments.problem.is_some() || arguments.reference.is_some();
        if !args.is_empty() && (names_problem || self.run_id.is_some() || has_shapes) {
            return Err(Error::bad_input(
                "`args` go to a program with its own `main`, and `problem`, `shapes` and `run_id` describe a candidate: give one or the other",
            ));
        }
        let code = arguments.code.resolve(None, app, registry);
        if let Some(run_id) = &self.run_id {
            if code.is_ok() || names_problem {
                return Err(Error::bad_input(
                    "`run_id` stands for the code and the problem: give it without them",
                ));
            }
            let mut stored = History::open(&app.config)?.run(run_id)?;
            if has_shapes {
                stored.statement.shapes.clone_from(&arguments.shapes);
            }
            let problem = app.problems().read(&stored.statement, task)?;
            return Target::of_candidate(stored.candidate, problem, mode, has_shapes);
        }
        let code = code?;
        app.languages.of_code(&code).check_judged(code.name())?;
        let has_own = matches!(&code, Code::Lane(lane, _) if lane.problem.is_some());
        if names_problem || has_shapes || (has_own && args.is_empty()) {
            let own = arguments.resolve(None, app, task)?;
            return Target::of_candidate(own.candidate, own.problem, mode, has_shapes);
        }
        if arguments.code.entry.is_some() && mode != Mode::Sass {
            return Err(Error::bad_input(
                "an `entry` needs inputs to be called with: give its `problem` or a `reference`",
            ));
        }
        // With no card at all there is still the static analysis.
        if let Code::Lane(lane, _) = code
            && mode != Mode::Sass
            && let Ok(Some(why)) = app.programs().obstacle(lane, task)
        {
            let name = &lane.name;
            return Err(Error::bad_input(format!(
                "lane {name} cannot run here: {why}. Mode sass needs no run."
            )));
        }
        Ok(Target::Program { code, args })
    }
}
