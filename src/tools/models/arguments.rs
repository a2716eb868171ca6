//! The arguments that say which model to run.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Seconds;
use crate::error::Result;
use crate::export::Exporter;
use crate::model::ModelFile;
use crate::tools::App;

const TIMEOUT: Seconds = Seconds(Duration::from_secs(600));

#[derive(Deserialize, JsonSchema)]
pub struct ModelArguments {
    /// The model's file.
    path: String,
    /// Its integer constants, such as `batch=2,seq=512`.
    #[serde(default)]
    shapes: Vec<String>,
    /// Run a training step.
    #[serde(default)]
    backward: bool,
    /// Default 600.
    timeout_s: Option<f64>,
}

impl ModelArguments {
    pub fn resolve(&self, app: &App) -> Result<ModelFile> {
        let timeout = Seconds::or_default("timeout_s", self.timeout_s, TIMEOUT)?;
        ModelFile::read(
            &self.path,
            &self.shapes,
            self.backward,
            timeout,
            &app.languages,
        )
    }
}

/// Each id by itself, where one item may be `run-1,run-2`.
pub fn each_run(run_ids: &[String]) -> Vec<String> {
    let ids = run_ids.iter().flat_map(|ids| ids.split(','));
    let ids = ids.map(str::trim).filter(|id| !id.is_empty());
    ids.map(str::to_owned).collect()
}

pub fn exporter(app: &App) -> Exporter<'_> {
    Exporter {
        problems: app.problems(),
        builder: &app.builder,
    }
}
