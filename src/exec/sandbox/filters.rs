//! The seccomp filters, for what Landlock does not cover.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

pub type Fallible = Result<(), Box<dyn std::error::Error>>;
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

const CHANGE_MODE: &[i64] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    // fchmodat2, which has this number everywhere.
    452,
    // An access control list is an extended attribute.
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    // setxattrat, which has this number everywhere.
    463,
];

/// What `CAP_PERFMON` and `CAP_SYS_ADMIN` would open besides the counters.
const ADMINISTRATION: &[i64] = &[
    libc::SYS_bpf,
    libc::SYS_fanotify_init,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_keyctl,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_tree,
    // open_tree_attr, which has this number everywhere.
    467,
    libc::SYS_perf_event_open,
    libc::SYS_pivot_root,
    libc::SYS_quotactl,
    libc::SYS_quotactl_fd,
    libc::SYS_setdomainname,
    libc::SYS_sethostname,
    libc::SYS_setns,
    libc::SYS_swapoff,
    libc::SYS_swapon,
    libc::SYS_syslog,
    libc::SYS_umount2,
    libc::SYS_unshare,
];
/// A kernel with the x32 interface also takes each call with this bit set.
pub const X32_CALLS: i64 = 0x4000_0000;
/// The requests of `fcntl` and `ioctl` that choose who gets a file's signals.
const F_SETOWN_EX: i32 = 15;
const FIOSETOWN: i32 = 0x8901;
const SIOCSPGRP: i32 = 0x8902;

/// CUDA opens Unix sockets of its own, so those may be made, but none that can reach another
/// process: no datagrams, which need no connection, and connections only if it `may_connect`.
pub fn block_network(may_connect: bool) -> Fallible {
    // The mask takes in SOCK_RAW, which for Unix sockets means the same.
    let datagram = rule(1, SeccompCmpOp::MaskedEq(0b1110), libc::SOCK_DGRAM)?;
    let mut refused = Calls::from([
        (
            libc::SYS_socket,
            vec![rule(0, SeccompCmpOp::Ne, libc::AF_UNIX)?, datagram.clone()],
        ),
        (libc::SYS_socketpair, vec![datagram]),
        // A ring can open sockets without those calls.
        (libc::SYS_io_uring_setup, Vec::new()),
    ]);
    if !may_connect {
        refused.insert(libc::SYS_connect, Vec::new());
    }
    skip(refused, libc::EACCES)
}

/// These report success, because Python and JIT caches give up if their own files refuse.
pub fn freeze_modes() -> Fallible {
    skip(always(CHANGE_MODE), 0)
}

/// Leaves the ways that need a file open for writing, which Landlock guards in every version.
pub fn block_truncation() -> Fallible {
    skip(always(&[libc::SYS_truncate]), libc::EACCES)?;
    block_opening(
        libc::O_TRUNC | libc::O_ACCMODE,
        libc::O_TRUNC | libc::O_RDONLY,
    )
}

/// An access mode of 3 asks for neither reading nor writing, so Landlock lets any file be opened
/// with it. That is enough for a device's `ioctl`, and for `O_TRUNC`.
pub fn block_bare_opening() -> Fallible {
    block_opening(libc::O_ACCMODE, libc::O_ACCMODE)
}

fn block_opening(mask: i32, flags: i32) -> Fallible {
    let in_argument = |at| rule(at, SeccompCmpOp::MaskedEq(mask as u64), flags);
    let refused = Calls::from([
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, vec![in_argument(1)?]),
        (libc::SYS_openat, vec![in_argument(2)?]),
    ]);
    skip(refused, libc::EACCES)?;
    // Its flags are in memory. Callers fall back on `openat`.
    skip(always(&[libc::SYS_openat2]), libc::ENOSYS)
}

/// Leaves the ways that name their target in a register, which the broker checks.
pub fn block_indirect_signals() -> Fallible {
    let requests = |both: [i32; 2]| {
        let rules = both.into_iter().map(|own| rule(1, SeccompCmpOp::Eq, own));
        rules.collect::<Result<_, _>>()
    };
    let refused = Calls::from([
        (libc::SYS_fcntl, requests([libc::F_SETOWN, F_SETOWN_EX])?),
        (libc::SYS_ioctl, requests([FIOSETOWN, SIOCSPGRP])?),
    ]);
    skip(refused, libc::EPERM)?;
    // Callers fall back on `kill`.
    skip(always(&[libc::SYS_pidfd_send_signal]), libc::ENOSYS)
}

pub fn block_administration() -> Fallible {
    skip(always(ADMINISTRATION), libc::EPERM)
}

fn rule(argument: u8, test: SeccompCmpOp, value: i32) -> Result<SeccompRule, BackendError> {
    let size = SeccompCmpArgLen::Dword;
    SeccompRule::new(vec![SeccompCondition::new(
        argument,
        size,
        test,
        value as u64,
    )?])
}

fn always(calls: &[i64]) -> Calls {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

/// The calls do nothing and end with `errno`, where 0 is success.
fn skip(mut calls: Calls, errno: i32) -> Fallible {
    if cfg!(target_arch = "x86_64") {
        calls.extend(
            calls
                .clone()
                .into_iter()
                .map(|(call, rules)| (call | X32_CALLS, rules)),
        );
    }
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
