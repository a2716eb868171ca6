//! Runs the reference, and knows how far from its answer each output may lie.

use super::calibration::Calibration;
use super::data::{Data, Domain, Random};
use super::inputs::Inputs;
use super::selection::Probe;
use super::stage::Stage;
use super::tolerance::{MOST_REFERENCE_ERROR, Model};
use crate::dtype::Dtype;
use crate::judge::loader::{Launch, Summary, Tolerance};
use crate::judge::protocol::{
    Ending, Excused, Fault, LoaderRequest, Objection, Operations, Role, Step,
};
use crate::problem::Operand;

/// Enough values to know an output's usual scale to within a factor of two.
const SCALE_SAMPLES: u64 = 32;
/// A small output's first draws are each calibrated, since one may be accurate by luck.
const CALIBRATED_DRAWS: usize = 8;
/// A sum longer than this that PyTorch gets right is a tree, and a kernel's must be as good.
const LONGEST_CALIBRATED_SUM: f64 = (1 << 22) as f64;
/// Half of FP16's largest value. Nearer to that, a right kernel's partial sum may overflow.
const FP16_HEADROOM: f64 = 32768.0;
/// The name of the data in `reach_of_one_element`.
const ONE_NAN: &str = "one NaN";

pub struct Expected<'a> {
    pub stage: Stage<'a>,
    pub inputs: Inputs<'a>,
    reference: Launch,
    outputs: Vec<Output<'a>>,
    /// Of the present draw's outputs.
    summaries: Vec<Summary>,
    /// Both only for an interpreted reference, which computes in the problem's own precision.
    pub calibration: Option<Calibration>,
    pub operations: Option<Operations>,
    /// The reference has a `check`, which takes the place of the comparison.
    pub has_check: bool,
    /// The expected values hold one side's choices, and not the reference's.
    is_reconsidered: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Drawing {
    /// The workload has no such data.
    Absent,
    OutsideDomain,
    /// The reference has yet to run.
    Drawn,
    Computed,
}

/// What one output is held to, on the present draw.
pub struct Bounds<'a> {
    pub tensor: &'a Operand,
    pub tolerance: Tolerance,
    /// The most that the root mean square of error over tolerance may be, where that can be judged.
    pub most_rms_used: Option<f64>,
    /// The root mean square of the expected values.
    pub size: f64,
    /// The mean over the first draws, as a kernel that ignores its input might return.
    pub typical: f64,
}

struct Output<'a> {
    tensor: &'a Operand,
    model: Model,
    /// Of the expected values on random data: the sum of their squares, and their number.
    squares: (f64, u64),
    typical: f64,
}

impl<'a> Expected<'a> {
    /// Learns the scale of a workload's outputs, and the error of its reference.
    pub fn learn(stage: Stage<'a>, reference: Launch, has_check: bool) -> Step<Self> {
        let (plan, workload) = (stage.plan, stage.workload());
        let mut expected = Self {
            stage,
            inputs: Inputs::new(stage)?,
            reference,
            outputs: Vec::new(),
            summaries: Vec::new(),
            calibration: (reference.is_interpreted && !has_check).then(Calibration::default),
            operations: None,
            has_check,
            is_reconsidered: false,
        };
        let reach = match workload.reduction_length {
            Some(_) if !reference.is_interpreted => 1.0,
            _ => expected.reach_of_one_element()?,
        };
        let mut estimate = reach.max(workload.contracted_length);
        if let Some(operations) = expected.operations {
            estimate = estimate
                .max(operations.longest_sum)
                .min(LONGEST_CALIBRATED_SUM);
        }
        let Operations {
            products,
            rounds_to_fp8,
            ..
        } = expected.operations.unwrap_or_default();
        let output = |tensor: &'a Operand| Output {
            tensor,
            model: Model {
                dtype: tensor.dtype,
                precision: plan.precision,
                // Tensor cores take one product's result as the next one's operand only narrowed.
                may_narrow: plan.may_narrow || products > 1,
                weighted_rows: plan.weighted_rows,
                reduction_length: workload.reduction_length.unwrap_or(estimate),
                contracts: workload.contracted_length > 1.0 || products > 0,
                is_exact: rounds_to_fp8 && tensor.is_float() && tensor.dtype.bits() == 8,
                reference_error: None,
            },
            squares: (0.0, 0),
            typical: 0.0,
        };
        expected.outputs = workload
            .tensors()
            .filter(|own| own.is_written)
            .map(output)
            .collect();
        if workload.reduction_length.is_none() && products == 0 && !has_check {
            expected.tighten_copied_outputs()?;
        }

