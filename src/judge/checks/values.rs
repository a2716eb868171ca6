//! Every element of every output, against the reference.

use super::interface::{Call, Check};
use crate::judge::protocol::{Ending, Failure, Guide, Part, Step};
use crate::judge::trial::{Domain, mismatch};
use crate::problem::{Operand, Origin};

pub struct Values;

const MANY_ANSWERS: &str = "If the operator has several right answers and this is one of them, \
    give the reference a `check(inputs, outputs)`.";

impl Check for Values {
    fn name(&self) -> &'static str {
        "values"
    }

    fn only_inspects(&self) -> bool {
        true
    }

    fn inspect(&self, call: &mut Call) -> Step<Option<Failure>> {
        match call.expected.has_check {
            true => ask_the_reference(call),
            false => compare_with_care(call),
        }
    }
}

fn ask_the_reference(call: &Call) -> Step<Option<Failure>> {
    let Some(objection) = call.expected.objection(false)? else {
        return Ok(None);
    };
    match call.expected.objection(true)? {
        None => Ok(Some(Failure {
            summary: format!("the reference's `check` {objection}"),
            ..Failure::default()
        })),
        Some(_) if call.data.domain() == Domain::Unknown => Ok(None),
        Some(own) => Err(Ending::InvalidProblem(format!(
            "on the reference's own outputs, its `check` {own}"
        ))),
    }
}

/// Values that miss get a second look, after the reference's own error on this very draw has been
/// measured, and its choices between values that nearly tie have been weighed against the kernel's.
fn compare_with_care(call: &mut Call) -> Step<Option<Failure>> {
    call.expected.restore()?;
    let mut failure = compare(call)?;
    if failure.is_none() || call.expected.calibration.is_none() {
        return Ok(failure);
    }
    let is_usual = call.data.domain() == Domain::Usual;
    if !call.expected.calibrate(call.data)? && !is_usual {
        return Ok(None);
    }
    let chooses = call.expected.operations.is_some_and(|own| own.chooses);
    if chooses && !call.expected.reconsider()? && !is_usual {
        return Ok(None);
    }
    failure = compare(call)?;
    let caveat = (call.expected.calibration.as_ref()).and_then(|own| own.caveat());
    Ok(failure.map(|mut failure| {
        if let Some(caveat) = caveat {
            failure.add_hint(&format!("Note that {caveat}."));
        }
        if chooses {
            failure.add_hint(MANY_ANSWERS);
        }
        failure
    }))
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
            return Ok(Some(guided(
                mismatch::explain(tensor, &found, call.data),
                tensor,
                call,
            )));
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
            let failure = Failure {
                guide: Some(Guide::new("skill-floating-point-accuracy", "Symptoms")),
                ..Failure::about(tensor, summary, Some(hint))
            };
            return Ok(Some(guided(failure, tensor, call)));
        }
        *call.tolerance_used = call.tolerance_used.max(found.most_used);
    }
    Ok(None)
}

/// Ordinary data points to no fault of its own, so the problem and the call suggest the likeliest.
fn guided(failure: Failure, wrong: &Operand, call: &Call) -> Failure {
    if failure.cause.is_some() || call.data.domain() != Domain::Usual {
        return failure;
    }
    let stage = call.expected.stage;
    let any_input = |is: fn(&Operand) -> bool| {
        stage
            .workload()
            .tensors()
            .any(|own| own.is_input && is(own))
    };
    // Compiled code is given dense copies.
    let gets_strides =
        matches!(stage.plan.candidate, Part::Script(_)) && any_input(|own| !own.is_dense());
    let picks = !wrong.is_float() && call.expected.operations.is_some_and(|own| own.chooses);
    let guide = if wrong.gradient_of.is_some() {
        Some(Guide::new("reasoning-pytorch-faults", "Wrong gradients"))
    } else if gets_strides && call.number == 1 {
        Some(Guide::new("reasoning-pytorch-faults", "Strides"))
    } else if failure.guide.is_some() {
        failure.guide
    } else if picks {
        Some(Guide::new("reasoning-ties-and-rounding", "Ties"))
    } else if call.number > 1 {
        Some(Guide::new(
            "reasoning-stream-faults",
            "State kept between calls",
        ))
    } else {
        any_input(|own| matches!(own.origin, Some(Origin::Fixed)))
            .then(|| Guide::new("reasoning-pytorch-faults", "Ignored parameters"))
    };
    Failure { guide, ..failure }
}
