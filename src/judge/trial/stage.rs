//! What every part of a workload's trials works with.

use crate::judge::loader::Library;
use crate::judge::protocol::{Event, Plan, Reporter, Role};
use crate::problem::Workload;

#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub library: &'a Library,
    pub plan: &'a Plan,
    pub reporter: &'a Reporter,
    /// Which of the plan's workloads this is.
    pub index: usize,
}

impl<'a> Stage<'a> {
    pub fn workload(&self) -> &'a Workload {
        &self.plan.workloads[self.index]
    }

    /// Tells the server whose code runs from here on, should the loader die.
    pub fn enter(&self, role: Role) {
        self.reporter.send(&Event::Entering {
            role,
            workload: self.index,
        });
    }
}
