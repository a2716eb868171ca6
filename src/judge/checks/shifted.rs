//! One input far below zero, where a maximum that starts from 0 is wrong.

use super::interface::{Calls, Check};
use crate::judge::loader::Distribution;
use crate::judge::protocol::{Guide, Step};
use crate::judge::trial::{Data, Leeway, Symptoms};
use crate::problem::Operand;

/// Large enough that `exp` of its negative is 0 in FP32.
const SHIFT: f64 = 128.0;

pub struct Shifted;

impl Check for Shifted {
    fn name(&self) -> &'static str {
        "shifted"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        calls.run(self)
    }
}

impl Data for Shifted {
    fn name(&self) -> &'static str {
        "shifted"
    }

    fn description(&self) -> String {
        "values near -128".to_owned()
    }

    fn distribution(&self, input: &Operand, is_varied: bool) -> Option<Distribution> {
        (input.is_free() && is_varied).then_some(Distribution::Normal {
            mean: -SHIFT,
            deviation: 1.0,
        })
    }

    fn leeway(&self) -> Leeway {
        Leeway {
            amplitude: Some(SHIFT),
            has_one_sign: true,
            ..Leeway::default()
        }
    }

    fn hint(&self, symptoms: Symptoms) -> Option<&'static str> {
        Some(match symptoms.has_nans {
            true => {
                "Something overflowed or underflowed: subtract the row's true maximum before exp."
            }
            false => "A maximum must start from minus infinity, not from 0.",
        })
    }

    fn guide(&self, _: Symptoms) -> Option<Guide> {
        Some(Guide::new("reasoning-numeric-faults", "Large logits"))
    }
}
