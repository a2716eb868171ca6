//! What the worker's descendants are using, read from /proc.
//!
//! Resource limits cannot do this: CUDA reserves vast address ranges, which rules out
//! `RLIMIT_AS`, and `RLIMIT_NPROC` counts all of a user's processes and exempts root.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rustix::process::Pid;

use crate::exec::command::{Cap, Caps};
use crate::files;

pub fn exceeded<'a>(caps: &Caps, written: impl Iterator<Item = &'a Path>) -> Option<Cap> {
    let processes = descendants();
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

pub fn descendants() -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for (parent, child) in entries.filter_map(|entry| parent_and_pid(&entry)) {
        children.entry(parent).or_default().push(child);
    }
    let (mut found, mut pending) = (Vec::new(), vec![std::process::id() as i32]);
    while let Some(parent) = pending.pop() {
        let below = children.remove(&parent).unwrap_or_default();
        found.extend(below.iter().copied().filter_map(Pid::from_raw));
        pending.extend(below);
    }
    found
}

fn parent_and_pid(entry: &fs::DirEntry) -> Option<(i32, i32)> {
    let pid = entry.file_name().to_str()?.parse().ok()?;
    let stat = fs::read(entry.path().join("stat")).ok()?;
    // The program's name, in brackets, may hold anything; state and parent follow it.
    let stat = String::from_utf8_lossy(&stat);
    let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?;
    Some((parent.parse().ok()?, pid))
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
