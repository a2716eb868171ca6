//! What a check can do, and what it is given to do it with.

use crate::judge::loader::CallResult;
use crate::judge::protocol::{Failure, Role, Step};
use crate::judge::trial::{Data, Expected};
use crate::problem::{Operand, Workload};

/// Odd values go to at most this many inputs in turn.
const MOST_VARIED: usize = 3;

/// One value serves all the workloads of a verdict.
pub trait Check {
    /// As the reply lists it.
    fn name(&self) -> &'static str;

    /// Whether it makes no calls of its own, and so has run whenever another has.
    fn only_inspects(&self) -> bool {
        false
    }

    /// Calls the candidate on data of its own choosing, once for each workload and before the timing.
    fn exercise(&self, _calls: &mut dyn Calls) -> Step<()> {
        Ok(())
    }

    /// The same after every workload has been timed, for what may leave the process unfit for more.
    fn exercise_last(&self, _calls: &mut dyn Calls) -> Step<()> {
        Ok(())
    }

    /// Looks at each call, timed ones and the baseline's included.
    fn inspect(&self, _call: &mut Call) -> Step<Option<Failure>> {
        Ok(None)
    }

    /// Follows each draw on which nothing failed. It may overwrite what the calls wrote.
    fn after_draw(&self, _expected: &Expected, _data: &dyn Data) -> Step<()> {
        Ok(())
    }

    /// At the end: why passing proves nothing about this problem, if it does not.
    fn objection(&self, _workload: &Workload) -> Option<String> {
        None
    }
}

pub trait Calls {
    /// Draws the data, calls the candidate, and has every check inspect the call. It does nothing
    /// for data that the workload cannot have.
    fn run(&mut self, data: &dyn Data) -> Step<()>;

    /// Captures a call in a CUDA graph, for data that is `Replayed`. If it cannot be captured, the
    /// run ends as passed. A call on `warm_up` comes first, and does not count as the check's own.
    fn capture(&mut self, warm_up: &dyn Data) -> Step<()>;

    fn workload(&self) -> &Workload;

    /// The places of the first few inputs that may hold any value.
    fn free_inputs(&self) -> Vec<usize> {
        let free = self.workload().tensors().filter(|input| input.is_free());
        free.map(|input| input.place).take(MOST_VARIED).collect()
    }
}

/// A call that has just been made. The reference has run on the same inputs.
pub struct Call<'a, 'b> {
    pub role: Role,
    /// Among this side's calls at this workload, from 1.
    pub number: usize,
    pub data: &'a dyn Data,
    pub result: CallResult,
    pub expected: &'a mut Expected<'b>,
    /// The largest share of its tolerance that any error of this side has taken.
    pub tolerance_used: &'a mut f64,
}

impl Call<'_, '_> {
    /// The tensor that the judge's library means by a number, which is -1 for none.
    pub fn tensor(&self, number: i32) -> Option<&Operand> {
        self.expected
            .stage
            .workload()
            .tensors()
            .nth(usize::try_from(number).ok()?)
    }
}
