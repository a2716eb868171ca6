//! What root keeps of its rights.

use std::fs;
use std::sync::LazyLock;

use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::{Counters, procfs};

/// From this driver on, `CAP_PERFMON` is enough for the GPU's counters.
const TAKES_PERFMON: u32 = 565;

/// Root keeps the right to open files that another user owns, which Landlock still bounds, and
/// the right to the counters. A command `is_alone` if /proc shows it no other processes.
pub fn drop_others(counters: Counters, is_alone: bool) -> rustix::io::Result<()> {
    let mut kept = CapabilitySet::DAC_OVERRIDE;
    let administers = counters == Counters::AsAdmin;
    kept.set(CapabilitySet::PERFMON, administers || is_alone);
    kept.set(CapabilitySet::SYS_ADMIN, administers);
    rustix::thread::set_no_new_privs(true)?;
    let mut sets = capabilities(None)?;
    for set in [
        &mut sets.effective,
        &mut sets.permitted,
        &mut sets.inheritable,
    ] {
        *set &= kept;
    }
    set_capabilities(None, sets)
}

/// Whether this process could read the counters, but only as `Counters::AsAdmin`.
pub fn counters_need_admin() -> bool {
    static NEEDED: LazyLock<bool> = LazyLock::new(|| {
        let read =
            |name| fs::read_to_string(format!("/proc/driver/nvidia/{name}")).unwrap_or_default();
        let held = capabilities(None).map_or(CapabilitySet::empty(), |own| own.permitted);
        // The trial's namespace ends with its thread.
        let can_hide = || {
            let trial = std::thread::spawn(procfs::hide_other_processes);
            matches!(trial.join(), Ok(Ok(())))
        };
        need_admin(held, &read("version"), &read("params"), can_hide)
    });
    *NEEDED
}

fn need_admin(held: CapabilitySet, version: &str, settings: &str, can_hide: fn() -> bool) -> bool {
    let mut releases =
        (version.split_whitespace()).filter_map(|word| word.split_once('.')?.0.parse().ok());
    let is_old = releases.next().is_some_and(|own: u32| own < TAKES_PERFMON);
    let has_perfmon = held.contains(CapabilitySet::PERFMON) && !is_old;
    !settings.contains("RmProfilingAdminOnly: 0")
        && (has_perfmon || held.contains(CapabilitySet::SYS_ADMIN))
        && !(has_perfmon && can_hide())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn admin_is_kept_only_where_nothing_less_opens_the_counters() {
        let banner = |release| {
            format!(
                "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {release}  Release Build\nGCC version:  gcc version 12.3.0"
            )
        };
        let (old, new) = (banner("550.54.15"), banner("565.57.01"));
        let (root, docker) = (CapabilitySet::all(), CapabilitySet::SYS_ADMIN);
        let [closed, open] = ["RmProfilingAdminOnly: 1", "RmProfilingAdminOnly: 0"];
        let needs = |held, version, settings| need_admin(held, version, settings, || true);
        assert!(needs(root, &old, closed) && needs(docker, &new, closed));
        assert!(!needs(root, &new, closed) && !needs(root, &old, open));
        assert!(!needs(CapabilitySet::empty(), &old, closed));
        assert!(need_admin(CapabilitySet::PERFMON, &new, closed, || false));
    }
}
