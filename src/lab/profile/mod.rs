//! Looks inside a kernel: Nsight Compute's counters, compute-sanitizer's errors and the machine
//! code. This module collects and reads. `docs/profiling.md` says how the figures are judged.

mod figures;
mod filter;
mod instruction;
mod instrument;
mod launches;
mod listing;
mod ncu;
mod places;
mod reports;
mod sanitizer;
mod sanitizer_log;
mod sass;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use figures::{Figures, Work};
pub use filter::KernelFilter;
pub use instruction::{Access, Instruction, Space};
pub use instrument::Instrument;
pub use launches::{KernelTime, Launch};
pub use listing::{Executed, Listing};
pub use ncu::{Profile, Studied};
pub use places::{Places, SourceLine};
pub use sanitizer::Check;
pub use sanitizer_log::{ErrorGroup, ErrorKind, SanitizerLog};
pub use sass::Function;

use super::judge::{self, Candidate, Verdict};
use super::problem::{Problem, Workload};
use super::{Build, Code, Lab, Observer, Options, Product};
use crate::error::{IoContext, Result};
use crate::task::Task;
use crate::{exec, files, text};

/// The most that is read of one tool's output. A listing has a line for each instruction.
const MOST_OUTPUT_BYTES: usize = 128 << 20;

pub enum Target<'a> {
    Candidate {
        problem: Box<Problem>,
        /// At least one.
        workloads: Vec<Workload>,
        candidate: Candidate,
    },
    /// A lane or a source file that has its own `main`.
    Program {
        code: Code<'a>,
        options: Options,
        /// In place of a lane's own, unless empty.
        args: Vec<String>,
    },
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
    Blind(String),
}

pub struct Failure {
    pub reason: String,
    pub output: String,
}

impl Target<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Candidate { candidate, .. } => &candidate.source.name,
            Self::Program { code, .. } => code.name(),
        }
    }

    pub fn workloads(&self) -> &[Workload] {
        match self {
            Self::Candidate { workloads, .. } => workloads,
            Self::Program { .. } => &[],
        }
    }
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

impl Lab {
    /// `product` says what to make of a program's source.
    pub fn build_target<'a>(
        &self,
        target: Target<'a>,
        product: Product,
        timeout: Duration,
        task: &Task,
    ) -> Result<Built<'a>> {
        let (build, source, root) = match &target {
            Target::Candidate {
                problem, candidate, ..
            } => (
                self.compile_candidate(candidate, problem, task)?,
                Some(&candidate.source),
                candidate.source.root.clone(),
            ),
            Target::Program { code, options, .. } => {
                let build = self.compile(code, options, product, task)?;
                match code {
                    Code::Source(source) => (build, Some(source), source.root.clone()),
                    Code::Lane(lane) => (build, None, Some(lane.root(&self.config)?)),
                }
            }
        };
        let places = Places {
            main: source.cloned(),
            build: Some(build.folder().to_owned()),
            roots: root
                .into_iter()
                .chain(self.config.in_workspace("."))
                .collect(),
            toolkit: self.toolchain.get().map(|found| found.toolkit.clone()),
        };
        Ok(Built {
            target,
            build,
            places,
            timeout,
        })
    }

    /// Runs a program's target as it is, or under a tool.
    pub fn run_target(
        &self,
        built: &Built,
        observer: Option<&Observer>,
        task: &Task,
    ) -> Result<Option<super::Run>> {
        let Target::Program { code, args, .. } = &built.target else {
            return Ok(None);
        };
        let replace = |arguments: &mut Vec<String>| {
            if !args.is_empty() {
                arguments.clone_from(args);
            }
        };
        let mut command = self.run_command(code, &built.build, replace, built.timeout, task)?;
        if let Some(observer) = observer {
            observer.wrap(&mut command);
        }
        self.run_in(&mut exec::Seat::default(), command, task)
            .map(Some)
    }

    /// Runs the target under a tool, and says why it failed if it did.
    fn watch(&self, built: &Built, observer: &Observer, task: &Task) -> Result<Option<Failure>> {
        if let Some(request) = built.request(None) {
            let seen = self.observe(&request, observer, task)?;
            return Ok((seen.verdict != Verdict::Passed).then_some(Failure {
                reason: seen.reason,
                output: seen.output,
            }));
        }
        let run = self.run_target(built, Some(observer), task)?;
        Ok(run.and_then(|run| {
            Some(Failure {
                reason: format!("it {}", run.failure()?),
                output: run.outcome.output(),
            })
        }))
    }

    /// A folder for a tool's files, and its real path.
    fn profile_folder(&self) -> Result<(tempfile::TempDir, PathBuf)> {
        let folder = exec::job_folder(&self.config.cache)?;
        let path = folder.path().canonicalize().at(folder.path())?;
        Ok((folder, path))
    }
}

/// A file that a tool left in its folder, or nothing. The target could write there too, so a link
/// out of the folder is not followed.
fn read_output(folder: &Path, name: &str) -> String {
    let mut bytes = Vec::new();
    match files::read_within(folder, Path::new(name), MOST_OUTPUT_BYTES, &mut bytes) {
        Ok(_) => text::decode(&bytes),
        Err(_) => String::new(),
    }
}

fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// For the options in which a tool expands `%p` and its kin.
fn without_macros(path: &Path) -> String {
    shown(path).replace('%', "%%")
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
