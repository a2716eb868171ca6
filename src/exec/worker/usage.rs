//! What the worker's descendants are using, read from /proc.
//!
//! Resource limits cannot do this: CUDA reserves vast address ranges, which rules out
//! `RLIMIT_AS`, and `RLIMIT_NPROC` counts all of a user's processes and exempts root.

use std::fs;
use std::path::Path;

use rustix::process::Pid;

use crate::exec::command::{Cap, Caps};
use crate::exec::family::{Strangers, descendants};
use crate::files;

pub fn exceeded<'a>(
    caps: &Caps,
    written: impl Iterator<Item = &'a Path>,
    strangers: &mut Strangers,
) -> Option<Cap> {
    let processes = descendants(strangers);
    if processes.len() > caps.processes {
        Some(Cap::Processes)
    } else if processes.into_iter().map(private_bytes).sum::<u64>() > caps.memory_bytes {
        Some(Cap::Memory)
    } else if written.map(files::folder_bytes).sum::<u64>() > caps.scratch_bytes {
        Some(Cap::Scratch)
    } else {
        None
    }
}

/// Mapped libraries are left out: they are shared, and the kernel can drop their pages.
fn private_bytes(pid: Pid) -> u64 {
    let status = fs::read(format!("/proc/{}/status", pid.as_raw_pid())).unwrap_or_default();
    let kib = |line: &str| {
        let (key, value) = line.split_once(':')?;
        let counted = ["RssAnon", "RssShmem", "VmSwap"].contains(&key);
        counted.then(|| value.split_whitespace().next()?.parse::<u64>().ok())?
    };
    String::from_utf8_lossy(&status)
        .lines()
        .filter_map(kib)
        .sum::<u64>()
        * 1024
}
