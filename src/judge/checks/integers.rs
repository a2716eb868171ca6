//! Small integers. Their sums are exact in any order, so one lost term shows however long the sum.

use super::interface::{Calls, Check};
use crate::judge::loader::Distribution;
use crate::judge::protocol::{Cause, Step};
use crate::judge::trial::{Data, Leeway, Symptoms};
use crate::problem::Fill;

pub struct Integers;

impl Check for Integers {
    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        calls
            .run_generated(self)
            .and_then(|()| calls.run_generated(self))
    }
}

impl Data for Integers {
    fn name(&self) -> &'static str {
        "integers"
    }

    fn description(&self) -> String {
        "small integers, whose sums are exact in any order".to_owned()
    }

    fn distribution(&self, fill: Fill, _: bool) -> Option<Distribution> {
        (fill == Fill::Free).then_some(Distribution::SmallIntegers)
    }

    fn leeway(&self) -> Leeway {
        Leeway {
            is_whole: true,
            ..Leeway::default()
        }
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some(
            "Random data passed, so an element is probably lost or counted twice at the end of a row or the edge of a tile.",
        )
    }

    fn cause(&self, _: Symptoms) -> Option<Cause> {
        Some(Cause::Tail)
    }
}
