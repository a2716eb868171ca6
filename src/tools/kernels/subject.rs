//! The arguments that say what to judge, shared by the tools that take a problem.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::code::KernelArguments;
use crate::candidate::{Candidate, Options, Revision};
use crate::error::{Error, Result};
use crate::history::{self, History};
use crate::judge;
use crate::language::{self, Code};
use crate::problem::{Problem, Statement, Workload, as_submitted};
use crate::registry::Registry;
use crate::task::Task;
use crate::text;
use crate::tools::App;

const COMPILED: &str = "torch.compile";

#[derive(Default, Deserialize, JsonSchema)]
pub struct SubjectArguments {
    #[serde(flatten)]
    pub code: KernelArguments,
    /// A name, path or JSON. Default: the lane's.
    pub problem: Option<String>,
    /// The text of your own reference.
    pub reference: Option<String>,
    /// Each such as `rows=300,n=4099`.
    #[serde(default)]
    pub shapes: Vec<String>,
    /// Also check and time gradients.
    #[serde(default)]
    pub backward: bool,
}

pub struct Subject {
    pub problem: Problem,
    pub workloads: Vec<Workload>,
    pub candidate: Candidate,
    /// In place of the problem's own.
    pub baseline: Option<Candidate>,
}

impl Subject {
    pub fn request<'a>(&'a self, timeout: Duration, note: Option<&'a str>) -> judge::Request<'a> {
        judge::Request {
            problem: &self.problem,
            workloads: &self.workloads,
            candidate: &self.candidate,
            baseline: self.baseline.as_ref(),
            timeout,
            note,
            sanitizes: true,
        }
    }
}

impl SubjectArguments {
    pub fn resolve(&self, baseline: Option<&str>, app: &App, task: &Task) -> Result<Subject> {
        let registry = &Registry::load(&app.config)?;
        let is_compiled =
            baseline.is_some_and(|given| text::squash(given) == text::squash(COMPILED));
        let code = self.code.resolve(None, app, registry)?;
        app.languages.of_code(&code).check_judged(code.name())?;
        let baseline = (baseline.filter(|_| !is_compiled))
            .map(|given| self.read_baseline(given, &code, app, registry, task));
        let baseline = baseline.transpose()?;
        let own = match &code {
            Code::Lane(lane, _) if self.reference.is_none() => lane.problem.clone(),
            _ => None,
        };
        let statement = Statement {
            problem: self.problem.clone().or(own),
            reference: self.reference.clone(),
            shapes: self.shapes.clone(),
            backward: self.backward,
        };
        let problem = app.problems().read(&statement, task)?;
        let baseline = match is_compiled {
            true => Some(compiled_reference(&problem, app)?),
            false => baseline
                .map(|own| as_submitted(own, &problem))
                .transpose()?,
        };
        Ok(Subject {
            workloads: problem.stated_workloads()?,
            candidate: as_submitted(app.languages.candidate(code, task)?, &problem)?,
            problem,
            baseline,
        })
    }

    /// From a lane's name, a file in the workspace, a `run_id` or a revision.
    fn read_baseline(
        &self,
        given: &str,
        code: &Code,
        app: &App,
        registry: &Registry,
        task: &Task,
    ) -> Result<Candidate> {
        let baseline = match registry.lane(given) {
            Ok(lane) => Code::Lane(lane, Options::default()),
            Err(_) if given.starts_with(Revision::PREFIX) => {
                return self.at_revision(given, code, app);
            }
            Err(_) if history::is_run_id(given) => {
                let run = History::open(&app.config)?.run(given)?;
                return Ok(run.candidate.named(given));
            }
            Err(_) if given.contains(['/', '.']) => {
                let (other, config) = (app.languages.read_workspace(given, None)?, &app.config);
                Code::Candidate(match code {
                    Code::Candidate(own) => {
                        let (file, own_file) = (config.in_workspace(given)?, self.code.file(app)?);
                        language::called_like(other, &file, own, own_file.as_deref(), config)?
                    }
                    Code::Lane(..) => other,
                })
            }
            Err(unknown) => {
                let kinds = "`baseline` is a lane, a file, a run_id, git:REV or torch.compile";
                return Err(unknown.context(kinds));
            }
        };
        app.languages.candidate(baseline, task)
    }

    fn at_revision(&self, given: &str, code: &Code, app: &App) -> Result<Candidate> {
        let (Some(file), Code::Candidate(today)) = (self.code.file(app)?, code) else {
            return Err(Error::bad_input(format!(
                "baseline {} is an older version of `path`, so give the code as `path`",
                text::quote(given)
            )));
        };
        let revision = Revision::find(given, &file, &app.config)?;
        language::at_revision(today, &file, revision, &app.config)
    }
}

fn compiled_reference(problem: &Problem, app: &App) -> Result<Candidate> {
    if !app.languages.of(&problem.reference).about().is_interpreted {
        return Err(Error::bad_input(format!(
            "baseline={COMPILED} compiles the problem's reference, and that of {} is CUDA. State the problem in \
             PyTorch, or give as `baseline` a file whose `run` is compiled",
            problem.name()
        )));
    }
    let mut reference = problem.reference.clone().named(COMPILED);
    reference.entry.is_compiled = true;
    Ok(reference)
}
