//! Where GPU work runs: on this machine's cards, or on a Slurm node, which must first be met.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Lab, process, toolchain};
use crate::error::{Error, IoContext, Kind, Result};
use crate::exec::slurm::Submission;
use crate::exec::{self, Command, sandbox};
use crate::hardware::{self, Gpu};
use crate::task::{self, Task};
use crate::{files, text};

/// What `warpsmith node PATH...` prints.
#[derive(Serialize, Deserialize)]
struct Report {
    card: std::result::Result<Gpu, String>,
    driver_folder: Option<PathBuf>,
    sandbox_gaps: Vec<String>,
    profiler_gap: Option<String>,
    /// Those of the paths that the node lacks.
    missing: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub sandbox_gaps: &'static [&'static str],
    pub profiler_gap: Option<&'static str>,
}

/// `warpsmith node PATH...`, which runs in an allocation.
pub fn describe_node(paths: Vec<PathBuf>) -> Result<String> {
    let card = hardware::read_cards().map(|mut cards| cards.swap_remove(0));
    let report = Report {
        driver_folder: card
            .as_ref()
            .ok()
            .and_then(|card| card.driver_folder.clone()),
        card,
        sandbox_gaps: sandbox::gaps().into_iter().map(str::to_owned).collect(),
        profiler_gap: sandbox::profiler_gap().map(str::to_owned),
        missing: paths.into_iter().filter(|path| !path.exists()).collect(),
    };
    serde_json::to_string(&report).map_err(Error::internal)
}

impl Lab {
    /// How many measurements can run at once.
    pub fn width(&self) -> usize {
        match &self.config.slurm {
            Some(slurm) => slurm.jobs,
            None => hardware::cards().map_or(1, <[Gpu]>::len),
        }
    }

    /// Learns what an allocation has, unless that is known. It comes before any GPU work, since the
    /// compiler must be told the card.
    pub fn meet_node(&self, task: &Task) -> Result<()> {
        if self.config.slurm.is_none() {
            // A lane may need no card, but must not run on one that `--gpus` did not mean.
            return match hardware::cards() {
                Err(error) if error.kind == Kind::BadInput => Err(error),
                _ => Ok(()),
            };
        }
        if task::lock(&self.node).is_some() {
            return Ok(());
        }
        let file = self.node_file();
        let _only_asker = files::FileLock::exclusive(&file.with_extension("lock"), task)?;
        if task::lock(&self.node).is_some() || self.recall_node() {
            return Ok(());
        }
        let toolkit = self.toolchain(task).ok().map(|found| found.toolkit.clone());
        let paths = self
            .shared_paths()
            .into_iter()
            .chain(toolkit)
            .filter(|path| path.exists());
        let words = [exec::own_program(), "node".into()]
            .into_iter()
            .chain(paths);
        self.share_program()?;
        let command = Command {
            label: "looking at a node".to_owned(),
            words: words
                .map(|word| word.to_string_lossy().into_owned())
                .collect(),
            env: process::base_environment(),
            timeout: self.config.limits.run_s.0,
            output_bytes: 1 << 16,
            slurm: self.submission(),
            ..Command::default()
        };
        let outcome = exec::run(&command, &self.config.cache, task)?;
        let report: Report = serde_json::from_str(&outcome.stdout).map_err(|_| {
            Error::machine(format!(
                "on the node, Warpsmith {}: {}",
                outcome.ending(),
                text::clip(outcome.stderr.trim(), 300)
            ))
        })?;
        if let Some(path) = report.missing.first() {
            return Err(Error::unavailable(format!(
                "the node cannot see {}: --executor slurm needs the workspace, the toolkit and the registries on a file system that the nodes share",
                path.display()
            )));
        }
        // A node with no card may get one, so that is asked again by the next process.
        if report.card.is_ok() {
            files::write_atomically(&file, outcome.stdout.as_bytes())?;
        }
        self.adopt(report);
        Ok(())
    }

    /// Takes up what an earlier process learnt, if any did.
    pub(super) fn recall_node(&self) -> bool {
        let json = fs::read(self.node_file()).unwrap_or_default();
        serde_json::from_slice(&json)
            .map(|report| self.adopt(report))
            .is_ok()
    }

    /// For when an allocation turns out to have another card.
    pub(super) fn forget_node(&self) {
        let _ = fs::remove_file(self.node_file());
        *task::lock(&self.node) = None;
    }

    pub(super) fn submission(&self) -> Option<Submission> {
        let slurm = self.config.slurm.as_ref()?;
        // If this fails, the node says that it cannot see the program.
        let _ = self.share_program();
        Some(Submission {
            options: slurm.srun_options(),
            program: self.shared_program(),
            most_wait: slurm.queue_s.0,
        })
    }

    /// A path of this program that holds where GPU work runs, and for any process there.
    pub(super) fn program_on_node(&self) -> Result<PathBuf> {
        match self.config.slurm {
            Some(_) => Ok(self.shared_program()),
            None => std::env::current_exe().map_err(Error::internal),
        }
    }

    fn adopt(&self, report: Report) {
        let for_good = |gap: String| &*gap.leak();
        let driver_folder = report.driver_folder;
        hardware::attach_remote(report.card.map(|card| Gpu {
            driver_folder,
            ..card
        }));
        *task::lock(&self.node) = Some(Node {
            sandbox_gaps: Vec::from_iter(report.sandbox_gaps.into_iter().map(for_good)).leak(),
            profiler_gap: report.profiler_gap.map(for_good),
        });
    }

    fn shared_paths(&self) -> Vec<PathBuf> {
        let config = &self.config;
        let workspace = config.workspace().ok().map(Path::to_owned);
        let named = [&config.registries, &config.includes, &config.allow_read]
            .into_iter()
            .flatten();
        named
            .chain(&config.python)
            .cloned()
            .chain(workspace)
            .collect()
    }

    fn node_file(&self) -> PathBuf {
        let options = self.config.slurm.as_ref().map(|slurm| slurm.srun_options());
        let asked = format!(
            "{options:?} {:?} {:?}",
            self.shared_paths(),
            self.shared_program()
        );
        self.config
            .cache
            .join(format!("node-{}.json", text::digest([asked])))
    }

    /// The installed file may be on this machine alone, or be replaced by an upgrade.
    fn shared_program(&self) -> PathBuf {
        let build = text::digest([toolchain::stamp(&exec::own_program())]);
        self.config
            .cache
            .join("programs")
            .join(format!("warpsmith-{build}"))
    }

    fn share_program(&self) -> Result<()> {
        let target = self.shared_program();
        if target.exists() {
            return Ok(());
        }
        let staging = crate::made::temporary_folder(target.parent().unwrap_or(&target))?;
        let copy = staging.path().join("warpsmith");
        fs::copy(exec::own_program(), &copy)
            .and_then(|_| fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)))
            .and_then(|()| fs::rename(&copy, &target))
            .at(&target)
    }
}
