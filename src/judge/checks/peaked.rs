//! Every free input four times as large. Attention's scores then have a spread of 16, so that a few
//! keys take all the weight and a running maximum jumps.

use super::interface::{Calls, Check};
use crate::judge::loader::Distribution;
use crate::judge::protocol::{Guide, Step};
use crate::judge::trial::{Data, Leeway, Symptoms};
use crate::problem::Operand;

const DEVIATION: f64 = 4.0;

pub struct Peaked;

impl Check for Peaked {
    fn name(&self) -> &'static str {
        "peaked"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        calls.run(self)
    }
}

impl Data for Peaked {
    fn name(&self) -> &'static str {
        "peaked"
    }

    fn description(&self) -> String {
        "random data four times as large, which makes attention's scores peaked".to_owned()
    }

    fn distribution(&self, input: &Operand, _: bool) -> Option<Distribution> {
        input.is_free().then_some(Distribution::Normal {
            mean: 0.0,
            deviation: DEVIATION,
        })
    }

    fn leeway(&self) -> Leeway {
        Leeway {
            magnification: Some(DEVIATION * DEVIATION),
            ..Leeway::default()
        }
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some(
            "Look for a maximum that is stale or only guessed, a sum that is not rescaled when it grows, or an approximation that holds only near 0.",
        )
    }

    fn guide(&self, _: Symptoms) -> Option<Guide> {
        Some(Guide::new(
            "reasoning-numeric-faults",
            "Peaked attention scores",
        ))
    }
}
