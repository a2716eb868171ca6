//! The tools. Each is one file: a typed request, a typed reply, and that reply as Markdown.
//! `table.rs` lists them for MCP, the command line and the reference.

mod arguments;
mod benchmark_kernels;
mod code;
mod compile_kernel;
pub mod corpus;
mod dispatch;
pub mod doctor;
mod evaluate_kernel;
mod excerpt;
mod exposure;
mod get_page;
mod grep_upstream;
mod hardware_specs;
mod history;
mod job;
mod list_kernels;
mod list_upstream;
mod markdown;
mod occupancy;
mod page_sources;
mod probe_figures;
mod profile_kernel;
pub mod prompts;
mod query;
mod read_upstream;
pub mod reference;
pub mod report;
mod routing_decision;
mod run_kernel;
mod schema;
mod search_pr_diffs;
mod subject;
mod table;
mod tune_kernel;
pub mod validate;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use dispatch::{Answer, Format, call};
#[cfg(test)]
pub use routing_decision::target as routing_target;
pub use table::{Effect, Entry, find, table};

use crate::config::Config;
use crate::error::{Error, Result};
use crate::exec::jobs::Jobs;
use crate::knowledge::{Library, Shelf};
use crate::lab::Lab;
use crate::privacy;
use crate::task::Task;

/// Everything that calls share. Making one does no work, so that the handshake waits for nothing.
pub struct App {
    config: Arc<Config>,
    shelf: Shelf,
    lab: Lab,
    jobs: Jobs<Answer>,
}

trait Tool {
    const NAME: &str;
    const DESCRIPTION: &str;
    const EFFECT: Effect = Effect::Reads;
    /// The arguments that the command line also takes without a flag, in order.
    const POSITIONAL: &[&str] = &[];
    type Request: DeserializeOwned + JsonSchema;
    type Reply: Serialize;

    fn run(app: &App, request: Self::Request, task: &Task) -> Result<Self::Reply>;

    /// Whether the call will run something on a GPU.
    fn needs_gpu(_request: &Self::Request) -> bool {
        Self::EFFECT == Effect::Executes
    }

    /// Leads with the answer, ends with the call worth making next, and fits in `budget` bytes.
    fn markdown(reply: &Self::Reply, budget: usize) -> String;

    /// Whether the reply is bad news about a kernel, which the command line's exit code shows.
    fn failed(_reply: &Self::Reply) -> bool {
        false
    }
}

impl App {
    pub fn new(config: Config, is_server: bool) -> Arc<Self> {
        privacy::tighten(&config.cache, &config.data);
        let config = Arc::new(config);
        Arc::new(Self {
            shelf: Shelf::new(is_server),
            lab: Lab::new(Arc::clone(&config), is_server),
            jobs: Jobs::new(config.limits.queued_jobs, config.limits.finished_jobs),
            config,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Does ahead of time what the first calls would otherwise wait for.
    pub fn warm(&self) -> Result<()> {
        let task = Task::default();
        self.library(&task)?.warm();
        self.lab.warm_python(&task)
    }

    /// Refuses new jobs, cancels the others, and waits up to `patience` for their processes to end.
    pub fn stop(&self, patience: Duration) {
        self.jobs.close(patience);
        self.lab.dismiss_spares();
    }

    /// Every corpus as it is now. This waits for any indexing that it needs.
    pub fn library(&self, task: &Task) -> Result<Arc<Library>> {
        self.shelf.library(&self.config, task)
    }
}
