//! The list of executors.

use std::path::Path;
use std::sync::Arc;

use super::executor::Executor;
use super::{local, slurm};
use crate::config::Config;
use crate::error::{Error, Result};

pub(super) fn chosen(config: &Arc<Config>) -> Box<dyn Executor> {
    match &config.slurm {
        Some(settings) => Box::new(slurm::Slurm::new(settings.clone(), Arc::clone(config))),
        None => Box::new(local::Local::new(&config.gpus)),
    }
}

/// `warpsmith submit FOLDER`, which stands in for a worker while a scheduler starts the real one.
pub fn submit(folder: &Path) -> Result<()> {
    let queue = super::worker::folder::read_command(folder)?.queue;
    match queue {
        Some(queue) if queue.executor == slurm::NAME => slurm::submit(folder, queue.submission),
        _ => Err(Error::internal("nothing to submit")),
    }
}
