//! The second process of a command that stands by. It talks to the worker on standard input, and to
//! the program on standard output, which is a socket whose other end is the program's standard input.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use crate::exec::programs::own_program;

/// The companion's two sockets.
pub struct Companion {
    worker: UnixStream,
    pub program: UnixStream,
}

/// Starts `warpsmith ARGUMENTS`, and returns what must become the program's standard input.
pub(super) fn start(arguments: &[String]) -> io::Result<OwnedFd> {
    let (ours, theirs) = UnixStream::pair()?;
    // The worker reaps it, once this process has become the program and ended.
    std::process::Command::new(own_program())
        .args(arguments)
        .stdout(OwnedFd::from(theirs))
        .spawn()?;
    Ok(ours.into())
}

impl Companion {
    /// Returns once work has been assigned.
    pub fn await_assignment() -> io::Result<Self> {
        let companion = Self {
            worker: io::stdin().as_fd().try_clone_to_owned()?.into(),
            program: io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        companion.await_line()?;
        Ok(companion)
    }

    /// Returns once a device is this command's alone: its UUID, if the program sees others too.
    pub fn take_lease(&self) -> io::Result<Option<String>> {
        (&self.worker).write_all(&[0])?;
        Ok(Some(self.await_line()?).filter(|card| !card.is_empty()))
    }

    /// The worker sends a line only when one is awaited, so the buffer cannot swallow a later one.
    fn await_line(&self) -> io::Result<String> {
        let line = BufReader::new(&self.worker).lines().next();
        line.unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
    }
}
