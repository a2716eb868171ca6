//! What a kernel is held to. Each file is one check, or one kind of data to call the kernel on, and
//! exists for a fault that the others can miss.

mod changed_inputs;
mod extremes;
mod graphs;
mod integers;
mod interface;
mod masked;
mod offset;
mod outliers;
mod peaked;
mod random;
mod shifted;
mod shortcuts;
mod signs;
mod small;
mod stated_tolerance;
mod stray_writes;
mod streams;
mod values;
mod variants;
mod zeros;

pub use self::interface::{Call, Calls, Check};
pub use self::streams::REMEDY as STREAM_REMEDY;

use super::protocol::Plan;

/// In the order in which they run. Of two that would find a fault, the one that explains it better
/// comes first.
pub fn all(plan: &Plan) -> Vec<Box<dyn Check>> {
    let mut all: Vec<Box<dyn Check>> = vec![
        Box::new(stray_writes::StrayWrites),
        Box::new(changed_inputs::ChangedInputs),
        Box::new(values::Values),
        Box::new(random::RandomCalls),
        Box::new(streams::Streams),
        Box::new(signs::Signs),
        Box::new(variants::Variants),
        Box::new(integers::Integers),
        Box::new(extremes::Extremes),
        Box::new(shifted::Shifted),
        Box::new(small::Small),
        Box::new(zeros::Zeros),
        Box::new(masked::Masked),
        Box::new(peaked::Peaked),
        Box::new(outliers::Outliers),
        Box::new(offset::Offset),
        Box::new(graphs::Graphs),
        Box::new(shortcuts::Shortcuts::new(&plan.workloads[0])),
    ];
    if plan.workloads.iter().any(|own| own.tolerance.is_some()) {
        all.push(Box::<stated_tolerance::StatedTolerance>::default());
    }
    all
}
