//! The folder through which the server feeds the judge's process, and the starting of that process.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Request;
use super::channel::{self, Channel, Event, Order, Part, Plan, Purpose, Role};
use super::host::Program;
use crate::error::{IoContext, Result};
use crate::exec::sandbox::Policy;
use crate::exec::{self, End, Outcome};
use crate::hardware::Gpu;
use crate::lab::{Build, Lab, Observer, Source};
use crate::task::Task;
use crate::{files, text};

const HARNESS: &str = "harness.so";

pub struct Session<'a> {
    lab: &'a Lab,
    request: &'a Request<'a>,
    observer: Option<&'a Observer>,
    root: tempfile::TempDir,
    /// The part of `root` that the process may read and write.
    folder: PathBuf,
}

impl<'a> Session<'a> {
    pub fn new(
        lab: &'a Lab,
        request: &'a Request<'a>,
        observer: Option<&'a Observer>,
    ) -> Result<Self> {
        let root = exec::job_folder(&lab.config.cache)?;
        let folder = root.path().join("judge");
        fs::create_dir(&folder).at(&folder)?;
        Ok(Self {
            lab,
            request,
            observer,
            root,
            folder,
        })
    }

    /// Has Python, if it is needed, start while the parts compile.
    pub fn get_ready(&self, task: &Task) -> Result<()> {
        match self.request.needs_python()
            && self.observer.is_none()
            && self.lab.config.slurm.is_none()
        {
            true => (self.lab).keep_spares(1, self.lab.opens_files(self.request), task),
            false => Ok(()),
        }
    }

    /// Hands over a candidate that has compiled. It is copied, so that the loader keeps it apart
    /// from a baseline of the same build.
    pub fn deliver(&self, build: &Build) -> Result<()> {
        match build.ok {
            true => copy_build(build, &self.request.candidate.source, &self.candidate()),
            false => Ok(()),
        }
    }

    /// The builds are those of the judge's library, the reference and the baseline.
    pub fn run(
        &self,
        builds: [&Build; 3],
        gpu: &Gpu,
        task: &Task,
    ) -> Result<(Vec<Event>, Outcome)> {
        let _ = fs::copy(
            self.algorithm_cache(gpu),
            self.folder.join(channel::ALGORITHMS),
        );
        match self.request.needs_python() {
            true => self.run_beside_python(builds, task),
            false => self.run_alone(builds, task),
        }
    }

    /// Begins before the candidate is delivered if the GPU is idle. Such a process makes way for
    /// anyone who is ready, and is then started again.
    fn run_alone(&self, builds: [&Build; 3], task: &Task) -> Result<(Vec<Event>, Outcome)> {
        let [harness, reference, baseline] = builds.map(Build::product);
        let order = self.order([harness, reference, baseline, self.candidate()], task)?;
        // To a profiler, the usual link would name the profiler itself.
        let program = match self.observer {
            Some(_) => self.lab.program_on_node()?,
            None => exec::own_program(),
        };
        let words = [&program, Path::new("judge"), &self.folder];
        let words = words.map(|word| word.to_string_lossy().into_owned()).into();
        let policy = Policy {
            read: builds
                .map(Build::product)
                .into_iter()
                .chain([program])
                .collect(),
            // A profiler reads the sources.
            only: (self.observer.is_none() && !self.lab.opens_files(self.request)).then(Vec::new),
            ..policy(self.root.path(), &self.folder)
        };
        let mut command = self.lab.command(self.label(), words, policy);
        let preparation = command.timeout.max(self.request.timeout);
        prepare(&mut command, &self.folder, preparation, self.observer);
        command.timeout = self.request.timeout;
        // An allocation is never idle for nothing.
        if command.slurm.is_some() {
            self.await_delivery(task)?;
        }
        loop {
            command.only_if_idle = !self.candidate().exists();
            let channel = Channel::new(self.root.path())?;
            channel.send(&order, &self.folder)?;
            let outcome = exec::run(&command, &self.lab.config.cache, task)?;
            if outcome.end != End::NotStarted {
                return Ok((channel.read_events()?, outcome));
            }
            self.await_delivery(task)?;
        }
    }

    /// That process's sandbox was fixed before this call was known, so every part goes to it.
    fn run_beside_python(
        &self,
        [harness, reference, baseline]: [&Build; 3],
        task: &Task,
    ) -> Result<(Vec<Event>, Outcome)> {
        self.await_delivery(task)?;
        let opens_files = self.lab.opens_files(self.request);
        let mut python = self
            .lab
            .take_spare(self.observer, true, opens_files, task)?;
        let places =
            [HARNESS, "reference", "baseline", "candidate"].map(|name| python.folder.join(name));
        copy_build(harness, &Source::default(), &places[0])?;
        copy_build(reference, &self.request.problem.reference, &places[1])?;
        copy_build(baseline, self.request.baseline_source(), &places[2])?;
        fs::rename(self.candidate(), &places[3]).at(&places[3])?;

        let algorithms =
            [&self.folder, &python.folder].map(|folder| folder.join(channel::ALGORITHMS));
        let _ = fs::rename(&algorithms[0], &algorithms[1]);
        let ran = python.carry_out(
            &self.order(places, task)?,
            self.label(),
            self.request.timeout,
            task,
        );
        let _ = fs::rename(&algorithms[1], &algorithms[0]);
        ran
    }

