//! From what the tools collected to findings, by way of the triage tree.

pub mod causes;
pub mod counters;
mod diagnosis;
pub mod hazards;
pub mod machine_code;

use std::time::Duration;

#[cfg(test)]
pub use self::diagnosis::Bound;
pub use self::diagnosis::{Diagnosis, Finding, Kernel, Mix, Status, Unprofiled};

use super::collect::{self, Built, Collector, KernelFilter, Work};
use super::target::{Mode, Target};
use crate::error::{Kind, Result};
use crate::hardware::Device;
use crate::instruments::Check;
use crate::language::{CompileCause, Product};
use crate::routing;

pub struct Request<'a> {
    pub target: Target<'a>,
    pub mode: Mode,
    pub filter: KernelFilter,
    /// The first instruction of the listing to show.
    pub offset: usize,
    /// For each run on the GPU.
    pub timeout: Duration,
}

pub fn diagnose(request: Request, collector: &Collector) -> Result<Diagnosis> {
    let Request {
        target,
        mode,
        filter,
        offset,
        timeout,
    } = request;
    let launcher = collector.programs.launcher;
    let product = if mode == Mode::Sass {
        Product::Object
    } else {
        Product::Program
    };
    let built = collector.build(target, product, timeout)?;
    let workloads = built.target.workloads();
    let mut diagnosis = Diagnosis {
        name: built.target.name().to_owned(),
        mode,
        shapes: workloads
            .iter()
            .map(|workload| workload.shape.clone())
            .collect(),
        diagnostics: built.build.diagnostics.clone(),
        sandbox_gaps: launcher.sandbox_gaps(),
        ..Diagnosis::default()
    };
    if !built.build.ok {
        (diagnosis.status, diagnosis.reason) =
            (Status::CompileError, Some(built.build.first_error()));
        let lacks_main =
            (built.build.diagnostics.iter()).any(|own| own.cause == Some(CompileCause::NoMain));
        let note = "It has no `main`. If it exports `run`, give its `problem`.";
        diagnosis.notes.extend(lacks_main.then(|| note.to_owned()));
        return Ok(diagnosis);
    }

    diagnosis
        .sandbox_gaps
        .extend(launcher.profiler_gap().filter(|_| mode != Mode::Sass));
    (diagnosis.sandbox_gaps).extend(launcher.counters_gap().filter(|_| mode == Mode::Ncu));
    let gpu = launcher.executor.card().ok();
    let card = &routing::Target::of(gpu.as_deref().map(Device::of));
    match mode {
        Mode::Sass => {
            let functions =
                machine_code::analyze(collector, &built, &filter, card, &mut diagnosis)?;
            machine_code::list(
                &functions,
                offset,
                launcher.config.limits.reply_bytes,
                &mut diagnosis,
            )?;
        }
        Mode::Ncu => {
            if let Some(profile) = diagnosis.take(collect::profile(collector, &built, &filter)?) {
                let work = workloads.first().map(Work::of);
                counters::diagnose(profile, &built.build.kernels, work, card, &mut diagnosis)?;
            }
        }
        Mode::Memcheck | Mode::Racecheck => {
            let check = if mode == Mode::Memcheck {
                Check::Memory
            } else {
                Check::Races
            };
            if let Some(log) = diagnosis.take(collect::sanitize(collector, &built, check, &filter)?)
            {
                hazards::diagnose(log, card, &mut diagnosis)?;
                diagnosis
                    .notes
                    .extend(hazards::coverage(&built, check, &filter));
            }
        }
    }
    if diagnosis.status == Status::Unavailable {
        // What can be had without the tool: the static analysis, and the time of a plain run.
        match machine_code::analyze(collector, &built, &filter, card, &mut diagnosis) {
            Err(error) if error.kind == Kind::Unavailable => {
                diagnosis
                    .notes
                    .push(format!("The machine code was not read: {error}"));
                machine_code::from_compiler(&built, &filter, card, &mut diagnosis)?;
            }
            other => drop(other?),
        }
        if gpu.is_some() {
            time_plainly(collector, &built, &mut diagnosis)?;
        }
    }
    Ok(diagnosis)
}

fn time_plainly(collector: &Collector, built: &Built, diagnosis: &mut Diagnosis) -> Result<()> {
    let timed = match built.request(Some("timed by profile_kernel")) {
        Some(request) => (collector.judge.evaluate(&request, collector.task))
            .map(|run| Some(Unprofiled::judged(run))),
        None => collector
            .run(built, None)
            .map(|run| run.map(Unprofiled::ran)),
    };
    collector.task.check()?;
    match timed {
        Ok(timing) => diagnosis.timing = timing,
        Err(error) => diagnosis
            .notes
            .push(format!("It could not be timed: {error}")),
    }
    Ok(())
}
