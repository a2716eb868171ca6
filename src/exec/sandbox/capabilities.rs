//! What root keeps of its rights.

use std::fs;
use std::sync::LazyLock;

use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::Policy;

/// From this driver on, `CAP_PERFMON` is enough for the GPU's counters.
const TAKES_PERFMON: u32 = 565;

/// Root keeps the right to open files that another user owns, which Landlock still bounds, and
/// for a profiler the right to the counters.
pub fn drop_others(policy: &Policy) -> rustix::io::Result<()> {
    let mut kept = CapabilitySet::DAC_OVERRIDE;
    kept.set(CapabilitySet::PERFMON, policy.profiler);
    kept.set(CapabilitySet::SYS_ADMIN, policy.administers);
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

/// Whether this process has `CAP_SYS_ADMIN`, and could read the counters by nothing less.
pub fn counters_need_admin() -> bool {
    static NEEDED: LazyLock<bool> = LazyLock::new(|| {
        let read =
            |name| fs::read_to_string(format!("/proc/driver/nvidia/{name}")).unwrap_or_default();
        let held = capabilities(None).map_or(CapabilitySet::empty(), |own| own.permitted);
        need_admin(held, &read("version"), &read("params"))
    });
    *NEEDED
}

fn need_admin(held: CapabilitySet, version: &str, settings: &str) -> bool {
    let mut releases =
        (version.split_whitespace()).filter_map(|word| word.split_once('.')?.0.parse().ok());
    let is_old = releases.next().is_some_and(|own: u32| own < TAKES_PERFMON);
    held.contains(CapabilitySet::SYS_ADMIN)
        && !settings.contains("RmProfilingAdminOnly: 0")
        && (is_old || !held.contains(CapabilitySet::PERFMON))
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
        assert!(need_admin(root, &old, closed) && need_admin(docker, &new, closed));
        assert!(!need_admin(root, &new, closed) && !need_admin(root, &old, open));
        assert!(!need_admin(CapabilitySet::empty(), &old, closed));
    }
}
