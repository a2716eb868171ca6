//! Rows and blocks of zeros, as padding and pruning leave. A scale that comes from their maximum or
//! their norm is 0.

use super::interface::{Calls, Check};
use crate::judge::loader::{Library, Patch};
use crate::judge::protocol::{Answered, Guide, Step};
use crate::judge::trial::{Data, Symptoms};
use crate::problem::Operand;

/// One row in this many is zero.
const PERIOD: u64 = 5;
/// The widest group that quantizers commonly give a scale of its own.
const BLOCK: u64 = 256;

pub struct Zeros;

enum Zeroed {
    /// Of every free input, and in different rows of each.
    RowsAndBlocks,
    Whole {
        place: usize,
    },
}

impl Check for Zeros {
    fn name(&self) -> &'static str {
        "zeros"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        calls.run(&Zeroed::RowsAndBlocks)?;
        let mut places = calls.free_inputs().into_iter();
        places.try_for_each(|place| calls.run(&Zeroed::Whole { place }))
    }
}

impl Data for Zeroed {
    fn name(&self) -> &'static str {
        "zeros"
    }

    fn description(&self) -> String {
        match self {
            Self::RowsAndBlocks => "random data with all-zero rows and blocks".to_owned(),
            Self::Whole { .. } => "an input that is all zeros".to_owned(),
        }
    }

    fn alter(&self, input: &Operand, _: bool, library: &Library) -> Answered<bool> {
        let (length, turn) = (input.row_length(), input.place as u64);
        let patches = match self {
            Self::Whole { place } if *place == input.place => vec![(1, 0, length)],
            Self::RowsAndBlocks if input.is_free() => vec![
                (PERIOD, 1 + turn % (PERIOD - 1), length),
                (PERIOD, 0, BLOCK.min(length / 2)),
            ],
            _ => return Ok(false),
        };
        for (period, phase, end) in patches {
            let patch = Patch {
                period,
                phase,
                begin: 0,
                end,
                value: 0.0,
            };
            library.paint(input, patch)?;
        }
        Ok(true)
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some(
            "Look for a division by a maximum, a norm or a sum that is 0 here, and for work that is skipped when its input is 0.",
        )
    }

    fn guide(&self, _: Symptoms) -> Option<Guide> {
        Some(Guide::new(
            "reasoning-numeric-faults",
            "All-zero rows and blocks",
        ))
    }
}
