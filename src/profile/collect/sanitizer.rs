//! Runs compute-sanitizer on a target.

use super::filter::KernelFilter;
use super::watch::{Built, Collector, Failure, Watched};
use crate::error::Result;
use crate::instruments::{Check, Instrument, Sanitizer, SanitizerLog, words};

pub fn sanitize(
    collector: &Collector,
    built: &Built,
    check: Check,
    filter: &KernelFilter,
) -> Result<Watched<SanitizerLog>> {
    let sanitizer = match collector.watcher(Instrument::Sanitizer) {
        Ok(sanitizer) => sanitizer,
        Err(missing) => return Ok(Watched::Unavailable(missing.message)),
    };
    let mut run = Sanitizer::new(
        &sanitizer,
        check,
        collector.programs.launcher,
        collector.task,
    )?;
    if let Some(part) = filter.part() {
        run.include(part);
    }
    if built.request(None).is_none() {
        run.observer.words.extend(words([
            "--launch-count",
            &check.most_launches().to_string(),
        ]));
    }
    let ran = collector.watch(built, &run.observer);
    collector.task.check()?;

    let output = run.log();
    let log = SanitizerLog::parse(&output, &built.places);
    if let Some(refusal) = &log.refusal {
        return Ok(Watched::Unavailable(format!(
            "compute-sanitizer cannot work here: {refusal}"
        )));
    }
    // A bad access ends the process, in whatever way.
    if !log.groups.is_empty() {
        return Ok(Watched::Saw(log, ran.ok().flatten()));
    }
    Ok(match (ran?, log.total) {
        (Some(failure), _) => Watched::Failed(Failure {
            output: failure.output + &output,
            ..failure
        }),
        (None, Some(0)) => Watched::Saw(log, None),
        (None, Some(_)) => Watched::Failed(Failure {
            reason: "compute-sanitizer counted errors that name no place in a kernel".to_owned(),
            output,
        }),
        (None, None) => Watched::Unavailable(
            "compute-sanitizer gave no result: it may have seen no CUDA call.".to_owned(),
        ),
    })
}