    fn order(
        &self,
        [harness, reference, baseline, candidate]: [PathBuf; 4],
        task: &Task,
    ) -> Result<Order> {
        let (request, problem) = (self.request, self.request.problem);
        let part = |role, source: &Source, place| match &source.python {
            Some(script) => {
                let is_reference = role == Role::Reference
                    || (role == Role::Baseline
                        && request.baseline.is_none()
                        && problem.is_its_own_baseline());
                Part::Python(Program {
                    is_reference,
                    has_sizes: problem.is_only_code,
                    ..Program::of(role, script, place)
                })
            }
            None => Part::Library(place),
        };
        Ok(Order::Judge(Box::new(Plan {
            cupti: self.lab.cupti(task)?.filter(|_| self.observer.is_none()),
            harness,
            reference: part(Role::Reference, &problem.reference, reference),
            baseline: part(Role::Baseline, request.baseline_source(), baseline),
            candidate: part(Role::Candidate, &request.candidate.source, candidate),
            baseline_computes: request.baseline.is_some() || problem.baseline_computes,
            input_maker: problem.definition.custom_inputs_entrypoint.clone(),
            prepares: problem.prepares,
            precision: problem.precision(),
            may_narrow: problem.definition.precision.is_some(),
            weighted_rows: problem.definition.weighted_rows,
            workloads: request.workloads.to_vec(),
            purpose: self
                .observer
                .map_or(Purpose::Verdict, |observer| Purpose::Observation {
                    warm_up: observer.warms_up,
                }),
        })))
    }

    fn candidate(&self) -> PathBuf {
        self.folder.join("candidate.so")
    }

    fn await_delivery(&self, task: &Task) -> Result<()> {
        while !self.candidate().exists() {
            task.check()?;
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    fn label(&self) -> String {
        format!(
            "judging {}",
            text::clip(&self.request.candidate.source.name, 80)
        )
    }

    /// Remembers which of cuBLASLt's algorithms were fastest. Losing that costs only time.
    pub fn keep_algorithms(&self, gpu: &Gpu) {
        let file = self.folder.join(channel::ALGORITHMS);
        if file.symlink_metadata().is_ok_and(|found| found.is_file())
            && let Ok(choices) = files::read_text(&file, 1 << 20, "source_bytes")
        {
            let _ = files::write_atomically(&self.algorithm_cache(gpu), choices.as_bytes());
        }
    }

    fn algorithm_cache(&self, gpu: &Gpu) -> PathBuf {
        self.lab.config.cache.join(format!(
            "cublaslt-algorithms-{}-{}",
            text::squash(&gpu.name),
            gpu.sms
        ))
    }
}

impl Lab {
    /// The timer's library, unless it is missing or the operator has turned it off.
    pub fn cupti(&self, task: &Task) -> Result<Option<PathBuf>> {
        Ok(self
            .toolchain(task)?
            .library("cupti")
            .filter(|_| self.config.cupti))
    }
}

/// For a judge's process that works in `folder`, and reports to a file in `root`.
pub fn policy(root: &Path, folder: &Path) -> Policy {
    Policy {
        write: vec![folder.to_owned(), Channel::events_in(root)],
        gpu: true,
        ..Policy::default()
    }
}

/// `preparation` is the time that the process has until it loads the candidate.
pub fn prepare(
    command: &mut exec::Command,
    folder: &Path,
    preparation: Duration,
    observer: Option<&Observer>,
) {
    command.ready_signal = Some((folder.join(channel::STARTED), preparation));
    let algorithms = folder
        .join(channel::ALGORITHMS)
        .to_string_lossy()
        .into_owned();
    command
        .env
        .insert("WARPSMITH_ALGORITHM_CACHE".to_owned(), algorithms);
    if let Some(observer) = observer {
        observer.wrap(command);
    }
}

/// Makes `target` appear whole: a library, or the folder of a Python program.
pub fn copy_build(build: &Build, source: &Source, target: &Path) -> Result<()> {
    let copy = |from: &Path, to: &Path| {
        fs::create_dir_all(to.parent().unwrap_or(to))
            .and_then(|()| fs::copy(from, to))
            .at(to)
    };
    let staged = target.with_extension("part");
    match &source.python {
        None => drop(copy(&build.product(), &staged)?),
        Some(script) => {
            for name in script.others.keys().chain([&script.main]) {
                copy(&build.folder().join(name), &staged.join(name))?;
            }
        }
    }
    fs::rename(&staged, target).at(target)
}
