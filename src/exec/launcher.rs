//! Gives compilers and kernels their environment, caps and sandbox.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::command::{Caps, Command, Outcome};
use super::executor::Executor;
use super::executors;
use super::programs::{base_environment, installation, on_path};
use super::sandbox::{self, Counters, Policy};
use super::worker::Series;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::task::Task;

pub struct Launcher {
    pub config: Arc<Config>,
    pub executor: Box<dyn Executor>,
}

impl Launcher {
    pub fn new(config: Arc<Config>) -> Self {
        let executor = executors::chosen(&config);
        Self { config, executor }
    }

    /// A command that may use `policy`'s paths besides the usual ones. With `policy.gpu` it also
    /// gets a card to itself. The time-out is that of a run.
    pub fn command(&self, label: String, words: Vec<String>, policy: Policy) -> Command {
        self.command_in(None, label, words, policy)
    }

    /// The same for code from the tree `root`, which it may read as it does the workspace.
    pub fn command_in(
        &self,
        root: Option<&Path>,
        label: String,
        words: Vec<String>,
        mut policy: Policy,
    ) -> Command {
        let (config, limits, needs_gpu) = (&self.config, &self.config.limits, policy.gpu);
        // A program in one of the command's own folders brings no installation with it.
        let program = words.first().and_then(|word| on_path(word));
        let program =
            program.filter(|path| !path.starts_with(&config.cache) && !path.starts_with("/proc"));
        policy
            .read
            .extend(program.iter().flat_map(|own| installation(own)));
        policy
            .read
            .extend(config.includes.iter().chain(&config.allow_read).cloned());
        policy.screen = config.screen().over(root);
        policy.any_socket = config.allow_sockets;
        let mut command = Command {
            label,
            words,
            env: base_environment(),
            timeout: limits.run_s.0,
            output_bytes: limits.output_bytes,
            caps: Some(Caps {
                memory_bytes: limits.memory_bytes,
                scratch_bytes: limits.scratch_bytes,
                processes: limits.processes,
            }),
            sandbox: config.sandbox.then_some(policy),
            ..Command::default()
        };
        let mut driver: Option<PathBuf> = None;
        if needs_gpu {
            self.executor.place(&mut command);
            driver = self
                .executor
                .card()
                .ok()
                .and_then(|card| card.driver_folder.clone());
        }
        command.search_first("LD_LIBRARY_PATH", driver);
        let libraries = command.env["LD_LIBRARY_PATH"].clone();
        command.allow_reading(std::env::split_paths(&libraries).filter(|own| own.is_absolute()));
        command
    }

    /// Runs a command to its end.
    pub fn run(&self, command: &Command, task: &Task) -> Result<Outcome> {
        Series::default().run(command.clone(), &self.config.cache, task)
    }

    /// What the sandbox does not enforce where kernels run. Empty when it is whole.
    pub fn sandbox_gaps(&self) -> Vec<String> {
        match self.config.sandbox {
            true => self.executor.gaps().always,
            false => vec!["the operator has turned the sandbox off".to_owned()],
        }
    }

    /// What it leaves open besides, for a program under a profiler.
    pub fn profiler_gap(&self) -> Option<String> {
        self.executor
            .gaps()
            .under_profiler
            .filter(|_| self.config.sandbox)
    }

    /// What ncu may keep of root's rights.
    pub fn counters(&self) -> Counters {
        let is_allowed = self.config.sandbox && self.config.allow_admin;
        match is_allowed && self.executor.gaps().counters_need_admin {
            true => Counters::AsAdmin,
            false => Counters::IfSafe,
        }
    }

    /// What that leaves open besides.
    pub fn counters_gap(&self) -> Option<String> {
        let gap = "the profiled program keeps root's CAP_SYS_ADMIN and CAP_PERFMON, without which the \
            counters are closed here, and may be able to read other processes' environments";
        (self.counters() == Counters::AsAdmin).then(|| gap.to_owned())
    }

    /// Refuses to run a profiler that could reach other sockets, unless the operator accepts it.
    pub fn check_profiler(&self) -> Result<()> {
        match self.profiler_gap().filter(|_| !self.config.allow_sockets) {
            None => Ok(()),
            Some(gap) => Err(Error::unavailable(format!(
                "is not run, because here {gap}. Give Docker --cap-add=SYS_PTRACE; \
                 or, for code that you trust, start Warpsmith with --allow-sockets."
            ))),
        }
    }

    /// Whether a command on this machine reads only what its policy grants.
    pub fn confines_files(&self) -> bool {
        self.config.sandbox && sandbox::confines_files()
    }
}
