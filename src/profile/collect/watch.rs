//! Builds a target, and runs it under a tool.

use std::path::PathBuf;
use std::time::Duration;

use crate::build::{Build, Builder};
use crate::error::Result;
use crate::exec::Observer;
use crate::exec::worker::Series;
use crate::instruments::{Installed, Instrument, Places, new_folder};
use crate::judge::{self, Judge, Verdict};
use crate::language::{Code, Product};
use crate::profile::target::Target;
use crate::run::{Program, Programs, Run};
use crate::task::Task;

#[derive(Clone, Copy)]
pub struct Collector<'a> {
    pub programs: Programs<'a>,
    pub builder: &'a Builder,
    pub judge: &'a Judge,
    pub task: &'a Task,
}

/// A target that has been through the compiler, which may have refused it.
pub struct Built<'a> {
    pub target: Target<'a>,
    pub build: Build,
    pub places: Places,
    /// For each run.
    pub timeout: Duration,
}

/// What came of running a target under a tool.
pub enum Watched<T> {
    /// With why the target failed, if it did so after the tool had seen something.
    Saw(T, Option<Failure>),
    Failed(Failure),
    /// The tool is missing or cannot work here, for this reason.
    Unavailable(String),
}

pub struct Failure {
    pub reason: String,
    pub output: String,
}

impl Built<'_> {
    /// What the judge would be asked, for a candidate.
    pub fn request<'a>(&'a self, note: Option<&'a str>) -> Option<judge::Request<'a>> {
        let Target::Candidate {
            problem,
            workloads,
            candidate,
        } = &self.target
        else {
            return None;
        };
        Some(judge::Request {
            problem,
            workloads,
            candidate,
            baseline: None,
            timeout: self.timeout,
            note,
            sanitizes: false,
        })
    }
}

impl Collector<'_> {
    /// `product` says what to make of a program's source.
    pub fn build<'a>(
        &self,
        target: Target<'a>,
        product: Product,
        timeout: Duration,
    ) -> Result<Built<'a>> {
        let (languages, task) = (self.programs.languages, self.task);
        let config = &self.programs.launcher.config;
        let build = match &target {
            Target::Candidate {
                problem, candidate, ..
            } => self.judge.compile(candidate, problem, task)?,
            Target::Program { code, .. } => self.builder.compile_code(code, product, task)?,
        };
        let (main, root) = match &target {
            Target::Program {
                code: Code::Lane(lane, _),
                ..
            } => (None, Some(lane.root(config)?)),
            Target::Candidate { candidate, .. }
            | Target::Program {
                code: Code::Candidate(candidate),
                ..
            } => (Some(candidate.clone()), candidate.root.clone()),
        };
        let places = Places::new(main, root, &build, languages, config, task);
        Ok(Built {
            target,
            build,
            places,
            timeout,
        })
    }

    /// Runs a program's target as it is, or under a tool.
    pub fn run(&self, built: &Built, observer: Option<&Observer>) -> Result<Option<Run>> {
        let Target::Program { code, args } = &built.target else {
            return Ok(None);
        };
        let program = Program {
            code,
            build: &built.build,
            args,
            timeout: built.timeout,
            observer,
        };
        self.programs
            .run(&program, &mut Series::default(), self.task)
            .map(Some)
    }

    /// Runs the target under a tool, and says why it failed if it did.
    pub(super) fn watch(&self, built: &Built, observer: &Observer) -> Result<Option<Failure>> {
        if let Some(request) = built.request(None) {
            let seen = self.judge.observe(&request, observer, self.task)?;
            let failure = Failure {
                reason: seen.reason,
                output: seen.output,
            };
            return Ok((seen.verdict != Verdict::Passed).then_some(failure));
        }
        Ok(self.run(built, Some(observer))?.and_then(|run| {
            Some(Failure {
                reason: format!("it {}", run.failure()?),
                output: run.outcome.output(),
            })
        }))
    }

    /// An instrument that runs a program on the GPU, if it can and may do so here.
    pub(super) fn watcher(&self, which: Instrument) -> Result<Installed> {
        let Programs {
            launcher,
            languages,
        } = self.programs;
        which.find_to_watch(launcher, &languages.cuda, self.task)
    }

    /// A folder for a tool's files, and its real path.
    pub(super) fn folder(&self) -> Result<(tempfile::TempDir, PathBuf)> {
        new_folder(&self.programs.launcher.config)
    }
}
