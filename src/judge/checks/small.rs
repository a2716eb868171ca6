//! Every input tiny, where an epsilon matters.

use super::interface::{Calls, Check};
use crate::judge::loader::Distribution;
use crate::judge::protocol::{Guide, Step};
use crate::judge::trial::{Data, Symptoms};
use crate::problem::Operand;

/// Makes a variance about as large as the usual epsilon.
const DEVIATION: f64 = 1.0 / 1024.0;

pub struct Small;

impl Check for Small {
    fn name(&self) -> &'static str {
        "small"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        calls.run(self)
    }
}

impl Data for Small {
    fn name(&self) -> &'static str {
        "small"
    }

    fn description(&self) -> String {
        "values near 0.001".to_owned()
    }

    fn distribution(&self, input: &Operand, _: bool) -> Option<Distribution> {
        input.is_free().then_some(Distribution::Normal {
            mean: 0.0,
            deviation: DEVIATION,
        })
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some("Check the epsilon, and any absolute threshold.")
    }

    fn guide(&self, _: Symptoms) -> Option<Guide> {
        Some(Guide::new(
            "reasoning-numeric-faults",
            "Tiny values and the epsilon",
        ))
    }
}
