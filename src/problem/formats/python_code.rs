//! A problem that is only Python code, as KernelBench's are. Its operands are found by running it,
//! and its axes are its module-level sizes.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

use super::context::{Context, Describer, Sizes};
use crate::candidate::Candidate;
use crate::dtype::Dtype;
use crate::error::{Error, Result};
use crate::files;
use crate::problem::definition::{Axis, Declaration, Definition, Generator, WorkloadLine};
use crate::problem::shape::Shape;
use crate::problem::{Baseline, Problem, Statement};
use crate::task::Task;
use crate::text::{self, is_identifier};

/// The name of a problem whose code is in the call.
const INLINE: &str = "inline";

#[derive(Deserialize)]
struct Description {
    workloads: Vec<Found>,
}

#[derive(Deserialize)]
pub struct Found {
    axes: Sizes,
    operands: Vec<FoundOperand>,
    init_inputs: Option<String>,
}

#[derive(Deserialize)]
struct FoundOperand {
    name: String,
    dtype: Dtype,
    dims: Option<Vec<u64>>,
    /// Its strides and offset, unless it is dense.
    layout: Option<(Vec<u64>, u64)>,
    origin: Kind,
    #[serde(default)]
    is_frozen: bool,
    #[serde(default)]
    is_scratch: bool,
    /// Of a scalar.
    value: Option<serde_json::Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Plain,
    Drawn,
    Fixed,
    Output,
}

impl Kind {
    fn generator(&self) -> Option<Generator> {
        match self {
            Self::Plain => Some(Generator::Plain),
            Self::Drawn => Some(Generator::Custom),
            Self::Fixed => Some(Generator::Fixed),
            Self::Output => None,
        }
    }
}

pub fn read(statement: &Statement, context: &Context) -> Option<Result<Problem>> {
    let (languages, python) = (context.languages, &*context.languages.python);
    let is_code = |text: &str| !text.starts_with('{') && python.recognizes(text);
    let (name, code) = match (statement.problem.as_deref(), statement.reference.as_deref()) {
        (Some(path), None) if path.ends_with(".py") && !path.contains('\n') => {
            let name = Path::new(path).file_stem().unwrap_or_default();
            (
                name.to_string_lossy(),
                languages.read_workspace(path, Some(python)),
            )
        }
        (Some(text), None) if is_code(text) => (
            INLINE.into(),
            languages.read_text("problem", text, Some(python)),
        ),
        (None, Some(text)) if is_code(text) => (
            INLINE.into(),
            languages.read_text("reference", text, Some(python)),
        ),
        _ => return None,
    };
    Some(code.and_then(|code| problem(&name, code, &sizes(&statement.shapes)?, context)))
}

pub fn sizes(shapes: &[String]) -> Result<Vec<Sizes>> {
    let read = |shape: &String| Ok(Shape::parse_named(shape)?.pairs().iter().cloned().collect());
    shapes.iter().map(read).collect()
}

/// Its own workloads are those at `shapes`, or the one at its own sizes.
pub fn problem(
    name: &str,
    code: Candidate,
    shapes: &[Sizes],
    context: &Context,
) -> Result<Problem> {
    let found = described(&code, shapes, context.describer, context.task)?;
    let definition = definition_of(name, &found[0]).map_err(|error| error.context(&code.name))?;
    let lines = found.iter().map(|own| line(&definition, own, &code.name));
    Ok(Problem {
        version: text::digest([code.text()])[..8].to_owned(),
        lines: lines.collect::<Result<_>>()?,
        definition,
        baseline: Baseline {
            code: code.clone().named("the reference"),
            is_only_timed: false,
        },
        reference: code,
        is_only_code: true,
        ..Problem::default()
    })
}

/// A further workload of a problem that has been read.
pub fn line_at(
    problem: &Problem,
    sizes: Sizes,
    describer: &dyn Describer,
    task: &Task,
) -> Result<WorkloadLine> {
    let found = described(&problem.reference, &[sizes], describer, task)?;
    line(&problem.definition, &found[0], &problem.reference.name)
}

/// Never empty.
pub fn described(
    code: &Candidate,
    shapes: &[Sizes],
    describer: &dyn Describer,
    task: &Task,
) -> Result<Vec<Found>> {
    let json = describer.describe(code, shapes, task)?;
    let found = files::parse_json::<Description>(&code.name, &json)?.workloads;
    match found.is_empty() {
        true => Err(Error::internal("a description without a workload")),
        false => Ok(found),
    }
}

pub fn definition_of(name: &str, first: &Found) -> Result<Definition> {
    let mut definition = Definition {
        name: name.to_owned(),
        ..Definition::default()
    };
    let axes = first
        .axes
        .keys()
        .filter(|axis| is_identifier(axis) && *axis != "stream");
    definition.axes = axes.map(|axis| (axis.clone(), Axis::Var)).collect();
    let mut taken: HashSet<String> = definition
        .axes
        .keys()
        .cloned()
        .chain(["stream".to_owned()])
        .collect();
    for found in &first.operands {
        let numbered = (1..).map(|number| format!("{}_{number}", found.name));
        let mut choices = [found.name.clone()].into_iter().chain(numbered);
        let name = choices
            .find(|name| taken.insert(name.clone()))
            .unwrap_or_default();
        let side = match found.origin {
            Kind::Output => &mut definition.outputs,
            _ => &mut definition.inputs,
        };
        let generator = found.origin.generator();
        let shape = found.dims.as_ref().map(|_| Vec::new());
        let mut declared = Declaration::new(shape, found.dtype, generator);
        (declared.is_frozen, declared.is_scratch) = (found.is_frozen, found.is_scratch);
        side.insert(name, declared);
    }
    definition.check().map(|()| definition)
}

pub fn line(definition: &Definition, found: &Found, name: &str) -> Result<WorkloadLine> {
    let own = || (definition.operands()).filter(|(_, own, _)| own.gradient_of.is_none());
    let declared = own().map(|(_, own, _)| (own.dtype, own.shape.is_some(), own.generator.clone()));
    let outline =
        (found.operands.iter()).map(|own| (own.dtype, own.dims.is_some(), own.origin.generator()));
    if !declared.eq(outline) {
        return Err(Error::bad_input(format!(
            "{name}: its operands differ in number or type between those `shapes`; judge them one at a time"
        )));
    }
    let mut line = WorkloadLine {
        axes: found.axes.clone(),
        init_inputs: found.init_inputs.clone(),
        ..WorkloadLine::default()
    };
    (line.axes).retain(|axis, _| definition.axes.contains_key(axis));
    for ((name, ..), operand) in own().zip(&found.operands) {
        (line.dims).extend(operand.dims.clone().map(|dims| (name.clone(), dims)));
        (line.layouts).extend(operand.layout.clone().map(|own| (name.clone(), own)));
        (line.scalars).extend(operand.value.clone().map(|own| (name.clone(), own)));
    }
    line.size_gradients(definition);
    Ok(line)
}
