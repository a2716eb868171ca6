//! What a scheduler's executor learns of a node, by running `warpsmith node PATH...` there.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::executor::Gaps;
use crate::error::{Error, Result};
use crate::hardware::{self, Gpu};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Node {
    pub card: std::result::Result<Gpu, String>,
    pub driver_folder: Option<PathBuf>,
    pub gaps: Gaps,
    /// Those of the paths that the node lacks.
    pub missing: Vec<PathBuf>,
}

/// This machine as a `Node`, in JSON.
pub fn describe(paths: Vec<PathBuf>) -> Result<String> {
    let card = hardware::read_cards().map(|mut cards| cards.swap_remove(0));
    let node = Node {
        driver_folder: card.iter().find_map(|card| card.driver_folder.clone()),
        card,
        gaps: Gaps::here(),
        missing: paths.into_iter().filter(|path| !path.exists()).collect(),
    };
    serde_json::to_string(&node).map_err(Error::internal)
}
