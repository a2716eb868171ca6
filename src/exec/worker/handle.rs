//! The server's handle on a worker.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use tempfile::TempDir;

use super::folder::{
    Assignment, COMMAND_FILE, DONE, Message, RESULT_FILE, new_folder, step_folder,
};
use crate::error::{Error, IoContext, Result};
use crate::exec::command::{Command, Outcome};
use crate::exec::programs::own_program;
use crate::files;
use crate::task::{POLL, Task};

/// A worker and its folder. Dropping it ends the command and removes the folder.
pub struct Worker {
    process: Child,
    lifeline: Option<ChildStdin>,
    statuses: Receiver<String>,
    folder: TempDir,
    /// How many commands have followed the first.
    followers: usize,
}

/// Runs commands one after another on one card, so that their times can be compared.
#[derive(Default)]
pub struct Series {
    /// On this machine the card is claimed anew for each, so that others get their turns between.
    card: Option<String>,
    /// On a cluster, only an allocation that is kept has the same card.
    allocation: Option<Worker>,
}

impl Series {
    pub fn run(&mut self, mut command: Command, cache: &Path, task: &Task) -> Result<Outcome> {
        task.check()?;
        if let Some(claim) = &mut command.lease {
            claim.owner = owner(task);
            claim
                .cards
                .retain(|card| self.card.as_ref().is_none_or(|own| own == card));
        }
        let mut worker = match self.allocation.take() {
            Some(mut worker) => worker.follow_with(&command).map(|()| worker)?,
            None => Worker::start(&command, new_folder(cache)?)?,
        };
        let outcome = worker.finish(task)?;
        self.card = outcome.card.clone();
        self.allocation = command.queue.is_some().then_some(worker);
        Ok(outcome)
    }
}

impl Worker {
    pub fn start(command: &Command, folder: TempDir) -> Result<Self> {
        write_command(command, folder.path())?;
        let program = own_program();
        let mut process = std::process::Command::new(&program)
            .arg0("warpsmith")
            .arg(if command.queue.is_some() {
                "submit"
            } else {
                "worker"
            })
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // A signal to the server's group must leave the worker alive to clean up.
            .process_group(0)
            .spawn()
            .at(&program)?;
        let lines = process.stdout.take().map(BufReader::new);
        let (sender, statuses) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = lines.into_iter().flat_map(BufRead::lines);
            while let Some(Ok(line)) = lines.next() {
                let _ = sender.send(line);
            }
        });
        Ok(Self {
            lifeline: process.stdin.take(),
            process,
            statuses,
            folder,
            followers: 0,
        })
    }

    /// Whether a command that stands by still does. It says nothing until it is assigned or over.
    pub fn is_standing_by(&self) -> bool {
        matches!(self.statuses.try_recv(), Err(mpsc::TryRecvError::Empty))
    }

    /// Sets a command that stands by to work. If it has ended, `finish` tells how.
    pub fn assign(&mut self, work: Assignment, task: &Task) -> Result<()> {
        self.send(&Message::Assign(work, owner(task)))
    }

    /// The worker stays, and so do its files, until this is dropped.
    pub fn finish(&mut self, task: &Task) -> Result<Outcome> {
        loop {
            match self.statuses.recv_timeout(POLL) {
                Ok(status) if status == DONE => break,
                Ok(status) => task.report(status),
                Err(RecvTimeoutError::Timeout) if task.is_cancelled() => self.lifeline = None,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.process.wait().at(self.folder.path())?;
                    task.check()?;
                    return Err(Error::machine(format!(
                        "the worker left no result ({status})"
                    )));
                }
            }
        }
        task.check()?;
        let file = step_folder(self.folder.path(), self.followers).join(RESULT_FILE);
        files::parse_json(RESULT_FILE, &fs::read_to_string(&file).at(&file)?)?
    }

    fn follow_with(&mut self, command: &Command) -> Result<()> {
        self.followers += 1;
        let folder = step_folder(self.folder.path(), self.followers);
        fs::create_dir(&folder).at(&folder)?;
        write_command(command, &folder)?;
        self.send(&Message::Next)
    }

    fn send(&mut self, message: &Message) -> Result<()> {
        let json = serde_json::to_string(message).map_err(Error::internal)?;
        let _ = self.lifeline.as_mut().map(|pipe| writeln!(pipe, "{json}"));
        Ok(())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.lifeline = None;
        let _ = self.process.wait();
    }
}

fn write_command(command: &Command, folder: &Path) -> Result<()> {
    let json = serde_json::to_vec(command).map_err(Error::internal)?;
    fs::write(folder.join(COMMAND_FILE), json).at(folder)
}

/// Who takes turns for the GPU.
fn owner(task: &Task) -> String {
    format!(
        "{} {}",
        std::process::id(),
        task.client().unwrap_or_default()
    )
}
