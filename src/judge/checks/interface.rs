//! What a check can do, and what it is given to do it with.

use crate::judge::loader::CallResult;
use crate::judge::protocol::{Failure, Role, Step};
use crate::judge::trial::{Data, Expected};
use crate::problem::{Fill, Operand, Workload};

/// One value serves all the workloads of a verdict.
pub trait Check {
    /// Calls the candidate on data of its own choosing, once for each workload and before the timing.
    fn exercise(&self, _calls: &mut dyn Calls) -> Step<()> {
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

    /// The input that odd values go to. There is none where ties would have many right answers.
    fn varied_input(&self) -> Option<&Operand>;

    /// The same as `run`, but only if the judge, and not the reference, draws that input.
    fn run_generated(&mut self, data: &dyn Data) -> Step<()> {
        match self.varied_input().map(|input| input.fill) {
            None | Some(Some(Fill::Python { .. })) => Ok(()),
            Some(_) => self.run(data),
        }
    }
}

/// A call that has just been made. The reference has run on the same inputs.
pub struct Call<'a, 'b> {
    pub role: Role,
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
