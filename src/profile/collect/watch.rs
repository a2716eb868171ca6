//! Builds a target, and runs it under a tool.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::instrument::{Installed, Instrument};
use super::places::Places;
use crate::build::{Build, Builder};
use crate::error::{Error, IoContext, Result};
use crate::exec::Observer;
use crate::exec::worker::{self, Series};
use crate::judge::{self, Judge, Verdict};
use crate::language::{Code, Product};
use crate::profile::target::Target;
use crate::run::{Program, Programs, Run};
use crate::task::Task;
use crate::{files, text};

/// The most that is read of one tool's output. A listing has a line for each instruction.
pub const MOST_OUTPUT_BYTES: usize = 128 << 20;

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
        let places = Places {
            is_interpreted: main
                .iter()
                .any(|own| languages.of(own).about().is_interpreted),
            main,
            build: Some(build.folder().to_owned()),
            roots: root.into_iter().chain(config.in_workspace(".")).collect(),
            toolkit: languages
                .cuda
                .toolkit(task)
                .ok()
                .map(|found| found.root.clone()),
        };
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
        let found = launcher
            .executor
            .card()
            .and_then(|_| which.find(&languages.cuda, self.task))?;
        let allowed = launcher.check_profiler();
        allowed.map_err(|why| Error::unavailable(format!("{} {why}", which.name())))?;
        Ok(found)
    }

    /// A folder for a tool's files, and its real path.
    pub(super) fn folder(&self) -> Result<(tempfile::TempDir, PathBuf)> {
        let folder = worker::new_folder(&self.programs.launcher.config.cache)?;
        let path = folder.path().canonicalize().at(folder.path())?;
        Ok((folder, path))
    }
}

/// A file that a tool left in its folder, or nothing. The target could write there too, so a symlink
/// out of the folder is not followed.
pub(super) fn read_output(folder: &Path, name: &str) -> String {
    let mut bytes = Vec::new();
    match files::read_within(folder, Path::new(name), MOST_OUTPUT_BYTES, &mut bytes) {
        Ok(_) => text::decode(&bytes),
        Err(_) => String::new(),
    }
}

pub(super) fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// For the options in which a tool expands `%p` and its kin.
pub(super) fn without_macros(path: &Path) -> String {
    shown(path).replace('%', "%%")
}

pub(super) fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
