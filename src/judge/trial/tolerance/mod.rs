//! How far an element may lie from the reference. `docs/judge.md` gives the reasoning.

use super::data::Leeway;
use crate::dtype::Dtype;
use crate::judge::loader::{Summary, Tolerance};
use crate::problem::Precision;

/// The reference's rounding to the output type, the kernel's, and two more for intermediate values.
const OUTPUT_ROUNDINGS: f64 = 4.0;
/// Covers a few elementary functions, fast ones included.
const FIXED_ULPS: f64 = 32.0;
/// Rounding errors of either sign grow as the root of the length; this is far out in their tail.
const ULPS_PER_ROOT_TERM: f64 = 4.0;
/// Tensor cores truncate the accumulator once for each group of at least four products, and those
/// errors share a sign.
const ULPS_PER_TRUNCATED_TERM: f64 = 0.25;
/// Longer sums are split in practice, and the term would let a plain sum lose whole tiles.
const MOST_TRUNCATED_TERMS: f64 = 65536.0;
/// Below the gap between two integers, and above any error in summing small ones.
const INTEGER_CAP: f64 = 0.25;
/// Up to here FP32 holds fractions, so that a whole number is no accident.
const MOST_EXACT: f64 = (1 << 22) as f64;
/// Narrowing a row's weights to BF16 errs by 0.0017 of its root mean square, with a long tail where
/// a few weights dominate. Twice the usual allowance still refused a kernel that rescales lazily.
const WEIGHTED_ROW_FACTOR: f64 = 3.0;
/// The least scale of a weighted row, as a share of the whole output's. A row may cancel by chance.
const LEAST_ROW_SHARE: f64 = 1.0 / 8.0;

/// On random data, errors that are each allowed must not all be large: the root mean square of
/// error over tolerance is held to this. It catches a wrong scale of 1% in BF16.
const MOST_RMS_USED: f64 = 0.45;
/// For a narrow output, calibration adds room for a few roundings, most of which should stay unused.
const MOST_RMS_USED_OF_CALIBRATED: f64 = 0.2;
/// A kernel may err three times as far as its reference, and in the other direction.
pub const REFERENCE_ERRORS: f64 = 4.0;
/// A reference that errs more is discontinuous or ill-conditioned, and no tolerance can cover it.
pub const MOST_REFERENCE_ERROR: f64 = 1.0 / 16.0;
/// With fewer elements, that mean is luck.
const FEWEST_FOR_RMS: u64 = 1024;
/// With fewer elements, an output may look copied by luck.
const FEWEST_FOR_EXACT: u64 = 32;

/// What the tolerance of one output depends on, for a whole workload.
#[derive(Clone, Copy)]
pub struct Model {
    pub dtype: Dtype,
    pub precision: Precision,
    /// Whether the problem declares that precision, and so lets values be narrowed to it.
    pub may_narrow: bool,
    /// Whether each row is a weighted sum of rows, whose error follows that row's own size.
    pub weighted_rows: bool,
    pub reduction_length: f64,
    /// Whether the problem sums over an axis that the output lacks, as tensor cores do.
    pub contracts: bool,
    /// Whether every right kernel gives the output the reference's own bits, or a code that a second
    /// look accepts. It then gets no room for rounding to its type.
    pub is_exact: bool,
    /// For a reference in the problem's own precision: its largest error against FP64, as a share
    /// of an element's magnitude plus the output's scale.
    pub reference_error: Option<f64>,
}

impl Model {
    /// `None` for an output of too few elements.
    pub fn most_rms_used(&self, count: u64) -> Option<f64> {
        (count >= FEWEST_FOR_RMS && !self.is_exact).then_some(match self.reference_error {
            Some(_) if self.dtype.bits() == 16 => MOST_RMS_USED_OF_CALIBRATED,
            // Its tolerance is doubled for rare errors, and not for typical ones.
            _ if self.sums_fp8() => MOST_RMS_USED / 2.0,
            _ => MOST_RMS_USED,
        })
    }

