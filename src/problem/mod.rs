//! Problems: what a kernel must compute. `formats` reads them from wherever they are stated.

mod backward;
mod definition;
mod expression;
mod files;
mod formats;
mod guess;
mod operand;
mod resized;
mod shape;
mod workload;
mod written;

pub use self::definition::Precision;
pub use self::formats::{
    Describer, HotSpot, Reader, Sizes, as_submitted, bundled, bundled_names, named_sizes,
};
pub use self::operand::{Fill, MOST_STRIDED_AXES, Operand, Origin};
pub use self::resized::{sizes_of, workload_at};
pub use self::shape::Shape;
pub use self::workload::Workload;

use self::definition::{Axis, Definition, Generator, WorkloadLine};
use crate::candidate::Candidate;
use crate::error::{Error, Result};
use crate::language::{Language, Parameter, Signature};
use crate::text;

/// Each costs a fraction of a second on the GPU, which others may be waiting for.
const MOST_WORKLOADS: usize = 256;

/// A problem as a call states it, which the history keeps so that a run can be repeated.
#[derive(Clone, Default)]
pub struct Statement {
    pub problem: Option<String>,
    pub reference: Option<String>,
    /// Empty for the problem's own.
    pub shapes: Vec<String>,
    /// The gradients are checked and timed too.
    pub backward: bool,
}

#[derive(Default)]
pub struct Problem {
    pub statement: Statement,
    pub definition: Definition,
    /// Empty for a bundled problem. For any other, a digest of what it computes, so that two
    /// problems of one name never share a "best".
    pub version: String,
    pub is_bundled: bool,
    pub reference: Candidate,
    pub baseline: Baseline,
    /// The baseline for a machine on which the first cannot run.
    pub stand_in: Option<Baseline>,
    /// Its reference is a library that exports `prepare`.
    pub prepares: bool,
    /// It has no definition: its operands were found by running its reference.
    pub is_only_code: bool,
    /// For a model's hot spot: what an exported package needs to take the call's place.
    pub replaces: Option<serde_json::Value>,
    /// The first in a language is the one that is given.
    starters: Vec<Candidate>,
    lines: Vec<WorkloadLine>,
}

#[derive(Default)]
pub struct Baseline {
    pub code: Candidate,
    /// It is timed and not checked, as a copy of the same bytes is.
    pub is_only_timed: bool,
}

impl Problem {
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn is_its_own_baseline(&self) -> bool {
        self.definition.baseline.is_none()
    }

    /// Whether it is a task of GPU MODE, whose kernels take their inputs as one nested argument.
    pub fn is_task(&self) -> bool {
        self.lines.iter().any(|line| line.case.is_some())
    }

    pub fn precision(&self) -> Precision {
        self.definition
            .precision
            .unwrap_or_else(|| self.definition.input_precision())
    }

    /// Empty for a problem that leaves its shapes to the call.
    pub fn own_shapes(&self) -> Result<Vec<String>> {
        self.lines
            .iter()
            .map(|line| Ok(Workload::new(&self.definition, line)?.shape))
            .collect()
    }

    /// The problem's own workloads, or `shapes`, each with the generators of the workload of that
    /// shape, else of the last.
    pub fn workloads(&self, shapes: &[String]) -> Result<Vec<Workload>> {
        let at_shape = |written: &String| {
            // Only a workload of its own may have an axis of 0.
            let is_meant = |line: &&WorkloadLine| {
                line.axes.values().any(|size| *size == 0)
                    && Workload::new(&self.definition, line).is_ok_and(|own| own.shape == *written)
            };
            if let Some(line) = self.lines.iter().find(is_meant) {
                return Ok(line.clone());
            }
            let shape = Shape::parse(written, &self.definition.variable_axes())?;
            let axes = shape.pairs().iter().cloned().collect();
            let like = self
                .lines
                .iter()
                .find(|line| line.axes == axes)
                .or(self.lines.last());
            Ok(WorkloadLine {
                axes,
                ..like.cloned().unwrap_or_default()
            })
        };
        let lines = match shapes {
            [] if self.lines.is_empty() && self.definition.variable_axes().is_empty() => {
                vec![WorkloadLine::default()]
            }
            [] => self.lines.clone(),
            given => given.iter().map(at_shape).collect::<Result<_>>()?,
        };
        if !(1..=MOST_WORKLOADS).contains(&lines.len()) {
            return Err(Error::bad_input(format!(
                "{} has {} workloads: give from 1 to {MOST_WORKLOADS} `shapes`",
                self.name(),
                lines.len()
            )));
        }
        for generator in lines.iter().flat_map(|line| line.inputs.values()).chain(
            self.definition
                .inputs
                .values()
                .flat_map(|input| &input.generator),
        ) {
            if let Generator::Safetensors {
                path, found: None, ..
            } = generator
            {
                return Err(Error::bad_input(format!(
                    "{}: the data file {} is in no folder of the workspace above the definition",
                    self.name(),
                    text::quote(path)
                )));
            }
        }
        let workloads = lines
            .iter()
            .map(|line| Workload::new(&self.definition, line));
        workloads
            .collect::<Result<_>>()
            .map_err(|error| error.context(self.name()))
    }

