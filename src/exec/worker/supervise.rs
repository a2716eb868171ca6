//! `warpsmith worker FOLDER`: runs the folder's command and leaves the result beside it.
//!
//! Each line of its standard input is a `Message`, and each of its standard output a status or
//! `DONE`. It ends, and removes the folder, when its input closes.

use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use super::aside::{self, Aside};
use super::clock::Clock;
use super::folder::{Assignment, Message, SCRATCH, leave_result, read_command, step_folder, tell};
use super::{capture, reap, usage};
use crate::error::{Error, IoContext, Kind, Result};
use crate::exec::command::{Cap, Command, End, Outcome};
use crate::exec::family::Strangers;
use crate::exec::lease::{self, Claim};
use crate::exec::programs::own_program;
use crate::files;

/// How often the caps are checked.
const CAPS_INTERVAL: Duration = Duration::from_millis(50);
/// How often a program's signals are read. Others may be waiting for the card that it does not need.
const SIGNALS_INTERVAL: Duration = Duration::from_millis(4);

enum Event {
    Told(Message),
    LeaseWanted,
    Leased(Result<Option<lease::Lease>>),
    Exited,
    /// The server cancelled the command, or died.
    Abandoned,
}

struct Watch<'a> {
    command: &'a Command,
    folder: &'a Path,
    clock: Clock<'a>,
    work: Assignment,
    /// Held until all that the command started is dead.
    lease: Option<lease::Lease>,
    /// In place of the lease, while the program compiles and others have its card.
    aside: Option<Aside>,
    /// The most other commands that had lent the card when this one got it.
    set_aside: u32,
    strangers: Strangers,
    companion: Option<UnixStream>,
    sender: Sender<Event>,
}

pub fn main(folder: &Path) -> Result<()> {
    let (sender, events) = mpsc::channel();
    let lifeline = sender.clone();
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(io::Result::ok) {
            let _ = serde_json::from_str(&line).map(|message| lifeline.send(Event::Told(message)));
        }
        let _ = lifeline.send(Event::Abandoned);
    });

    for step in (0..).map(|step| step_folder(folder, step)) {
        match supervise(&read_command(&step)?, &step, sender.clone(), &events) {
            Err(error) if error.kind == Kind::Cancelled => break,
            result => leave_result(&step, &result)?,
        }
        // A lease that comes after its command has ended is dropped here.
        let mut wanted = events
            .iter()
            .filter(|event| matches!(event, Event::Told(Message::Next) | Event::Abandoned));
        if !matches!(wanted.next(), Some(Event::Told(_))) {
            break;
        }
    }
    files::remove_folder(folder)
}

fn supervise(
    command: &Command,
    folder: &Path,
    sender: Sender<Event>,
    events: &Receiver<Event>,
) -> Result<Outcome> {
    let mut watch = Watch {
        command,
        folder,
        clock: Clock::new(command),
        work: Assignment::default(),
        lease: None,
        aside: None,
        set_aside: 0,
        strangers: Strangers::default(),
        companion: None,
        sender: sender.clone(),
    };
    let mut stdin = Stdio::null();
    if command.standby.is_some() {
        stdin = watch.connect_companion().at(folder)?;
    } else {
        if let Some(claim) = &command.lease {
            request_lease(claim.clone(), true, sender.clone());
            match events.recv() {
                Ok(Event::Leased(lease)) => watch.hold(lease?),
                _ => return Err(Error::cancelled()),
            }
        }
        tell(&command.label);
        watch.clock = Clock::new(command);
    }

    reap::adopt_orphans();
    let mut child = spawn(command, folder, stdin, watch.selected_card())?;
    let stdout = capture::start(child.stdout.take(), command.output_bytes);
    let stderr = capture::start(child.stderr.take(), command.output_bytes);
    let pid = Pid::from_child(&child);
    std::thread::spawn(move || {
        // The child stays a zombie, so its id cannot name another group by the time we kill it.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(pid), options));
        let _ = sender.send(Event::Exited);
    });

    let watched = watch.until_end(events);
    let status = reap::kill_tree(&mut child).at(folder)?;
    let stopped = watched?;
    let end = stopped.unwrap_or(match (status.code(), status.signal()) {
        (Some(code), _) => End::Exited(code),
        (_, Some(signal)) if signal == Signal::XFSZ.as_raw() => End::Exceeded(Cap::Scratch),
        (_, signal) => End::Signalled(signal.unwrap_or_default()),
    });
    Ok(Outcome {
        end,
        stdout: stdout.join().unwrap_or_default(),
        stderr: stderr.join().unwrap_or_default(),
        elapsed: watch.clock.elapsed(),
        card: (watch.lease.map(|own| own.card)).or(watch.aside.map(|own| own.card)),
        set_aside: watch.set_aside,
    })
}

