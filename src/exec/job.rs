//! The server's hold on a worker.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use tempfile::TempDir;

use super::standby::Assignment;
use super::worker::{DONE, Message};
use super::{COMMAND_FILE, Command, Outcome, RESULT_FILE, own_program};
use crate::error::{Error, IoContext, Result};
use crate::task::{POLL, Task};
use crate::{files, made};

/// A worker and its folder. Dropping it ends the command and removes the folder.
pub struct Job {
    worker: Child,
    lifeline: Option<ChildStdin>,
    statuses: Receiver<String>,
    folder: TempDir,
    /// How many commands have followed the first.
    followers: usize,
}

/// Runs commands one after another on one card, so that their times can be compared.
#[derive(Default)]
pub struct Seat {
    /// On this machine the card is claimed anew for each, so that others get their turns between.
    card: Option<String>,
    /// On a cluster, only an allocation that is kept has the same card.
    allocation: Option<Job>,
}

/// A folder for `Job::start`, in which the caller may first put files for the command.
pub fn job_folder(cache: &Path) -> Result<TempDir> {
    made::temporary_folder(&cache.join("jobs"))
}

impl Seat {
    pub fn run(&mut self, mut command: Command, cache: &Path, task: &Task) -> Result<Outcome> {
        task.check()?;
        if let Some(claim) = &mut command.lease {
            claim.owner = owner(task);
            claim
                .cards
                .retain(|card| self.card.as_ref().is_none_or(|own| own == card));
        }
        let mut job = match self.allocation.take() {
            Some(mut job) => job.follow_with(&command).map(|()| job)?,
            None => Job::start(&command, job_folder(cache)?)?,
        };
        let outcome = job.finish(task)?;
        self.card = outcome.card.clone();
        self.allocation = command.slurm.is_some().then_some(job);
        Ok(outcome)
    }
}

impl Job {
    pub fn start(command: &Command, folder: TempDir) -> Result<Self> {
        write_command(command, folder.path())?;
        let program = own_program();
        let mut worker = std::process::Command::new(&program)
            .arg0("warpsmith")
            .arg(if command.slurm.is_some() {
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
        let lines = worker.stdout.take().map(BufReader::new);
        let (sender, statuses) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = lines.into_iter().flat_map(BufRead::lines);
            while let Some(Ok(line)) = lines.next() {
                let _ = sender.send(line);
            }
        });
        Ok(Self {
            lifeline: worker.stdin.take(),
            worker,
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
    pub fn assign(
        &mut self,
        label: String,
        timeout: std::time::Duration,
        task: &Task,
    ) -> Result<()> {
        self.send(&Message::Assign(Assignment {
            label,
            timeout,
            owner: owner(task),
        }))
    }

    /// The worker stays, and so do its files, until the job is dropped.
    pub fn finish(&mut self, task: &Task) -> Result<Outcome> {
        loop {
            match self.statuses.recv_timeout(POLL) {
                Ok(status) if status == DONE => break,
                Ok(status) => task.report(status),
                Err(RecvTimeoutError::Timeout) if task.is_cancelled() => self.lifeline = None,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.worker.wait().at(self.folder.path())?;
                    task.check()?;
                    return Err(Error::machine(format!(
                        "the worker left no result ({status})"
                    )));
                }
            }
        }
        task.check()?;
        let file = super::step_folder(self.folder.path(), self.followers).join(RESULT_FILE);
        files::parse_json(RESULT_FILE, &fs::read_to_string(&file).at(&file)?)?
    }

    fn follow_with(&mut self, command: &Command) -> Result<()> {
        self.followers += 1;
        let folder = super::step_folder(self.folder.path(), self.followers);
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

impl Drop for Job {
    fn drop(&mut self) {
        self.lifeline = None;
        let _ = self.worker.wait();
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
