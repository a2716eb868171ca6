//! A write into the guard zones round a tensor.

use super::interface::{Call, Check};
use crate::judge::protocol::{Failure, Guide, Step};

pub struct StrayWrites;

impl Check for StrayWrites {
    fn name(&self) -> &'static str {
        "stray_writes"
    }

    fn only_inspects(&self) -> bool {
        true
    }

    fn inspect(&self, call: &mut Call) -> Step<Option<Failure>> {
        let bytes = call.result.stray_offset;
        Ok(call.tensor(call.result.stray_tensor).map(|tensor| {
            let index = (8 * bytes).div_euclid(tensor.dtype.bits() as i64);
            let side = if bytes < 0 {
                "before the start"
            } else {
                "past the end"
            };
            let (name, count) = (&tensor.name, tensor.count());
            let summary = format!("it wrote {side} of {name}, at element {index} of {count}");
            Failure {
                guide: Some(Guide::new(
                    "reasoning-memory-faults",
                    "Reads and writes out of bounds",
                )),
                ..Failure::about(tensor, summary, Some("Guard every store by the true size."))
            }
        }))
    }
}
