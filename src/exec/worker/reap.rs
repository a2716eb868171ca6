//! Leaves no process behind: not the command's group, nor one that left the group.

use std::io;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal};

use crate::exec::family::{Strangers, descendants};

/// Kills the child and all that it started, and returns the child's own status.
pub fn kill_tree(child: &mut Child) -> io::Result<ExitStatus> {
    // Both fail only when there is nothing left to kill.
    let _ = rustix::process::kill_process_group(Pid::from_child(child), Signal::KILL);
    let _ = child.kill();
    let status = child.wait()?;
    kill_orphans();
    Ok(status)
}

/// Makes this process the parent of every descendant that loses its own.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Covers the one case that the worker cannot handle: being killed itself.
pub fn signal_when_parent_dies(command: &mut Command, signal: Signal) {
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::process::CommandExt;
        let hook = move || {
            Ok(rustix::process::set_parent_process_death_signal(Some(
                signal,
            ))?)
        };
        // SAFETY: the hook makes one system call and neither allocates nor locks.
        unsafe { command.pre_exec(hook) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (command, signal);
}

/// Each death may hand us more orphans, so this goes on until there are no children at all.
fn kill_orphans() {
    use rustix::process::WaitOptions;
    while let Ok(reaped) = rustix::process::wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            for pid in descendants(&mut Strangers::default()) {
                let _ = rustix::process::kill_process(pid, Signal::KILL);
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}
