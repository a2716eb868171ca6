//! Where GPU work runs: on this machine's cards, or wherever a scheduler puts it.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::command::Command;
use super::sandbox;
use crate::error::{Error, Result};
use crate::hardware::Gpu;
use crate::task::Task;

pub trait Executor: Send + Sync {
    /// Learns what its machines have, unless that is known. It comes before any GPU work, since the
    /// compiler must be told the card. `toolkit` finds the CUDA toolkit, which they must see too.
    fn get_ready(&self, toolkit: &dyn Fn() -> Option<PathBuf>, task: &Task) -> Result<()>;

    /// Its cards are all of one model, and this one stands for them.
    fn card(&self) -> Result<Arc<Gpu>>;

    /// How many measurements can run at once.
    fn width(&self) -> usize;

    /// Has a command run with a card to itself.
    fn place(&self, command: &mut Command);

    /// Whether a command waits in a queue, and then holds its card even while it is idle.
    fn has_queue(&self) -> bool;

    fn gaps(&self) -> Gaps;

    /// A path of this program that any process can use, where GPU work runs.
    fn program(&self) -> Result<PathBuf>;

    /// Fails if a command ran on another model than `expected`, for which it was built.
    fn confirm_card(&self, _expected: &Gpu, _name: &str) -> Result<()> {
        Ok(())
    }

    /// What `doctor` adds to the card's name.
    fn remark(&self) -> Option<String>;
}

/// What the sandbox cannot enforce on a machine.
#[derive(Clone, Serialize, Deserialize)]
pub struct Gaps {
    pub always: Vec<String>,
    pub under_profiler: Option<String>,
    /// ncu keeps `CAP_SYS_ADMIN`, and so does the program under it.
    pub counters_need_admin: bool,
    /// No file can be renamed into another folder.
    pub refuses_moves: bool,
}

impl Gaps {
    pub fn here() -> Self {
        Self {
            always: sandbox::gaps().into_iter().map(str::to_owned).collect(),
            under_profiler: sandbox::profiler_gap().map(str::to_owned),
            counters_need_admin: sandbox::counters_need_admin(),
            refuses_moves: sandbox::refuses_moves(),
        }
    }
}

pub fn no_card(why: &str) -> Error {
    Error::unavailable(format!(
        "no NVIDIA GPU is available: {why}. Running kernels needs a card and its driver \
         (`nvidia-smi` should list it); compiling and the knowledge tools work without one."
    ))
}
