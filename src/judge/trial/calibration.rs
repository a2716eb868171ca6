//! A Python reference's own error against FP64, by output and by kind of data.

use std::collections::HashMap;

use super::data::{Data, Random};
use super::tolerance::MOST_REFERENCE_ERROR;
use crate::judge::protocol::ReferenceErrors;
use crate::text;

#[derive(Default)]
pub struct Calibration {
    /// The largest that has been seen.
    errors: HashMap<(usize, &'static str), f64>,
    caveat: Option<String>,
}

impl Calibration {
    /// False if the reference is too far from the truth on this draw for any tolerance to cover.
    pub fn add(&mut self, data: &'static str, measured: ReferenceErrors) -> bool {
        let mut caveat = measured.obstacle.map(|why| {
            format!(
                "the tolerance is not calibrated, because the reference does not run in FP64 ({})",
                text::clip(&why, 200)
            )
        });
        let mut is_meaningful = true;
        for (output, error) in measured.errors.into_iter().enumerate() {
            if error <= MOST_REFERENCE_ERROR {
                let largest = self.errors.entry((output, data)).or_default();
                *largest = largest.max(error);
                continue;
            }
            is_meaningful = false;
            caveat = Some(format!(
                "the reference is itself up to {:.0}% from its FP64 result, as a discontinuous, random or \
                 ill-conditioned one is, and the tolerance was not widened to cover that",
                100.0 * error
            ));
        }
        if data == Random.name() {
            self.caveat = caveat.or(self.caveat.take());
        }
        is_meaningful
    }

    /// Data on which the reference happens to be exact need not be so for a kernel, so random
    /// data's error counts for every kind.
    pub fn error(&self, output: usize, data: &'static str) -> Option<f64> {
        let kinds = [Random.name(), data].map(|kind| (output, kind));
        kinds
            .iter()
            .filter_map(|kind| self.errors.get(kind).copied())
            .reduce(f64::max)
    }

    /// On random data, over all outputs.
    pub fn largest_error(&self) -> Option<f64> {
        let on_random = self
            .errors
            .iter()
            .filter(|((_, kind), _)| *kind == Random.name());
        on_random.map(|(_, error)| *error).reduce(f64::max)
    }

    pub fn caveat(&self) -> Option<String> {
        self.caveat.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_data_never_loosens_random_data_and_a_huge_error_loosens_nothing() {
        let of = |errors: &[f64]| ReferenceErrors {
            errors: errors.to_vec(),
            obstacle: None,
        };
        let mut calibration = Calibration::default();
        assert!(calibration.add(Random.name(), of(&[1e-6, 1e-3])));
        assert!(calibration.add("shifted", of(&[1e-2, 0.0])));
        assert!(!calibration.add("small", of(&[0.5, 0.0])) && calibration.caveat().is_none());
        let errors = [
            (0, Random.name()),
            (0, "shifted"),
            (1, "shifted"),
            (0, "small"),
        ];
        assert_eq!(
            errors.map(|(at, data)| calibration.error(at, data).unwrap()),
            [1e-6, 1e-2, 1e-3, 1e-6]
        );

        assert!(!calibration.add(Random.name(), of(&[0.5, 0.0])));
        assert_eq!(calibration.largest_error(), Some(1e-3));
        assert!(calibration.caveat().unwrap().contains("up to 50%"));
    }
}
