//! The checks of one verdict, and how far each has got.

use std::cell::{Cell, RefCell};

use crate::judge::checks::{self, Check};
use crate::judge::protocol::{CheckReport, CheckStatus, Passed, Plan};
use crate::judge::trial::Drawing;

pub struct Checklist<'a> {
    plan: &'a Plan,
    pub checks: Vec<Box<dyn Check>>,
    /// The best that any draw of each check has come to.
    reached: RefCell<Vec<Drawing>>,
    /// Which check is making calls.
    current: Cell<Option<usize>>,
}

impl<'a> Checklist<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let checks = checks::all(plan);
        Self {
            plan,
            reached: RefCell::new(vec![Drawing::Absent; checks.len()]),
            checks,
            current: Cell::new(None),
        }
    }

    /// Gives each check its turn, until one ends the run.
    pub fn each<E>(&self, mut turn: impl FnMut(&dyn Check) -> Result<(), E>) -> Result<(), E> {
        for (at, check) in self.checks.iter().enumerate() {
            self.current.set(Some(at));
            turn(&**check)?;
        }
        self.current.set(None);
        Ok(())
    }

    /// The name of the check whose turn it is.
    pub fn current(&self) -> Option<&'static str> {
        self.current.get().map(|at| self.checks[at].name())
    }

    pub fn note(&self, drawing: Drawing) {
        if let Some(at) = self.current.get() {
            let reached = &mut self.reached.borrow_mut()[at];
            *reached = drawing.max(*reached);
        }
    }

    /// `obstacle` is why the check whose turn it is could not capture the call.
    pub fn passed(&self, obstacle: Option<&str>) -> Passed {
        let reached = self.reached.borrow();
        let report = |(at, check): (usize, &dyn Check)| {
            let why_not = match reached[at] {
                _ if obstacle.is_some() && self.current.get() == Some(at) => obstacle,
                _ if check.only_inspects() => None,
                Drawing::Absent => Some("the problem has no inputs of the kind that this needs"),
                Drawing::OutsideDomain => Some("the reference is not finite on such data"),
                Drawing::Drawn | Drawing::Computed => None,
            };
            let status = why_not.map_or(CheckStatus::Passed, |_| CheckStatus::Skipped);
            CheckReport::new(check.name(), status, why_not.map(str::to_owned))
        };
        let (all, first) = (
            self.checks.iter().map(|own| &**own),
            &self.plan.workloads[0],
        );
        Passed {
            objection: all.clone().find_map(|own| own.objection(first)),
            checks: all.enumerate().map(report).collect(),
            capturable: obstacle.is_none(),
        }
    }
}
