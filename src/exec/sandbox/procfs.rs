//! What a profiled program gets of /proc under root, where Landlock alone would leave too much open.
//!
//! Each change is made in a mount namespace, and so holds for this thread and for what it starts.

use std::fs::{self, DirEntry, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::Access;
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::thread::UnshareFlags;

/// It names a program that the kernel runs as root.
const SETTING: &str = "/proc/sys/kernel/core_pattern";
const USUAL_FLAGS: MountFlags = MountFlags::NOSUID
    .union(MountFlags::NODEV)
    .union(MountFlags::NOEXEC);

/// Makes all of /proc read-only but the processes' own folders, since the kernel's settings ask for
/// no capability, only for the user id 0. Docker has done that already, and other users need nothing.
pub fn protect_settings() -> io::Result<()> {
    if rustix::fs::access(SETTING, Access::WRITE_OK).is_err() {
        return Ok(());
    }
    make_read_only().map_err(|error| {
        io::Error::other(format!(
            "a profiled program could change the kernel's settings, since /proc/sys cannot be made \
             read-only ({error}). Run Warpsmith as another user than root"
        ))
    })
}

/// Leaves in /proc only the processes that the reader may trace, which are those of its sandbox.
/// Otherwise `CAP_PERFMON` and `CAP_SYS_ADMIN` each open the environment of every process.
pub fn hide_other_processes() -> io::Result<()> {
    enter_namespace()?;
    let (old, entries) = (File::open("/proc")?, system_entries()?);
    mount::mount("proc", "/proc", "proc", USUAL_FLAGS, c"hidepid=ptraceable")?;
    // A container covers some of these, and they must stay covered.
    let old_folder = format!("/proc/self/fd/{}", old.as_raw_fd());
    for entry in entries {
        mount::mount_bind_recursive(Path::new(&old_folder).join(entry.file_name()), entry.path())?;
    }
    Ok(())
}

fn make_read_only() -> io::Result<()> {
    enter_namespace()?;
    for entry in system_entries()? {
        let may_be_written = |own: fs::Metadata| own.is_dir() || !own.permissions().readonly();
        if entry.metadata().is_ok_and(may_be_written) {
            let (path, flags) = (entry.path(), MountFlags::BIND | MountFlags::RDONLY);
            mount::mount_bind(&path, &path)?;
            mount::mount_remount(&path, flags | USUAL_FLAGS, "")?;
        }
    }
    Ok(())
}

fn enter_namespace() -> rustix::io::Result<()> {
    // SAFETY: this leaves the table of open files shared.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }?;
    let downstream = MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC;
    mount::mount_change("/", downstream)
}

/// Those of /proc that are not a process's folder, or a link into one.
fn system_entries() -> io::Result<Vec<DirEntry>> {
    let is_system = |entry: &DirEntry| {
        let is_process = entry.file_name().to_string_lossy().parse::<u32>().is_ok();
        !is_process && entry.file_type().is_ok_and(|own| !own.is_symlink())
    };
    Ok(fs::read_dir("/proc")?.flatten().filter(is_system).collect())
}
