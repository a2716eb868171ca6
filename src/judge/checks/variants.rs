//! Random data, as the reference's `prepare` alters it to spring the problem's own traps.

use super::interface::{Calls, Check};
use crate::judge::protocol::Step;
use crate::judge::trial::{Data, Domain, Symptoms};

/// A reference takes the variant modulo its kinds of data, and 2, 3, 4 or 6 kinds share these evenly.
const VARIANTS: u32 = 12;

pub struct Variants;

struct Variant(u32);

impl Check for Variants {
    fn name(&self) -> &'static str {
        "variants"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        (1..=VARIANTS).try_for_each(|number| calls.run(&Variant(number)))
    }
}

impl Data for Variant {
    fn name(&self) -> &'static str {
        "variant"
    }

    fn description(&self) -> String {
        format!("the problem's own data, variant {}", self.0)
    }

    fn domain(&self) -> Domain {
        Domain::Declared
    }

    fn variant(&self) -> Option<u32> {
        Some(self.0)
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some(
            "It was right on plain data. The problem's description says what else the inputs may hold, and `prepare` in its reference makes each variant.",
        )
    }
}
