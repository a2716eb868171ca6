//! Lets a command connect to its own Unix sockets and to no others, as a profiler must to its target.
//!
//! Landlock does not guard a socket's path, and a seccomp filter cannot read one. So the filter
//! hands each `connect` to a broker, which copies the address, checks the copy, and connects the
//! caller's socket itself. The broker shares the command's Landlock domain, which scopes abstract
//! names, and is the command's ancestor, which Yama asks of whoever reaches into a process.
//! `SO_PEERCRED` tells a listener the broker's process id, not the caller's.

use std::ffi::OsStr;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, thread};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix,
};
use rustix::process::{
    self, DumpableBehavior, Pid, PidfdFlags, PidfdGetfdFlags, Signal, WaitOptions,
};

/// A folder whose sockets are the command's own, by its real path.
struct Folder {
    path: PathBuf,
    handle: OwnedFd,
}

/// What a profiler's sandbox would leave open here, beyond `gaps`, because no broker can run.
pub fn profiler_gap() -> Option<&'static str> {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        super::support::landlock_version() >= 6
            && !matches!(yama.trim(), "2" | "3")
            && thread::spawn(rehearse).join().is_ok_and(|end| end.is_ok())
    });
    (!*WORKS).then_some(
        "a profiled program can connect to other programs' Unix sockets (stopping that needs \
         Linux 6.12, ptrace_scope below 2, and in a container the right to pidfd_getfd)",
    )
}

/// Forks, and returns in the child. The parent stays as its broker, and ends the way it ends.
/// The process must have one thread.
pub fn start(folders: &[PathBuf]) -> io::Result<()> {
    let folders = (folders.iter().map(|path| Folder::open(path))).collect::<io::Result<_>>()?;
    let (ours, theirs) = UnixStream::pair()?;
    // The command must not be able to trace the broker, nor write its memory through /proc.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // An orphan must stay a descendant.
    process::set_child_subreaper(Some(process::getpid()))?;
    // SAFETY: there is no other thread, so the child inherits no lock that is held.
    let forked = checked(unsafe { libc::fork() }.into())?;
    let Some(child) = Pid::from_raw(forked as i32) else {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
        return send_listener(&theirs, divert_connections()?);
    };
    drop(theirs);
    // If none comes, the child has failed, and says why.
    if let Some(listener) = receive_listener(&ours)? {
        thread::Builder::new().spawn(move || serve(listener, folders))?;
    }
    end_like(child)
}

/// Makes the calls that a container may refuse. The filter ends with the thread.
fn rehearse() -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let (listener, thread) = (divert_connections()?, rustix::thread::gettid());
    borrow_file(thread, listener.as_raw_fd())?;
    read_memory(thread, c"".as_ptr() as u64, 1).map(drop)
}

/// From now on, this thread's `connect` waits for an answer on the file returned.
fn divert_connections() -> io::Result<OwnedFd> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k: u32, skip_if_false: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k,
    };
    // seccompiler lacks this action. Its filters stop the calls of any other architecture.
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_connect as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    // Without the second, a signal could restart a call that the broker has already carried out.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the program and its steps outlive the call, which copies them.
    let listener = checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) })?;
    // SAFETY: the call returned a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

/// Takes the listener, because a command that kept it could answer its own calls.
fn send_listener(channel: &UnixStream, listener: OwnedFd) -> io::Result<()> {
    let files = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    let data = [IoSlice::new(&[0])];
    rustix::net::sendmsg(channel, &data, &mut control, SendFlags::empty())?;
    Ok(())
}

fn receive_listener(channel: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    rustix::net::recvmsg(channel, &mut data, &mut control, RecvFlags::empty())?;
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    }))
}

/// Reaps children until this one ends, then repeats its exit code or its signal.
fn end_like(child: Pid) -> io::Result<()> {
    loop {
        let reaped = rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty()))?;
        let Some((_, status)) = reaped.filter(|(pid, _)| *pid == child) else {
            continue;
        };
        if let Some(signal) = status.terminating_signal() {
            // SAFETY: neither call takes memory, and the default action runs none of our code.
            unsafe {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
        std::process::exit(status.exit_status().unwrap_or(1));
    }
}

