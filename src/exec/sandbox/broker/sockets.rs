//! Lets a command connect to its own Unix sockets and to no others.
//!
//! Landlock does not guard a socket's path, and a seccomp filter cannot read one. So the broker
//! copies the address, checks the copy, and connects the caller's socket itself. `SO_PEERCRED`
//! tells a listener the broker's process id, not the caller's.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;
use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags};

use super::calls::{Call, Listener, checked};
use super::processes;
use crate::exec::family::{Strangers, descendants};
use crate::exec::sandbox::support::has_scopes;

/// The flags of a listening socket in /proc/net/unix.
const LISTENING: &str = "00010000";

/// A folder whose sockets are the command's own, by its real path.
pub struct Folder {
    path: PathBuf,
    handle: OwnedFd,
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let handle = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { path, handle })
    }
}

pub fn connect(listener: &Listener, call: &Call, folders: &[Folder]) -> io::Result<()> {
    let caller = processes::process_of(call.thread)?;
    let [socket, address, length, ..] = call.arguments;
    let length = length as u32 as usize;
    if length > size_of::<libc::sockaddr_un>() {
        return Err(Errno::INVAL.into());
    }
    let socket = borrow_file(caller, socket as i32)?;
    let address = read_memory(caller, address, length)?;
    listener.check_waiting(call.id)?;

    let reach = |address| Ok(rustix::net::connect(&socket, &address)?);
    match address.strip_prefix(&(libc::AF_UNIX as libc::sa_family_t).to_ne_bytes()) {
        None | Some([]) => Err(Errno::INVAL.into()),
        Some([0, name @ ..]) => {
            // Where it has scopes, Landlock refuses the broker any other name.
            if !has_scopes() {
                check_own_name(name)?;
            }
            reach(SocketAddrUnix::new_abstract_name(name)?)
        }
        Some(path) => {
            let path = path.split(|&byte| byte == 0).next().unwrap_or(path);
            let cwd = PathBuf::from(format!("/proc/{}/cwd", call.thread));
            let file = open_within(folders, &cwd.join(OsStr::from_bytes(path)))?;
            // Through the open file, so that the path cannot change after the check.
            let pinned = format!("/proc/self/fd/{}", file.as_raw_fd());
            reach(SocketAddrUnix::new(pinned)?)
        }
    }
}

/// Reaches into this very process, by way of one of its open files.
pub fn rehearse(file: i32) -> io::Result<()> {
    borrow_file(process::getpid(), file)?;
    read_memory(process::getpid(), c"".as_ptr() as u64, 1).map(drop)
}

/// Refuses an abstract name unless the command holds every socket that listens under it.
fn check_own_name(name: &[u8]) -> io::Result<()> {
    let shown = format!("@{}", String::from_utf8_lossy(name).replace('\0', "@"));
    let table = fs::read("/proc/net/unix")?;
    let table = String::from_utf8_lossy(&table);
    let listeners = Vec::from_iter(table.lines().filter_map(|line| {
        let cells = Vec::from_iter(line.strip_suffix(&shown)?.split_whitespace());
        let [_, _, _, LISTENING, _, _, inode] = cells[..] else {
            return None;
        };
        Some(PathBuf::from(format!("socket:[{inode}]")))
    }));
    if listeners.is_empty() {
        return Err(Errno::CONNREFUSED.into());
    }
    let own = descendants(&mut Strangers::default()).into_iter();
    let files = own.flat_map(|pid| fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid())));
    let held = HashSet::<PathBuf>::from_iter(
        files
            .flatten()
            .flatten()
            .flat_map(|file| fs::read_link(file.path())),
    );
    let is_own = listeners.iter().all(|socket| held.contains(socket));
    is_own.then_some(()).ok_or(Errno::PERM.into())
}

fn open_within(folders: &[Folder], path: &Path) -> io::Result<OwnedFd> {
    let path = path.canonicalize()?;
    let (folder, rest) = (folders.iter())
        .find_map(|folder| Some((&folder.handle, path.strip_prefix(&folder.path).ok()?)))
        .ok_or(Errno::ACCESS)?;
    // The real path had no link in it, so any that is there now is a swap.
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    let file = rustix::fs::openat2(folder, rest, OFlags::PATH, Mode::empty(), resolve)?;
    Ok(file)
}

fn borrow_file(owner: Pid, number: i32) -> io::Result<OwnedFd> {
    let owner = process::pidfd_open(owner, PidfdFlags::empty())?;
    Ok(process::pidfd_getfd(
        owner,
        number,
        PidfdGetfdFlags::empty(),
    )?)
}

fn read_memory(owner: Pid, address: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; length];
    let span = |iov_base| libc::iovec {
        iov_base,
        iov_len: length,
    };
    let (here, there) = (span(bytes.as_mut_ptr().cast()), span(address as *mut _));
    // SAFETY: the call writes at most `length` bytes to `bytes`, and checks the other address.
    let read = unsafe { libc::process_vm_readv(owner.as_raw_pid(), &here, 1, &there, 1, 0) };
    match checked(read as i64)? as usize == length {
        true => Ok(bytes),
        false => Err(Errno::FAULT.into()),
    }
}
