//! One trial: fresh inputs, a call of each side, the reference, and every check.
//!
//! A call that is only checked and one that is timed are the same call, so a kernel cannot tell
//! which it is in.

use super::calibration::Calibration;
use super::channel::{Ending, Event, Measurement, Plan, Reporter, Role};
use super::failure::Failure;
use super::harness::{Call, Harness, Launch, Summary};
use super::host::Census;
use super::impostors::Impostors;
use super::inputs;
use super::rounds::Data;
use super::statistics::Round;
use super::tolerance::{FEWEST_FOR_RMS, Model, Tolerance};
use crate::hardware::monitor::Clocks;
use crate::lab::problem::{Tensor, Workload};

/// Goes on, or ends the whole run.
pub type Step<T> = Result<T, Ending>;

/// As floats: NaN, a huge number and a huge negative one. A maximum into an uncleared output
/// survives any one of them.
const POISONS: [u8; 3] = [0xff, 0x7b, 0xfb];
/// Enough values to know an output's usual scale to within a factor of two.
const SCALE_SAMPLES: u64 = 32;
/// A small output's first draws are each calibrated, since one may be accurate by luck.
const CALIBRATED_DRAWS: usize = 8;
/// A sum longer than this that PyTorch gets right is a tree, and a kernel's must be as good.
const LONGEST_CALIBRATED_SUM: f64 = (1 << 22) as f64;
/// A call that starts no device work still has a ratio.
const LEAST_TIME_US: f64 = 0.001;

pub struct Trials<'a> {
    pub workload: &'a Workload,
    index: usize,
    plan: &'a Plan,
    harness: &'a Harness,
    reference: Launch,
    preparer: Option<Launch>,
    reporter: &'a Reporter,
    impostors: &'a mut Impostors,
    outputs: Vec<Output>,
    /// Of the present draw.
    scalars: Vec<u64>,
    /// Both only for a reference in Python.
    calibration: Option<Calibration>,
    census: Option<Census>,
    warning: Option<String>,
    /// By side: the candidate, then the baseline.
    sides: [Side; 2],
}

struct Output {
    tensor: usize,
    model: Model,
    /// Of the expected values on random data: the sum of their squares, and their number.
    squares: (f64, u64),
    /// The mean of one earlier draw, as a kernel that ignores its input might return.
    typical: f64,
}

#[derive(Default)]
struct Side {
    calls: usize,
    tolerance_used: f64,
    launched: Vec<String>,
}

impl<'a> Trials<'a> {
    /// Learns the scale of a workload's outputs, and the error of its reference.
    pub fn prepare(
        plan: &'a Plan,
        index: usize,
        harness: &'a Harness,
        reference: Launch,
        reporter: &'a Reporter,
        impostors: &'a mut Impostors,
    ) -> Step<Self> {
        let workload = &plan.workloads[index];
        let (outputs, sides) = Default::default();
        let mut trials = Self {
            workload,
            index,
            plan,
            harness,
            reference,
            preparer: inputs::preparer(harness, plan)?,
            reporter,
            impostors,
            outputs,
            sides,
            scalars: workload.scalars.clone(),
            calibration: reference.is_python.then(Calibration::default),
            census: None,
            warning: None,
        };
        let reach = match workload.reduction_length {
            Some(_) if !reference.is_python => 1.0,
            _ => trials.reach_of_one_element()?,
        };
        let mut estimate = reach.max(workload.contracted_length);
        if let Some(census) = trials.census {
            estimate = estimate.max(census.longest_sum).min(LONGEST_CALIBRATED_SUM);
        }
        let products = trials.census.map_or(0, |census| census.products);
        let output = |(tensor, found): (usize, &Tensor)| Output {
            tensor,
            model: Model {
                dtype: found.dtype,
                precision: plan.precision,
                // Tensor cores take one product's result as the next one's operand only narrowed.
                may_narrow: plan.may_narrow || products > 1,
                weighted_rows: plan.weighted_rows,
                reduction_length: workload.reduction_length.unwrap_or(estimate),
                contracts: workload.contracted_length > 1.0 || products > 0,
                reference_error: None,
            },
            squares: (0.0, 0),
            typical: 0.0,
        };
        trials.outputs = trials.written().map(output).collect();

        for draw in 0.. {
            if trials
                .outputs
                .iter()
                .all(|output| output.squares.1 >= SCALE_SAMPLES)
            {
                break;
            }
            trials.fill(Data::Random)?;
            let summaries = trials.expect(Data::Random)?.unwrap_or_default();
            if draw < CALIBRATED_DRAWS {
                trials.calibrate(Data::Random)?;
            }
            for (output, summary) in trials.outputs.iter_mut().zip(summaries) {
                output.typical = summary.sum / workload.tensors[output.tensor].count() as f64;
            }
        }
        Ok(trials)
    }

    /// Whether an output is an index that Python chose, where data with ties has many right answers.
    pub fn minds_ties(&self) -> bool {
        self.reference.is_python
            && self
                .outputs
                .iter()
                .any(|output| output.model.dtype.format().is_none())
    }

