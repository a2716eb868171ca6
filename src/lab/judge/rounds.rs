//! The kinds of data that a kernel is tried on. Each exists for a fault that the others can miss.

use serde::{Deserialize, Serialize};

use super::harness::Distribution;
use crate::lab::problem::{Fill, Tensor, Workload};

/// Large enough to overflow `exp` in FP32, and exact in every floating-point type.
pub const EXTREME: f64 = 128.0;
/// Makes a variance about as large as the usual epsilon.
const SMALL: f64 = 1.0 / 1024.0;
/// A reference takes the variant modulo its kinds of data, and 2, 3, 4 or 6 kinds share these evenly.
pub const VARIANTS: u32 = 12;
/// The widths of vectors, warps, blocks and tiles.
const TILES: [u64; 7] = [4, 32, 128, 256, 1024, 4096, 16384];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Data {
    Random,
    /// Sums of these are exact in any order, so one lost term shows however long the sum.
    Integers,
    /// Small integers, and one huge value in each row of the first input, where a tail or a tile
    /// edge would drop it.
    Extremes {
        rotation: u64,
        value: f64,
    },
    /// The first input far below zero, where a maximum that starts from 0 is wrong.
    Shifted,
    /// Every input tiny, where an epsilon matters.
    Small,
    /// A problem's own draws, with signs on the inputs that have none.
    Signed,
    /// The same, four times as large.
    Large,
    /// Random data, as the reference's `prepare` alters it for this variant, from 1.
    Variant(u32),
}

impl Data {
    /// Inputs with a generator of their own stay within it, since it may state their domain.
    /// `None` for one that Python fills.
    pub fn distribution(self, fill: Fill, is_first: bool) -> Option<(Distribution, f64, f64)> {
        Some(match (fill, self) {
            (Fill::Python { .. } | Fill::Constant, _) => return None,
            (Fill::Prepared, _) => (Distribution::Uniform, 0.0, 0.0),
            (Fill::Normal(deviation), _) => (Distribution::Normal, 0.0, deviation),
            // A flat background, against which a value from the range stands out.
            (Fill::Uniform(low, high), Self::Extremes { .. }) if is_first => {
                let flat = 0f64.clamp(low, high);
                (Distribution::Uniform, flat, flat)
            }
            (Fill::Uniform(low, high), _) => (Distribution::Uniform, low, high),
            (Fill::Bernoulli(p), _) => (Distribution::Bernoulli, p, 0.0),
            (Fill::Offsets(total), _) => (Distribution::Offsets, total, 0.0),
            (Fill::Free, Self::Integers | Self::Extremes { .. }) => {
                (Distribution::SmallIntegers, 0.0, 0.0)
            }
            (Fill::Free, Self::Shifted) if is_first => (Distribution::Normal, -EXTREME, 1.0),
            (Fill::Free, Self::Small) => (Distribution::Normal, 0.0, SMALL),
            (Fill::Free, _) => (Distribution::Normal, 0.0, 1.0),
        })
    }

    pub fn description(self) -> String {
        let fixed = match self {
            Self::Variant(variant) => return format!("the problem's own data, variant {variant}"),
            Self::Random => "random data",
            Self::Integers => "small integers, whose sums are exact in any order",
            Self::Extremes { .. } => {
                "plain data with extremes planted at the ends of rows and at tile edges"
            }
            Self::Shifted => "values near -128",
            Self::Small => "values near 0.001",
            Self::Signed => "the problem's inputs, with signs",
            Self::Large => "the problem's inputs, with signs and four times as large",
        };
        fixed.to_owned()
    }
}

/// The input that gets extremes and shifts: the first free one, else the first with a range,
/// else the first that Python draws plainly.
pub fn first_varied(workload: &Workload) -> Option<usize> {
    let tensors = || workload.tensors.iter();
    let ranged = |tensor: &Tensor| {
        tensor.dtype.format().is_some()
            && matches!(tensor.fill, Some(Fill::Uniform(low, high)) if low < high)
    };
    tensors()
        .position(|tensor| tensor.fill == Some(Fill::Free))
        .or_else(|| tensors().position(ranged))
        .or_else(|| tensors().position(|tensor| tensor.fill == Some(Fill::Python { plain: true })))
}

/// The nearest to `extreme` that an input's range allows, and whole if it can be.
pub fn within(fill: Fill, extreme: f64) -> f64 {
    let Fill::Uniform(low, high) = fill else {
        return extreme;
    };
    let end = extreme.clamp(low, high);
    Some(end.trunc())
        .filter(|whole| *whole != 0.0 && (low..=high).contains(whole))
        .unwrap_or(end)
}

/// Where extremes go, the likeliest to be dropped first.
pub fn edge_columns(length: u64) -> Vec<i64> {
    let mut columns = vec![length - 1, 0, length.saturating_sub(2), 1];
    for tile in TILES {
        let last_tile = (length - 1) / tile * tile;
        columns.extend([last_tile, last_tile.saturating_sub(1), tile - 1, tile]);
    }
    let mut seen = std::collections::HashSet::new();
    columns.retain(|&column| column < length && seen.insert(column));
    columns.into_iter().map(|column| column as i64).collect()
}

/// Rounds that between them put an extreme of each sign in every edge column, in both ends of the
/// first row, and in both ends of the last.
pub fn extremes(tensor: &Tensor) -> Vec<Data> {
    let (rows, columns) = (
        tensor.rows(),
        edge_columns(tensor.row_length()).len() as u64,
    );
    let to_last_row = columns - (rows - 1) % columns;
    let sweep = (0..columns).step_by(rows as usize);
    let mut rotations: Vec<u64> = [0, to_last_row, 1, to_last_row + 1]
        .into_iter()
        .chain(sweep)
        .collect();
    let mut seen = std::collections::HashSet::new();
    rotations.retain(|rotation| seen.insert(rotation % columns));
    let signs = |rotation| [EXTREME, -EXTREME].map(|value| Data::Extremes { rotation, value });
    rotations.into_iter().flat_map(signs).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::problem::Dtype;

    #[test]
    fn extremes_reach_every_edge_and_all_four_corners() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let dims = [7, 27]
                .map(|bits| random.u64(..1 << random.clone().u32(1..bits)) + 1)
                .to_vec();
            let (rows, length) = (dims[0], dims[1]);
            let tensor = Tensor {
                name: String::new(),
                dtype: Dtype::Float32,
                dims,
                fill: None,
                written: false,
            };
            let columns = edge_columns(length);
            let mut planted = Vec::new();
            for data in extremes(&tensor) {
                let Data::Extremes { rotation, .. } = data else {
                    unreachable!()
                };
                planted.extend(
                    (0..rows).map(|row| (row, columns[(row + rotation) as usize % columns.len()])),
                );
            }
            let last = length as i64 - 1;
            for corner in [(0, 0), (0, last), (rows - 1, 0), (rows - 1, last)] {
                assert!(planted.contains(&corner), "{corner:?} of {rows}x{length}");
            }
            assert!(
                columns
                    .iter()
                    .all(|column| planted.iter().any(|(_, c)| c == column))
            );
            assert!(columns.iter().all(|column| (0..=last).contains(column)));
        }
    }
}
