//! Decides the system calls that neither Landlock nor a seccomp filter can judge alone.
//!
//! A filter hands those calls to a broker. That is the command's ancestor, which Yama asks of
//! whoever reaches into a process. It stays outside the command's Landlock domain, and so out of its reach.

mod calls;
mod processes;
mod sockets;

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{fs, thread};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};

use self::calls::{Call, Listener, checked};
use self::sockets::Folder;
use super::support::confines_files;

/// What a broker decides for one command.
#[derive(Clone, Copy)]
pub struct Duties {
    /// The command may connect to its own Unix sockets, as a profiler must to its target.
    pub connections: bool,
    /// It may signal its own processes. From Linux 6.12 Landlock sees to that.
    pub signals: bool,
}

/// Whether a broker can run here. Without Landlock the command could simply trace another process.
pub fn works() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| confines_files() && rehearse(|_| Ok(())));
    *WORKS
}

/// What a profiler's sandbox would leave open here, beyond `gaps`, because no broker can connect for it.
pub fn profiler_gap() -> Option<&'static str> {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let reach = |listener: Listener| sockets::rehearse(listener.0.as_raw_fd());
        confines_files() && !matches!(yama.trim(), "2" | "3") && rehearse(reach)
    });
    (!*WORKS).then_some(
        "a profiled program can connect to other programs' Unix sockets (stopping that needs \
         Landlock, ptrace_scope below 2, and in a container the right to pidfd_getfd)",
    )
}

/// Forks, and returns in the child. The parent stays as its broker, and ends the way it ends.
/// The process must have one thread. `folders` are those whose sockets are the command's own.
pub fn start(duties: Duties, folders: &[PathBuf]) -> io::Result<()> {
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
        let mut calls = Vec::from_iter(duties.connections.then_some(libc::SYS_connect));
        calls.extend(processes::SIGNALLING.iter().filter(|_| duties.signals));
        return send_listener(&theirs, Listener::divert(&calls)?.0);
    };
    drop(theirs);
    // If none comes, the child has failed, and says why.
    if let Some(listener) = receive_listener(&ours)? {
        thread::Builder::new().spawn(move || serve(&Listener(listener), folders))?;
    }
    end_like(child)
}

/// Makes the calls that a container may refuse. The filter ends with the thread.
fn rehearse(then: fn(Listener) -> io::Result<()>) -> bool {
    let trial = thread::spawn(move || Listener::divert(&[libc::SYS_connect]).and_then(then));
    trial.join().is_ok_and(|end| end.is_ok())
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

fn serve(listener: &Listener, folders: Vec<Folder>) {
    let folders = folders.as_slice();
    thread::scope(|scope| {
        while let Some(call) = listener.next() {
            let Call { id, number, .. } = call;
            if number != libc::SYS_connect {
                match processes::check_signal(&call) {
                    Ok(()) => listener.let_through(id),
                    refusal => listener.answer(id, refusal),
                }
                continue;
            }
            // A connection to a full queue waits, and must not hold up the others.
            let work = move || listener.answer(id, sockets::connect(listener, &call, folders));
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, work) {
                listener.answer(id, Err(error));
            }
        }
    });
}
