//! Runs compute-sanitizer.

use super::filter::KernelFilter;
use super::instrument::Instrument;
use super::sanitizer_log::SanitizerLog;
use super::watch::{Built, Collector, Failure, Watched, read_output, shown, without_macros, words};
use crate::error::Result;
use crate::exec::Observer;

const LOG_FILE: &str = "sanitizer.log";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    Memory,
    Races,
}

impl Check {
    /// How many of a program's launches are checked. The rest run at their usual speed.
    pub fn most_launches(self) -> usize {
        match self {
            Self::Memory => 1000,
            Self::Races => 50,
        }
    }
}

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
    let (_removal, folder) = collector.folder()?;
    let mut command = words([
        &shown(&sanitizer.program),
        "--log-file",
        &without_macros(&folder.join(LOG_FILE)),
        "--strip-paths",
        "no",
        "--show-backtrace",
        "device",
        "--print-limit",
        "1000",
        "--target-processes",
        "all",
    ]);
    command.extend(match check {
        // Without padding, a read past one tensor can land in the next.
        Check::Memory => words([
            "--tool",
            "memcheck",
            "--padding",
            "1024",
            "--report-api-errors",
            "explicit",
        ]),
        Check::Races => words(["--tool", "racecheck"]),
    });
    if let Some(part) = filter.part() {
        command.extend(words(["--kernel-name", &format!("kns={part}")]));
    }
    if built.request(None).is_none() {
        command.extend(words([
            "--launch-count",
            &check.most_launches().to_string(),
        ]));
    }
    let observer = Observer {
        words: command,
        env: vec![(
            "NV_COMPUTE_SANITIZER_LOCAL_CONNECTION_OVERRIDE".to_owned(),
            "uds".to_owned(),
        )],
        read: sanitizer.read,
        write: vec![folder.clone()],
        warms_up: false,
    };
    let ran = collector.watch(built, &observer);
    collector.task.check()?;

    let output = read_output(&folder, LOG_FILE);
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
