//! Runs of minus infinity, as a mask or a top-k filter leaves in logits. A running maximum that has met
//! nothing else subtracts it from itself.

use super::interface::{Calls, Check};
use crate::judge::loader::{Library, Patch};
use crate::judge::protocol::{Answered, Guide, Step};
use crate::judge::trial::{Data, Symptoms};
use crate::problem::Operand;

pub struct Masked;

/// Every other row keeps only its last eighth, and the rows between keep all but that. So no row and
/// no column is masked throughout.
struct Runs {
    place: usize,
    /// Which of the two kinds of row comes first.
    phase: u64,
}

impl Check for Masked {
    fn name(&self) -> &'static str {
        "masked"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        let places = calls.free_inputs();
        // A product's terms would be infinite with both signs. A reference that hides that NaN, as
        // `fmax` does, is finite by accident.
        if places.len() > 1 && calls.workload().contracted_length > 1.0 {
            return Ok(());
        }
        for place in places {
            (0..2).try_for_each(|phase| calls.run(&Runs { place, phase }))?;
        }
        Ok(())
    }
}

impl Data for Runs {
    fn name(&self) -> &'static str {
        "masked"
    }

    fn description(&self) -> String {
        "random data with masked runs of minus infinity".to_owned()
    }

    fn varied_place(&self) -> Option<usize> {
        Some(self.place)
    }

    fn alter(&self, input: &Operand, is_varied: bool, library: &Library) -> Answered<bool> {
        let length = input.row_length();
        if !is_varied || length == 1 || input.dtype.bits() == 8 {
            return Ok(false);
        }
        let cut = length - length.div_ceil(8);
        for (phase, begin, end) in [(self.phase, 0, cut), (1 - self.phase, cut, length)] {
            let patch = Patch {
                period: 2,
                phase,
                begin,
                end,
                value: f64::NEG_INFINITY,
            };
            library.paint(input, patch)?;
        }
        Ok(true)
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some(
            "The reference is finite here. Minus infinity less itself, or times 0, is NaN: while a running maximum is still minus infinity, subtract 0 instead.",
        )
    }

    fn guide(&self, _: Symptoms) -> Option<Guide> {
        Some(Guide::new(
            "reasoning-numeric-faults",
            "Masked runs of minus infinity",
        ))
    }
}
