//! Runs GPU work on this machine's cards, under leases.

mod cards;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::command::Command;
use super::executor::{Executor, Gaps, no_card};
use super::lease::Claim;
use crate::error::{Error, Kind, Result};
use crate::hardware::{self, Gpu};
use crate::task::Task;

/// What a machine without a GPU leases: two timed runs must not overlap there either.
const NO_GPU_LEASE: &str = "host";

pub struct Local {
    wanted: Vec<String>,
    /// Read on first use, since starting the driver is slow.
    pool: OnceLock<Result<Pool>>,
}

struct Pool {
    first: Arc<Gpu>,
    claim: Claim,
}

impl Local {
    pub fn new(wanted: &[String]) -> Self {
        Self {
            wanted: wanted.to_vec(),
            pool: OnceLock::new(),
        }
    }

    fn pool(&self) -> Result<&Pool> {
        let read = || {
            let visible = hardware::read_cards().map_err(|why| no_card(&why))?;
            let chosen = cards::choose(&visible, &self.wanted)?;
            let uuids = chosen.iter().map(|card| card.uuid.clone()).collect();
            Ok(Pool {
                first: Arc::new(chosen[0].clone()),
                claim: Claim {
                    cards: uuids,
                    selects: visible.len() > 1,
                    ..Claim::default()
                },
            })
        };
        self.pool.get_or_init(read).as_ref().map_err(Error::clone)
    }
}

impl Executor for Local {
    fn get_ready(&self, _: &dyn Fn() -> Option<PathBuf>, _: &Task) -> Result<()> {
        // A lane may need no card, but must not run on one that `--gpus` did not mean.
        match self.pool() {
            Err(error) if error.kind == Kind::BadInput => Err(error),
            _ => Ok(()),
        }
    }

    fn card(&self) -> Result<Arc<Gpu>> {
        Ok(Arc::clone(&self.pool()?.first))
    }

    fn width(&self) -> usize {
        self.pool().map_or(1, |pool| pool.claim.cards.len())
    }

    fn place(&self, command: &mut Command) {
        let cards = vec![NO_GPU_LEASE.to_owned()];
        let without_gpu = Claim {
            cards,
            ..Claim::default()
        };
        command.lease = Some(self.pool().map_or(without_gpu, |pool| pool.claim.clone()));
    }

    fn has_queue(&self) -> bool {
        false
    }

    fn gaps(&self) -> Gaps {
        Gaps::here()
    }

    fn program(&self) -> Result<PathBuf> {
        std::env::current_exe().map_err(Error::internal)
    }

    fn remark(&self) -> Option<String> {
        (self.width() > 1).then(|| format!("{} cards", self.width()))
    }
}
