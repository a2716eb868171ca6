//! The faults that only luck reveals in a plain run: races in shared memory, and reads out of bounds
//! that change no result. CUDA that is about to pass goes through compute-sanitizer for them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use super::evaluation::{Evaluation, Verdict};
use super::request::Request;
use super::shapes::{self, Affordable};
use super::standby::{Processes, Reserved};
use crate::build::Build;
use crate::candidate::Candidate;
use crate::error::{Kind, Result};
use crate::exec::{Launcher, Observer};
use crate::instruments::{
    Check, ErrorGroup, ErrorKind, Installed, Instrument, Places, Sanitizer, SanitizerLog,
};
use crate::judge::protocol::{Cause, CheckReport, CheckStatus, Failure};
use crate::language::{KernelResources, Languages, extension};
use crate::problem::{Describer, Fill, Origin, Workload};
use crate::task::{self, Task, lock};
use crate::text;

/// memcheck slows a kernel tens of times, and racecheck hundreds.
const TOOLS: [(&str, Check, Affordable); 2] = [
    (
        "memcheck",
        Check::Memory,
        Affordable {
            elements: 1.1e6,
            flops: 1e8,
        },
    ),
    (
        "racecheck",
        Check::Races,
        Affordable {
            elements: 3e5,
            flops: 1e7,
        },
    ),
];
/// A workload under this share of what is affordable costs nothing, and seldom loops.
const TINY: f64 = 0.02;
const MOST_TINY: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(20);
/// racecheck counts an arrival at an mbarrier only for the arriving thread's own accesses, and so
/// refuses right kernels in which one lane arrives for its warp.
const ASYNCHRONOUS_BARRIERS: [&str; 10] = [
    "mbarrier.",
    "mbarrier_",
    "<cuda/barrier>",
    "<cuda/pipeline>",
    "__cluster_dims__",
    "this_cluster",
    "barrier.cluster",
    "AttributeClusterDimension",
    "cutlass/",
    "cute/",
];

/// The kernels that draw the inputs are large, and slow to instrument. This is their namespace, mangled.
const THE_JUDGES_OWN: &str = "9warpsmith5judge";

const ONLY_CUDA: &str = "only CUDA, in a file or an extension, goes through it unasked; profile_kernel runs it on Triton";

/// Runs a candidate outside the history: under a tool, or else checked as usual.
pub type Rerun<'a> = &'a (dyn Fn(&Request, Option<&Observer>) -> Result<Evaluation> + Sync);

/// Digests of the builds and shapes that a tool has found clean, which it need not see again.
#[derive(Default)]
pub struct Clean(Mutex<HashSet<String>>);

/// The tools that were started while the candidate compiled, each with its waiting process.
#[derive(Default)]
pub struct Ahead<'a>(Mutex<HashMap<Check, (Sanitizer, Reserved<'a>)>>);

pub struct Sanitizing<'a, 'p> {
    pub launcher: &'a Launcher,
    pub languages: &'a Languages,
    pub describer: &'a dyn Describer,
    pub rerun: Rerun<'a>,
    pub clean: &'a Clean,
    pub ahead: &'a Ahead<'p>,
    pub request: Request<'a>,
    /// The candidate, with the headers that `build` read.
    pub with_headers: &'a Candidate,
    pub build: &'a Build,
    /// The C++ extensions that it loaded, if it is Python.
    pub extensions: &'a [Build],
    pub task: &'a Task,
}

enum Finding {
    Clean(String),
    Fault(Box<Failure>),
    Skipped(String),
}

/// Whether there is a sanitizer, and a candidate seems to have CUDA for it.
pub fn applies_to(
    candidate: &Candidate,
    launcher: &Launcher,
    languages: &Languages,
    task: &Task,
) -> bool {
    let about = languages.of(candidate).about();
    let find = || Instrument::Sanitizer.find_to_watch(launcher, &languages.cuda, task);
    let is_cpp = !about.is_interpreted || about.name == extension::ABOUT.name;
    (is_cpp || about.may_build(candidate)) && find().is_ok()
}

