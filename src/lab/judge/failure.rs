//! Says what was wrong with an output in the terms that lead to the bug: where, how many, and
//! in what pattern.

use serde::{Deserialize, Serialize};

use super::harness::Comparison;
use super::rounds::Data;
use crate::lab::problem::Tensor;

/// Errors within this share of the value, and this many tolerances, look like lost precision rather
/// than a wrong index.
const SMALL_ERRORS: (f64, f64) = (0.05, 1000.0);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Failure {
    pub summary: String,
    pub shape: String,
    /// The data that showed it, and which call of this workload it was, from 1.
    pub data: String,
    pub call: usize,
    pub tensor: String,
    pub mismatches: u64,
    pub elements: u64,
    /// The first wrong element. Its values are text, since JSON has no NaN.
    pub first: Option<String>,
    pub expected: Option<String>,
    pub actual: Option<String>,
    pub pattern: Option<String>,
    pub hint: Option<String>,
}

impl Failure {
    pub fn of_values(tensor: &Tensor, found: &Comparison, data: Data) -> Self {
        let (wrong, first) = (found.mismatches, tensor.element(found.first_index as u64));
        let (expected, actual) = (number(found.first_expected), number(found.first_actual));
        let state = match wrong {
            _ if found.unwritten == wrong => "never written",
            _ if found.unwritten + found.nans == wrong => "NaN or infinite",
            _ if found.zeros == wrong => "zero",
            _ => "wrong",
        };
        let values = match (found.unwritten == wrong, tensor.dtype.format()) {
            (true, _) => format!("should be {expected}"),
            (false, None) => format!("is {actual}, expected {expected}"),
            (false, Some(_)) => format!(
                "is {actual}, expected {expected} within {:.2e}",
                found.first_allowed
            ),
        };
        let pattern = pattern(tensor, found);
        let place = pattern
            .as_ref()
            .map(|pattern| format!(", {pattern}"))
            .unwrap_or_default();
        let mut failure = Self::about(
            tensor,
            format!(
                "{wrong} of {} elements of {} are {state}{place} (first: {first} {values})",
                tensor.count(),
                tensor.name
            ),
        );
        (failure.mismatches, failure.pattern, failure.hint) =
            (wrong as u64, pattern, hint(tensor, found, data));
        (failure.first, failure.expected, failure.actual) =
            (Some(first), Some(expected), Some(actual));
        failure
    }

    pub fn of_bias(tensor: &Tensor, rms_used: f64, most: f64) -> Self {
        let summary = format!(
            "the errors of {} are each within tolerance but large throughout: their root mean square is \
             {rms_used:.2} of it, and rounding stays under {most}",
            tensor.name
        );
        let hint = "Look for a slightly wrong scale, or for intermediate values in a narrow type.";
        Self {
            hint: Some(hint.to_owned()),
            ..Self::about(tensor, summary)
        }
    }

    /// `offset` is in bytes from the tensor's start.
    pub fn of_stray_write(tensor: &Tensor, offset: i64) -> Self {
        let index = offset.div_euclid(tensor.dtype.bytes() as i64);
        let side = if offset < 0 {
            "before the start"
        } else {
            "past the end"
        };
        let summary = format!(
            "it wrote {side} of {}, at element {index} of {}",
            tensor.name,
            tensor.count()
        );
        Self {
            hint: Some("Guard every store by the true size.".to_owned()),
            ..Self::about(tensor, summary)
        }
    }

    pub fn of_changed_input(tensor: &Tensor, index: i64) -> Self {
        let first = tensor.element(index as u64);
        let summary = format!("it changed the input {}, first at {first}", tensor.name);
        let hint = "Inputs are read-only: allocate scratch memory of your own.";
        Self {
            first: Some(first),
            hint: Some(hint.to_owned()),
            ..Self::about(tensor, summary)
        }
    }

    fn about(tensor: &Tensor, summary: String) -> Self {
        Self {
            summary,
            tensor: tensor.name.clone(),
            elements: tensor.count(),
            ..Self::default()
        }
    }
}

/// The box that holds every mismatch, where it is smaller than the tensor.
fn pattern(tensor: &Tensor, found: &Comparison) -> Option<String> {
    let span = |noun: &str, first: i64, last: i64, size: u64| match (
        last - first + 1,
        last + 1 == size as i64,
    ) {
        (count, _) if count == size as i64 => None,
        (1, true) => Some(format!("the last {noun}")),
        (count, true) if first * 2 >= size as i64 => Some(format!("the last {count} {noun}s")),
        (_, true) => Some(format!("{noun} {first} onwards")),
        (1, false) => Some(format!("{noun} {first}")),
        _ => Some(format!("{noun}s {first} to {last}")),
    };
    // A box round nearly everything tells nothing.
    let boxed =
        (found.last_row - found.first_row + 1) * (found.last_column - found.first_column + 1);
    if boxed as f64 > 0.9 * tensor.count() as f64 {
        return None;
    }
    let column = if tensor.dims.len() > 1 {
        "column"
    } else {
        "element"
    };
    let rows = span("row", found.first_row, found.last_row, tensor.rows());
    match (
        span(
            column,
            found.first_column,
            found.last_column,
            tensor.row_length(),
        ),
        rows,
    ) {
        (Some(columns), Some(rows)) => Some(format!("all in {columns} of {rows}")),
        (Some(only), None) | (None, Some(only)) => Some(format!("all in {only}")),
        (None, None) => None,
    }
}

