//! The life of one verdict, in any language: compile, start a process, deliver the parts, conclude.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::evaluation::{Evaluation, Verdict};
use super::process::{self, Needs, Process};
use super::request::Request;
use super::standby::Processes;
use super::{past, reach};
use crate::build::{Build, Builder};
use crate::candidate::Candidate;
use crate::error::{Error, Result};
use crate::exec::worker::Assignment;
use crate::exec::{End, Launcher, Observer, Outcome};
use crate::hardware::Gpu;
use crate::judge::compiled::Kept;
use crate::judge::protocol::{ALGORITHMS, Event, Order, Part, Plan, Purpose, Role, Script};
use crate::language::{Language, Languages, OLDEST_CUDA, Product, Signature, extension};
use crate::problem::{Baseline, Origin, Workload};
use crate::task::{self, Task};
use crate::{embedded, files, text};

const LIBRARY_SOURCE: &str = "kernels/harness/judge/judge.cu";

pub struct Attempt<'a> {
    pub launcher: &'a Launcher,
    pub languages: &'a Languages,
    pub builder: &'a Builder,
    pub processes: &'a Processes,
    pub request: Request<'a>,
    /// The problem's baseline or its stand-in, for a request that chooses none.
    pub usual_baseline: &'a Baseline,
    pub observer: Option<&'a Observer>,
    /// The names of data that has proved fatal to the reference.
    pub left_out: &'a [String],
    /// The candidate's build, with the time that it took.
    pub compiled: OnceLock<Result<(Build, Duration)>>,
}

pub struct Concluded {
    pub evaluation: Evaluation,
    /// With the other files that were read to build and run it.
    pub candidate: Candidate,
    pub build: Build,
    /// The C++ extensions that it loaded.
    pub extensions: Vec<Build>,
    pub versions: String,
}

/// What interpreted code was found to be made of, as it ran.
#[derive(Default)]
struct Used {
    files: BTreeMap<PathBuf, String>,
    extensions: Vec<Build>,
}