/// On a thread, so that the wait for the lease can be abandoned.
fn request_lease(claim: Claim, wait: bool, sender: Sender<Event>) {
    std::thread::spawn(move || {
        let should_wait = |ahead| {
            tell(&match ahead {
                0 => "waiting for the GPU, which another call is using".to_owned(),
                _ => format!("waiting for the GPU, behind {} other calls", ahead + 1),
            });
            wait
        };
        let lease = std::panic::catch_unwind(|| lease::acquire(&claim, should_wait))
            .unwrap_or_else(|_| Err(Error::internal("the wait for the GPU failed")));
        let _ = sender.send(Event::Leased(lease));
    });
}

impl Watch<'_> {
    /// Returns when the program has exited, or with the reason to stop it.
    fn until_end(&mut self, events: &Receiver<Event>) -> Result<Option<End>> {
        let (mut owner, mut checked) = (String::new(), Instant::now());
        let interval = match self.command.standby {
            Some(_) => SIGNALS_INTERVAL,
            None => CAPS_INTERVAL,
        };
        loop {
            let event = match self.clock.is_stopped {
                true => events.recv().ok(),
                false => events.recv_timeout(interval.min(self.clock.left())).ok(),
            };
            let was_paused = self.clock.is_paused;
            self.clock.tick();
            match (was_paused, self.clock.is_paused) {
                (false, true) if self.is_ending() => {}
                (false, true) => tell(&format!("{}: compiling its kernels", self.work.label)),
                (true, false) => tell(&self.work.label),
                _ => {}
            }
            self.lend_card(&owner);
            match event {
                Some(Event::Abandoned) => return Err(Error::cancelled()),
                Some(Event::Exited) => return Ok(None),
                Some(Event::Told(Message::Next)) => {}
                Some(Event::Told(Message::Assign(work, by))) => {
                    (self.clock.preparation, self.clock.timeout) = (work.preparation, work.timeout);
                    (self.work, owner) = (work, by);
                    self.resume();
                }
                Some(Event::LeaseWanted) if let Some(mut claim) = self.command.lease.clone() => {
                    (self.clock.is_stopped, claim.owner) = (true, owner.clone());
                    request_lease(claim, !self.work.only_if_idle, self.sender.clone());
                }
                Some(Event::LeaseWanted) => self.resume(),
                Some(Event::Leased(Ok(None))) => return Ok(Some(End::NotStarted)),
                Some(Event::Leased(lease)) => {
                    self.hold(lease?);
                    match self.aside.take() {
                        Some(aside) => {
                            self.clock.is_stopped = false;
                            aside.give_back();
                        }
                        None => self.resume(),
                    }
                }
                None if checked.elapsed() < CAPS_INTERVAL && !self.clock.left().is_zero() => {}
                None if let Some(end) = self.reason_to_stop() => return Ok(Some(end)),
                None => checked = Instant::now(),
            }
        }
    }

    fn hold(&mut self, lease: Option<lease::Lease>) {
        let others = lease.iter().map(|own| lease::count_set_aside(&own.card));
        self.set_aside = others.fold(self.set_aside, u32::max);
        self.lease = lease;
    }

    fn is_ending(&self) -> bool {
        (self.command.standby.iter()).any(|own| aside::is_ending(&own.pause_signal))
    }

    /// Lets others have the card during a long compile, and asks for it again afterwards.
    fn lend_card(&mut self, owner: &str) {
        let (Some(claim), Some(standby)) = (&self.command.lease, &self.command.standby) else {
            return;
        };
        if let Some(aside) = &mut self.aside
            && aside.wants_card_back()
        {
            let claim = Claim {
                cards: vec![aside.card.clone()],
                owner: owner.to_owned(),
                ..claim.clone()
            };
            self.clock.is_stopped = true;
            request_lease(claim, true, self.sender.clone());
        } else if let Some(lease) = self.lease.as_ref().filter(|_| self.clock.is_paused) {
            self.aside = Aside::take(&standby.pause_signal, claim, &lease.card);
            self.lease.take_if(|_| self.aside.is_some());
        }
    }

    fn reason_to_stop(&mut self) -> Option<End> {
        let (command, clock) = (self.command, &self.clock);
        let wanted = || command.lease.as_ref().is_some_and(lease::is_wanted);
        if self.work.only_if_idle && clock.is_preparing() && (clock.left().is_zero() || wanted()) {
            return Some(End::NotStarted);
        }
        if clock.left().is_zero() {
            return Some(End::TimedOut);
        }
        let scratch = self.folder.join(SCRATCH);
        let granted = command.sandbox.iter().flat_map(|policy| &policy.write);
        let written = granted.chain([&scratch]).map(PathBuf::as_path);
        usage::exceeded(command.caps.as_ref()?, written, &mut self.strangers).map(End::Exceeded)
    }

    /// Returns the companion's end of the socket.
    fn connect_companion(&mut self) -> io::Result<Stdio> {
        let (ours, theirs) = UnixStream::pair()?;
        let (mut requests, sender) = (ours.try_clone()?, self.sender.clone());
        std::thread::spawn(move || {
            let _ = requests
                .read_exact(&mut [0])
                .map(|()| sender.send(Event::LeaseWanted));
        });
        self.companion = Some(ours);
        Ok(OwnedFd::from(theirs).into())
    }

    fn resume(&mut self) {
        tell(&self.work.label);
        self.clock.is_stopped = false;
        let line = format!("{}\n", self.selected_card().unwrap_or_default());
        // A failed write means that the companion has ended, and then the program ends too.
        let _ = self
            .companion
            .as_mut()
            .map(|socket| socket.write_all(line.as_bytes()));
    }

    fn selected_card(&self) -> Option<&str> {
        let selects = self.command.lease.as_ref()?.selects;
        self.lease
            .as_ref()
            .filter(|_| selects)
            .map(|lease| lease.card.as_str())
    }
}

fn spawn(command: &Command, folder: &Path, stdin: Stdio, card: Option<&str>) -> Result<Child> {
    let (scratch, program) = (folder.join(SCRATCH), own_program());
    fs::create_dir(&scratch).at(&scratch)?;
    let mut process = std::process::Command::new(&program);
    process
        .arg("confine")
        .arg(folder)
        .env_clear()
        .envs([("HOME", &scratch), ("TMPDIR", &scratch)])
        .envs(&command.env)
        .current_dir(command.cwd.as_ref().unwrap_or(&scratch))
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    // A session of its own has a group to kill, and no terminal to type into.
    // SAFETY: the hook makes one system call and neither allocates nor locks.
    unsafe { process.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    process.envs(card.map(|card| ("CUDA_VISIBLE_DEVICES", card)));
    for name in command.queue.iter().flat_map(|queue| &queue.card_variables) {
        process
            .env_remove(name)
            .envs(std::env::var_os(name).map(|cards| (name, cards)));
    }
    reap::signal_when_parent_dies(&mut process, Signal::KILL);
    process.spawn().at(&program)
}
