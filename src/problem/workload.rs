//! A problem at one shape, with every formula worked out.

use serde::{Deserialize, Serialize};

use super::definition::{
    Arguments, Axis, Declaration, Definition, Formula, Generator, StatedTolerance, WorkloadLine,
};
use super::expression;
use super::operand::{Fill, MOST_STRIDED_AXES, Operand, Origin, Pattern};
use super::shape::Shape;
use crate::dtype::Dtype;
use crate::error::{Error, Result};
use crate::typed;

/// Far beyond any card, and small enough that sizes cannot overflow.
const MOST_ELEMENTS: f64 = (1u64 << 44) as f64;
/// Stands for the shape of a problem that has no variable axis.
const ONLY_SHAPE: &str = "its only shape";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Workload {
    pub shape: String,
    /// Every axis, the fixed and the derived ones too.
    pub axes: Vec<(String, u64)>,
    /// In the order of the arguments.
    pub operands: Vec<Operand>,
    /// The bits of each scalar and then each variable axis: a double, or a 64-bit integer.
    pub scalars: Vec<u64>,
    /// How many terms an output element combines, if the problem says.
    pub reduction_length: Option<f64>,
    /// The most elements of one input that some output has no axis for: `k`, in a GEMM.
    pub contracted_length: f64,
    pub flops: Option<f64>,
    pub bytes: f64,
    pub tolerance: Option<StatedTolerance>,
    /// What a task's `generate_input` is called with.
    pub case: Option<Arguments>,
}

impl Workload {
    pub fn new(definition: &Definition, line: &WorkloadLine) -> Result<Self> {
        if let Some(case) = &line.case {
            let mut workload = Self::at(&case.definition, line, &Shape::new(Vec::new()))
                .map_err(|error| error.context(format!("at {}", case.label)))?;
            if !case.label.is_empty() {
                workload.shape.clone_from(&case.label);
            }
            workload.case = Some(case.arguments.clone());
            return Ok(workload);
        }
        let variable = definition.variable_axes();
        let mut given = std::collections::HashMap::new();
        for (name, size) in &line.axes {
            let unknown = || Error::unknown("variable axis", name, &variable).context("a workload");
            let axis = typed::name_among(name, &variable).ok_or_else(unknown)?;
            if given.insert(axis, *size).is_some() {
                return Err(Error::bad_input(format!("a workload gives `{axis}` twice")));
            }
        }
        let size = |&axis: &&str| match given.get(axis) {
            Some(&size) => Ok((axis.to_owned(), size)),
            None => Err(Error::bad_input(format!(
                "a workload needs a size for the axis `{axis}`"
            ))),
        };
        let shape = Shape::new(variable.iter().map(size).collect::<Result<_>>()?);
        Self::at(definition, line, &shape).map_err(|error| error.context(format!("at {shape}")))
    }

    /// In the order of their places.
    pub fn tensors(&self) -> impl DoubleEndedIterator<Item = &Operand> {
        self.operands.iter().filter(|operand| !operand.is_scalar)
    }

    /// Device memory that the judge needs: an input is held twice, and an output three times.
    pub fn device_bytes(&self) -> u64 {
        let needed = |own: &Operand| {
            let dense = u64::from(own.is_input)
                + 2 * u64::from(own.is_written)
                + u64::from(!own.is_dense());
            own.span_bytes().saturating_add(dense * own.bytes())
        };
        self.tensors().map(needed).fold(0, u64::saturating_add)
    }

