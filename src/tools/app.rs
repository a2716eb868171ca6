//! The state that calls share.

use std::sync::Arc;
use std::time::Duration;

use super::answer::Answer;
use super::job_queue::JobQueue;
use crate::build::Builder;
use crate::config::Config;
use crate::error::Result;
use crate::exec::Launcher;
use crate::hardware::Gpu;
use crate::judge::Judge;
use crate::knowledge::{CurrentLibrary, Library};
use crate::language::Languages;
use crate::privacy;
use crate::problem;
use crate::profile::collect::Collector;
use crate::run::Programs;
use crate::task::Task;

/// Everything that calls share. Making one does no work, so that the handshake waits for nothing.
pub struct App {
    pub config: Arc<Config>,
    pub library: CurrentLibrary,
    pub launcher: Arc<Launcher>,
    pub languages: Arc<Languages>,
    pub builder: Arc<Builder>,
    pub judge: Judge,
    pub jobs: JobQueue<Answer>,
}

impl App {
    pub fn new(config: Config, is_server: bool) -> Arc<Self> {
        privacy::tighten(&config.cache, &config.data);
        let config = Arc::new(config);
        let launcher = Arc::new(Launcher::new(Arc::clone(&config)));
        let languages = Arc::new(Languages::new(&launcher));
        let builder = Arc::new(Builder::new(Arc::clone(&launcher), Arc::clone(&languages)));
        Arc::new(Self {
            library: CurrentLibrary::new(is_server),
            judge: Judge::new(
                launcher.clone(),
                languages.clone(),
                builder.clone(),
                is_server,
            ),
            launcher,
            languages,
            builder,
            jobs: JobQueue::new(config.limits.queued_jobs, config.limits.finished_jobs),
            config,
        })
    }

    /// Does ahead of time what the first calls would otherwise wait for.
    pub fn warm(&self) -> Result<()> {
        let task = Task::default();
        self.library(&task)?;
        self.judge.processes.warm(&task)
    }

    /// Refuses new jobs, cancels the others, and waits up to `patience` for their processes to end.
    pub fn stop(&self, patience: Duration) {
        self.jobs.close(patience);
        self.judge.processes.dismiss();
    }

    pub fn card(&self) -> Option<Arc<Gpu>> {
        self.launcher.executor.card().ok()
    }

    pub fn collector<'a>(&'a self, task: &'a Task) -> Collector<'a> {
        Collector {
            programs: self.programs(),
            builder: &self.builder,
            judge: &self.judge,
            task,
        }
    }

    pub fn programs(&self) -> Programs<'_> {
        Programs {
            launcher: &self.launcher,
            languages: &self.languages,
        }
    }

    pub fn problems(&self) -> problem::Reader<'_> {
        problem::Reader {
            config: &self.config,
            languages: &self.languages,
            describer: &self.judge,
        }
    }

    /// Every corpus as it is now. This waits for any indexing that it needs.
    pub fn library(&self, task: &Task) -> Result<Arc<Library>> {
        self.library.get(&self.config, task)
    }
}