fn hint(tensor: &Tensor, found: &Comparison, data: Data) -> Option<String> {
    let tail = |first: i64, last: i64, size: u64| {
        let tile = 1i64 << first.trailing_zeros().min(10);
        let partial = first > 0 && tile >= 4 && last + 1 == size as i64 && last - first + 1 < tile;
        partial.then(|| format!("{first} is a multiple of {tile}: check the last partial tile."))
    };
    let by_place = tail(found.first_column, found.last_column, tensor.row_length())
        .or_else(|| tail(found.first_row, found.last_row, tensor.rows()));
    let small = (found.first_actual / found.first_expected - 1.0).abs() < SMALL_ERRORS.0
        && found.most_used < SMALL_ERRORS.1;
    let by_value = match data {
        _ if found.unwritten > 0 => {
            "Every element must be stored on every call: outputs start as garbage."
        }
        Data::Random if found.nans > 0 => {
            "Outputs and the memory round each tensor start as NaN: look for a sum into an uncleared output, or a read out of bounds."
        }
        Data::Random if tensor.dtype.format().is_some() && small => {
            "The errors are small: look for a narrower type than the problem's (TF32, a 16-bit accumulator), or a term or constant that is slightly off."
        }
        Data::Random => return by_place,
        Data::Extremes { .. } | Data::Shifted if found.nans > 0 => {
            "Something overflowed or underflowed: subtract the row's true maximum before exp."
        }
        Data::Integers | Data::Extremes { .. } => {
            "Random data passed, so an element is probably lost or counted twice at the end of a row or the edge of a tile."
        }
        Data::Shifted => "A maximum must start from minus infinity, not from 0.",
        Data::Signed | Data::Large if tensor.dtype.format().is_some() && small => {
            "The errors are small, and show once terms cancel: look for a narrower type than the reference's (TF32, a 16-bit accumulator)."
        }
        Data::Signed | Data::Large => {
            "The problem's own inputs passed: look for a case that they never reach, such as a negative or a saturating value."
        }
        Data::Variant(_) => {
            "It was right on plain data. The problem's description says what else the inputs may hold, and `prepare` in its reference makes each variant."
        }
        Data::Small => "Check the epsilon, and any absolute threshold.",
    };
    by_place.or(Some(by_value.to_owned()))
}

fn number(value: f64) -> String {
    match value.abs() {
        size if size.fract() == 0.0 && size < 1e18 => format!("{value}"),
        size if (1e-3..1e7).contains(&size) => format!("{}", value as f32),
        _ => format!("{value:.6e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::problem::Dtype;

    fn explain(found: &Comparison, data: Data) -> (String, String) {
        let tensor = Tensor {
            name: "y".into(),
            dtype: Dtype::Float32,
            dims: vec![300, 4099],
            fill: None,
            written: true,
        };
        let failure = Failure::of_values(&tensor, found, data);
        (failure.summary, failure.hint.unwrap_or_default())
    }

    #[test]
    fn a_dropped_tail_is_named() {
        let found = Comparison {
            mismatches: 900,
            unwritten: 900,
            first_index: 4096,
            first_expected: 1.5,
            last_row: 299,
            first_column: 4096,
            last_column: 4098,
            ..Comparison::default()
        };
        let (summary, hint) = explain(&found, Data::Random);
        assert_eq!(
            summary,
            "900 of 1229700 elements of y are never written, all in the last 3 columns (first: y[0,4096] should be 1.5)"
        );
        assert_eq!(
            hint,
            "4096 is a multiple of 1024: check the last partial tile."
        );
    }

    #[test]
    fn one_bad_row_is_named_with_its_values() {
        let found = Comparison {
            mismatches: 10,
            first_index: 7 * 4099,
            first_expected: 2.0,
            first_actual: 3.0,
            first_allowed: 0.25,
            first_row: 7,
            last_row: 7,
            last_column: 4098,
            ..Comparison::default()
        };
        let (summary, hint) = explain(&found, Data::Integers);
        assert!(
            summary.ends_with("all in row 7 (first: y[7,0] is 3, expected 2 within 2.50e-1)"),
            "{summary}"
        );
        assert!(hint.contains("lost or counted twice"));
    }
}
