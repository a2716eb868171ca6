//! The judge: compiles a candidate, has it checked and timed in a fresh process, and records the
//! verdict. `docs/judge.md` gives the method.

mod calibration;
mod channel;
pub mod driver;
mod failure;
mod harness;
mod host;
mod impostors;
mod inputs;
mod link;
mod reach;
mod rounds;
mod session;
mod spares;
mod statistics;
mod tolerance;
mod trial;
mod verdict;

use std::time::{Duration, Instant};

pub(super) use spares::Spares;
pub use statistics::{Comparison, Estimate};
pub use verdict::{Evaluation, Timing, Verdict};

use self::channel::{Event, Role};
use self::session::Session;
use super::history::{History, Record};
use super::problem::{Problem, Workload};
use super::template::Placeholder;
use super::{Build, Code, Lab, Observer, Options, Product, Source};
use crate::error::{Error, Kind, Result};
use crate::hardware::{self, Gpu};
use crate::task::{self, Task};
use crate::{embedded, text};

const HARNESS_SOURCE: &str = "kernels/harness/judge/judge.cu";

/// A source file that exports `run`, and how to compile it.
#[derive(Clone, Default)]
pub struct Candidate {
    pub source: Source,
    pub options: Options,
}

pub struct Request<'a> {
    pub problem: &'a Problem,
    /// At least one.
    pub workloads: &'a [Workload],
    pub candidate: &'a Candidate,
    /// By default, the problem's.
    pub baseline: Option<&'a Candidate>,
    pub timeout: Duration,
    pub note: Option<&'a str>,
}

impl Candidate {
    fn of(source: &Source) -> Self {
        Self {
            source: source.clone(),
            ..Self::default()
        }
    }
}

impl Request<'_> {
    /// Why the problem's stand-in should be tried, after this came of its first baseline. Python
    /// may be missing, or its PyTorch too old, or built without this card.
    fn obstacle_to_baseline(&self, outcome: &Result<(Evaluation, Record)>) -> Option<String> {
        if self.baseline.is_some() || self.problem.stand_in.is_none() {
            return None;
        }
        let why = match outcome {
            Ok((run, _)) if run.verdict == Verdict::InvalidProblem => &run.reason,
            Err(error) if matches!(error.kind, Kind::Unavailable | Kind::Machine) => &error.message,
            _ => return None,
        };
        Some(text::clip(why, 300))
    }

    fn baseline_source(&self) -> &Source {
        self.baseline
            .map_or(&self.problem.baseline, |chosen| &chosen.source)
    }

    /// Whether the kernels must be called from a Python process.
    fn needs_python(&self) -> bool {
        let sources = [
            &self.candidate.source,
            &self.problem.reference,
            self.baseline_source(),
        ];
        let mut arguments = self
            .workloads
            .iter()
            .flat_map(|workload| &workload.arguments);
        sources.iter().any(|source| source.is_python())
            || arguments.any(|found| found.origin.is_some())
    }
}

impl Lab {
    /// A lane becomes a candidate with the macros, header folders and flags of its own command.
    pub fn candidate(&self, code: Code, options: Options) -> Result<Candidate> {
        let lane = match code {
            Code::Source(source) => return Ok(Candidate { source, options }),
            Code::Lane(lane) => lane,
        };
        if let Ok(Some(why)) = self.wrong_card(lane) {
            return Err(Error::bad_input(format!(
                "lane {} cannot run here: {why}",
                lane.name
            )));
        }
        if lane.hides_macros {
            return Err(Error::bad_input(format!(
                "lane {} is built by a script, so the judge cannot see its macros and might pass \
                 other code than the script builds. List them in the lane's `defines` (`[]` if \
                 there are none), or have its compile_cmd start with {{nvcc}}.",
                lane.name
            )));
        }
        let root = lane.root(&self.config)?;
        let root_or_nothing = |placeholder| {
            Ok(if placeholder == Placeholder::Root {
                root.display().to_string()
            } else {
                String::new()
            })
        };
        let command = lane
            .compile
            .as_ref()
            .map(|template| template.fill(root_or_nothing));
        Ok(Candidate {
            source: Source::from_file(
                &lane.name,
                &lane.file(&lane.source, &self.config)?,
                Some(&root),
                &self.config,
            )?,
            options: options.after_command(
                &command.transpose()?.unwrap_or_default(),
                lane,
                &self.config,
            )?,
        })
    }

