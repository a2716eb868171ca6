//! The environment, caps and sandbox that compilers and kernels get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Lab, toolchain};
use crate::error::{Error, Result};
use crate::exec::sandbox::{self, Policy};
use crate::exec::{Caps, Claim, Command};
use crate::screen::real_path;
use crate::{hardware, task, user_folders};

/// What a child process inherits. The rest of the server's environment may hold secrets, and would
/// change a build without changing its cache key.
const INHERITED: [&str; 5] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "NVCC_CCBIN",
];
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// What a machine without a GPU leases: two timed runs must not overlap there either.
const NO_GPU_LEASE: &str = "host";

impl Lab {
    /// What the sandbox does not enforce here. Empty when it is whole.
    pub fn sandbox_gaps(&self) -> Vec<&'static str> {
        match self.config.sandbox {
            true if let Some(node) = *task::lock(&self.node) => node.sandbox_gaps.to_vec(),
            true => sandbox::gaps(),
            false => vec!["the operator has turned the sandbox off"],
        }
    }

    /// Whether a command on this machine reads only what its policy grants.
    pub(super) fn confines_files(&self) -> bool {
        self.config.sandbox && sandbox::confines_files()
    }

    /// What it leaves open besides, for a program under a profiler.
    pub fn profiler_gap(&self) -> Option<&'static str> {
        let node = *task::lock(&self.node);
        node.map_or_else(sandbox::profiler_gap, |node| node.profiler_gap)
            .filter(|_| self.config.sandbox)
    }

    /// Refuses to run a profiler with that gap, unless the operator accepts it.
    pub fn check_profiler(&self) -> Result<()> {
        match self.profiler_gap().filter(|_| !self.config.allow_sockets) {
            None => Ok(()),
            Some(gap) => Err(Error::unavailable(format!(
                "is not run, because here {gap}. Give Docker --cap-add=SYS_PTRACE, or use a newer \
                 kernel; or, for code that you trust, start Warpsmith with --allow-sockets."
            ))),
        }
    }

    /// A command that may use `policy`'s paths besides the usual ones. With `policy.gpu` it also
    /// gets the card to itself. The time-out is that of a run.
    pub(super) fn command(&self, label: String, words: Vec<String>, policy: Policy) -> Command {
        self.command_in(None, label, words, policy)
    }

    /// The same for code from the tree `root`, which it may read as it does the workspace.
    pub(super) fn command_in(
        &self,
        root: Option<&Path>,
        label: String,
        words: Vec<String>,
        mut policy: Policy,
    ) -> Command {
        let (config, limits) = (&self.config, &self.config.limits);
        let toolchain = self.toolchain.get();
        let gpu = policy.gpu.then(|| hardware::attached().ok()).flatten();

        let mut env = base_environment();
        let inherited = env.remove("LD_LIBRARY_PATH").unwrap_or_default();
        let mut libraries: Vec<PathBuf> = Vec::new();
        if policy.gpu {
            libraries.extend(
                toolchain
                    .iter()
                    .flat_map(|toolchain| toolchain.library_folders.clone()),
            );
            libraries.extend(gpu.and_then(|gpu| gpu.driver_folder.clone()));
        }
        libraries.extend(std::env::split_paths(&inherited).filter(|folder| folder.is_absolute()));
        let search = std::env::join_paths(&libraries).unwrap_or_default();
        env.insert(
            "LD_LIBRARY_PATH".to_owned(),
            search.to_string_lossy().into_owned(),
        );

        // A program in one of the job's own folders brings no installation with it.
        let program = words.first().and_then(|word| toolchain::on_path(word));
        let program =
            program.filter(|path| !path.starts_with(&config.cache) && !path.starts_with("/proc"));
        policy.read.extend(
            program
                .iter()
                .chain(&toolchain::host_compiler())
                .flat_map(|p| installation(p)),
        );
        policy
            .read
            .extend(toolchain.map(|toolchain| toolchain.toolkit.clone()));
        policy.screen = config.screen().over(root);
        policy.any_socket = config.allow_sockets;
        policy.read.extend(
            [
                libraries,
                config.includes.clone(),
                config.allow_read.clone(),
            ]
            .concat(),
        );
        Command {
            label,
            words,
            env,
            timeout: limits.run_s.0,
            output_bytes: limits.output_bytes,
            caps: Some(Caps {
                memory_bytes: limits.memory_bytes,
                scratch_bytes: limits.scratch_bytes,
                processes: limits.processes,
            }),
            lease: (policy.gpu && config.slurm.is_none()).then(claim),
            slurm: policy.gpu.then(|| self.submission()).flatten(),
            sandbox: config.sandbox.then_some(policy),
            ..Command::default()
        }
    }
}

fn claim() -> Claim {
    let uuids = hardware::cards().map(|cards| cards.iter().map(|card| card.uuid.clone()).collect());
    Claim {
        cards: uuids.unwrap_or_else(|_| vec![NO_GPU_LEASE.to_owned()]),
        selects: hardware::sees_several(),
        ..Claim::default()
    }
}

pub fn base_environment() -> BTreeMap<String, String> {
    let inherited = INHERITED
        .iter()
        .filter_map(|&key| Some((key, std::env::var(key).ok()?)));
    let all = [("PATH", USUAL_PATH.to_owned())]
        .into_iter()
        .chain(inherited);
    all.map(|(key, value)| (key.to_owned(), value)).collect()
}

/// What a program that the operator named needs in order to start: the folder above its `bin`,
/// unless that is as wide as a home folder, and the same for whatever it links to.
pub(super) fn installation(program: &Path) -> Vec<PathBuf> {
    let local = real_path(&user_folders::expand_tilde(Path::new("~/.local")));
    let prefix = |program: PathBuf| {
        let bin = program
            .parent()
            .filter(|folder| folder.ends_with("bin") || folder.ends_with("shims"));
        let narrow =
            |prefix: &&Path| !user_folders::are_within(prefix) && real_path(prefix) != local;
        bin.and_then(Path::parent)
            .filter(narrow)
            .map_or(program.clone(), Path::to_owned)
    };
    [program.to_owned()]
        .into_iter()
        .chain(program.canonicalize())
        .map(prefix)
        .collect()
}