    /// `usual_scale` is the output's root mean square over many draws of random data. One draw's
    /// own is not enough: a single sum may cancel to nearly zero, and its error does not.
    pub fn tolerance(
        &self,
        leeway: Leeway,
        expected: &Summary,
        count: u64,
        usual_scale: f64,
    ) -> Tolerance {
        let Some(format) = self.dtype.format() else {
            return Tolerance::default();
        };
        if self.is_exact && self.dtype.bits() == 8 {
            return Tolerance::default();
        }
        let ulp = if self.precision == Precision::Fp64 {
            f64::EPSILON
        } else {
            f64::from(f32::EPSILON)
        };
        let length = self.reduction_length;
        let mut ulps = FIXED_ULPS + ULPS_PER_ROOT_TERM * length.sqrt();
        if self.contracts && self.precision > Precision::Fp32 {
            ulps += ULPS_PER_TRUNCATED_TERM * length.min(MOST_TRUNCATED_TERMS);
        }
        let calibrated = REFERENCE_ERRORS * self.reference_error.unwrap_or(0.0);
        let mut accumulation = ulps * ulp + self.input_error() + calibrated;
        if leeway.has_one_sign && leeway.magnification.is_none() {
            // Terms of one sign can err by the textbook bound, and a variance cancels. This round
            // looks only for gross errors.
            accumulation = accumulation.max(1.0 / 1024.0) + length * ulp / 2.0;
        }

        let amplitude = leeway.amplitude.unwrap_or(1.0);
        let integral = leeway.is_whole
            && expected.non_integers == 0
            // A reference that rounds its own steps to 16 bits gives whole numbers by accident.
            && (self.reference_error.is_none() || self.precision <= Precision::Tf32)
            && expected.largest_magnitude <= MOST_EXACT
            && self.precision != Precision::Fp8;
        // Calibration measures what intermediate values cost.
        let roundings = OUTPUT_ROUNDINGS
            - if self.reference_error.is_some() {
                2.0
            } else {
                0.0
            };
        let mut rounding = roundings * format.roundoff;
        let mut floor = format.underflow;
        if self.is_exact && count >= FEWEST_FOR_EXACT {
            (rounding, floor) = (0.0, floor.min(f32::MIN_POSITIVE.into()));
        }
        let scale = (expected.sum_of_squares / count as f64)
            .sqrt()
            .max(amplitude * usual_scale);
        if let Some(times) = leeway.magnification {
            // An exponent's error becomes a share of the result, and so does a sum's of one sign.
            rounding += (4.0 * times + f64::from(leeway.has_one_sign) * length / 2.0) * ulp;
            floor += times * (ulps * ulp + self.input_error()) * scale;
        }
        Tolerance {
            rounding,
            accumulation,
            scale: if self.weighted_rows {
                LEAST_ROW_SHARE * scale
            } else {
                scale
            },
            by_row: self.weighted_rows.into(),
            cap: if integral { INTEGER_CAP } else { f64::INFINITY },
            floor,
        }
    }

    /// What multiplying at the declared precision loses, beyond what the output's rounding covers.
    fn input_error(&self) -> f64 {
        // A narrow output's inputs are narrow already, so only intermediate values lose anything.
        let factor = match (self.dtype.bits(), self.weighted_rows) {
            (32.., _) => 4.0,
            (_, true) => WEIGHTED_ROW_FACTOR,
            _ => 1.0,
        };
        match self.precision {
            // Both operands may be cut, not rounded, to ten bits.
            Precision::Tf32 => 1.0 / 256.0,
            Precision::Fp16 if self.may_narrow => factor / 1024.0,
            Precision::Bf16 if self.may_narrow => factor / 128.0,
            // Hopper sums FP8 products in about 14 bits, between promotions to FP32. The error
            // follows the partial sums, so its tail is long: 2^-13 is typical, and cuBLASLt has
            // exceeded 2^-9.
            Precision::Fp8 if self.sums_fp8() => 1.0 / 256.0,
            Precision::Fp8 => 1.0 / 512.0,
            _ => 0.0,
        }
    }

    fn sums_fp8(&self) -> bool {
        self.precision == Precision::Fp8 && self.contracts
    }
}

#[cfg(test)]
mod tests;
