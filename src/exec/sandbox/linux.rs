//! Puts the parts of the sandbox in place, in order, and makes Landlock's rules.

use std::os::fd::{AsFd, IntoRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::fs::{Mode, OFlags};

use super::broker::{self, Duties, profiler_gap};
use super::filters::{self, Fallible};
use super::support::{
    confines_files, guards_devices, guards_truncation, has_scopes, has_seccomp, landlock_version,
};
use super::{Counters, Policy, capabilities, procfs, splits};
use crate::error::{Error, Result};

/// The newest Landlock whose rights are all accounted for here.
const NEWEST: i64 = 6;

/// Of /etc, only what the loader needs: the rest can be pulled into an error message by `#include`.
const SYSTEM: [&str; 12] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/localtime",
    "/proc/self/exe",
];
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];
const GPU_DEVICES: [&str; 5] = [
    "/dev/nvidia*",
    "/dev/dxg",
    "/dev/kfd",
    "/dev/mkfd",
    "/dev/dri/renderD*",
];
/// CUDA names its threads here, and fails to start if it cannot.
const OWN_THREADS: &str = "/proc/self/task";

/// What this kernel cannot enforce.
pub fn gaps() -> Vec<&'static str> {
    let gaps = [
        (
            !confines_files(),
            "files are not confined (that needs Landlock, in Linux 5.13)",
        ),
        (
            !has_scopes() && !broker::works(),
            "other processes can be signalled (stopping that needs Landlock, and before Linux 6.12 seccomp's notifications)",
        ),
        (
            !has_seccomp(),
            "the network is not blocked, and before Linux 6.2 files can be truncated (stopping that needs seccomp)",
        ),
    ];
    gaps.into_iter()
        .filter_map(|(open, gap)| open.then_some(gap))
        .collect()
}

/// Confines this process, and all that it starts, for good. Whatever the kernel offers must work:
/// only what `gaps` reports is left out.
///
/// Where a broker is needed, this returns in a child of the caller, which must have one thread. The
/// caller stays behind as the broker, and keeps open the files that it had open.
pub fn enter(policy: &Policy, scratch: &Path) -> Result<()> {
    confine(policy, scratch)
        .map_err(|error| Error::machine(format!("cannot enter the sandbox: {error}")))
}

fn confine(policy: &Policy, scratch: &Path) -> Fallible {
    let duties = Duties {
        connections: policy.profiler && profiler_gap().is_none(),
        signals: !has_scopes() && broker::works(),
    };
    let (mut folders, files): (Vec<_>, Vec<_>) =
        policy.write.iter().cloned().partition(|path| path.is_dir());
    folders.push(scratch.to_owned());
    let is_alone = policy.counters != Counters::Unused && procfs::hide_other_processes().is_ok();
    if policy.profiler && policy.gpu && confines_files() {
        procfs::protect_settings()?;
    }
    if duties.connections && has_scopes() {
        scope_abstract_sockets()?;
    }
    if duties.connections || duties.signals {
        broker::start(duties, &folders)?;
    }
    if confines_files() {
        restrict_files(policy, &folders, &files)?;
    }
    if has_seccomp() {
        restrict_calls(policy, duties)?;
    }
    Ok(capabilities::drop_others(policy.counters, is_alone)?)
}

/// For the broker, which connects in the command's place.
fn scope_abstract_sockets() -> Fallible {
    // Any layer that does not grant this right refuses every move between folders.
    Ruleset::default()
        .handle_access(AccessFs::Refer)?
        .scope(Scope::AbstractUnixSocket)?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::Refer))?
        .restrict_self()?;
    Ok(())
}

fn restrict_files(policy: &Policy, folders: &[PathBuf], files: &[PathBuf]) -> Fallible {
    let mut read: Vec<PathBuf> = SYSTEM
        .iter()
        .map(PathBuf::from)
        .chain(policy.readable())
        .collect();
    let grants = policy.screen.grants(&read);
    read = grants.whole;
    let mut devices = DEVICES.map(PathBuf::from).to_vec();
    if policy.gpu {
        read.extend(["/proc", "/sys"].map(PathBuf::from));
        devices.extend(
            GPU_DEVICES
                .iter()
                .flat_map(|pattern| glob::glob(pattern))
                .flatten()
                .flatten(),
        );
        // No rule can name the threads of a process that has yet to start.
        devices.push(
            if policy.profiler {
                "/proc"
            } else {
                OWN_THREADS
            }
            .into(),
        );
        // A rule on /proc lapses if the kernel drops the folder from its cache, so hold it open.
        if let Ok(pinned) = rustix::fs::open(OWN_THREADS, OFlags::PATH, Mode::empty()) {
            let _ = pinned.into_raw_fd();
        }
    }

    let abi = ABI::from(landlock_version().min(NEWEST) as i32);
    let all = AccessFs::from_all(abi);
    let use_file =
        AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    let mut handled = Ruleset::default().handle_access(all)?;
    if has_scopes() {
        handled = handled.scope(Scope::from_all(abi))?;
    }
    // Paths that do not exist are skipped.
    let rules = handled
        .create()?
        .add_rules(path_beneath_rules(read, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(devices, use_file & all))?
        .add_rules(path_beneath_rules(files, AccessFs::WriteFile))?
        .add_rules(path_beneath_rules(
            folders,
            all & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?;
    if let Some(ruleset) = Option::<OwnedFd>::from(rules.try_clone()?) {
        splits::grant(ruleset.as_fd(), &grants.split)?;
    }
    rules.restrict_self()?;
    Ok(())
}

fn restrict_calls(policy: &Policy, duties: Duties) -> Fallible {
    filters::block_network(duties.connections || (policy.profiler && policy.any_socket))?;
    // A linker must mark its output executable, but it runs none of the caller's code.
    if policy.gpu || policy.runs_code {
        filters::freeze_modes()?;
    }
    if confines_files() && !guards_truncation() {
        filters::block_truncation()?;
    }
    if confines_files() && !guards_devices() {
        filters::block_bare_opening()?;
    }
    if duties.signals {
        filters::block_indirect_signals()?;
    }
    if policy.counters != Counters::Unused {
        filters::block_administration()?;
    }
    Ok(())
}
