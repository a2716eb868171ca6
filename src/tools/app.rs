//! The state that calls share.

use std::sync::Arc;
use std::time::Duration;

use super::answer::Answer;
use super::job_queue::JobQueue;
use crate::config::Config;
use crate::error::Result;
use crate::knowledge::{CurrentLibrary, Library};
use crate::lab::Lab;
use crate::privacy;
use crate::task::Task;

/// Everything that calls share. Making one does no work, so that the handshake waits for nothing.
pub struct App {
    pub config: Arc<Config>,
    pub library: CurrentLibrary,
    pub lab: Lab,
    pub jobs: JobQueue<Answer>,
}

impl App {
    pub fn new(config: Config, is_server: bool) -> Arc<Self> {
        privacy::tighten(&config.cache, &config.data);
        let config = Arc::new(config);
        Arc::new(Self {
            library: CurrentLibrary::new(is_server),
            lab: Lab::new(Arc::clone(&config), is_server),
            jobs: JobQueue::new(config.limits.queued_jobs, config.limits.finished_jobs),
            config,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Does ahead of time what the first calls would otherwise wait for.
    pub fn warm(&self) -> Result<()> {
        let task = Task::default();
        self.library(&task)?;
        self.lab.warm_python(&task)
    }

    /// Refuses new jobs, cancels the others, and waits up to `patience` for their processes to end.
    pub fn stop(&self, patience: Duration) {
        self.jobs.close(patience);
        self.lab.dismiss_spares();
    }

    /// Every corpus as it is now. This waits for any indexing that it needs.
    pub fn library(&self, task: &Task) -> Result<Arc<Library>> {
        self.library.get(&self.config, task)
    }
}