    /// The workloads that its statement asked for.
    pub fn stated_workloads(&self) -> Result<Vec<Workload>> {
        // Such a problem was read at those shapes, and has no others.
        self.workloads(if self.is_only_code {
            &[]
        } else {
            &self.statement.shapes
        })
    }

    /// Of an output as a hot spot returns it at a stated workload, unless that is dense.
    pub fn returned_strides(&self, workload: usize, output: &str) -> Option<&[u64]> {
        let line = self
            .lines
            .get(workload)
            .filter(|_| self.replaces.is_some())?;
        Some(&line.layouts.get(output)?.0)
    }

    /// What a candidate's module class is made with, if that is one Python literal at every workload.
    pub fn init_inputs(&self) -> Option<&str> {
        let mut all = self.lines.iter().map(|line| line.init_inputs.as_deref());
        let first = all
            .next()
            .filter(|_| self.is_only_code)
            .unwrap_or(Some("[]"));
        first.filter(|_| !self.is_only_code || all.all(|own| own == first))
    }

    pub fn signature(&self) -> Signature {
        let (definition, line) = (&self.definition, self.lines.last());
        let (mut operands, mut notes) = (Vec::new(), Vec::new());
        for (name, declared, is_input) in definition.operands() {
            let dims: Option<Vec<String>> = match line.and_then(|line| line.dims.get(name)) {
                Some(found) => Some(found.iter().map(u64::to_string).collect()),
                None => (declared.shape.as_ref())
                    .map(|dims| dims.iter().map(ToString::to_string).collect()),
            };
            let dtype = declared.dtype;
            notes.extend(
                dims.map(|dims| format!("{name}: {}[{}]", text::word(dtype), dims.join(", "))),
            );
            operands.push(Parameter {
                name: name.clone(),
                dtype,
                is_tensor: declared.shape.is_some(),
                is_input,
                is_written: !is_input || declared.in_place,
            });
        }
        notes.extend(
            definition
                .axes
                .iter()
                .filter_map(|(name, axis)| match axis {
                    Axis::Var => {
                        let size = line.filter(|_| self.is_only_code)?.axes.get(name)?;
                        Some(format!("{name} = {size} at those shapes"))
                    }
                    Axis::Const { value } => Some(format!("{name} = {value}")),
                    Axis::Expr { expression } => Some(format!("{name} = {expression}")),
                }),
        );
        let axes = definition
            .variable_axes()
            .into_iter()
            .map(str::to_owned)
            .collect();
        Signature {
            operands,
            axes,
            notes,
            prepares: false,
        }
    }

    /// How a kernel is declared in a language, and code to begin from.
    pub fn starter(&self, language: &dyn Language) -> Result<(String, String)> {
        if let Some(own) = self.starters.first().filter(|_| self.is_task()) {
            return Ok(("def custom_kernel(data)".to_owned(), own.text().to_owned()));
        }
        let is_in_it = |code: &&Candidate| code.language == language.about().name;
        let own = match self.starters.iter().find(is_in_it) {
            Some(own) => Some(own.text().to_owned()),
            None => (Some(&self.reference).filter(is_in_it))
                .and_then(|reference| language.starter_from(reference)),
        };
        language.starter(&self.signature(), own.as_deref())
    }
}
