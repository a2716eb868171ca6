//! The calls at one workload: fresh inputs, a call of each side, the reference, and every check.
//!
//! A call that is only checked and one that is timed are the same call, so a kernel cannot tell
//! which it is in.

use std::time::{Duration, Instant};

use crate::hardware::monitor::Monitor;
use crate::judge::checks::{Call, Calls, Check};
use crate::judge::loader::{CallResult, Launch};
use crate::judge::protocol::{Ending, Failure, Measurement, Role, Step};
use crate::judge::statistics::{Estimate, FEWEST_ROUNDS, Round};
use crate::judge::trial::{Data, Domain, Expected, Random, first_varied};
use crate::problem::Operand;
use crate::text;

/// As floats: NaN, a huge number and a huge negative one. A maximum into an uncleared output
/// survives any one of them.
const POISONS: [u8; 3] = [0xff, 0x7b, 0xfb];
/// A call that starts no device work still has a ratio.
const LEAST_TIME_US: f64 = 0.001;
/// For a workload's timing: normally, and while the comparison still hangs in the balance.
const BUDGET: Duration = Duration::from_millis(200);
const UNDECIDED_BUDGET: Duration = Duration::from_millis(500);
const MOST_ROUNDS: usize = 250;

pub struct Trials<'a> {
    expected: Expected<'a>,
    checks: &'a [Box<dyn Check>],
    /// The candidate, then the baseline.
    sides: [Side; 2],
    warning: Option<String>,
}

#[derive(Default)]
struct Side {
    launch: Option<Launch>,
    calls: usize,
    tolerance_used: f64,
    launched: Vec<String>,
}

impl Calls for Trials<'_> {
    fn run(&mut self, data: &dyn Data) -> Step<()> {
        self.draw_and_call(data, &[Role::Candidate]).map(drop)
    }

    fn varied_input(&self) -> Option<&Operand> {
        first_varied(self.expected.stage.workload()).filter(|_| !self.expected.has_chosen_indices())
    }
}

impl<'a> Trials<'a> {
    pub fn new(expected: Expected<'a>, checks: &'a [Box<dyn Check>]) -> Self {
        Self {
            expected,
            checks,
            sides: Default::default(),
            warning: None,
        }
    }

    pub fn add(&mut self, role: Role, launch: Launch) {
        self.sides[side(role)].launch = Some(launch);
    }

    /// Calls each side on one draw of `data`, and returns their times; none if the workload has no
    /// such data.
    pub fn draw_and_call(&mut self, data: &dyn Data, roles: &[Role]) -> Step<Vec<f64>> {
        let (stage, mut times) = (self.expected.stage, Vec::new());
        if !self.expected.inputs.draw(data)? {
            return Ok(times);
        }
        for &role in roles {
            let (result, tuned) = self.call(data, role)?;
            times.push(result.time_us.max(LEAST_TIME_US));
            // The reference runs only now, so that a side which is called first cannot find its answer.
            if times.len() == 1 {
                self.expected.compute(data)?;
                stage.enter(role);
            }
            if role == Role::Baseline && !stage.plan.baseline_computes {
                continue;
            }
            let Some(failure) = self.inspect(result, role, data)? else {
                continue;
            };
            let call = self.sides[side(role)].calls;
            if tuned && call == 1 && failure.mismatches > 0 {
                self.warning = Some(format!(
                    "the {}'s first call was wrong, because the autotuner's trials each changed {}: name it in \
                     `restore_value` or `reset_to_zero`",
                    text::word(role),
                    failure.tensor
                ));
                continue;
            }
            let (shape, data) = (stage.workload().shape.clone(), data.description());
            return Err(Ending::Wrong(
                role,
                Box::new(Failure {
                    shape,
                    call,
                    data,
                    ..failure
                }),
            ));
        }
        (self.checks.iter()).try_for_each(|check| check.after_draw(&self.expected, data))?;
        Ok(times)
    }

    /// Times the two sides in turn, in both orders, until their ratio is known well enough.
    pub fn time(mut self, monitor: Option<&Monitor>) -> Step<Measurement> {
        let (mut rounds, mut clocks, mut other_processes) = (Vec::new(), None, None);
        let since = Instant::now();
        while rounds.len() < FEWEST_ROUNDS || needs_more(&rounds, since.elapsed()) {
            let one_way = self.draw_and_call(&Random, &[Role::Candidate, Role::Baseline])?;
            let other_way = self.draw_and_call(&Random, &[Role::Baseline, Role::Candidate])?;
            rounds.push(Round {
                candidate_us: [one_way[0], other_way[1]],
                baseline_us: [one_way[1], other_way[0]],
            });
            if let Some(monitor) = monitor.filter(|_| rounds.len() % 4 == 1) {
                monitor.sample(&mut clocks);
                other_processes = other_processes.max(monitor.other_processes());
            }
        }
        let ([candidate, baseline], calibration) = (self.sides, self.expected.calibration);
        Ok(Measurement {
            rounds,
            checked_calls: candidate.calls,
            tolerance_used: candidate.tolerance_used,
            launched: candidate.launched,
            baseline_launched: baseline.launched,
            clocks,
            other_processes,
            operations: self.expected.operations,
            reference_error: calibration.as_ref().and_then(|own| own.largest_error()),
            warning: self.warning.or(calibration.and_then(|own| own.caveat())),
        })
    }

    /// Also returns whether an autotuner ran during the call.
    fn call(&mut self, data: &dyn Data, role: Role) -> Step<(CallResult, bool)> {
        let (library, own) = (self.expected.stage.library, &mut self.sides[side(role)]);
        let launch = own.launch.expect("a side is added before it is called");
        self.expected.stage.enter(role);
        let poison = POISONS[own.calls % POISONS.len()];
        own.calls += 1;
        let called = library.call(launch, &self.expected.inputs.scalars, side(role), poison);
        let ((result, launched), debrief) = library.debrief(role, launch, called)?;
        for symbol in launched {
            if data.domain() == Domain::Usual && own.calls > 1 && !own.launched.contains(&symbol) {
                own.launched.push(symbol);
            }
        }
        Ok((result, debrief.tuned))
    }

    fn inspect(
        &mut self,
        result: CallResult,
        role: Role,
        data: &dyn Data,
    ) -> Step<Option<Failure>> {
        let (expected, tolerance_used) = (
            &mut self.expected,
            &mut self.sides[side(role)].tolerance_used,
        );
        let mut call = Call {
            role,
            data,
            result,
            expected,
            tolerance_used,
        };
        let found = self
            .checks
            .iter()
            .find_map(|check| check.inspect(&mut call).transpose());
        found.transpose()
    }
}

fn needs_more(rounds: &[Round], spent: Duration) -> bool {
    let estimate = Estimate::of(rounds);
    let budget = if estimate.is_undecided() {
        UNDECIDED_BUDGET
    } else {
        BUDGET
    };
    !estimate.is_tight() && spent <= budget && rounds.len() < MOST_ROUNDS
}

fn side(role: Role) -> usize {
    usize::from(role == Role::Baseline)
}
