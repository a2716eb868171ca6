//! Every element of every output, against the reference.

use super::interface::{Call, Check};
use crate::judge::protocol::{Failure, Step};
use crate::judge::trial::{Domain, mismatch};

pub struct Values;

impl Check for Values {
    /// Values that miss get a second look, after the reference's own error on this very draw has
    /// been measured.
    fn inspect(&self, call: &mut Call) -> Step<Option<Failure>> {
        let failure = compare(call)?;
        if failure.is_none() || call.expected.calibration.is_none() {
            return Ok(failure);
        }
        let is_meaningful = call.expected.calibrate(call.data)?;
        call.expected.stage.enter(call.role);
        if !is_meaningful && call.data.domain() != Domain::Usual {
            return Ok(None);
        }
        let caveat = call
            .expected
            .calibration
            .as_ref()
            .and_then(|own| own.caveat());
        Ok(compare(call)?.map(|mut failure| {
            failure.hint = match (failure.hint, caveat) {
                (Some(hint), Some(caveat)) => Some(format!("{hint} Note that {caveat}.")),
                (hint, caveat) => hint.or(caveat),
            };
            failure
        }))
    }
}

fn compare(call: &mut Call) -> Step<Option<Failure>> {
    for bounds in call.expected.bounds(call.data) {
        let tensor = bounds.tensor;
        let found = call
            .expected
            .stage
            .library
            .compare(tensor, &bounds.tolerance)?;
        if found.mismatches > 0 {
            return Ok(Some(mismatch::explain(tensor, &found, call.data)));
        }
        let rms_used = (found.sum_of_squares_used / tensor.count() as f64).sqrt();
        if let Some(most) = bounds.most_rms_used.filter(|most| rms_used > *most) {
            let summary = format!(
                "the errors of {} are each within tolerance but large throughout: their root mean square is \
                 {rms_used:.2} of it, and rounding stays under {most}",
                tensor.name
            );
            let hint =
                "Look for a slightly wrong scale, or for intermediate values in a narrow type.";
            return Ok(Some(Failure::about(tensor, summary, Some(hint))));
        }
        *call.tolerance_used = call.tolerance_used.max(found.most_used);
    }
    Ok(None)
}
