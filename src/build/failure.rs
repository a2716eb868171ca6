//! Tells a compiler's complaint about the code from a fault of the machine.

use std::path::Path;

use crate::error::{Error, Result};
use crate::exec::{End, Outcome};
use crate::language::{CompileCause, Diagnostic, Severity};
use crate::text;

/// The C library's words for `ENOSPC` and `EDQUOT`. Compilers get no locale, so they are English.
const NO_ROOM: [&str; 2] = ["No space left on device", "Disk quota exceeded"];
/// nvcc's temporary files take about this much. Some of its stages do not notice a short write, and
/// the next one then finds fault with what it reads.
const LEAST_ROOM_BYTES: u64 = 32 << 20;

/// Makes sure that a failed build in `folder` has an error to show, unless the machine was at fault.
pub fn explain(diagnostics: &mut Vec<Diagnostic>, outcome: &Outcome, folder: &Path) -> Result<()> {
    let output = outcome.output();
    if says_no_room(&output) || is_nearly_full(folder) {
        return Err(Error::machine(format!(
            "the compiler failed with the disk full: make room in {}, or pass a --home elsewhere",
            folder.ancestors().nth(2).unwrap_or(folder).display()
        )));
    }
    if let Some(found) =
        (diagnostics.iter()).find(|own| own.cause == Some(CompileCause::HostTooNew))
    {
        return Err(Error::unavailable(format!(
            "nvcc refuses its host compiler: install an older g++ and set NVCC_CCBIN to it, or use a newer toolkit ({})",
            text::clip(&found.message, 100)
        )));
    }
    let is_denied = |found: &&mut Diagnostic| found.cause == Some(CompileCause::Denied);
    for denied in diagnostics.iter_mut().filter(is_denied) {
        denied.message += " (the sandbox reads only the toolkit, --include and --allow-read \
            folders, and the workspace without its hidden files)";
    }
    let explained = (diagnostics.first()).is_some_and(|first| first.severity == Severity::Error);
    let detail = match outcome.end {
        End::TimedOut => " (limits.compile_s)".to_owned(),
        End::Exited(_) if explained => return Ok(()),
        _ => format!(": {}", text::head_and_tail(output.trim(), 1000)),
    };
    let message = format!("the compiler {}{detail}", outcome.ending());
    diagnostics.insert(0, Diagnostic::error(None, None, message));
    Ok(())
}

/// An indented line is the source, quoted, and an `#error` is the source's own words.
fn says_no_room(output: &str) -> bool {
    let mut own =
        (output.lines()).filter(|line| !line.starts_with(' ') && !line.contains("#error"));
    own.any(|line| NO_ROOM.iter().any(|words| line.contains(words)))
}

fn is_nearly_full(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|disk| {
        let lacks_blocks = disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM_BYTES;
        // Some file systems count neither, and report 0 of 0.
        (disk.f_blocks > 0 && lacks_blocks) || (disk.f_files > 0 && disk.f_favail < 64)
    })
}
