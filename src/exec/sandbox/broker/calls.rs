//! seccomp's user notifications: system calls that wait for the broker's answer.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use crate::exec::sandbox::filters::X32_CALLS;

pub struct Listener(pub OwnedFd);

pub struct Call {
    pub id: u64,
    pub number: i64,
    /// The thread that made it.
    pub thread: i32,
    pub arguments: [u64; 6],
}

impl Listener {
    /// From now on, each of these calls by this thread or its descendants waits for an answer.
    pub fn divert(calls: &[i64]) -> io::Result<Self> {
        use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
        let step = |code: u32, k: u32, skip_if_false: u8| libc::sock_filter {
            code: code as u16,
            jt: 0,
            jf: skip_if_false,
            k,
        };
        // seccompiler lacks this action. Its filters stop the calls of any other architecture.
        let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
        steps.push(step(BPF_JMP | libc::BPF_JGE, X32_CALLS as u32, 1));
        steps.push(step(
            BPF_RET,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
            0,
        ));
        for &call in calls {
            steps.push(step(BPF_JMP | BPF_JEQ, call as u32, 1));
            steps.push(step(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0));
        }
        steps.push(step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
        let program = libc::sock_fprog {
            len: steps.len() as u16,
            filter: steps.as_mut_ptr(),
        };
        let install = |more: libc::c_ulong| {
            let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | more;
            let mode = libc::SECCOMP_SET_MODE_FILTER;
            // SAFETY: the program and its steps outlive the call, which copies them.
            checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) })
        };
        rustix::thread::set_no_new_privs(true)?;
        // Without this flag, which came in Linux 5.19, a signal can restart a `connect` that the
        // broker has already carried out, and it then fails.
        let listener =
            install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
        // SAFETY: the call returned a new descriptor, which nothing else owns.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(listener as i32) }))
    }

    /// Waits for one.
    pub fn next(&self) -> Option<Call> {
        loop {
            // SAFETY: it holds only integers, and the kernel wants them zero.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this request fills in a `seccomp_notif`.
            match unsafe { self.ask(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } {
                Ok(()) => {
                    return Some(Call {
                        id: call.id,
                        number: call.data.nr.into(),
                        thread: call.pid as i32,
                        arguments: call.data.args,
                    });
                }
                // A signal came first, to the caller or to us.
                Err(e) if matches!(e.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => {}
                Err(_) => return None,
            }
        }
    }

    /// Ends a call with this result, and without the kernel carrying it out.
    pub fn answer(&self, id: u64, result: io::Result<()>) {
        let errno = |error: io::Error| error.raw_os_error().unwrap_or(libc::EACCES);
        self.send(id, -result.err().map_or(0, errno), 0);
    }

    /// Only for a call whose arguments are all in registers. The caller could change any in memory.
    pub fn let_through(&self, id: u64) {
        self.send(id, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// A call that still waits proves that its thread's id has named the caller throughout.
    pub fn check_waiting(&self, mut id: u64) -> io::Result<()> {
        // SAFETY: this request reads a `u64`.
        unsafe { self.ask(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id) }
    }

    fn send(&self, id: u64, error: i32, flags: u32) {
        let mut reply = libc::seccomp_notif_resp {
            id,
            val: 0,
            error,
            flags,
        };
        // SAFETY: this request reads a `seccomp_notif_resp`. It fails only if the caller has died.
        let _ = unsafe { self.ask(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply) };
    }

    /// # Safety
    ///
    /// `T` must be the type that `request` reads or writes.
    unsafe fn ask<T>(&self, request: libc::Ioctl, value: &mut T) -> io::Result<()> {
        // SAFETY: the caller vouches for the type, and the reference for the memory.
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), request, &raw mut *value) };
        checked(result.into()).map(drop)
    }
}

pub fn checked(result: i64) -> io::Result<i64> {
    match result {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}