impl<'a> Ahead<'a> {
    /// For compiled code. A tool that cannot start now will say why when it is needed.
    pub fn start(
        processes: &'a Processes,
        launcher: &Launcher,
        languages: &Languages,
        task: &Task,
    ) -> Self {
        let found = Instrument::Sanitizer.find_to_watch(launcher, &languages.cuda, task);
        let start = |(_, check, _)| {
            let run = prepared(found.as_ref().ok()?, check, true, launcher, task).ok()?;
            let reserved = processes.reserve(&*languages.cuda, &run.observer, task);
            Some((check, (run, reserved.ok()?)))
        };
        Self(Mutex::new(TOOLS.into_iter().filter_map(start).collect()))
    }
}

impl Sanitizing<'_, '_> {
    /// Adds each tool's check to a verdict that has passed so far.
    pub fn add_to(&self, evaluation: &mut Evaluation) -> Result<()> {
        let request = &self.request;
        let sanitizer = match request.sanitizes {
            true if self.is_interpreted() && self.extensions.is_empty() => {
                Err(ONLY_CUDA.to_owned())
            }
            true => (Instrument::Sanitizer)
                .find_to_watch(self.launcher, &self.languages.cuda, self.task)
                .map_err(|missing| missing.message),
            false => Err("a sweep or a ranking leaves it out; evaluate_kernel runs it".to_owned()),
        };
        let findings = task::in_parallel(&TOOLS, |&(_, check, most)| match &sanitizer {
            Ok(sanitizer) => self.run(sanitizer, check, most),
            Err(why) => Ok((Finding::Skipped(why.clone()), None)),
        });
        for ((name, ..), found) in TOOLS.into_iter().zip(findings) {
            let (finding, warning) = found?;
            evaluation.warn(warning);
            let (status, reason) = match finding {
                Finding::Clean(reason) => (CheckStatus::Passed, reason),
                Finding::Skipped(reason) => (CheckStatus::Skipped, reason),
                Finding::Fault(failure) => {
                    evaluation.verdict = Verdict::Incorrect;
                    evaluation.reason =
                        format!("{name} found {}, at {}", failure.summary, failure.shape);
                    evaluation.cause = failure.cause;
                    evaluation.workloads.clear();
                    let check = name.to_owned();
                    evaluation.failure = Some(Failure { check, ..*failure });
                    (CheckStatus::Failed, evaluation.reason.clone())
                }
            };
            (evaluation.checks).push(CheckReport::new(name, status, Some(reason)));
            if status == CheckStatus::Failed {
                break;
            }
        }
        Ok(())
    }

    /// The finding, and a warning.
    fn run(
        &self,
        sanitizer: &Installed,
        check: Check,
        most: Affordable,
    ) -> Result<(Finding, Option<String>)> {
        if let Some(settled) = self.without_running(check) {
            return Ok((settled, None));
        }
        let (workloads, given) = (self.choose(most), self.request.workloads);
        if workloads.is_empty() {
            let why =
                "every shape is too large for it, and the problem allows no smaller one like them";
            return Ok((Finding::Skipped(why.to_owned()), None));
        }
        let finding = self.watch(sanitizer, check, &workloads, true)?;
        let is_judged = |own: &Workload| given.iter().any(|other| other.shape == own.shape);
        if matches!(finding, Finding::Clean(_)) || workloads.iter().all(is_judged) {
            return Ok((finding, None));
        }
        // A kernel may be written for its own shapes alone. If its values are wrong at the smaller
        // ones, a fault there proves nothing, and is looked for again at a shape of its own.
        let smaller = Request {
            workloads: &workloads,
            baseline: None,
            ..self.request
        };
        if (self.rerun)(&smaller, None)?.verdict == Verdict::Passed {
            return Ok((finding, None));
        }
        let (mut judged, mut warning) = (
            Vec::from_iter(workloads.into_iter().filter(is_judged)),
            None,
        );
        if let Finding::Fault(failure) = &finding {
            let (summary, shapes) = (&failure.summary, &failure.shape);
            warning = Some(format!(
                "the kernel is wrong at a shape that it was not asked for ({shapes}), where the sanitizer found {summary}"
            ));
            let too_large = given.iter().filter(|own| most.excess(own) > 1.0);
            let least = too_large.min_by(|a, b| most.excess(a).total_cmp(&most.excess(b)));
            judged.extend(least.cloned());
        }
        let finding = match judged.is_empty() {
            true => Finding::Skipped(
                "its shapes are too large for it, and the kernel does not take smaller ones: add a small shape that it does".to_owned(),
            ),
            false => self.watch(sanitizer, check, &judged, false)?,
        };
        let warning = warning.filter(|_| !matches!(finding, Finding::Fault(_)));
        Ok((finding, warning))
    }

