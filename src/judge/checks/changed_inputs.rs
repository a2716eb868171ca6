//! A write to an input that is not declared in place.

use super::interface::{Call, Check};
use crate::judge::protocol::{Failure, Guide, Step};

pub struct ChangedInputs;

impl Check for ChangedInputs {
    fn name(&self) -> &'static str {
        "changed_inputs"
    }

    fn only_inspects(&self) -> bool {
        true
    }

    fn inspect(&self, call: &mut Call) -> Step<Option<Failure>> {
        let changed = call.tensor(call.result.changed_tensor);
        Ok(changed.filter(|tensor| !tensor.is_scratch).map(|tensor| {
            let first = tensor.element(call.result.changed_index as u64);
            let summary = format!("it changed the input {}, first at {first}", tensor.name);
            let hint = "Inputs are read-only: allocate scratch memory of your own.";
            Failure {
                first: Some(first),
                guide: Some(Guide::new("reasoning-memory-faults", "Changed inputs")),
                ..Failure::about(tensor, summary, Some(hint))
            }
        }))
    }
}
