//! From compute-sanitizer's errors to findings.

use super::diagnosis::{Diagnosis, Finding, MOST_FINDINGS, Status};
use crate::error::Result;
use crate::instruments::{Check, ErrorGroup, ErrorKind, SanitizerLog};
use crate::markdown;
use crate::profile::collect::{Built, KernelFilter};
use crate::routing::Target;

pub fn diagnose(log: SanitizerLog, card: &Target, diagnosis: &mut Diagnosis) -> Result<()> {
    let (doubts, mut groups): (Vec<_>, Vec<_>) = log.groups.into_iter().partition(is_doubtful);
    if groups
        .first()
        .is_some_and(|first| first.kind < ErrorKind::Api)
    {
        groups.retain(|group| group.kind != ErrorKind::Api);
    }
    for group in groups.iter().take(MOST_FINDINGS) {
        diagnosis.findings.push(finding(card, group)?);
    }
    if !groups.is_empty() {
        diagnosis.status = Status::Errors;
    }
    if groups.len() > MOST_FINDINGS {
        let more = markdown::count(groups.len() - MOST_FINDINGS, "more group");
        diagnosis
            .notes
            .push(format!("{more} of errors will show once these are mended."));
    }
    diagnosis.notes.extend(doubts.iter().take(MOST_FINDINGS).map(|doubt| {
        format!(
            "racecheck warns of a {} inside one warp, both at {}. That is harmless where one thread does both, as in \
             setting up an mbarrier; between lanes it needs __syncwarp().",
            doubt.what, doubt.lines[0]
        )
    }));
    Ok(())
}

/// What a clean result does not cover.
pub fn coverage(built: &Built, check: Check, filter: &KernelFilter) -> Vec<String> {
    let mut notes = Vec::new();
    if built.target.workloads().is_empty() {
        notes.push(format!(
            "At most the first {} launches are checked.",
            check.most_launches()
        ));
    }
    if check == Check::Races {
        notes.push("racecheck sees shared memory only.".to_owned());
    }
    let own = &built.build.kernels;
    if let Some(part) = filter
        .part()
        .filter(|_| !own.is_empty() && !own.iter().any(|kernel| filter.matches(&kernel.symbol)))
    {
        notes.push(format!(
            "No kernel of this source has `{part}` in its name, so perhaps nothing was checked."
        ));
    }
    notes
}

/// A warning with both accesses on one line, unless that line is plainly an array's.
fn is_doubtful(group: &ErrorGroup) -> bool {
    let indexes =
        |text: &str| text.contains('[') && !text.contains("asm") && !text.contains("barrier");
    group.kind == ErrorKind::RaceWarning
        && matches!(&group.lines[..], [line] if !line.text.as_deref().is_some_and(indexes))
}

fn finding(card: &Target, group: &ErrorGroup) -> Result<Finding> {
    let (symptom, title) = match group.kind {
        ErrorKind::OutOfBounds => ("illegal-address", "Out-of-bounds access"),
        ErrorKind::Misaligned => ("misaligned-address", "Misaligned access"),
        ErrorKind::Race => (
            "shared-memory-race",
            "Shared-memory race from a missing barrier (__syncthreads)",
        ),
        ErrorKind::RaceWarning => (
            "shared-memory-race",
            "Possible race inside a warp, which may need __syncwarp",
        ),
        ErrorKind::Api => ("launch-failure", "Failed CUDA call"),
        ErrorKind::Other => ("launch-failure", "Device error"),
    };
    let places: Vec<String> = group.lines.iter().map(ToString::to_string).collect();
    let at = match places.is_empty() {
        true => String::new(),
        false => format!(" at {}", places.join(" and ")),
    };
    let is_race = symptom == "shared-memory-race";
    let why = format!(
        "{}{}{at}",
        if is_race { "unordered " } else { "" },
        group.what
    );
    let mut evidence = vec![markdown::count(
        group.count as usize,
        if is_race { "hazard" } else { "report" },
    )];
    if !group.details.is_empty() {
        evidence.push(format!("the first: {}", group.details.join("; ")));
    }
    Ok(Finding {
        evidence,
        lines: group.lines.clone(),
        ..Finding::for_symptom(card, symptom, title, group.function.as_deref(), &why)?
    })
}