        for draw in 0.. {
            if (expected.outputs.iter()).all(|output| output.squares.1 >= SCALE_SAMPLES) {
                break;
            }
            expected.inputs.draw(&Random)?;
            expected.compute(&Random)?;
            if draw < CALIBRATED_DRAWS {
                expected.calibrate(&Random)?;
            }
            for (output, summary) in expected.outputs.iter_mut().zip(&expected.summaries) {
                let mean = summary.sum / output.tensor.count() as f64;
                output.typical = (output.typical * draw as f64 + mean) / (draw + 1) as f64;
            }
        }
        Ok(expected)
    }

    /// Draws some data, unless the workload has none such. If the operator may be undefined on it,
    /// the reference runs at once, so that no kernel is called on what it need not survive.
    pub fn draw(&mut self, data: &dyn Data) -> Step<Drawing> {
        if self.is_left_out(data.name()) {
            return Ok(Drawing::OutsideDomain);
        }
        if !self.inputs.draw(data)? {
            return Ok(Drawing::Absent);
        }
        if data.domain() != Domain::Unknown {
            return Ok(Drawing::Drawn);
        }
        let Some(summaries) = self.try_reference(data.name())? else {
            return Ok(Drawing::OutsideDomain);
        };
        self.summaries = summaries;
        let is_finite = |(output, found): (&Output, &Summary)| {
            let is_near_overflow =
                output.tensor.dtype == Dtype::Float16 && found.largest_magnitude > FP16_HEADROOM;
            found.nans + found.infinities == 0 && !is_near_overflow
        };
        Ok(
            match self.outputs.iter().zip(&self.summaries).all(is_finite) {
                true => Drawing::Computed,
                false => Drawing::OutsideDomain,
            },
        )
    }

    /// Runs the reference on the present draw, which is of `data` and lies within its domain.
    pub fn compute(&mut self, data: &dyn Data) -> Step<()> {
        self.summaries = self.run_reference()?;
        for (output, summary) in self.outputs.iter_mut().zip(&self.summaries) {
            let tensor = output.tensor;
            if summary.nans > 0 {
                return Err(Ending::InvalidProblem(format!(
                    "the reference leaves {} of {} elements of {} NaN or unwritten at {}, on {}. Outputs start as \
                     NaN; if the inputs must lie in a range, give them a generator",
                    summary.nans,
                    tensor.count(),
                    tensor.name,
                    self.stage.workload().shape,
                    data.description()
                )));
            }
            if data.domain() == Domain::Usual {
                output.squares.0 += summary.sum_of_squares;
                output.squares.1 += tensor.count();
            }
        }
        Ok(())
    }

    pub fn bounds(&self, data: &dyn Data) -> Vec<Bounds<'a>> {
        let bounds = |(at, (output, summary)): (usize, (&Output<'a>, &Summary))| {
            let (count, leeway) = (output.tensor.count(), data.leeway());
            let usual_scale = match leeway.cancels && count >= SCALE_SAMPLES {
                true => 0.0,
                false => (output.squares.0 / output.squares.1 as f64).sqrt(),
            };
            let reference_error = self
                .calibration
                .as_ref()
                .and_then(|own| own.error(at, data.name()));
            let model = Model {
                reference_error,
                ..output.model
            };
            Bounds {
                tensor: output.tensor,
                tolerance: model.tolerance(leeway, summary, count, usual_scale),
                most_rms_used: model
                    .most_rms_used(count)
                    .filter(|_| data.domain() == Domain::Usual),
                size: (summary.sum_of_squares / count as f64).sqrt(),
                typical: output.typical,
            }
        };
        self.outputs
            .iter()
            .zip(&self.summaries)
            .enumerate()
            .map(bounds)
            .collect()
    }

    /// Measures the reference's own error on the present draw. False if it is far from the truth.
    pub fn calibrate(&mut self, data: &dyn Data) -> Step<bool> {
        self.stage.enter(Role::Reference);
        let Some(calibration) = &mut self.calibration else {
            return Ok(true);
        };
        let request = LoaderRequest::Calibrate {
            scalars: &self.inputs.scalars,
            is_usual: data.domain() == Domain::Usual,
            most_error: MOST_REFERENCE_ERROR,
        };
        Ok(calibration.add(data.name(), self.stage.library.loader.ask(&request)?))
    }

    /// Expects the last call's indices and codes, wherever they are as right as the reference's.
    /// False if the draw has too many right answers to tell.
    pub fn reconsider(&mut self) -> Step<bool> {
        self.stage.enter(Role::Reference);
        self.is_reconsidered = true;
        let scalars = &self.inputs.scalars;
        let request = LoaderRequest::Reconsider { scalars };
        let Excused { is_ambiguous } = self.stage.library.loader.ask(&request)?;
        Ok(!is_ambiguous)
    }

    /// Puts the reference's FP64 results in the place of the last call's outputs.
    pub fn answer_exactly(&mut self) -> Step<()> {
        self.restore()?;
        self.stage.enter(Role::Reference);
        let scalars = &self.inputs.scalars;
        (self.stage.library.loader).tell(&LoaderRequest::AnswerExactly { scalars })?;
        Ok(())
    }

    /// Undoes `reconsider`, before another call on the same draw is looked at.
    pub fn restore(&mut self) -> Step<()> {
        if self.is_reconsidered {
            self.run_reference()?;
        }
        Ok(())
    }

    /// What the reference's `check` has against the last call's outputs, or against its own.
    pub fn objection(&self, of_expected: bool) -> Step<Option<String>> {
        self.stage.enter(Role::Reference);
        let request = LoaderRequest::Check {
            scalars: &self.inputs.scalars,
            of_expected,
        };
        let Objection { objection } = self.stage.library.loader.ask(&request)?;
        Ok(objection)
    }

    fn tighten_copied_outputs(&mut self) -> Step<()> {
        let mut copied = vec![true; self.outputs.len()];
        for probe in [Probe::Integers, Probe::Constant] {
            if !copied.contains(&true) || self.draw(&probe)? != Drawing::Computed {
                return Ok(());
            }
            for (is_copied, summary) in copied.iter_mut().zip(&self.summaries) {
                *is_copied &= probe.looks_copied(summary);
            }
        }
        for (output, _) in self.outputs.iter_mut().zip(copied).filter(|pair| pair.1) {
            let model = &mut output.model;
            (model.reduction_length, model.contracts, model.is_exact) = (1.0, false, true);
        }
        Ok(())
    }

    fn is_left_out(&self, data: &str) -> bool {
        self.stage.plan.left_out.iter().any(|own| own == data)
    }

    /// `None` if the reference refuses the present draw, which is of the data with this name.
    fn try_reference(&mut self, data: &str) -> Step<Option<Vec<Summary>>> {
        match self.run_reference() {
            // An assertion on the device leaves the context unusable.
            Err(Ending::Fault(Fault::Code(_))) => match self.stage.library.free_share() {
                Ok(_) => Ok(None),
                Err(_) => Err(Ending::FatalData(data.to_owned())),
            },
            other => other.map(Some),
        }
    }

    fn run_reference(&mut self) -> Step<Vec<Summary>> {
        let library = self.stage.library;
        self.is_reconsidered = false;
        self.stage.enter(Role::Reference);
        let called = library.reference(self.reference, &self.inputs.scalars);
        self.operations = library
            .debrief(Role::Reference, self.reference, called)?
            .1
            .operations;
        let written = self.stage.workload().tensors().filter(|own| own.is_written);
        written
            .map(|tensor| Ok(library.summarize_expected(tensor)?))
            .collect()
    }

    /// How many outputs one input element reaches, found by making it NaN. For an operator that
    /// keeps its shape, such as a scan or a softmax, that is how many inputs each output combines.
    fn reach_of_one_element(&mut self) -> Step<f64> {
        let floats = self
            .stage
            .workload()
            .tensors()
            .rev()
            .filter(|own| own.is_drawn() && own.is_float());
        let largest = floats.max_by_key(|tensor| tensor.count());
        self.inputs.draw(&Random)?;
        let mut summaries = None;
        if let Some(tensor) = largest.filter(|_| !self.is_left_out(ONE_NAN)) {
            self.stage.library.plant(tensor, 1, &[0], 0, f64::NAN)?;
            summaries = self.try_reference(ONE_NAN)?;
        }
        if summaries.is_none() {
            // Its first run also tells which operations it does.
            self.inputs.draw(&Random)?;
            self.run_reference()?;
        }
        let reached = summaries.iter().flatten().map(|summary| summary.nans).max();
        let most = largest.map_or(1, Operand::count);
        Ok(reached.unwrap_or(1).clamp(1, most as i64) as f64)
    }
}