    fn is_interpreted(&self) -> bool {
        let language = self.languages.of(self.request.candidate);
        language.about().is_interpreted
    }

    /// Those that a compiler has made from its own CUDA.
    fn kernels(&self) -> Vec<&KernelResources> {
        let builds = self.extensions.iter().chain([self.build]);
        builds
            .filter(|own| own.ok)
            .flat_map(|own| &own.kernels)
            .collect()
    }

    fn texts(&self) -> impl Iterator<Item = &String> + Clone {
        let of_extensions = self.extensions.iter().flat_map(|own| own.headers.values());
        self.with_headers.files.values().chain(of_extensions)
    }

    fn without_running(&self, check: Check) -> Option<Finding> {
        let kernels = self.kernels();
        let lines = self.texts().flat_map(|text| text.lines());
        let code = lines.filter_map(|line| line.split("//").next());
        let says = |sign: &&str| code.clone().any(|line| line.contains(sign));
        if kernels.is_empty() {
            return Some(Finding::Skipped("it has no kernel of its own".to_owned()));
        }
        if check == Check::Memory {
            return None;
        }
        if kernels.iter().all(|own| own.shared_bytes == 0)
            && !["__shared__", ".shared"].iter().any(says)
        {
            return Some(Finding::Skipped("it uses no shared memory".to_owned()));
        }
        ASYNCHRONOUS_BARRIERS.iter().any(says).then(|| {
            Finding::Skipped("it raises false alarms on mbarriers and clusters; profile_kernel mode=racecheck shows what it sees".to_owned())
        })
    }

    /// A few tiny workloads, the first that is not, and the last, each made as small as it must be.
    fn choose(&self, most: Affordable) -> Vec<Workload> {
        let (tiny, others): (Vec<_>, Vec<_>) =
            (self.request.workloads.iter()).partition(|own| most.excess(own) < TINY);
        let mut ends = Vec::from_iter(others.first().into_iter().chain(others.last()));
        ends.dedup_by_key(|own| &own.shape);
        let shrunk =
            |own| shapes::shrunk(self.request.problem, own, most, self.describer, self.task);
        let tiny = tiny
            .iter()
            .rev()
            .take(MOST_TINY)
            .rev()
            .map(|own| (*own).clone());
        let mut chosen = Vec::from_iter(tiny.chain(ends.into_iter().copied().filter_map(shrunk)));
        chosen.dedup_by(|a, b| a.shape == b.shape);
        chosen
    }

    fn watch(
        &self,
        sanitizer: &Installed,
        check: Check,
        workloads: &[Workload],
        shares_card: bool,
    ) -> Result<Finding> {
        let shapes = Vec::from_iter(workloads.iter().map(|own| own.shape.as_str())).join("; ");
        let problem = self.request.problem;
        let (tool, folder) = (
            format!("{}", check as u8),
            self.build.folder().to_string_lossy(),
        );
        let libraries = self
            .extensions
            .iter()
            .map(|own| own.folder().to_str().unwrap_or_default());
        let own = [&*tool, &folder, problem.name(), &problem.version, &shapes];
        let entry = self.request.candidate.entry.function.as_deref();
        let code = libraries
            .chain(entry)
            .chain(self.texts().map(String::as_str));
        let digest = text::digest(own.into_iter().chain(code));
        if lock(&self.clean.0).contains(&digest) {
            return Ok(Finding::Clean(format!("at {shapes}")));
        }

        let config = &self.launcher.config;
        let started = lock(&self.ahead.0).remove(&check);
        let (mut run, _reserved) = match started {
            Some((run, reserved)) if shares_card => (run, Some(reserved)),
            _ => (
                prepared(sanitizer, check, shares_card, self.launcher, self.task)?,
                None,
            ),
        };
        let plain = match self.is_interpreted() {
            true => {
                // This leaves PyTorch's own kernels unwatched.
                plain_names(&self.kernels())
                    .iter()
                    .for_each(|name| run.include(name));
                workloads.to_vec()
            }
            false => workloads.iter().map(drawn_by_the_judge).collect(),
        };
        let request = Request {
            workloads: &plain,
            baseline: None,
            timeout: TIMEOUT,
            ..self.request
        };
        let ran = (self.rerun)(&request, Some(&run.observer));
        self.task.check()?;
        // A card in an exclusive compute mode takes one context at a time.
        if shares_card && ran.as_ref().is_err_and(|error| error.kind == Kind::Machine) {
            return self.watch(sanitizer, check, workloads, false);
        }
        let (main, root) = (
            self.request.candidate.clone(),
            self.request.candidate.root.clone(),
        );
        let places = Places::new(
            Some(main),
            root,
            self.build,
            self.languages,
            config,
            self.task,
        )
        .with_extensions(self.extensions);
        let log = SanitizerLog::parse(&run.log(), &places);
        // A kernel of Triton's may have a name like one of the extension's.
        let mut own =
            (log.groups.iter()).filter(|group| !group.lines.iter().any(|line| line.is_python));
        if let Some(failure) = own.find_map(|group| explain(group, check)) {
            return Ok(Finding::Fault(Box::new(Failure {
                shape: shapes,
                ..failure
            })));
        }
        let why = match (log.refusal, ran) {
            (Some(refusal), _) => refusal,
            (None, Err(error)) => error.message,
            (None, Ok(ran)) if ran.verdict != Verdict::Passed => ran.reason,
            (None, Ok(_)) if log.total.is_none() => "it gave no result".to_owned(),
            (None, Ok(_)) => {
                lock(&self.clean.0).insert(digest);
                return Ok(Finding::Clean(format!("at {shapes}")));
            }
        };
        Ok(Finding::Skipped(format!(
            "it could not finish: {}",
            text::clip(&why, 300)
        )))
    }
}