fn serve(listener: OwnedFd, folders: Vec<Folder>) {
    let (listener, folders) = (&listener, folders.as_slice());
    thread::scope(|scope| {
        loop {
            // SAFETY: it holds only integers, and the kernel wants them zero.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this request fills in a `seccomp_notif`.
            match unsafe { ask(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } {
                Ok(()) => {}
                // A signal came first, to the caller or to us.
                Err(e) if matches!(e.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => continue,
                Err(_) => return,
            }
            // A connection to a full queue waits, and must not hold up the others.
            let work = move || answer(listener, call.id, connect(listener, &call, folders));
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, work) {
                answer(listener, call.id, Err(error));
            }
        }
    });
}

fn answer(listener: &OwnedFd, id: u64, result: io::Result<()>) {
    let errno = |error: io::Error| error.raw_os_error().unwrap_or(libc::EACCES);
    let mut reply = libc::seccomp_notif_resp {
        id,
        val: 0,
        error: -result.err().map_or(0, errno),
        flags: 0,
    };
    // SAFETY: this request reads a `seccomp_notif_resp`. It fails only if the caller has died.
    let _ = unsafe { ask(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply) };
}

fn connect(listener: &OwnedFd, call: &libc::seccomp_notif, folders: &[Folder]) -> io::Result<()> {
    let caller = Pid::from_raw(call.pid as i32).ok_or(Errno::SRCH)?;
    let [socket, address, length, ..] = call.data.args;
    let length = length as u32 as usize;
    if length > size_of::<libc::sockaddr_un>() {
        return Err(Errno::INVAL.into());
    }
    let socket = borrow_file(caller, socket as i32)?;
    let address = read_memory(caller, address, length)?;
    // A call that still waits proves that the id named the caller throughout.
    let mut id = call.id;
    // SAFETY: this request reads a `u64`.
    unsafe { ask(listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }?;

    let reach = |address| Ok(rustix::net::connect(&socket, &address)?);
    match address.strip_prefix(&(libc::AF_UNIX as libc::sa_family_t).to_ne_bytes()) {
        None | Some([]) => Err(Errno::INVAL.into()),
        Some([0, name @ ..]) => reach(SocketAddrUnix::new_abstract_name(name)?),
        Some(path) => {
            let path = path.split(|&byte| byte == 0).next().unwrap_or(path);
            let cwd = PathBuf::from(format!("/proc/{}/cwd", call.pid));
            let file = open_within(folders, &cwd.join(OsStr::from_bytes(path)))?;
            // Through the open file, so that the path cannot change after the check.
            let pinned = format!("/proc/self/fd/{}", file.as_raw_fd());
            reach(SocketAddrUnix::new(pinned)?)
        }
    }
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

impl Folder {
    fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let handle = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { path, handle })
    }
}

fn borrow_file(thread: Pid, number: i32) -> io::Result<OwnedFd> {
    let thread = process::pidfd_open(thread, PidfdFlags::from_bits_retain(libc::PIDFD_THREAD))?;
    let file = process::pidfd_getfd(thread, number, PidfdGetfdFlags::empty())?;
    Ok(file)
}

fn read_memory(thread: Pid, address: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; length];
    let span = |iov_base| libc::iovec {
        iov_base,
        iov_len: length,
    };
    let (here, there) = (span(bytes.as_mut_ptr().cast()), span(address as *mut _));
    // SAFETY: the call writes at most `length` bytes to `bytes`, and checks the other address.
    let read = unsafe { libc::process_vm_readv(thread.as_raw_pid(), &here, 1, &there, 1, 0) };
    match checked(read as i64)? as usize == length {
        true => Ok(bytes),
        false => Err(Errno::FAULT.into()),
    }
}

/// # Safety
///
/// `T` must be the type that `request` reads or writes.
unsafe fn ask<T>(listener: &OwnedFd, request: libc::Ioctl, value: &mut T) -> io::Result<()> {
    // SAFETY: the caller vouches for the type, and the reference for the memory.
    let result = unsafe { libc::ioctl(listener.as_raw_fd(), request, &raw mut *value) };
    checked(result.into()).map(drop)
}

fn checked(result: i64) -> io::Result<i64> {
    match result {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}
