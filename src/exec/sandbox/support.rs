//! What this kernel can enforce.

/// What this kernel cannot enforce.
pub fn gaps() -> Vec<&'static str> {
    let version = landlock_version();
    let gaps = [
        (
            version < 1,
            "files are not confined (that needs Landlock, in Linux 5.13)",
        ),
        (
            (1..3).contains(&version),
            "files can be truncated (stopping that needs Linux 6.2)",
        ),
        (
            version < 6,
            "other processes can be signalled (stopping that needs Landlock in Linux 6.12)",
        ),
        (
            !has_seccomp(),
            "the network is not blocked (that needs seccomp)",
        ),
    ];
    gaps.into_iter()
        .filter_map(|(open, gap)| open.then_some(gap))
        .collect()
}

pub fn confines_files() -> bool {
    landlock_version() >= 1
}

pub(super) fn landlock_version() -> i64 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no memory and only returns a number.
    unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_FOR_VERSION,
        )
    }
}

pub(super) fn has_seccomp() -> bool {
    // SAFETY: this only returns the current mode.
    unsafe { libc::prctl(libc::PR_GET_SECCOMP) >= 0 }
}
