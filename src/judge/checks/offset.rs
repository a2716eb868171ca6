//! A mean far above the spread, where a variance taken as E[x^2] - E[x]^2 cancels to nothing.

use super::interface::{Calls, Check};
use crate::dtype::Dtype;
use crate::judge::loader::Distribution;
use crate::judge::protocol::{Guide, Step};
use crate::judge::trial::{Data, Leeway, Symptoms};
use crate::problem::Operand;

pub struct Offset;

struct Raised {
    place: usize,
    mean: f64,
}

impl Check for Offset {
    fn name(&self) -> &'static str {
        "offset"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        for place in calls.free_inputs() {
            let input = calls.workload().tensors().nth(place);
            if let Some(mean) = input.and_then(|input| mean(input.dtype)) {
                calls.run(&Raised { place, mean })?;
            }
        }
        Ok(())
    }
}

/// Large, but such that the type still holds a spread of 1.
fn mean(dtype: Dtype) -> Option<f64> {
    match dtype {
        Dtype::Float64 => Some(f64::from(1 << 27)),
        Dtype::Float32 => Some(4096.0),
        Dtype::Float16 => Some(1024.0),
        Dtype::Bfloat16 => Some(128.0),
        _ => None,
    }
}

impl Data for Raised {
    fn name(&self) -> &'static str {
        "offset"
    }

    fn description(&self) -> String {
        format!("values with a mean of {} and a spread of 1", self.mean)
    }

    fn varied_place(&self) -> Option<usize> {
        Some(self.place)
    }

    fn distribution(&self, _: &Operand, is_varied: bool) -> Option<Distribution> {
        is_varied.then_some(Distribution::Normal {
            mean: self.mean,
            deviation: 1.0,
        })
    }

    fn leeway(&self) -> Leeway {
        Leeway {
            magnification: Some(self.mean),
            has_one_sign: true,
            ..Leeway::default()
        }
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some(
            "Large terms cancel or overflow: subtract the mean before squaring, or use Welford's method, and sum in FP32.",
        )
    }

    fn guide(&self, _: Symptoms) -> Option<Guide> {
        Some(Guide::new(
            "reasoning-numeric-faults",
            "A mean far above the spread",
        ))
    }
}
