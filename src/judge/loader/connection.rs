//! The runner's end of the socket to the loader.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::judge::protocol::{Answered, Complaint, Fault, LoaderRequest, Phase};

/// Most answers come sooner than this, and waking a thread that slept would add a third to them.
const WATCH: Duration = Duration::from_millis(2);

pub struct Connection(RefCell<BufReader<UnixStream>>);

#[derive(Deserialize)]
struct Refusal {
    complaint: Complaint,
}

impl Connection {
    pub fn new(socket: UnixStream) -> Self {
        Self(RefCell::new(BufReader::new(socket)))
    }

    pub fn ask<T: DeserializeOwned>(&self, request: &LoaderRequest) -> Answered<T> {
        let mut line =
            serde_json::to_vec(request).map_err(|error| Fault::Machine(error.to_string()))?;
        line.push(b'\n');
        let (mut socket, mut answer) = (self.0.borrow_mut(), Vec::new());
        let sent = socket.get_ref().write_all(&line);
        watch_for_answer(socket.get_ref());
        if sent
            .and_then(|()| socket.read_until(b'\n', &mut answer))
            .is_err()
            || !answer.ends_with(b"\n")
        {
            return Err(Fault::LoaderGone);
        }
        let answer = String::from_utf8_lossy(&answer);
        let parsed = match answer.starts_with("{\"complaint\"") {
            true => serde_json::from_str(&answer)
                .map(|Refusal { complaint }| Err(Fault::Code(complaint))),
            false => serde_json::from_str(&answer).map(Ok),
        };
        parsed.unwrap_or_else(|error| {
            let message = format!("the judge's own code was disturbed ({error})");
            Err(Complaint::fault(Phase::Runtime, message, None))
        })
    }

    /// For a request whose answer holds nothing.
    pub fn tell(&self, request: &LoaderRequest) -> Answered<()> {
        self.ask::<IgnoredAny>(request).map(drop)
    }
}

fn watch_for_answer(socket: &UnixStream) {
    let (since, flags) = (Instant::now(), RecvFlags::PEEK | RecvFlags::DONTWAIT);
    while recv(socket, &mut [0; 1], flags) == Err(Errno::AGAIN) && since.elapsed() < WATCH {
        std::thread::yield_now();
    }
}
