//! Every element of every output, against the reference.

use super::interface::{Call, Check};
use crate::judge::loader::Comparison;
use crate::judge::protocol::{Ending, Failure, Guide, Part, Role, Step};
use crate::judge::trial::{Domain, REFERENCE_ERRORS, mismatch};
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
    let failure = compare(call)?;
    if failure.is_none() || call.expected.calibration.is_none() {
        return Ok(failure);
    }
    let is_usual = call.data.domain() == Domain::Usual;
    let is_accurate = call.expected.calibrate(call.data)?;
    if !is_accurate && !is_usual {
        return Ok(None);
    }
    let chooses = call.expected.operations.is_some_and(|own| own.chooses);
    if chooses && !call.expected.reconsider()? && !is_usual {
        return Ok(None);
    }
    let Some(mut failure) = compare(call)? else {
        return Ok(None);
    };
    if let Some(caveat) = (call.expected.calibration.as_ref()).and_then(|own| own.caveat()) {
        if !is_accurate && exact_result_fares_alike(call, &failure, chooses)? {
            return Err(undecidable(call, &failure, &caveat));
        }
        failure.add_hint(&format!("Note that {caveat}."));
    }
    if chooses {
        failure.add_hint(MANY_ANSWERS);
    }
    Ok(Some(failure))
}

/// Whether the reference's FP64 result, as a kernel's output, would miss about as often and as far.
/// The failure then says nothing about the kernel. This overwrites the kernel's outputs.
fn exact_result_fares_alike(call: &mut Call, failure: &Failure, chooses: bool) -> Step<bool> {
    // A reference that misses its own result is random or keeps state, which the verdict will say.
    let is_reference = match &call.expected.stage.plan.baseline {
        Part::Script(own) => own.is_reference && !own.is_compiled,
        Part::Library(_) => false,
    };
    if failure.mismatches == 0 || (call.role == Role::Baseline && is_reference) {
        return Ok(false);
    }
    let misses = |call: &Call| -> Step<Comparison> {
        let mut bounds = call.expected.bounds(call.data).into_iter();
        let own = bounds.find(|own| own.tensor.name == failure.tensor);
        let own = own.expect("a failure names an output");
        Ok((call.expected.stage.library).compare(own.tensor, &own.tolerance)?)
    };
    let kernel = misses(call)?;
    call.expected.answer_exactly()?;
    if chooses {
        call.expected.reconsider()?;
    }
    let exact = misses(call)?;
    Ok(kernel.unwritten + kernel.nans == 0
        && kernel.mismatches as f64 <= REFERENCE_ERRORS * exact.mismatches as f64
        && kernel.sum_of_squares_used.sqrt() <= REFERENCE_ERRORS * exact.sum_of_squares_used.sqrt())
}

fn undecidable(call: &Call, failure: &Failure, caveat: &str) -> Ending {
    let without_tf32 = match call.expected.operations.is_some_and(|own| own.allows_tf32) {
        true => {
            "turn TF32 off in both the reference and the kernel (`torch.backends.cudnn.allow_tf32 = False` for convolutions), "
        }
        false => "",
    };
    Ending::InvalidProblem(format!(
        "its reference is too inaccurate to judge by: at {}, the {} differs from it in {} of {} elements of {}, and \
         the exact result differs about as much. Note that {caveat}. To get a verdict, {without_tf32}judge a smaller \
         part of it, or define `check(inputs, outputs)` beside it",
        call.expected.stage.workload().shape,
        if call.role == Role::Baseline {
            "baseline"
        } else {
            "kernel"
        },
        failure.mismatches,
        failure.elements,
        failure.tensor
    ))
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
