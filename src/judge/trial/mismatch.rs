//! Says what was wrong with an output in the terms that lead to the bug: where, how many, and
//! in what pattern.

use super::data::{Data, Delivery, Symptoms};
use crate::dtype::Dtype;
use crate::judge::loader::Comparison;
use crate::judge::protocol::{Cause, Failure, Guide};
use crate::problem::Operand;

/// Errors within this share of the value, and this many tolerances, look like lost precision rather
/// than a wrong index.
const SMALL_ERRORS: (f64, f64) = (0.05, 1000.0);

pub fn explain(tensor: &Operand, found: &Comparison, data: &dyn Data) -> Failure {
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
    let (count, name) = (tensor.count(), &tensor.name);
    let summary = format!(
        "{wrong} of {count} elements of {name} are {state}{place} (first: {first} {values})"
    );
    let (hint, cause, guide) = advice(tensor, found, data);
    Failure {
        mismatches: wrong as u64,
        first: Some(first),
        expected: Some(expected),
        actual: Some(actual),
        pattern,
        cause,
        guide,
        ..Failure::about(tensor, summary, hint.as_deref())
    }
}

/// The box that holds every mismatch, where it is smaller than the tensor.
fn pattern(tensor: &Operand, found: &Comparison) -> Option<String> {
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

fn advice(
    tensor: &Operand,
    found: &Comparison,
    data: &dyn Data,
) -> (Option<String>, Option<Cause>, Option<Guide>) {
    let tail = |first: i64, last: i64, size: u64| {
        let tile = 1i64 << first.trailing_zeros().min(10);
        let partial = first > 0 && tile >= 4 && last + 1 == size as i64 && last - first + 1 < tile;
        partial.then(|| format!("{first} is a multiple of {tile}: check the last partial tile."))
    };
    let by_place = tail(found.first_column, found.last_column, tensor.row_length())
        .or_else(|| tail(found.first_row, found.last_row, tensor.rows()));
    let small = (found.first_actual / found.first_expected - 1.0).abs() < SMALL_ERRORS.0
        && found.most_used < SMALL_ERRORS.1;
    let symptoms = Symptoms {
        has_nans: found.nans > 0,
        is_whole: !tensor.is_float(),
        is_quantized: tensor.dtype.bits() <= 8 && tensor.dtype != Dtype::Bool,
        errors_are_small: small && tensor.is_float(),
    };
    let by_data = || {
        let (hint, cause) = (data.hint(symptoms), data.cause(symptoms));
        let guide = data.guide(symptoms).filter(|_| cause.is_none());
        (hint.map(str::to_owned), cause, guide)
    };
    match by_place {
        // The same data has passed in an ordinary call, so the place says nothing.
        _ if data.delivery() != Delivery::Timed => by_data(),
        Some(hint) => (Some(hint), Some(Cause::Tail), None),
        None if found.unwritten > 0 => {
            let hint = "Every element must be stored on every call: outputs start as garbage.";
            let guide = Guide::new("reasoning-memory-faults", "Unwritten outputs");
            (Some(hint.to_owned()), None, Some(guide))
        }
        None => by_data(),
    }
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
    use crate::judge::trial::data::Random;

    fn words(found: &Comparison) -> (String, String) {
        let failure = explain(
            &Operand::dense("y", Dtype::Float32, vec![300, 4099]),
            found,
            &Random,
        );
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
        let (summary, hint) = words(&found);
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
        let (summary, hint) = words(&found);
        assert!(
            summary.ends_with("all in row 7 (first: y[7,0] is 3, expected 2 within 2.50e-1)"),
            "{summary}"
        );
        assert_eq!(hint, "");
    }
}
