//! The first calls, on the data that the kernel will be timed on.

use super::interface::{Calls, Check};
use crate::judge::protocol::Step;
use crate::judge::trial::Random;

pub struct RandomCalls;

impl Check for RandomCalls {
    fn name(&self) -> &'static str {
        "random"
    }

    /// The second call is the first whose kernels are listed, and the first after any autotuning.
    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        calls.run(&Random).and_then(|()| calls.run(&Random))
    }
}
