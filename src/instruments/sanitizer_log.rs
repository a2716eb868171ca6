//! Reads compute-sanitizer's log, and groups its errors by kind and line. The text is read, not the
//! XML, because only the text says how far out of bounds an access is, and it survives a time-out.

use std::sync::LazyLock;

use regex::Regex;

use super::{Places, SourceLine};
use crate::text;

const PREFIX: &str = "=========";
/// What the tool says when it cannot do its work, though it counts that among the errors.
const REFUSALS: [&str; 5] = [
    "Device not supported",
    "Failed to initialize",
    "Internal Sanitizer",
    "No attachable process",
    "Unable to find injection",
];

/// Such as `at sum(float *)+0x1de0 in a.cu:20`. Up to 12.2 it is `at 0x1de0 in a.cu:20:sum(float *)`,
/// and a caller's frame is `Device Frame:/a.cu:20:sum(float *)`.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?:\bat |Device Frame: ?)(?:(?<caller>/.+?):(?<at>\d+):|(?:(?<function>.+?)\+)?0x[0-9a-f]+(?: in (?<file>.+?):(?<line>\d+))?)",
    )
});
static HAZARDS: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\[(\d+) hazards?\]"));

#[derive(Default)]
pub struct SanitizerLog {
    /// The gravest kind first, then in the order met.
    pub groups: Vec<ErrorGroup>,
    /// The tool's own count, which is absent if it did not finish.
    pub total: Option<u64>,
    pub refusal: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorKind {
    OutOfBounds,
    Misaligned,
    Race,
    Other,
    /// A CUDA call that failed, which after a bad access every call does.
    Api,
    /// A hazard among the threads of one warp.
    RaceWarning,
}

pub struct ErrorGroup {
    pub kind: ErrorKind,
    /// Such as `Invalid __global__ read of size 4 bytes`, or for a race `write and read`.
    pub what: String,
    pub function: Option<String>,
    /// For a race, those of both accesses.
    pub lines: Vec<SourceLine>,
    /// Accesses or hazards.
    pub count: u64,
    /// What more the tool said of the first.
    pub details: Vec<String>,
}

impl SanitizerLog {
    pub fn parse(log: &str, places: &Places) -> Self {
        // A record is a line at the margin and the indented lines under it.
        let mut records: Vec<Vec<&str>> = Vec::new();
        for line in log.lines().filter_map(|line| line.strip_prefix(PREFIX)) {
            match records.last_mut() {
                _ if line.trim().is_empty() => {}
                Some(record) if line.starts_with("  ") => record.push(line.trim()),
                _ => records.push(vec![line.trim()]),
            }
        }
        let mut parsed = Self::default();
        for record in &records {
            let head = record[0];
            if let Some((_, count)) = head.split_once(" SUMMARY: ") {
                parsed.total = parsed
                    .total
                    .or(count.split(' ').next().and_then(|count| count.parse().ok()));
            } else if REFUSALS.iter().any(|refusal| head.contains(refusal)) {
                parsed.refusal.get_or_insert_with(|| text::clip(head, 400));
            } else if head.contains("Race reported between") {
                races(record, places).for_each(|group| parsed.add(group));
            } else if let Some(group) = error(record, places) {
                parsed.add(group);
            }
        }
        parsed.groups.sort_by_key(|group| group.kind);
        parsed
    }

    fn add(&mut self, new: ErrorGroup) {
        let is_same = |old: &&mut ErrorGroup| {
            (old.kind, &old.what, &old.function, &old.lines)
                == (new.kind, &new.what, &new.function, &new.lines)
        };
        match self.groups.iter_mut().find(is_same) {
            Some(old) => old.count += new.count,
            None => self.groups.push(new),
        }
    }
}

/// One access, and under it each that it races with.
fn races(record: &[&str], places: &Places) -> impl Iterator<Item = ErrorGroup> {
    let direction = |line: &str| {
        if line.contains("Write access") {
            "write"
        } else {
            "read"
        }
    };
    let head = record[0];
    record[1..]
        .iter()
        .filter(|line| line.starts_with("and "))
        .map(move |other| {
            let ((function, first), (_, second)) = (place(head, places), place(other, places));
            let mut lines: Vec<SourceLine> = first.into_iter().chain(second).collect();
            lines.dedup();
            ErrorGroup {
                kind: if head.to_lowercase().starts_with("warning") {
                    ErrorKind::RaceWarning
                } else {
                    ErrorKind::Race
                },
                what: format!("{} and {}", direction(head), direction(other)),
                function,
                lines,
                count: HAZARDS
                    .captures(other)
                    .and_then(|found| found[1].parse().ok())
                    .unwrap_or(1),
                details: Vec::new(),
            }
        })
}

/// `None` for a remark, such as the banner or that the target failed.
fn error(record: &[&str], places: &Places) -> Option<ErrorGroup> {
    let head = record[0];
    let is_frame = |line: &&&str| line.starts_with("at ") || line.starts_with("Device Frame");
    let frames: Vec<_> = record
        .iter()
        .filter(is_frame)
        .map(|line| place(line, places))
        .collect();
    let says = |words| record.iter().any(|line| line.contains(words));
    let kind = match () {
        () if head.starts_with("Program hit") => ErrorKind::Api,
        () if says("misaligned") || says("Misaligned") => ErrorKind::Misaligned,
        () if says("out of bounds") || says("Out-of-range") => ErrorKind::OutOfBounds,
        () if !frames.is_empty() => ErrorKind::Other,
        () => return None,
    };
    // The innermost frames may be an intrinsic's, and the outermost is the kernel.
    let lines = || frames.iter().filter_map(|(_, line)| line.clone());
    let line = lines()
        .find(|line| !line.is_foreign)
        .or_else(|| lines().next());
    let details = (record[1..].iter())
        .filter(|line| !is_frame(line))
        .take_while(|line| !line.starts_with("Saved host"));
    Some(ErrorGroup {
        kind,
        what: text::clip(head, 300),
        function: frames.last().and_then(|(function, _)| function.clone()),
        lines: Vec::from_iter(line),
        count: 1,
        details: details.take(4).map(|line| text::clip(line, 200)).collect(),
    })
}

fn place(line: &str, places: &Places) -> (Option<String>, Option<SourceLine>) {
    let Some(found) = PLACE.captures(line) else {
        return (None, None);
    };
    let function = found.name("function").map(|function| {
        let name = function.as_str().replace("<unnamed>::", "");
        let name = name.trim_start_matches("void ").split(['(', '<']).next();
        name.unwrap_or_default().to_owned()
    });
    let at = found.name("file").zip(found.name("line"));
    let at = at.or(found.name("caller").zip(found.name("at")));
    let line = at.and_then(|(file, line)| {
        Some(places.line(file.as_str(), line.as_str().parse().ok()?, None))
    });
    (function, line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_release_names_the_callers_line_behind_an_intrinsic() {
        let log = "========= Invalid __global__ read of size 4 bytes
=========     at 0x70 in /usr/include/sm_32_intrinsics.hpp:134:__ldg(const float *)
=========     Address 0x7f3c88801068 is out of bounds
=========     Device Frame:/src/a.cu:20:sum(float *) [0x60]";
        let group = &SanitizerLog::parse(log, &Places::default()).groups[0];
        assert_eq!(
            (group.kind, group.lines[0].to_string()),
            (ErrorKind::OutOfBounds, "a.cu:20".to_owned())
        );
    }
}
