//! What a kernel is held to. Each file is one check, or one kind of data to call the kernel on, and
//! exists for a fault that the others can miss.

mod changed_inputs;
mod extremes;
mod integers;
mod interface;
mod random;
mod shifted;
mod shortcuts;
mod signs;
mod small;
mod stray_writes;
mod values;
mod variants;

pub use self::interface::{Call, Calls, Check};

use super::protocol::Plan;

/// In the order in which they run. Of two that would find a fault, the one that explains it better
/// comes first.
pub fn all(plan: &Plan) -> Vec<Box<dyn Check>> {
    vec![
        Box::new(stray_writes::StrayWrites),
        Box::new(changed_inputs::ChangedInputs),
        Box::new(values::Values),
        Box::new(random::RandomCalls),
        Box::new(signs::Signs),
        Box::new(variants::Variants),
        Box::new(integers::Integers),
        Box::new(extremes::Extremes),
        Box::new(shifted::Shifted),
        Box::new(small::Small),
        Box::new(shortcuts::Shortcuts::new(&plan.workloads[0])),
    ]
}