    /// The build that `evaluate` will want, which can so be made ahead of time.
    pub(super) fn compile_candidate(
        &self,
        candidate: &Candidate,
        problem: &Problem,
        task: &Task,
    ) -> Result<Build> {
        let launcher = problem.definition.launcher();
        self.compile_source(
            &candidate.source,
            &candidate.options,
            Product::Library(&launcher),
            task,
        )
    }

    pub fn evaluate(&self, request: &Request, task: &Task) -> Result<Evaluation> {
        // Opened first, so that no GPU time goes to a verdict that could not be recorded.
        let mut history = History::open(&self.config)?;
        let first = self.carry_out(request, None, task);
        let (second_problem, second_request);
        let (mut evaluation, record) = match request.obstacle_to_baseline(&first) {
            None => first?,
            Some(obstacle) => {
                second_problem =
                    (self.load_problem(&request.problem.statement, task)?).with_stand_in();
                second_request = Request {
                    problem: &second_problem,
                    ..*request
                };
                let (mut evaluation, record) = self.carry_out(&second_request, None, task)?;
                if evaluation.verdict == Verdict::Passed {
                    evaluation.warn(Some(format!(
                        "{} stood in for {} ({obstacle})",
                        evaluation.baseline, request.problem.baseline.name
                    )));
                }
                (evaluation, record)
            }
        };
        evaluation.output = text::head_and_tail(&evaluation.output, 16 << 10);
        evaluation.run_id = history.add(&record, &evaluation)?;
        Ok(evaluation)
    }

    /// Calls the candidate at each workload, on random data, under a tool. Nothing is checked,
    /// timed or recorded: `passed` says only that it ran. `output` has what the tool printed.
    pub fn observe(
        &self,
        request: &Request,
        observer: &Observer,
        task: &Task,
    ) -> Result<Evaluation> {
        // No baseline is called, so none should bring in Python.
        let stand_in = (request.problem.stand_in.as_ref()).map(|own| Candidate::of(&own.source));
        let request = Request {
            baseline: stand_in.as_ref().or(request.baseline),
            ..*request
        };
        Ok(self.carry_out(&request, Some(observer), task)?.0)
    }

