//! A running command's deadline, which depends on what it is doing.

use std::time::{Duration, Instant};

use crate::exec::command::Command;

pub struct Clock<'a> {
    command: &'a Command,
    pub preparation: Duration,
    pub timeout: Duration,
    /// Nothing counts while a program stands by, or waits for its lease.
    pub is_stopped: bool,
    is_ready: bool,
    pub is_paused: bool,
    last_tick: Instant,
    prepared: Duration,
    ran: Duration,
}

impl<'a> Clock<'a> {
    pub fn new(command: &'a Command) -> Self {
        Self {
            command,
            preparation: Duration::ZERO,
            timeout: command.timeout,
            is_stopped: command.standby.is_some(),
            is_ready: command.standby.is_none(),
            is_paused: false,
            last_tick: Instant::now(),
            prepared: Duration::ZERO,
            ran: Duration::ZERO,
        }
    }

    /// Books the time since the last tick, and looks at the program's signals.
    pub fn tick(&mut self) {
        let passed = std::mem::replace(&mut self.last_tick, Instant::now()).elapsed();
        match (self.is_stopped, self.is_preparing()) {
            (true, _) => return,
            (false, true) => self.prepared += passed,
            (false, false) => self.ran += passed,
        }
        if let Some(standby) = &self.command.standby {
            self.is_ready = self.is_ready || standby.ready_signal.exists();
            let signal = &standby.pause_signal;
            let is_lent = |ending| signal.with_extension(ending).exists();
            self.is_paused = signal.exists() || is_lent("aside") || is_lent("back");
        }
    }

    pub fn is_preparing(&self) -> bool {
        !self.is_ready || self.is_paused
    }

    pub fn elapsed(&self) -> Duration {
        if self.is_preparing() {
            self.prepared
        } else {
            self.ran
        }
    }

    pub fn left(&self) -> Duration {
        match self.is_preparing() {
            true => self.preparation.saturating_sub(self.prepared),
            false => self.timeout.saturating_sub(self.ran),
        }
    }
}
