//! Runs GPU work in Slurm's allocations.

mod submit;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use self::submit::submit;

use self::submit::Submission;
use super::command::{Command, Queue};
use super::executor::{Executor, Gaps, no_card};
use super::node::Node;
use super::programs::{own_program, stamp};
use super::worker::Series;
use crate::config::{self, Config};
use crate::error::{Error, IoContext, Result};
use crate::hardware::Gpu;
use crate::task::{Task, lock};
use crate::{files, made, text};

pub const NAME: &str = "slurm";
/// How Slurm tells a job which cards are its own.
const ALLOCATED: [&str; 4] = [
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
];

pub struct Slurm {
    settings: config::Slurm,
    config: Arc<Config>,
    /// What was learnt of a node in the last allocation that looked at one.
    node: Mutex<Option<Node>>,
}

impl Executor for Slurm {
    fn get_ready(&self, toolkit: &dyn Fn() -> Option<PathBuf>, task: &Task) -> Result<()> {
        if lock(&self.node).is_some() {
            return Ok(());
        }
        let file = self.node_file();
        let _only_asker = files::FileLock::exclusive(&file.with_extension("lock"), task)?;
        if lock(&self.node).is_some() || self.recall_node() {
            return Ok(());
        }
        let paths = self.shared_paths().into_iter().chain(toolkit());
        let paths = paths.filter(|path| path.exists());
        let mut command = Command::question(&own_program(), &["node"]);
        command
            .words
            .extend(paths.map(|path| path.to_string_lossy().into_owned()));
        (command.label, command.timeout) =
            ("looking at a node".to_owned(), self.config.limits.run_s.0);
        self.share_program()?;
        self.place(&mut command);
        let outcome = Series::default().run(command, &self.config.cache, task)?;
        let node: Node = serde_json::from_str(&outcome.stdout).map_err(|_| {
            let said = text::clip(outcome.stderr.trim(), 300);
            Error::machine(format!(
                "on the node, Warpsmith {}: {said}",
                outcome.ending()
            ))
        })?;
        if let Some(path) = node.missing.first() {
            return Err(Error::unavailable(format!(
                "the node cannot see {}: --executor slurm needs the workspace, the toolkit and the registries on a file system that the nodes share",
                path.display()
            )));
        }
        // A node with no card may get one, so that is asked again by the next process.
        if node.card.is_ok() {
            files::write_atomically(&file, outcome.stdout.as_bytes())?;
        }
        *lock(&self.node) = Some(node);
        Ok(())
    }

    fn card(&self) -> Result<Arc<Gpu>> {
        let node = lock(&self.node).clone();
        let node = node.ok_or_else(|| no_card("no job has run on the cluster yet"))?;
        let (card, driver_folder) = (node.card.map_err(|why| no_card(&why))?, node.driver_folder);
        Ok(Arc::new(Gpu {
            driver_folder,
            ..card
        }))
    }

    fn width(&self) -> usize {
        self.settings.jobs
    }

    fn place(&self, command: &mut Command) {
        // If this fails, the node says that it cannot see the program.
        let _ = self.share_program();
        let submission = Submission {
            options: self.settings.srun_options(),
            program: self.shared_program(),
            most_wait: self.settings.queue_s.0,
        };
        command.queue = Some(Queue {
            executor: NAME.to_owned(),
            submission: serde_json::to_value(submission).unwrap_or_default(),
            card_variables: ALLOCATED.map(str::to_owned).into(),
        });
    }

    fn has_queue(&self) -> bool {
        true
    }

    fn gaps(&self) -> Gaps {
        lock(&self.node)
            .as_ref()
            .map_or_else(Gaps::here, |node| node.gaps.clone())
    }

    fn program(&self) -> Result<PathBuf> {
        Ok(self.shared_program())
    }

    /// A partition may mix models. After a mismatch the node is forgotten, so the next call asks again.
    fn confirm_card(&self, expected: &Gpu, name: &str) -> Result<()> {
        if name == expected.name {
            return Ok(());
        }
        let _ = fs::remove_file(self.node_file());
        *lock(&self.node) = None;
        Err(Error::machine(format!(
            "this allocation had an {name}, and the last an {}: name one model in slurm.gres",
            expected.name
        )))
    }

    fn remark(&self) -> Option<String> {
        Some("through Slurm".to_owned())
    }
}

impl Slurm {
    pub fn new(settings: config::Slurm, config: Arc<Config>) -> Self {
        let slurm = Self {
            settings,
            config,
            node: Mutex::default(),
        };
        slurm.recall_node();
        slurm
    }

    /// Takes up what an earlier process learnt, if any did.
    fn recall_node(&self) -> bool {
        let node = serde_json::from_slice(&fs::read(self.node_file()).unwrap_or_default());
        node.map(|node| *lock(&self.node) = Some(node)).is_ok()
    }

    fn node_file(&self) -> PathBuf {
        let asked = (
            self.settings.srun_options(),
            self.shared_paths(),
            self.shared_program(),
        );
        let digest = text::digest([format!("{asked:?}")]);
        self.config.cache.join(format!("node-{digest}.json"))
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

    /// The installed file may be on this machine alone, or be replaced by an upgrade.
    fn shared_program(&self) -> PathBuf {
        let build = text::digest([stamp(&own_program())]);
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
        let staging = made::temporary_folder(target.parent().unwrap_or(&target))?;
        let copy = staging.path().join("warpsmith");
        fs::copy(own_program(), &copy)
            .and_then(|_| fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)))
            .and_then(|()| fs::rename(&copy, &target))
            .at(&target)
    }
}
