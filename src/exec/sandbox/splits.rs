//! Grants the entries of split folders, one Landlock rule each.
//!
//! One folder can hold tens of thousands of files, so this asks the kernel directly and on several
//! threads: the `landlock` crate would look each file up twice.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use landlock::{AccessFs, BitFlags};
use rustix::fs::{Mode, OFlags, ResolveFlags};

use crate::screen::{Entry, Split};

/// Enough rules to be worth a thread.
const BATCH: usize = 2048;
const PATH_BENEATH: u32 = 1;

/// The kernel's `landlock_path_beneath_attr`.
#[repr(C, packed)]
struct Rule {
    rights: u64,
    file: i32,
}

/// All of its threads have ended when it returns.
pub fn grant(ruleset: BorrowedFd, splits: &[Split]) -> io::Result<()> {
    let batches: Vec<(&Split, &[Entry])> = (splits.iter())
        .flat_map(|split| {
            let own = split.entries.chunks(BATCH).chain([&[][..]]);
            own.take(split.entries.len().div_ceil(BATCH).max(1))
                .map(move |entries| (split, entries))
        })
        .collect();
    let rules: usize = splits.iter().map(|split| split.entries.len()).sum();
    let threads = (rules / BATCH).clamp(1, crate::task::cores().min(4));
    let grant_share = |first: usize| {
        let mut share = batches.iter().skip(first).step_by(threads);
        share.try_for_each(|(split, entries)| grant_in(ruleset, split, entries))
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads)
            .map(|first| scope.spawn(move || grant_share(first)))
            .collect();
        grant_share(0).and(others.into_iter().try_for_each(crate::task::join))
    })
}

/// What has gone, or has been swapped for a symlink since it was listed, is left out.
fn grant_in(ruleset: BorrowedFd, split: &Split, entries: &[Entry]) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let (here, strictly) = (rustix::fs::CWD, ResolveFlags::NO_SYMLINKS);
    let as_folder = flags | OFlags::DIRECTORY;
    let Ok(folder) = rustix::fs::openat2(here, &split.folder, as_folder, Mode::empty(), strictly)
    else {
        return Ok(());
    };
    add_rule(ruleset, folder.as_fd(), AccessFs::ReadDir.into())?;
    for entry in entries {
        let mut rights = AccessFs::ReadFile | AccessFs::Execute;
        rights.set(AccessFs::ReadDir, entry.is_folder);
        let flags = if entry.is_folder { as_folder } else { flags };
        if let Ok(file) = rustix::fs::openat2(&folder, &entry.name, flags, Mode::empty(), strictly)
        {
            add_rule(ruleset, file.as_fd(), rights)?;
        }
    }
    Ok(())
}

fn add_rule(ruleset: BorrowedFd, file: BorrowedFd, rights: BitFlags<AccessFs>) -> io::Result<()> {
    let rule = Rule {
        rights: rights.bits(),
        file: file.as_raw_fd(),
    };
    let (call, ruleset) = (libc::SYS_landlock_add_rule, ruleset.as_raw_fd());
    // SAFETY: the rule has the kernel's layout and outlives the call, which only reads it.
    match unsafe { libc::syscall(call, ruleset, PATH_BENEATH, &raw const rule, 0u32) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