impl Attempt<'_> {
    pub fn carry_out(mut self, task: &Task) -> Result<Concluded> {
        let request = self.request;
        let (cuda, loader): (&dyn Language, _) = (&*self.languages.cuda, self.loader_language());
        let mut versions = cuda.installed(task)?.version;
        if loader.about().is_interpreted {
            versions += &format!(", {}", loader.installed(task)?.version);
        }
        let gpu = self.launcher.executor.card();
        if let Ok(gpu) = &gpu {
            check_fit(request.workloads, gpu)?;
        }
        let mut evaluation = Evaluation {
            problem: request.problem.name().to_owned(),
            candidate: request.candidate.name.clone(),
            baseline: self.baseline().name.clone(),
            device: gpu.as_ref().ok().map(|gpu| gpu.name.clone()),
            arch: gpu.as_ref().ok().map(|gpu| gpu.arch.clone()),
            sandbox_gaps: self.launcher.sandbox_gaps(),
            ..Evaluation::default()
        };
        (evaluation.sandbox_gaps).extend(self.observer.and_then(|_| self.launcher.profiler_gap()));

        // The GPU side gets ready while the candidate compiles, and is called off if it does not.
        let (gpu_side, mut used) = (task.child(), Used::default());
        let ran = std::thread::scope(|scope| {
            scope.spawn(|| {
                self.built_candidate(task)
                    .inspect_err(|_| gpu_side.cancel())
                    .map(drop)
            });
            let gpu = gpu.and_then(|gpu| cuda.check_runs_here(task).map(|()| gpu));
            let gpu = gpu.map_err(|error| error.context("it compiles, but cannot be judged"))?;
            let setting = format!("{versions} {}", gpu.arch);
            self.on_gpu(&gpu, &setting, &mut evaluation, &gpu_side)
                .map(|found| used = found)
        });
        let (build, compile_time) = self.compile(task)?;
        match build.ok {
            true => ran?,
            false => evaluation.decide(Verdict::CompileError, build.first_error())?,
        }
        evaluation.diagnostics.extend(build.diagnostics.clone());
        evaluation.kernels = build.kernels.clone();
        evaluation.add_extensions(&used.extensions, request.candidate);
        evaluation.compile_s = compile_time.as_secs_f64();
        let mut candidate = request.candidate.clone();
        candidate.files = build
            .headers
            .clone()
            .into_iter()
            .chain(used.files)
            .chain(candidate.files)
            .collect();
        if build.callable.is_some() {
            candidate.files.remove(&extension::main_path(&candidate));
        }
        let compiled = self.compiled.take();
        let (build, _) = compiled.expect("it has been compiled above")?;
        Ok(Concluded {
            build,
            extensions: used.extensions,
            evaluation,
            candidate,
            versions,
        })
    }

    /// `setting` names the tools and the card.
    fn on_gpu(
        &self,
        gpu: &Gpu,
        setting: &str,
        evaluation: &mut Evaluation,
        task: &Task,
    ) -> Result<Used> {
        let (request, problem, config) =
            (&self.request, self.request.problem, &self.launcher.config);
        let needs = Needs {
            language: self.loader_language(),
            observer: self.observer,
            reads_workspace: self.opens_files(),
            may_queue: true,
        };
        // A process that starts during the compile makes way for anyone who is ready, and is then
        // started again. An interpreter is too slow to start for that, and a scheduler's job
        // would hold its card all through the compile.
        let starts_early =
            !needs.language.about().is_interpreted && !self.launcher.executor.has_queue();
        let mut early = starts_early
            .then(|| self.processes.take(needs, task))
            .transpose()?;
        self.processes.start_ahead(needs, task)?;

        let root = embedded::unpack_kernels(&config.cache)?;
        let library = self.languages.read_file(
            "the judge's library",
            &root.join(LIBRARY_SOURCE),
            Some(&root),
            None,
        )?;
        let of_reference = Signature {
            prepares: problem.prepares,
            ..problem.signature()
        };
        let parts = [
            (&library, None),
            (self.reference(), Some(of_reference)),
            (self.baseline(), Some(problem.signature())),
        ];
        let builds = task::in_parallel(&parts, |(code, signature)| {
            self.builder
                .compile(code, Product::Library(signature.as_ref()), task)
        });
        let builds = builds.into_iter().collect::<Result<Vec<Build>>>()?;
        let roles = [None, Some(Role::Reference), Some(Role::Baseline)];
        if let Some((failed, role)) = builds.iter().zip(roles).find(|(build, _)| !build.ok) {
            let why = failed.first_error();
            return match role {
                Some(role) => evaluation
                    .blame_other(request, role, &why)
                    .map(|()| Used::default()),
                None => Err(Error::unavailable(format!(
                    "this toolkit cannot build the judge's library, which needs CUDA {}.{} or later: {why}",
                    OLDEST_CUDA.0, OLDEST_CUDA.1
                ))),
            };
        }

        if self.if_interpreted(self.baseline()).is_none() && self.baseline().revision.is_some() {
            past::check_read(
                self.baseline(),
                builds[2].headers.keys(),
                evaluation,
                config,
            )?;
        }

        let algorithms = config.cache.join(format!(
            "cublaslt-algorithms-{}-{}",
            text::squash(&gpu.name),
            gpu.sms
        ));
        let kept = |code| Some(Kept::of(self.if_interpreted(code)?, setting, config));
        let kept = [
            (Role::Candidate, kept(request.candidate)),
            (Role::Baseline, kept(self.baseline())),
        ];
        let kept = Vec::from_iter(
            kept.into_iter()
                .filter_map(|(role, own)| Some((role, own?))),
        );
        let (process, events, outcome) = loop {
            let mut process = match early.take() {
                Some(process) => process,
                None => self
                    .built_candidate(task)
                    .and_then(|_| self.processes.take(needs, task))?,
            };
            let _ = fs::copy(&algorithms, process.folder.join(ALGORITHMS));
            for (role, builds) in &kept {
                builds.restore(&process.cache(*role));
            }
            let (events, outcome) = self.run(&mut process, &builds, task)?;
            if outcome.end != End::NotStarted {
                break (process, events, outcome);
            }
        };
        self.processes.top_up(needs, task)?;
        let (mut read, mut trusted) = (BTreeMap::new(), &BTreeMap::new());
        for event in &events {
            match event {
                Event::Opened { card, .. } => {
                    self.launcher.executor.confirm_card(gpu, &card.name)?
                }
                Event::Read(Role::Candidate, files) => {
                    read.extend(process::fit_to_keep(files, config))
                }
                Event::Read(_, files) => {
                    past::check_read(self.baseline(), files.keys(), evaluation, config)?
                }
                Event::BaselineBuilt(digests) => trusted = digests,
                _ => {}
            }
        }
        for (role, builds) in &kept {
            builds.save(
                &process.cache(*role),
                (*role == Role::Baseline).then_some(trusted),
            );
        }
        let baseline_is_library = self.if_interpreted(self.baseline()).is_none();
        evaluation.conclude(request, gpu, baseline_is_library, events, &outcome)?;
        if evaluation.verdict == Verdict::Passed {
            keep_algorithms(&process.folder.join(ALGORITHMS), &algorithms);
        }
        Ok(Used {
            files: read,
            extensions: process.extensions,
        })
    }

    /// `builds` are those of the judge's library, the reference and the baseline.
    fn run(
        &self,
        process: &mut Process,
        builds: &[Build],
        task: &Task,
    ) -> Result<(Vec<Event>, Outcome)> {
        let (request, limits) = (&self.request, &self.launcher.config.limits);
        let plan = self.plan(process, task)?;
        process::deliver(&builds[0], None, &plan.library)?;
        process::deliver(
            &builds[1],
            self.if_interpreted(self.reference()),
            plan.reference.path(),
        )?;
        process::deliver(
            &builds[2],
            self.if_interpreted(self.baseline()),
            plan.baseline.path(),
        )?;
        let (target, waiting) = (plan.candidate.path().to_owned(), task.child());
        let deliver_candidate = || {
            let build = self.built_candidate(task);
            let delivered = build.and_then(|own| {
                process::deliver(own, self.if_interpreted(request.candidate), &target)
            });
            delivered.inspect_err(|_| waiting.cancel())
        };
        let work = Assignment {
            label: format!("judging {}", text::clip(&request.candidate.name, 80)),
            // An interpreter compiles as it goes.
            preparation: match self.loader_language().about().is_interpreted {
                true => limits.compile_s.0,
                false => limits.run_s.0.max(request.timeout),
            },
            timeout: request.timeout,
            only_if_idle: self.compiled.get().is_none(),
        };
        std::thread::scope(|scope| {
            let later = match work.only_if_idle {
                true => Some(scope.spawn(deliver_candidate)),
                false => deliver_candidate().map(|()| None)?,
            };
            let ran = process.carry_out(&Order::Judge(Box::new(plan)), work, &waiting);
            later.map(task::join).transpose().and(ran)
        })
    }

    fn plan(&self, process: &Process, task: &Task) -> Result<Plan> {
        let (request, problem) = (&self.request, self.request.problem);
        let is_own_baseline = request.baseline.is_none() && problem.is_its_own_baseline();
        // Each is a copy of its own, so that the dynamic linker keeps two of one build apart.
        let library = |name: &str| -> PathBuf { process.folder.join(format!("{name}.so")) };
        // The sanitizer watches only code that has just passed.
        let is_built = self.observer.is_some() && request.sanitizes;
        let part = |role, code| match self.if_interpreted(code) {
            None => Part::Library(library(&text::word(role))),
            Some(code) => Part::Script(Script {
                is_reference: role == Role::Reference
                    || code.entry.is_compiled
                    || (role == Role::Baseline && is_own_baseline),
                axes_are_constants: problem.is_only_code,
                prebuilds: !is_built && self.languages.of(code).about().may_build(code),
                ..process.program(role, code, &self.launcher.config)
            }),
        };
        Ok(Plan {
            cupti: self
                .languages
                .cuda
                .cupti(task)?
                .filter(|_| self.observer.is_none()),
            library: library("judge"),
            reference: part(Role::Reference, self.reference()),
            baseline: part(Role::Baseline, self.baseline()),
            candidate: part(Role::Candidate, request.candidate),
            baseline_computes: match request.baseline {
                // The compiler may round otherwise than the reference, and that is no fault of the candidate.
                Some(chosen) => !chosen.entry.is_compiled,
                None => !self.usual_baseline.is_only_timed,
            },
            input_maker: problem.definition.custom_inputs_entrypoint.clone(),
            prepares: problem.prepares,
            precision: problem.precision(),
            may_narrow: problem.definition.precision.is_some(),
            weighted_rows: problem.definition.weighted_rows,
            workloads: request.workloads.to_vec(),
            left_out: self.left_out.to_vec(),
            purpose: match self.observer {
                None => Purpose::Verdict,
                Some(observer) => Purpose::Observation {
                    warm_up: observer.warms_up,
                },
            },
        })
    }

    /// Whichever thread asks first compiles, and the others wait for it.
    fn compile(&self, task: &Task) -> Result<&(Build, Duration)> {
        let compile = || {
            let (started, signature) = (Instant::now(), self.request.problem.signature());
            let build = self.builder.compile(
                self.request.candidate,
                Product::Library(Some(&signature)),
                task,
            )?;
            Ok((build, started.elapsed()))
        };
        self.compiled
            .get_or_init(compile)
            .as_ref()
            .map_err(Error::clone)
    }

    /// The same, but a build that failed calls the rest off.
    fn built_candidate(&self, task: &Task) -> Result<&Build> {
        let (build, _) = self.compile(task)?;
        build.ok.then_some(build).ok_or_else(Error::cancelled)
    }

    fn baseline(&self) -> &Candidate {
        let chosen = self.alone().or(self.request.baseline);
        chosen.unwrap_or(&self.usual_baseline.code)
    }

    fn reference(&self) -> &Candidate {
        self.alone().unwrap_or(&self.request.problem.reference)
    }

    /// A compiled candidate that is only watched, on inputs that the judge draws, needs no other
    /// code. It then fills every part, and no interpreter has to start under the tool.
    fn alone(&self) -> Option<&Candidate> {
        let request = &self.request;
        let mut operands = request.workloads.iter().flat_map(|own| &own.operands);
        let needs_others = self.observer.is_none()
            || request.problem.prepares
            || operands.any(|own| own.origin.is_some())
            || self.if_interpreted(request.candidate).is_some();
        (!needs_others).then_some(request.candidate)
    }

    fn parts(&self) -> [&Candidate; 3] {
        [self.reference(), self.request.candidate, self.baseline()]
    }

    fn if_interpreted<'c>(&self, code: &'c Candidate) -> Option<&'c Candidate> {
        self.languages
            .of(code)
            .about()
            .is_interpreted
            .then_some(code)
    }

    /// The language whose loader can load every part, and read any file of data.
    fn loader_language(&self) -> &dyn Language {
        // Only its own loader can give a reference its inputs and measure its error, so it comes first.
        match self
            .parts()
            .into_iter()
            .find_map(|code| self.if_interpreted(code))
        {
            Some(code) => self.languages.of(code),
            None if self.reads_data_files() => &*self.languages.python,
            None => &*self.languages.cuda,
        }
    }

    fn reads_data_files(&self) -> bool {
        let mut operands = self.request.workloads.iter().flat_map(|own| &own.operands);
        operands.any(|own| matches!(own.origin, Some(Origin::File { .. })))
    }

    fn opens_files(&self) -> bool {
        let opens = |code| reach::opens_files(code, self.languages.of(code), &self.launcher.config);
        self.reads_data_files() || self.parts().into_iter().any(opens)
    }
}

/// Remembers which of cuBLASLt's algorithms were fastest. Losing that costs only time.
fn keep_algorithms(chosen: &Path, cache: &Path) {
    if chosen.symlink_metadata().is_ok_and(|found| found.is_file())
        && let Ok(choices) = files::read_text(chosen, 1 << 20, "source_bytes")
    {
        let _ = files::write_atomically(cache, choices.as_bytes());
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