    fn at(definition: &Definition, line: &WorkloadLine, shape: &Shape) -> Result<Self> {
        if let Some(name) = line
            .inputs
            .keys()
            .find(|name| !definition.inputs.contains_key(*name))
        {
            return Err(Error::unknown("input", name, definition.inputs.keys()));
        }
        let axes = all_axes(definition, shape)?;
        for rule in &definition.constraints {
            if expression::evaluate(rule, &axes)? == 0.0 {
                return Err(Error::bad_input(format!("the problem requires {rule}")));
            }
        }

        let (mut operands, mut scalars) = (Vec::new(), Vec::new());
        for (name, declared, is_input) in definition.operands() {
            // A workload's plain "random" does not undo the definition's own generator.
            let chosen =
                (line.inputs.get(name)).filter(|generator| **generator != Generator::Random);
            let named = |error: Error| error.context(format!("`{name}`"));
            let dims = dims(declared, line.dims.get(name), &axes).map_err(named)?;
            let generator = at_sizes(chosen.or(declared.generator.as_ref()), &dims);
            let mut operand = Operand::dense(name, declared.dtype, dims);
            (operand.is_input, operand.is_written) = (is_input, !is_input || declared.in_place);
            operand.is_scratch = declared.is_scratch;
            let is_empty = operand.count() == 0;
            if is_empty && operand.is_written {
                let why = "it is written, so each of its sizes must be a whole number from 1";
                return Err(named(Error::bad_input(why)));
            }
            let fits = |(strides, _): &&(Vec<u64>, u64)| {
                is_input
                    && !is_empty
                    && strides.len() == operand.dims.len()
                    && strides.len() <= MOST_STRIDED_AXES
            };
            if let Some(layout) = line.layouts.get(name).filter(fits) {
                (operand.strides, operand.offset) = layout.clone();
            }
            operand.is_scalar = declared.shape.is_none();
            if operand.is_scalar {
                operand.place = scalars.len();
                let seen =
                    (line.scalars.get(name).cloned()).map(|value| Generator::Scalar { value });
                let given = seen.as_ref().unwrap_or(&generator);
                scalars.push(scalar(declared.dtype, given).map_err(named)?);
            } else {
                operand.place = operands.len() - scalars.len();
                let fill = (is_input && !is_empty).then(|| fill(declared.dtype, &generator, &axes));
                operand.fill = fill.transpose().map_err(named)?;
            }
            operand.gradient_of = declared.gradient_of.clone();
            operand.origin = origin(generator).filter(|_| is_input);
            operands.push(operand);
        }
        scalars.extend(shape.sizes());
        let with_gradient = Vec::from_iter(operands.iter().flat_map(|own| own.gradient_of.clone()));
        for operand in &mut operands {
            operand.takes_gradient = with_gradient.contains(&operand.name);
        }

        let evaluate =
            |formula: &Option<Formula>| formula.as_ref().map(|f| f.evaluate(&axes)).transpose();
        let touched = |own: &Operand| {
            let is_read = own.fill.is_some() && !own.is_scratch;
            (own.bytes() * (u64::from(is_read) + u64::from(own.is_written))) as f64
        };
        Ok(Self {
            shape: Some(shape.to_string())
                .filter(|sizes| !sizes.is_empty())
                .unwrap_or_else(|| ONLY_SHAPE.to_owned()),
            scalars,
            reduction_length: evaluate(&definition.reduction_length)?.map(|length| length.max(1.0)),
            contracted_length: contracted_length(definition, &axes),
            flops: evaluate(&line.flops)?.or(evaluate(&definition.flops)?),
            bytes: (evaluate(&line.bytes)?.or(evaluate(&definition.bytes)?))
                .unwrap_or_else(|| operands.iter().map(touched).sum()),
            tolerance: line.tolerance,
            case: None,
            operands,
            axes: axes.into_iter().chain(line.settings.clone()).collect(),
        })
    }
}

fn at_sizes(generator: Option<&Generator>, dims: &[u64]) -> Generator {
    match (generator, dims) {
        (Some(Generator::CausalIfSquare(_)), [.., rows, columns]) if rows == columns => {
            Generator::Pattern(Pattern::Causal)
        }
        (Some(Generator::CausalIfSquare(otherwise)), _) => (**otherwise).clone(),
        _ => generator.cloned().unwrap_or_default(),
    }
}

/// `found` is what running a problem that is only code showed.
fn dims(
    declared: &Declaration,
    found: Option<&Vec<u64>>,
    axes: &[(String, u64)],
) -> Result<Vec<u64>> {
    let dims: Vec<u64> = match found {
        Some(found) => found
            .iter()
            .map(|&dim| size(dim as f64))
            .collect::<Result<_>>()?,
        None => (declared.shape.iter().flatten())
            .map(|dim| size(dim.evaluate(axes)?))
            .collect::<Result<_>>()?,
    };
    match dims.iter().map(|&dim| dim as f64).product::<f64>() > MOST_ELEMENTS {
        true => Err(Error::bad_input("it is larger than any card's memory")),
        false => Ok(dims),
    }
}

fn all_axes(definition: &Definition, shape: &Shape) -> Result<Vec<(String, u64)>> {
    let mut axes = shape.pairs().to_vec();
    axes.extend(
        definition
            .axes
            .iter()
            .filter_map(|(name, axis)| match axis {
                Axis::Const { value } => Some((name.clone(), *value)),
                _ => None,
            }),
    );
    for (name, axis) in &definition.axes {
        if let Axis::Expr { expression } = axis {
            let value = expression::evaluate(expression, &axes).and_then(size);
            axes.push((
                name.clone(),
                value.map_err(|error| error.context(format!("axis `{name}`")))?,
            ));
        }
    }
    Ok(axes)
}

fn size(value: f64) -> Result<u64> {
    if value >= 0.0 && value.fract() == 0.0 {
        return Ok(value as u64);
    }
    Err(Error::bad_input(format!(
        "a size must be a whole number, not {value}"
    )))
}

