//! This process's descendants, read from /proc.

use std::collections::{HashMap, HashSet};
use std::fs;

use rustix::process::Pid;

/// The processes that are known to be no descendants, and so never will be. On a busy machine,
/// reading each of them many times a second would take a core.
#[derive(Default)]
pub struct Strangers(HashSet<i32>);

pub fn descendants(strangers: &mut Strangers) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all =
        HashSet::<i32>::from_iter(entries.filter_map(|own| own.file_name().to_str()?.parse().ok()));
    // The id of one that has ended may be given to a descendant.
    strangers.0.retain(|pid| all.contains(pid));
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for &pid in all.difference(&strangers.0) {
        if let Some(parent) = parent_of(pid) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut below = |mut pending: Vec<i32>| {
        let mut found = Vec::new();
        while let Some(parent) = pending.pop() {
            let own = children.remove(&parent).unwrap_or_default();
            found.extend(&own);
            pending.extend(own);
        }
        found
    };
    let this = std::process::id() as i32;
    let own = below(vec![this]);
    // The first process has the parent 0. One whose parent has just ended is left for the next look.
    let others = below(strangers.0.iter().copied().chain([0]).collect());
    strangers
        .0
        .extend(others.into_iter().filter(|&pid| pid != this));
    own.into_iter().filter_map(Pid::from_raw).collect()
}

fn parent_of(pid: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name, in brackets, may hold anything; state and parent follow it.
    let stat = String::from_utf8_lossy(&stat);
    stat.rsplit_once(')')?
        .1
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()
}
