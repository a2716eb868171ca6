//! Keeps root from the kernel's settings, where Landlock must let a command write in /proc.
//!
//! They ask for no capability, only for the user id 0.

use std::path::Path;
use std::{fs, io};

use rustix::fs::Access;
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::thread::UnshareFlags;

/// It names a program that the kernel runs as root.
const SETTING: &str = "/proc/sys/kernel/core_pattern";

/// Makes all of /proc read-only but the processes' own folders, for this process and those that it
/// starts. Docker has done that already, and other users need nothing.
pub fn protect() -> io::Result<()> {
    if rustix::fs::access(SETTING, Access::WRITE_OK).is_err() {
        return Ok(());
    }
    remount().map_err(|error| {
        io::Error::other(format!(
            "a profiled program could change the kernel's settings, since /proc/sys cannot be made \
             read-only ({error}). Run Warpsmith as another user than root"
        ))
    })
}

fn remount() -> io::Result<()> {
    // SAFETY: this leaves the table of open files shared.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }?;
    mount::mount_change(
        "/",
        MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC,
    )?;
    for entry in fs::read_dir("/proc")?.flatten() {
        let is_process = entry.file_name().to_string_lossy().parse::<u32>().is_ok();
        let may_be_written =
            |own: fs::Metadata| own.is_dir() || (own.is_file() && !own.permissions().readonly());
        if !is_process && entry.metadata().is_ok_and(may_be_written) {
            make_read_only(&entry.path())?;
        }
    }
    Ok(())
}

fn make_read_only(path: &Path) -> rustix::io::Result<()> {
    mount::mount_bind(path, path)?;
    let kept = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount::mount_remount(path, MountFlags::BIND | MountFlags::RDONLY | kept, "")
}