fn number(value: &serde_json::Value) -> Result<f64> {
    let number = value.as_f64().or(value.as_bool().map(f64::from));
    number.ok_or_else(|| Error::bad_input("a scalar's value must be a number or a boolean"))
}

fn origin(generator: Generator) -> Option<Origin> {
    Some(match generator {
        Generator::Plain => Origin::Plain,
        Generator::Custom => Origin::Drawn,
        Generator::Fixed => Origin::Fixed,
        Generator::Pattern(pattern) => Origin::Pattern(pattern),
        Generator::Safetensors {
            path,
            tensor_key,
            found,
        } => Origin::File {
            path: found.unwrap_or(path.into()),
            key: tensor_key,
        },
        _ => return None,
    })
}

fn scalar(dtype: Dtype, generator: &Generator) -> Result<u64> {
    if *generator == Generator::Custom {
        // Each draw replaces it.
        return Ok(0);
    }
    let Generator::Scalar { value } = generator else {
        return Err(Error::bad_input(
            r#"a scalar needs a generator such as {"type": "scalar", "value": 1}"#,
        ));
    };
    Ok(match dtype.format() {
        Some(_) => number(value)?.to_bits(),
        None => value.as_i64().unwrap_or(number(value)? as i64) as u64,
    })
}

fn fill(dtype: Dtype, generator: &Generator, axes: &[(String, u64)]) -> Result<Fill> {
    let fill = match (generator, dtype) {
        (Generator::Random, _) if dtype.format().is_some() => Fill::Free,
        (Generator::Random, Dtype::Bool) => Fill::Bernoulli(0.5),
        // In FP4, every byte is two numbers.
        (Generator::Random, Dtype::Uint8 | Dtype::Float4x2) => Fill::Uniform(0.0, 255.0),
        (Generator::Plain | Generator::Custom, _) if dtype.is_opaque() => {
            Fill::Python { plain: false }
        }
        (Generator::Prepared, _) => Fill::Prepared,
        (Generator::Fixed | Generator::Safetensors { .. }, _) => Fill::Constant,
        _ if dtype.is_opaque() => {
            return Err(Error::bad_input(
                "the judge cannot draw such values of that dtype: make the input `custom`",
            ));
        }
        (Generator::Random, _) => Fill::Uniform(-128.0, 127.0),
        (Generator::Scalar { value }, _) => Fill::Uniform(number(value)?, number(value)?),
        (Generator::Uniform { low, high }, _) => {
            Fill::Uniform(low.evaluate(axes)?, high.evaluate(axes)?)
        }
        (Generator::Normal { deviation }, _) => Fill::Normal(deviation.evaluate(axes)?),
        (Generator::Plain, _) => Fill::Python { plain: true },
        (Generator::Custom, _) => Fill::Python { plain: false },
        (Generator::Pattern(pattern), _) => Fill::Python {
            plain: pattern.is_only_typical(),
        },
        (Generator::CausalIfSquare(otherwise), _) => fill(dtype, otherwise, axes)?,
        (Generator::Bernoulli { p }, _) => Fill::Bernoulli(*p),
        (Generator::Offsets { total }, _) => Fill::Offsets(size(total.evaluate(axes)?)? as f64),
    };
    match fill {
        Fill::Uniform(low, high) if low > high => Err(Error::bad_input("`low` is above `high`")),
        Fill::Bernoulli(p) if !(0.0..=1.0).contains(&p) => {
            Err(Error::bad_input("`p` must be from 0 to 1"))
        }
        fill => Ok(fill),
    }
}

fn contracted_length(definition: &Definition, axes: &[(String, u64)]) -> f64 {
    let written = definition
        .operands()
        .filter(|(_, operand, input)| !input || operand.in_place);
    let pairs = written
        .flat_map(|(_, output, _)| definition.inputs.values().map(move |input| (input, output)));
    let size_outside = |operand: &Declaration, others: &[&Declaration]| {
        let shared = |dim: &Formula| {
            others
                .iter()
                .flat_map(|other| other.shape.iter().flatten())
                .any(|own| own == dim)
        };
        let dims = operand.shape.iter().flatten().filter(|dim| !shared(dim));
        dims.filter_map(|dim| dim.evaluate(axes).ok())
            .product::<f64>()
    };
    // An axis that only the output has, such as n // 2, stands for part of a lost one.
    let inputs: Vec<&Declaration> = definition.inputs.values().collect();
    let lost = |(input, output)| size_outside(input, &[output]) / size_outside(output, &inputs);
    pairs.map(lost).fold(1.0, f64::max)
}
