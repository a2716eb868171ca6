//! One value in each row hundreds or thousands of times the rest, as language models' activations
//! have. Its square overflows FP16.

use super::interface::{Calls, Check};
use crate::judge::loader::Library;
use crate::judge::protocol::{Answered, Guide, Step};
use crate::judge::trial::{Data, Leeway, Symptoms};
use crate::problem::Operand;

/// The first still fits FP8, and the second leaves FP16 room for a factor of ten.
const SIZES: [f64; 2] = [384.0, -3072.0];

pub struct Outliers;

struct Outlier {
    place: usize,
    value: f64,
}

impl Check for Outliers {
    fn name(&self) -> &'static str {
        "outliers"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        for (turn, place) in calls.free_inputs().into_iter().enumerate() {
            // Only the first input gets both signs of each size.
            let signs = &[1.0, -1.0][..if turn == 0 { 2 } else { 1 }];
            for value in signs.iter().flat_map(|sign| SIZES.map(|size| sign * size)) {
                calls.run(&Outlier { place, value })?;
            }
        }
        Ok(())
    }
}

impl Data for Outlier {
    fn name(&self) -> &'static str {
        "outliers"
    }

    fn description(&self) -> String {
        format!("random data with an outlier of {} in each row", self.value)
    }

    fn varied_place(&self) -> Option<usize> {
        Some(self.place)
    }

    fn alter(&self, input: &Operand, is_varied: bool, library: &Library) -> Answered<bool> {
        if is_varied {
            let columns = [1, 3, 5].map(|sevenths| (input.row_length() * sevenths / 7) as i64);
            library.plant(input, input.rows(), &columns, 0, self.value)?;
        }
        Ok(is_varied)
    }

    fn leeway(&self) -> Leeway {
        Leeway {
            magnification: Some(self.value.abs()),
            ..Leeway::default()
        }
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some(
            "Something overflowed or saturated that does not in the reference: square and sum in FP32, and give exp no large positive argument.",
        )
    }

    fn guide(&self, _: Symptoms) -> Option<Guide> {
        Some(Guide::new("reasoning-numeric-faults", "Outliers"))
    }
}
