//! Which processes are the command's own, and so may be signalled.

use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{self, Pid};

use super::calls::Call;
use crate::exec::family::{Strangers, descendants};

/// The first argument of each names its target. For `tgkill` the kernel checks that the thread is that process's.
pub const SIGNALLING: [i64; 5] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

pub fn check_signal(call: &Call) -> io::Result<()> {
    let is_allowed = match call.arguments[0] as i32 {
        -1 => false,
        // The command has a session of its own, so no group holds both its processes and a stranger's.
        0 => true,
        group @ ..0 => {
            let group = Pid::from_raw(group.saturating_neg());
            let mut own = descendants(&mut Strangers::default()).into_iter();
            own.any(|pid| process::getpgid(Some(pid)).ok() == group)
        }
        target => is_descendant(target)?,
    };
    is_allowed.then_some(()).ok_or(Errno::PERM.into())
}

/// The process to which a thread belongs.
pub fn process_of(thread: i32) -> io::Result<Pid> {
    Ok(Pid::from_raw(field(thread, "Tgid:")?).ok_or(Errno::SRCH)?)
}

/// It takes a thread's id too, and reads only its line of parents.
fn is_descendant(id: i32) -> io::Result<bool> {
    let (broker, mut parent) = (process::getpid().as_raw_pid(), field(id, "PPid:")?);
    while parent > 1 && parent != broker {
        parent = field(parent, "PPid:").unwrap_or(0);
    }
    Ok(parent == broker)
}

/// The kernel escapes a newline in a program's name, so no line of this file can be forged.
fn field(id: i32, key: &str) -> io::Result<i32> {
    let status = fs::read(format!("/proc/{id}/status")).map_err(|_| Errno::SRCH)?;
    let status = String::from_utf8_lossy(&status);
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.trim().parse().ok());
    Ok(value.ok_or(Errno::SRCH)?)
}
