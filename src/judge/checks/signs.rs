//! A reference's own draws, with signs on the inputs that have none. Many problems draw from
//! `torch.rand`, on which a ReLU is a copy.

use super::interface::{Calls, Check};
use crate::judge::protocol::{Guide, Step, Variation};
use crate::judge::trial::{Data, Leeway, Symptoms};

/// Past the knees of the usual activations, and short of overflowing `exp`.
const LARGE: f64 = 4.0;

pub struct Signs;

struct Signed {
    is_large: bool,
}

impl Check for Signs {
    fn name(&self) -> &'static str {
        "signs"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        [false, true]
            .into_iter()
            .try_for_each(|is_large| calls.run(&Signed { is_large }))
    }
}

impl Data for Signed {
    fn name(&self) -> &'static str {
        if self.is_large { "large" } else { "signed" }
    }

    fn description(&self) -> String {
        let size = if self.is_large {
            " and four times as large"
        } else {
            ""
        };
        format!("the problem's inputs, with signs{size}")
    }

    fn variation(&self) -> Option<Variation> {
        Some(Variation {
            scale: if self.is_large { LARGE } else { 1.0 },
        })
    }

    fn leeway(&self) -> Leeway {
        Leeway {
            cancels: true,
            ..Leeway::default()
        }
    }

    fn hint(&self, symptoms: Symptoms) -> Option<&'static str> {
        Some(match symptoms.errors_are_small {
            true => {
                "The errors are small, and show once terms cancel: look for a narrower type than the reference's (TF32, a 16-bit accumulator)."
            }
            false => {
                "The problem's own inputs passed: look for a case that they never reach, such as a negative or a saturating value."
            }
        })
    }

    fn guide(&self, symptoms: Symptoms) -> Option<Guide> {
        symptoms
            .errors_are_small
            .then(|| Guide::new("skill-floating-point-accuracy", "Symptoms"))
    }
}
