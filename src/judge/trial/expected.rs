//! Runs the reference, and knows how far from its answer each output may lie.

use super::calibration::Calibration;
use super::data::{Data, Domain, Random};
use super::inputs::Inputs;
use super::stage::Stage;
use super::tolerance::Model;
use crate::judge::loader::{Launch, Summary, Tolerance};
use crate::judge::protocol::{Ending, LoaderRequest, Operations, Role, Step};
use crate::problem::Operand;

/// Enough values to know an output's usual scale to within a factor of two.
const SCALE_SAMPLES: u64 = 32;
/// A small output's first draws are each calibrated, since one may be accurate by luck.
const CALIBRATED_DRAWS: usize = 8;
/// A sum longer than this that PyTorch gets right is a tree, and a kernel's must be as good.
const LONGEST_CALIBRATED_SUM: f64 = (1 << 22) as f64;

pub struct Expected<'a> {
    pub stage: Stage<'a>,
    pub inputs: Inputs<'a>,
    reference: Launch,
    outputs: Vec<Output<'a>>,
    /// Of the present draw's outputs. Empty if it lies outside the operator's domain.
    summaries: Vec<Summary>,
    /// Both only for an interpreted reference, which computes in the problem's own precision.
    pub calibration: Option<Calibration>,
    pub operations: Option<Operations>,
}

/// What one output is held to, on the present draw.
pub struct Bounds<'a> {
    pub tensor: &'a Operand,
    pub tolerance: Tolerance,
    /// The most that the root mean square of error over tolerance may be, where that can be judged.
    pub most_rms_used: Option<f64>,
    /// The mean of one earlier draw, as a kernel that ignores its input might return.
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
    pub fn learn(stage: Stage<'a>, reference: Launch) -> Step<Self> {
        let (plan, workload) = (stage.plan, stage.workload());
        let mut expected = Self {
            stage,
            inputs: Inputs::new(stage)?,
            reference,
            outputs: Vec::new(),
            summaries: Vec::new(),
            calibration: reference.is_interpreted.then(Calibration::default),
            operations: None,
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
        let products = expected
            .operations
            .map_or(0, |operations| operations.products);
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
                output.typical = summary.sum / output.tensor.count() as f64;
            }
        }
        Ok(expected)
    }

    /// Whether an output is an index that the reference chose, where ties have many right answers.
    pub fn has_chosen_indices(&self) -> bool {
        self.reference.is_interpreted && self.outputs.iter().any(|output| !output.tensor.is_float())
    }

    /// Runs the reference on the present draw, which is of `data`.
    pub fn compute(&mut self, data: &dyn Data) -> Step<()> {
        self.summaries = self.run_reference()?;
        if data.domain() == Domain::Unknown {
            if self
                .summaries
                .iter()
                .any(|found| found.nans + found.infinities > 0)
            {
                self.summaries.clear();
            }
            return Ok(());
        }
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

    /// Empty where there is nothing to compare with.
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
        };
        Ok(calibration.add(data.name(), self.stage.library.loader.ask(&request)?))
    }

    fn run_reference(&mut self) -> Step<Vec<Summary>> {
        let library = self.stage.library;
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
        if let Some(tensor) = largest {
            self.stage.library.plant(tensor, 1, &[0], 0, f64::NAN)?;
        }
        let reached = self
            .run_reference()?
            .iter()
            .map(|summary| summary.nans)
            .max();
        let most = largest.map_or(1, Operand::count);
        Ok(reached.unwrap_or(1).clamp(1, most as i64) as f64)
    }
}
