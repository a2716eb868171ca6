//! The calls at one workload: fresh inputs, a call of each side, the reference, and every check.
//!
//! A timed call is checked like any other, so a kernel gains nothing by telling them apart.

use super::checklist::Checklist;
use crate::judge::checks::{Call, Calls, STREAM_REMEDY};
use crate::judge::loader::{CallResult, Launch, Manner, Stream};
use crate::judge::protocol::{Cause, Ending, Event, Failure, Fault, Guide, Role, Step};
use crate::judge::trial::{Data, Delivery, Domain, Drawing, Expected};
use crate::problem::Workload;
use crate::text;

/// As floats: NaN, a huge number and a huge negative one. A maximum into an uncleared output
/// survives any one of them.
const POISONS: [u8; 3] = [0xff, 0x7b, 0xfb];
/// A call that starts no device work still has a ratio.
const LEAST_TIME_US: f64 = 0.001;

pub struct Trials<'a> {
    pub expected: Expected<'a>,
    checklist: &'a Checklist<'a>,
    /// The candidate, then the baseline.
    pub sides: [Side; 2],
    /// What replays the candidate's graph, and the scalars that it holds.
    graph: Option<(Launch, Vec<u64>)>,
}

#[derive(Default)]
pub struct Side {
    launch: Option<Launch>,
    /// What may explain wrong outputs.
    doubt: Option<String>,
    pub calls: usize,
    pub tolerance_used: f64,
    pub launched: Vec<String>,
    /// Whether interpreted code returned its outputs, as against writing those that it was given.
    pub returns_outputs: bool,
}

impl Calls for Trials<'_> {
    fn run(&mut self, data: &dyn Data) -> Step<()> {
        let drawing = self.draw(data)?;
        self.checklist.note(drawing);
        self.call_each(drawing, data, &[Role::Candidate]).map(drop)
    }

    fn capture(&mut self, warm_up: &dyn Data) -> Step<()> {
        self.draw_and_call(warm_up, &[Role::Candidate])?;
        let (stage, scalars) = (self.expected.stage, self.expected.inputs.scalars.clone());
        let (launch, manner) = self.way_to_call(Role::Candidate, Delivery::InOrder);
        stage.enter(Role::Candidate);
        let if_it_ends = self
            .checklist
            .passed(Some("the process ended during a capture"));
        stage.reporter.send(&Event::Capturing(if_it_ends));
        match stage.library.capture(launch, &scalars, manner) {
            Ok(replay) => self.graph = Some((replay, scalars)),
            Err(Fault::Code(complaint)) if complaint.cause == Some(Cause::Stream) => {
                let failure = Failure {
                    summary: "it started work on a side stream that never joins".to_owned(),
                    hint: Some(STREAM_REMEDY.to_owned()),
                    cause: complaint.cause,
                    ..Failure::default()
                };
                let failure = self.placed(failure, Role::Candidate, "a stream under capture");
                return Err(Ending::Wrong(Role::Candidate, failure));
            }
            Err(Fault::Code(complaint)) => {
                let (shape, why) = (&stage.workload().shape, complaint.to_string());
                let why = format!(
                    "it cannot be captured at {shape}: {}",
                    text::clip(&why, 300)
                );
                return Err(Ending::Passed(self.checklist.passed(Some(&why))));
            }
            Err(fault) => return Err(fault.into()),
        }
        Ok(())
    }

    fn workload(&self) -> &Workload {
        self.expected.stage.workload()
    }
}

impl<'a> Trials<'a> {
    pub fn new(expected: Expected<'a>, checklist: &'a Checklist<'a>) -> Self {
        Self {
            expected,
            checklist,
            sides: Default::default(),
            graph: None,
        }
    }

    pub fn add(&mut self, role: Role, (launch, doubt): (Launch, Option<String>)) {
        let own = &mut self.sides[side(role)];
        (own.launch, own.doubt) = (Some(launch), doubt);
    }

    /// Calls each side on one draw of `data`, and returns their times; none if the workload has no
    /// such data.
    pub fn draw_and_call(&mut self, data: &dyn Data, roles: &[Role]) -> Step<Vec<CallResult>> {
        let drawing = self.draw(data)?;
        self.call_each(drawing, data, roles)
    }

    fn draw(&mut self, data: &dyn Data) -> Step<Drawing> {
        let drawing = self.expected.draw(data)?;
        Ok(match &self.graph {
            // A graph cannot follow a scalar that the reference draws anew.
            Some((_, scalars)) if *scalars != self.expected.inputs.scalars => Drawing::Absent,
            _ => drawing,
        })
    }