fn prepared(
    sanitizer: &Installed,
    check: Check,
    shares_card: bool,
    launcher: &Launcher,
    task: &Task,
) -> Result<Sanitizer> {
    let mut run = Sanitizer::new(sanitizer, check, launcher, task)?;
    run.exclude(THE_JUDGES_OWN);
    run.observer.shares_card = shares_card;
    Ok(run)
}

/// Each is a part of the kernel's mangled name.
fn plain_names(kernels: &[&KernelResources]) -> BTreeSet<String> {
    let part = |kernel: &&KernelResources| {
        let plain = kernel.name.split('<').next().unwrap_or_default();
        let last = plain
            .rsplit("::")
            .next()
            .filter(|own| text::is_identifier(own));
        last.unwrap_or(&kernel.symbol).to_owned()
    };
    kernels.iter().map(part).collect()
}

/// Has the judge draw the inputs that are only random numbers, so that Python need not start.
fn drawn_by_the_judge(workload: &Workload) -> Workload {
    let mut plain = workload.clone();
    for operand in &mut plain.operands {
        match operand.origin {
            None => {}
            Some(Origin::Plain | Origin::Fixed) if operand.is_float() && !operand.is_scalar => {
                (operand.origin, operand.fill) = (None, Some(Fill::Free));
            }
            Some(_) => return workload.clone(),
        }
    }
    plain
}

/// `None` for what does not show a fault of the candidate: a hazard within one warp, a failed call that
/// it handled, or a report on a library's kernel, which has no lines.
fn explain(group: &ErrorGroup, check: Check) -> Option<Failure> {
    let lines = group.lines.iter().map(|line| match &line.text {
        Some(text) => format!("{line} ({})", text::quote(text)),
        None => line.to_string(),
    });
    let (place, what) = (Vec::from_iter(lines).join(" and "), &group.what);
    let (summary, cause, hint) = match group.kind {
        _ if place.is_empty() => return None,
        ErrorKind::Race if check == Check::Races => (
            format!("a race in shared memory: an unordered {what} at {place}"),
            Cause::Race,
            "The values were right by luck. Put a __syncthreads() between the two accesses, also where a loop or a second reduction uses the same memory again.",
        ),
        ErrorKind::OutOfBounds | ErrorKind::Misaligned => (
            format!("a bad access: {what} at {place}"),
            Cause::BadAddress,
            "The values were right, but where a tensor ends its allocation this faults. Guard every load by the true size.",
        ),
        _ => return None,
    };
    Some(Failure {
        summary,
        cause: Some(cause),
        hint: Some(hint.to_owned()),
        data: "random data".to_owned(),
        ..Failure::default()
    })
}
