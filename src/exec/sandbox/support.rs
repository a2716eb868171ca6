//! What this kernel can enforce.

use super::ABI_VARIABLE;

pub fn confines_files() -> bool {
    landlock_version() >= 1
}

/// Landlock's first version refuses every rename and link from one folder to another.
pub fn refuses_moves() -> bool {
    landlock_version() == 1
}

pub(super) fn guards_truncation() -> bool {
    landlock_version() >= 3
}

pub(super) fn guards_devices() -> bool {
    landlock_version() >= 5
}

/// Whether Landlock keeps signals and abstract sockets within a domain.
pub(super) fn has_scopes() -> bool {
    landlock_version() >= 6
}

pub(super) fn landlock_version() -> i64 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no memory and only returns a number.
    let offered = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_FOR_VERSION,
        )
    };
    let most = std::env::var(ABI_VARIABLE).ok();
    offered.min(most.and_then(|own| own.parse().ok()).unwrap_or(offered))
}

pub(super) fn has_seccomp() -> bool {
    // SAFETY: this only returns the current mode.
    unsafe { libc::prctl(libc::PR_GET_SECCOMP) >= 0 }
}