    fn call_each(
        &mut self,
        drawing: Drawing,
        data: &dyn Data,
        roles: &[Role],
    ) -> Step<Vec<CallResult>> {
        let (stage, mut times) = (self.expected.stage, Vec::new());
        if drawing < Drawing::Drawn {
            return Ok(times);
        }
        for &role in roles {
            let (mut result, tuned) = self.call(data, role)?;
            result.time_us = result.time_us.max(LEAST_TIME_US);
            times.push(result);
            // The reference runs only now, so that a side which is called first cannot find its answer.
            if drawing == Drawing::Drawn && times.len() == 1 {
                self.expected.compute(data)?;
                stage.enter(role);
            }
            if role == Role::Baseline && !stage.plan.baseline_computes {
                continue;
            }
            let Some(mut failure) = self.inspect(result, role, data)? else {
                continue;
            };
            let is_in_place = |name: &str| {
                let mut tensors = stage.workload().tensors();
                tensors.any(|own| own.name == name && own.is_input && own.is_written)
            };
            if tuned && failure.mismatches > 0 && is_in_place(&failure.tensor) {
                // A baseline is there for its speed, which this does not change.
                if role == Role::Baseline {
                    continue;
                }
                failure.cause = None;
                failure.guide = Some(Guide::new(
                    "reasoning-pytorch-faults",
                    "An autotuner that spoils a tensor",
                ));
                failure.hint = Some(format!(
                    "Each of the autotuner's trials changed {} again, as they will at every new shape in use: \
                     name that argument in `triton.autotune`'s `restore_value`.",
                    failure.tensor
                ));
            } else if tuned && failure.mismatches > 0 {
                failure.add_hint(
                    "An autotuner ran in this call: if the kernel adds to its output, name that in `reset_to_zero`.",
                );
            }
            let failure = self.placed(failure, role, &data.description());
            return Err(Ending::Wrong(role, failure));
        }
        let mut checks = self.checklist.checks.iter();
        checks.try_for_each(|check| check.after_draw(&self.expected, data))?;
        Ok(times)
    }

    /// The wall time of a call, when this many run back to back on the present draw.
    pub fn repeat(&mut self, role: Role, count: u64) -> Step<f64> {
        let (stage, (launch, manner)) =
            (self.expected.stage, self.way_to_call(role, Delivery::Timed));
        stage.enter(role);
        let scalars = &self.expected.inputs.scalars;
        Ok(stage.library.repeat(role, launch, scalars, manner, count)?)
    }

    /// Also returns whether an autotuner ran during the call.
    fn call(&mut self, data: &dyn Data, role: Role) -> Step<(CallResult, bool)> {
        let (launch, manner) = self.way_to_call(role, data.delivery());
        let (library, own) = (self.expected.stage.library, &mut self.sides[side(role)]);
        self.expected.stage.enter(role);
        own.calls += 1;
        let called = library.call(launch, &self.expected.inputs.scalars, manner);
        let ((result, launched), debrief) = library.debrief(role, launch, called)?;
        own.returns_outputs = debrief.returns_outputs;
        for symbol in launched {
            if data.domain() == Domain::Usual && own.calls > 1 && !own.launched.contains(&symbol) {
                own.launched.push(symbol);
            }
        }
        Ok((result, debrief.tuned))
    }

    fn way_to_call(&self, role: Role, delivery: Delivery) -> (Launch, Manner) {
        let own = &self.sides[side(role)];
        let launch = match delivery {
            Delivery::Replayed => self.graph.as_ref().map(|(replay, _)| *replay),
            _ => own.launch,
        };
        let manner = Manner {
            stream: match (delivery, role) {
                (Delivery::Timed, Role::Baseline) => Stream::Baseline,
                (Delivery::Timed, _) => Stream::Candidate,
                _ => Stream::NonBlocking,
            },
            poison: POISONS[own.calls % POISONS.len()],
            moves: delivery != Delivery::Replayed,
        };
        (launch.expect("code is loaded before it is called"), manner)
    }

    fn inspect(
        &mut self,
        result: CallResult,
        role: Role,
        data: &dyn Data,
    ) -> Step<Option<Failure>> {
        let mut call = Call {
            role,
            number: self.sides[side(role)].calls,
            data,
            result,
            expected: &mut self.expected,
            tolerance_used: &mut self.sides[side(role)].tolerance_used,
        };
        for check in &self.checklist.checks {
            if let Some(failure) = check.inspect(&mut call)? {
                // On ordinary calls it is the inspection that found it, and otherwise the data.
                let is_ordinary =
                    data.domain() == Domain::Usual && data.delivery() == Delivery::Timed;
                let finder = self.checklist.current().filter(|_| !is_ordinary);
                let check = finder.unwrap_or(check.name()).to_owned();
                return Ok(Some(Failure { check, ..failure }));
            }
        }
        Ok(None)
    }

    fn placed(&self, mut failure: Failure, role: Role, data: &str) -> Box<Failure> {
        let own = &self.sides[side(role)];
        if let Some(doubt) = own.doubt.as_ref().filter(|_| own.calls == 1) {
            failure.add_hint(doubt);
        }
        let wrong = self
            .workload()
            .tensors()
            .find(|own| own.name == failure.tensor);
        if let Some(of) = wrong
            .filter(|own| own.is_written)
            .and_then(|own| own.gradient_of.as_ref())
        {
            failure.summary = format!("the gradient of {of} is wrong: {}", failure.summary);
        }
        if failure.check.is_empty() {
            failure.check = self.checklist.current().unwrap_or_default().to_owned();
        }
        Box::new(Failure {
            shape: self.workload().shape.clone(),
            call: own.calls,
            data: data.to_owned(),
            ..failure
        })
    }
}

fn side(role: Role) -> usize {
    usize::from(role == Role::Baseline)
}
