//! Compiling, running, judging and ranking kernels.

pub mod benchmark;
mod build;
mod build_cache;
mod build_failure;
mod cluster;
mod code;
mod depfile;
pub mod hip;
pub mod history;
mod includes;
mod inputs;
pub mod judge;
mod lane_options;
mod metrics;
mod observer;
pub mod problem;
mod process;
pub mod profile;
mod python;
mod recipe;
mod registry;
mod report;
mod run;
mod shape;
mod target;
mod template;
mod toolchain;
pub mod tune;

use std::sync::{Arc, Mutex, OnceLock};

pub use build::Build;
pub use cluster::describe_node;
pub use code::{Code, Options, Source};
pub use metrics::Metrics;
pub use observer::Observer;
pub use recipe::Product;
pub use registry::{Lane, Registry};
pub use report::{Diagnostic, KernelResources, Severity};
pub use run::Run;
pub use shape::Shape;
pub use toolchain::Toolchain;

use crate::config::Config;
use crate::error::Result;
use crate::exec::Slots;
use crate::hardware;
use crate::task::Task;

pub struct Lab {
    config: Arc<Config>,
    toolchain: OnceLock<Toolchain>,
    hipcc: OnceLock<hip::Hipcc>,
    hip_card: OnceLock<hip::Card>,
    python: OnceLock<python::Interpreter>,
    spares: judge::Spares,
    /// What is known of the nodes, under Slurm.
    node: Mutex<Option<cluster::Node>>,
    compiles: Slots,
}

impl Lab {
    /// A server keeps Python processes ready for its next calls.
    pub fn new(config: Arc<Config>, is_server: bool) -> Self {
        // On a cluster, a spare would hold an allocation.
        let keeps_spares = is_server && config.slurm.is_none();
        let lab = Self {
            compiles: Slots::new(config.limits.compiles),
            toolchain: OnceLock::new(),
            hipcc: OnceLock::new(),
            hip_card: OnceLock::new(),
            python: OnceLock::new(),
            spares: judge::Spares::new(if keeps_spares {
                config.limits.spare_pythons
            } else {
                0
            }),
            node: Mutex::default(),
            config,
        };
        hardware::choose_cards(&lab.config.gpus);
        if lab.config.slurm.is_some() && !lab.recall_node() {
            hardware::attach_remote(Err("no job has run on the cluster yet".to_owned()));
        }
        lab
    }

    /// Read afresh each time, so that a manifest can be mended without a restart.
    pub fn registry(&self) -> Result<Registry> {
        Registry::load(&self.config)
    }

    /// Only a success is remembered, so that nvcc can be installed without a restart.
    pub fn toolchain(&self, task: &Task) -> Result<&Toolchain> {
        if let Some(toolchain) = self.toolchain.get() {
            return Ok(toolchain);
        }
        let found = Toolchain::find(&self.config, task)?;
        Ok(self.toolchain.get_or_init(|| found))
    }
}