    fn carry_out<'a>(
        &self,
        request: &'a Request,
        observer: Option<&Observer>,
        task: &Task,
    ) -> Result<(Evaluation, Record<'a>)> {
        let started = Instant::now();
        let mut versions = self.toolchain(task)?.version.clone();
        let gpu = hardware::attached();
        if request.needs_python() {
            versions += &format!(", {}", self.python(task)?.versions);
        }
        if let Ok(gpu) = gpu {
            check_fit(request.workloads, gpu)?;
        }
        let mut sandbox_gaps = self.sandbox_gaps();
        sandbox_gaps.extend(observer.and_then(|_| self.profiler_gap()));
        let mut evaluation = Evaluation {
            problem: request.problem.name().to_owned(),
            candidate: request.candidate.source.name.clone(),
            baseline: request.baseline_source().name.clone(),
            device: gpu.as_ref().ok().map(|gpu| gpu.name.as_str()),
            sandbox_gaps,
            ..Evaluation::default()
        };

        // The GPU side gets ready while the candidate compiles, and is called off if it does not.
        let gpu_side = task.child();
        let session = Session::new(self, request, observer)?;
        let (compiled, ran) = std::thread::scope(|scope| {
            let compiling = scope.spawn(|| {
                let build = self.compile_candidate(request.candidate, request.problem, task);
                let delivered = build.and_then(|build| session.deliver(&build).map(|()| build));
                if !delivered.as_ref().is_ok_and(|build| build.ok) {
                    gpu_side.cancel();
                }
                delivered.map(|build| {
                    (
                        Record::new(request, &build, &versions),
                        build,
                        started.elapsed(),
                    )
                })
            });
            let ran = gpu
                .clone()
                .and_then(|gpu| self.run_judge(request, &session, gpu, &gpu_side, &mut evaluation));
            (task::join(compiling), ran)
        });
        let (record, build, compile_time) = compiled?;
        if build.ok {
            ran.map_err(|error| {
                if gpu.is_err() {
                    error.context("it compiles, but cannot be judged")
                } else {
                    error
                }
            })?;
        } else {
            evaluation.decide(Verdict::CompileError, build.first_error())?;
        }

        evaluation
            .diagnostics
            .extend(build.report.diagnostics.clone());
        evaluation.kernels = build.report.kernels.clone();
        evaluation.compile_s = compile_time.as_secs_f64();
        evaluation.elapsed_s = started.elapsed().as_secs_f64();
        Ok((evaluation, record))
    }

    fn run_judge(
        &self,
        request: &Request,
        session: &Session,
        gpu: &'static Gpu,
        task: &Task,
        evaluation: &mut Evaluation,
    ) -> Result<()> {
        session.get_ready(task)?;
        let root = embedded::unpack_kernels(&self.config.cache)?;
        let harness = Source::from_file(
            "the judge's library",
            &root.join(HARNESS_SOURCE),
            Some(&root),
            &self.config,
        )?;
        let problem = request.problem;
        let baseline =
            (request.baseline.cloned()).unwrap_or_else(|| Candidate::of(&problem.baseline));
        let parts = [
            (Candidate::of(&harness), String::new()),
            (
                Candidate::of(&problem.reference),
                problem.reference_launcher(),
            ),
            (baseline, problem.definition.launcher()),
        ];
        let builds = task::in_parallel(&parts, |(code, launcher)| {
            self.compile_source(
                &code.source,
                &code.options,
                Product::Library(launcher),
                task,
            )
        });
        let builds = builds.into_iter().collect::<Result<Vec<Build>>>()?;
        let [harness, reference, baseline] = &builds[..] else {
            unreachable!("there is a build for each part");
        };
        if !harness.ok {
            let why = harness.first_error();
            return Err(Error::unavailable(format!(
                "this toolkit cannot build the judge's library: {why}"
            )));
        }
        let roles = [(Role::Reference, reference), (Role::Baseline, baseline)];
        if let Some((role, failed)) = roles.into_iter().find(|(_, build)| !build.ok) {
            return evaluation.blame_other(request, role, &failed.first_error());
        }

        let (events, outcome) = session.run([harness, reference, baseline], gpu, task)?;
        self.check_card(gpu, &events)?;
        evaluation.conclude(request, gpu, events, &outcome)?;
        if evaluation.verdict == Verdict::Passed {
            session.keep_algorithms(gpu);
        }
        Ok(())
    }

    /// A partition may mix models, and the build and the roofline were for one.
    fn check_card(&self, expected: &Gpu, events: &[Event]) -> Result<()> {
        let other = events.iter().find_map(|event| match event {
            Event::Opened { card, .. } if card.name != expected.name => Some(&card.name),
            _ => None,
        });
        match other.filter(|_| self.config.slurm.is_some()) {
            None => Ok(()),
            Some(other) => {
                self.forget_node();
                Err(Error::machine(format!(
                    "this allocation had an {other}, and the last an {}: name one model in slurm.gres",
                    expected.name
                )))
            }
        }
    }
}

fn check_fit(workloads: &[Workload], gpu: &Gpu) -> Result<()> {
    let gib = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    match workloads
        .iter()
        .find(|workload| workload.device_bytes() > gpu.memory_bytes)
    {
        None => Ok(()),
        Some(workload) => Err(Error::bad_input(format!(
            "judging {} takes {:.1} GiB, with the copies that the checks need, and the {} has {:.1}",
            workload.shape,
            gib(workload.device_bytes()),
            gpu.name,
            gib(gpu.memory_bytes)
        ))),
    }
}
