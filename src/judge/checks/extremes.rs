//! Small integers, and one huge value in each row of an input, where a tail or a tile edge would drop it.

use std::time::{Duration, Instant};

use super::integers::Integers;
use super::interface::{Calls, Check};
use crate::judge::loader::{Distribution, Library};
use crate::judge::protocol::{Answered, Cause, Guide, Step};
use crate::judge::trial::{Data, Leeway, Symptoms, first_varied};
use crate::problem::{Fill, Operand};

/// Large enough to overflow `exp` in FP32, and exact in every floating-point type.
const EXTREME: f64 = 128.0;
/// The widths of vectors, warps, blocks and tiles.
const TILES: [u64; 7] = [4, 32, 128, 256, 1024, 4096, 16384];

/// A slow kernel gets at least the rounds that put extremes in the corners, and the rest if there
/// is time.
const FEWEST_EXTREMES: usize = 8;
const BUDGET: Duration = Duration::from_secs(3);

pub struct Extremes;

struct Planted {
    rotation: u64,
    value: f64,
}

impl Check for Extremes {
    fn name(&self) -> &'static str {
        "extremes"
    }

    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        let (rounds, since) = (
            first_varied(calls.workload())
                .map(rounds)
                .unwrap_or_default(),
            Instant::now(),
        );
        for (done, data) in rounds.iter().enumerate() {
            if done >= FEWEST_EXTREMES && since.elapsed() > BUDGET {
                break;
            }
            calls.run(data)?;
        }
        Ok(())
    }
}

impl Data for Planted {
    fn name(&self) -> &'static str {
        "extremes"
    }

    fn description(&self) -> String {
        "plain data with extremes planted at the ends of rows and at tile edges".to_owned()
    }

    fn distribution(&self, input: &Operand, is_varied: bool) -> Option<Distribution> {
        match input.fill {
            // A flat background, against which a value from the range stands out.
            Some(Fill::Uniform(low, high)) if is_varied => {
                let flat = 0f64.clamp(low, high);
                Some(Distribution::Uniform {
                    low: flat,
                    high: flat,
                })
            }
            _ => Integers.distribution(input, is_varied),
        }
    }

    fn alter(&self, input: &Operand, is_varied: bool, library: &Library) -> Answered<bool> {
        if !is_varied {
            return Ok(false);
        }
        let (columns, value) = (
            edge_columns(input.row_length()),
            within(input.fill, self.value),
        );
        library.plant(input, input.rows(), &columns, self.rotation, value)?;
        Ok(true)
    }

    fn leeway(&self) -> Leeway {
        Leeway {
            amplitude: Some(EXTREME),
            ..Integers.leeway()
        }
    }

    fn hint(&self, symptoms: Symptoms) -> Option<&'static str> {
        match symptoms.has_nans {
            true => Some(
                "Something overflowed or underflowed: subtract the row's true maximum before exp.",
            ),
            false => Integers.hint(symptoms),
        }
    }

    fn cause(&self, symptoms: Symptoms) -> Option<Cause> {
        (!symptoms.has_nans).then_some(Cause::Tail)
    }

    fn guide(&self, _: Symptoms) -> Option<Guide> {
        Some(Guide::new("reasoning-numeric-faults", "Large logits"))
    }
}

/// The nearest to `extreme` that an input's range allows, and whole if it can be.
fn within(fill: Option<Fill>, extreme: f64) -> f64 {
    let Some(Fill::Uniform(low, high)) = fill else {
        return extreme;
    };
    let end = extreme.clamp(low, high);
    Some(end.trunc())
        .filter(|whole| *whole != 0.0 && (low..=high).contains(whole))
        .unwrap_or(end)
}

/// Where extremes go, the likeliest to be dropped first.
fn edge_columns(length: u64) -> Vec<i64> {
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
fn rounds(tensor: &Operand) -> Vec<Planted> {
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
    let signs = |rotation| [EXTREME, -EXTREME].map(|value| Planted { rotation, value });
    rotations.into_iter().flat_map(signs).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dtype::Dtype;

    #[test]
    fn extremes_reach_every_edge_and_all_four_corners() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let dims = [7, 27]
                .map(|bits| random.u64(..1 << random.clone().u32(1..bits)) + 1)
                .to_vec();
            let (rows, length) = (dims[0], dims[1]);
            let tensor = Operand::dense("", Dtype::Float32, dims);
            let columns = edge_columns(length);
            let mut planted = Vec::new();
            for Planted { rotation, .. } in rounds(&tensor) {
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
