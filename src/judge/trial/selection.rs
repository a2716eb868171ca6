//! Two draws that tell an output which only copies its inputs' values, as a gather or a maximum does,
//! from one that computes. Nothing is rounded in the first kind, however large the inputs are.

use super::data::Data;
use crate::judge::loader::{Distribution, Summary};
use crate::problem::{Fill, Operand};

/// Exact in every type, and no fixed point of a product or a clamp.
const CONSTANT: f64 = 3.0 / 256.0;

#[derive(Clone, Copy)]
pub enum Probe {
    /// A sum or a product of these leaves their range, and a mean is not whole.
    Integers,
    /// Catches a sum that is clamped back into that range.
    Constant,
}

impl Probe {
    pub fn looks_copied(self, output: &Summary) -> bool {
        let largest = output.largest_magnitude;
        match self {
            Self::Integers => output.non_integers == 0 && (1.0..=2.0).contains(&largest),
            Self::Constant => largest == CONSTANT,
        }
    }
}

impl Data for Probe {
    fn name(&self) -> &'static str {
        "probe"
    }

    fn description(&self) -> String {
        "values that show whether it computes".to_owned()
    }

    fn distribution(&self, input: &Operand, _: bool) -> Option<Distribution> {
        let is_unbounded = input.is_free() || matches!(input.fill, Some(Fill::Normal(_)));
        is_unbounded.then_some(match self {
            Self::Integers => Distribution::SmallIntegers,
            Self::Constant => Distribution::Uniform {
                low: CONSTANT,
                high: CONSTANT,
            },
        })
    }
}