    /// Calls each side on one draw of `data`, and returns their times; none if the workload has no
    /// such data.
    pub fn run(&mut self, data: Data, sides: &[(Role, Launch)]) -> Step<Vec<f64>> {
        let (mut times, mut summaries) = (Vec::new(), None);
        if !self.fill(data)? {
            return Ok(times);
        }
        for &(role, launch) in sides {
            let (call, tuned) = self.call(data, role, launch)?;
            times.push(call.time_us.max(LEAST_TIME_US));
            // The reference runs only now, so that its answer is nowhere in memory to be found.
            if times.len() == 1 {
                summaries = self.expect(data)?;
                self.enter(role);
            }
            if role == Role::Baseline && !self.plan.baseline_computes {
                continue;
            }
            let Some(failure) = self.find_failure(&call, role, data, summaries.as_deref())? else {
                continue;
            };
            let (shape, call) = (self.workload.shape.clone(), self.sides[side(role)].calls);
            if tuned && call == 1 && failure.mismatches > 0 {
                self.warning = Some(format!(
                    "the {}'s first call was wrong, because the autotuner's trials each changed {}: name it in \
                     `restore_value` or `reset_to_zero`",
                    crate::text::word(role),
                    failure.tensor
                ));
                continue;
            }
            let data = data.description();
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
        let tolerances = self.tolerances(data, summaries.as_deref().unwrap_or_default());
        for (output, tolerance) in self.outputs.iter().zip(&tolerances) {
            self.impostors
                .try_on(self.harness, output.tensor, output.typical, tolerance)?;
        }
        Ok(times)
    }

    pub fn measurement(
        &self,
        rounds: Vec<Round>,
        clocks: Option<Clocks>,
        other_processes: Option<u32>,
    ) -> Measurement {
        let [candidate, baseline] = &self.sides;
        Measurement {
            rounds,
            checked_calls: candidate.calls,
            tolerance_used: candidate.tolerance_used,
            launched: candidate.launched.clone(),
            baseline_launched: baseline.launched.clone(),
            clocks,
            other_processes,
            census: self.census,
            reference_error: self
                .calibration
                .as_ref()
                .and_then(Calibration::largest_error),
            warning: (self.warning.clone())
                .or(self.calibration.as_ref().and_then(Calibration::caveat)),
        }
    }

    /// Also returns whether an autotuner ran during the call.
    fn call(&mut self, data: Data, role: Role, launch: Launch) -> Step<(Call, bool)> {
        self.enter(role);
        let own = &mut self.sides[side(role)];
        let poison = POISONS[own.calls % POISONS.len()];
        own.calls += 1;
        let called = self.harness.call(launch, &self.scalars, side(role), poison);
        let ((call, launched), debrief) = self.harness.debrief(role, launch, called)?;
        for symbol in launched {
            if data == Data::Random && own.calls > 1 && !own.launched.contains(&symbol) {
                own.launched.push(symbol);
            }
        }
        Ok((call, debrief.tuned))
    }

    /// Values that miss get a second look, after a Python reference's own error on this very draw
    /// has been measured. `summaries` is `None` where there is nothing to compare with.
    fn find_failure(
        &mut self,
        call: &Call,
        role: Role,
        data: Data,
        summaries: Option<&[Summary]>,
    ) -> Step<Option<Failure>> {
        let tensor = |number: i32| self.workload.tensors.get(usize::try_from(number).ok()?);
        if let Some(tensor) = tensor(call.stray_tensor) {
            return Ok(Some(Failure::of_stray_write(tensor, call.stray_offset)));
        }
        if let Some(tensor) = tensor(call.changed_tensor) {
            return Ok(Some(Failure::of_changed_input(tensor, call.changed_index)));
        }
        let summaries = summaries.unwrap_or_default();
        let failure = self.compare(role, data, summaries)?;
        if failure.is_none() || self.calibration.is_none() {
            return Ok(failure);
        }
        let is_meaningful = self.calibrate(data)?;
        self.enter(role);
        if !is_meaningful && data != Data::Random {
            return Ok(None);
        }
        let caveat = self.calibration.as_ref().and_then(Calibration::caveat);
        Ok(self.compare(role, data, summaries)?.map(|mut failure| {
            failure.hint = match (failure.hint, caveat) {
                (Some(hint), Some(caveat)) => Some(format!("{hint} Note that {caveat}.")),
                (hint, caveat) => hint.or(caveat),
            };
            failure
        }))
    }

    /// False if the reference is itself far from the truth on this draw.
    fn calibrate(&mut self, data: Data) -> Step<bool> {
        self.enter(Role::Reference);
        let Some(calibration) = &mut self.calibration else {
            return Ok(true);
        };
        Ok(calibration.add(data, self.harness.calibrate(&self.scalars)?))
    }

    fn written(&self) -> impl Iterator<Item = (usize, &'a Tensor)> + use<'a> {
        self.workload
            .tensors
            .iter()
            .enumerate()
            .filter(|(_, tensor)| tensor.written)
    }

    fn enter(&self, role: Role) {
        self.reporter.send(&Event::Entering {
            role,
            workload: self.index,
        });
    }

    fn fill(&mut self, data: Data) -> Step<bool> {
        if self.reference.is_python || self.preparer.is_some() {
            self.enter(Role::Reference);
        }
        Ok(inputs::fill(
            self.harness,
            self.workload,
            self.preparer,
            data,
            &mut self.scalars,
        )?)
    }

    fn run_reference(&mut self) -> Step<Vec<Summary>> {
        self.enter(Role::Reference);
        let called = self.harness.reference(self.reference, &self.scalars);
        self.census = self
            .harness
            .debrief(Role::Reference, self.reference, called)?
            .1
            .census;
        self.written()
            .map(|(at, _)| Ok(self.harness.summarize(at)?))
            .collect()
    }

    /// How many outputs one input element reaches, found by making it NaN. For an operator that
    /// keeps its shape, such as a scan or a softmax, that is how many inputs each output combines.
    fn reach_of_one_element(&mut self) -> Step<f64> {
        let floats = (self.workload.tensors.iter().enumerate().rev())
            .filter(|(_, tensor)| tensor.is_drawn() && tensor.dtype.format().is_some());
        let largest = floats.max_by_key(|(_, tensor)| tensor.count());
        self.fill(Data::Random)?;
        if let Some((at, _)) = largest {
            self.harness.plant(at, 1, &[0], 0, f64::NAN)?;
        }
        let reached = self
            .run_reference()?
            .iter()
            .map(|summary| summary.nans)
            .max();
        let most = largest.map_or(1, |(_, tensor)| tensor.count());
        Ok(reached.unwrap_or(1).clamp(1, most as i64) as f64)
    }

    /// Computes the expected outputs. `None` if `data` lies outside the operator's domain.
    fn expect(&mut self, data: Data) -> Step<Option<Vec<Summary>>> {
        let summaries = self.run_reference()?;
        // What a problem makes for itself lies within its domain.
        if !matches!(data, Data::Random | Data::Variant(_)) {
            return Ok(summaries
                .iter()
                .all(|found| found.nans + found.infinities == 0)
                .then_some(summaries));
        }
        for (output, summary) in self.outputs.iter_mut().zip(&summaries) {
            let tensor = &self.workload.tensors[output.tensor];
            if summary.nans > 0 {
                return Err(Ending::InvalidProblem(format!(
                    "the reference leaves {} of {} elements of {} NaN or unwritten at {}, on {}. Outputs start as \
                     NaN; if the inputs must lie in a range, give them a generator",
                    summary.nans,
                    tensor.count(),
                    tensor.name,
                    self.workload.shape,
                    data.description()
                )));
            }
            if data == Data::Random {
                output.squares = (
                    output.squares.0 + summary.sum_of_squares,
                    output.squares.1 + tensor.count(),
                );
            }
        }
        Ok(Some(summaries))
    }

    fn model(&self, at: usize, data: Data) -> Model {
        let reference_error = self
            .calibration
            .as_ref()
            .and_then(|found| found.error(at, data));
        Model {
            reference_error,
            ..self.outputs[at].model
        }
    }

    fn tolerances(&self, data: Data, summaries: &[Summary]) -> Vec<Tolerance> {
        let tolerance = |(at, (output, summary)): (usize, (&Output, &Summary))| {
            let count = self.workload.tensors[output.tensor].count();
            let usual_scale = match data {
                // Sums of terms with signs are far smaller than those of the same terms without.
                Data::Signed | Data::Large if count >= SCALE_SAMPLES => 0.0,
                _ => (output.squares.0 / output.squares.1 as f64).sqrt(),
            };
            self.model(at, data)
                .tolerance(data, summary, count, usual_scale)
        };
        self.outputs
            .iter()
            .zip(summaries)
            .enumerate()
            .map(tolerance)
            .collect()
    }

    fn compare(&mut self, role: Role, data: Data, summaries: &[Summary]) -> Step<Option<Failure>> {
        for (at, tolerance) in self.tolerances(data, summaries).iter().enumerate() {
            let number = self.outputs[at].tensor;
            let (tensor, found) = (
                &self.workload.tensors[number],
                self.harness.compare(number, tolerance)?,
            );
            if found.mismatches > 0 {
                return Ok(Some(Failure::of_values(tensor, &found, data)));
            }
            let rms_used = (found.sum_of_squares_used / tensor.count() as f64).sqrt();
            let most = self.model(at, data).most_rms_used();
            if data == Data::Random && tensor.count() >= FEWEST_FOR_RMS && rms_used > most {
                return Ok(Some(Failure::of_bias(tensor, rms_used, most)));
            }
            let used = &mut self.sides[side(role)].tolerance_used;
            *used = used.max(found.most_used);
        }
        Ok(None)
    }
}

fn side(role: Role) -> usize {
    usize::from(role == Role::Baseline)
}
