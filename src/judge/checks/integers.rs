//! Small integers. Their sums are exact in any order, so one lost term shows however long the sum.
//! They also tie exactly, as random values hardly do.

use super::interface::{Calls, Check};
use crate::judge::loader::Distribution;
use crate::judge::protocol::{Cause, Guide, Step};
use crate::judge::trial::{Data, Leeway, Symptoms};
use crate::problem::Operand;

pub struct Integers;

impl Check for Integers {
    fn name(&self) -> &'static str {
        "integers"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        calls.run(self).and_then(|()| calls.run(self))
    }
}

impl Data for Integers {
    fn name(&self) -> &'static str {
        "integers"
    }

    fn description(&self) -> String {
        "small integers, whose sums are exact in any order".to_owned()
    }

    fn distribution(&self, input: &Operand, _: bool) -> Option<Distribution> {
        input.is_free().then_some(Distribution::SmallIntegers)
    }

    fn leeway(&self) -> Leeway {
        Leeway {
            is_whole: true,
            ..Leeway::default()
        }
    }

    fn hint(&self, symptoms: Symptoms) -> Option<&'static str> {
        Some(match symptoms.is_whole {
            true => {
                "This data is full of exact ties: of equal values, take the one that the operator promises, and none twice."
            }
            false => {
                "Random data passed, so an element is probably lost or counted twice at the end of a row or the edge of a tile."
            }
        })
    }

    fn cause(&self, symptoms: Symptoms) -> Option<Cause> {
        (!symptoms.is_whole).then_some(Cause::Tail)
    }

    fn guide(&self, symptoms: Symptoms) -> Option<Guide> {
        Some(match symptoms.is_quantized {
            true => Guide::new("reasoning-ties-and-rounding", "Quantization rounding"),
            false => Guide::new("reasoning-ties-and-rounding", "Ties"),
        })
    }
}
