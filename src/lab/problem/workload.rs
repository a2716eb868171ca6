//! A problem at one shape, with every formula worked out.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::definition::{Axis, Definition, Formula, Generator, Operand, WorkloadLine};
use super::{Dtype, expression};
use crate::error::{Error, Result};
use crate::lab::Shape;
use crate::typed;

/// Far beyond any card, and small enough that sizes cannot overflow.
const MOST_ELEMENTS: f64 = (1u64 << 44) as f64;
/// Stands for the shape of a problem that has no variable axis.
const ONLY_SHAPE: &str = "its only shape";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Workload {
    pub shape: String,
    pub tensors: Vec<Tensor>,
    /// For Python: every axis, and the tensors and scalars in their order.
    pub axes: Vec<(String, u64)>,
    pub arguments: Vec<Argument>,
    /// The bits of each scalar and then each variable axis: a double, or a 64-bit integer.
    pub scalars: Vec<u64>,
    /// How many terms an output element combines, if the problem says.
    pub reduction_length: Option<f64>,
    /// The most elements of one input that some output has no axis for: `k`, in a GEMM.
    pub contracted_length: f64,
    pub flops: Option<f64>,
    pub bytes: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tensor {
    pub name: String,
    pub dtype: Dtype,
    pub dims: Vec<u64>,
    /// `None` for an output that is not also an input.
    pub fill: Option<Fill>,
    pub written: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Fill {
    /// Floats with no stated domain, so that the judge may choose.
    Free,
    Uniform(f64, f64),
    Bernoulli(f64),
    Offsets(f64),
    /// Round zero, with this deviation.
    Normal(f64),
    /// By Python, at each draw. A plain one has no structure for planted values to break.
    Python {
        plain: bool,
    },
    /// By Python, once.
    Constant,
    /// Zeros, for a CUDA reference's `prepare` to overwrite at each draw.
    Prepared,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    pub dtype: Dtype,
    /// Among the tensors, or among the scalars.
    pub place: usize,
    pub dims: Option<Vec<u64>>,
    pub is_input: bool,
    pub is_written: bool,
    pub origin: Option<Origin>,
}

/// Where Python gets an input from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Plain,
    Drawn,
    Fixed,
    File { path: PathBuf, key: String },
}

impl Workload {
    pub fn new(definition: &Definition, line: &WorkloadLine) -> Result<Self> {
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
            Some(&size) if size > 0 => Ok((axis.to_owned(), size)),
            _ => Err(Error::bad_input(format!(
                "a workload needs a size from 1 for the axis `{axis}`"
            ))),
        };
        let shape = Shape::new(variable.iter().map(size).collect::<Result<_>>()?);
        Self::at(definition, line, &shape).map_err(|error| error.context(format!("at {shape}")))
    }

    /// Device memory that the judge needs: an input is held twice, and an output three times.
    pub fn device_bytes(&self) -> u64 {
        let copies =
            |tensor: &Tensor| 1 + u64::from(tensor.fill.is_some()) + 2 * u64::from(tensor.written);
        self.tensors
            .iter()
            .map(|tensor| copies(tensor) * tensor.bytes())
            .sum()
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

        let (mut tensors, mut scalars, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
        for (name, operand, is_input) in definition.operands() {
            // A workload's plain "random" does not undo the definition's own generator.
            let chosen = line
                .inputs
                .get(name)
                .filter(|generator| **generator != Generator::Random);
            let generator = chosen
                .or(operand.generator.as_ref())
                .cloned()
                .unwrap_or_default();
            let found = line
                .dims
                .get(name)
                .map(|dims| Vec::from_iter(dims.iter().map(|&dim| Formula::Number(dim as f64))));
            let named = |error: Error| error.context(format!("`{name}`"));
            let (place, dims) = match found.as_ref().or(operand.shape.as_ref()) {
                None => {
                    scalars.push(scalar(operand.dtype, &generator).map_err(named)?);
                    (scalars.len() - 1, None)
                }
                Some(dims) => {
                    let tensor =
                        Tensor::new(name, operand, dims, is_input.then_some(&generator), &axes)
                            .map_err(named)?;
                    let dims = tensor.dims.clone();
                    tensors.push(tensor);
                    (tensors.len() - 1, Some(dims))
                }
            };
            arguments.push(Argument {
                name: name.clone(),
                dtype: operand.dtype,
                place,
                dims,
                is_input,
                is_written: !is_input || operand.in_place,
                origin: origin(generator).filter(|_| is_input),
            });
        }
        scalars.extend(shape.sizes());

        let evaluate =
            |formula: &Option<Formula>| formula.as_ref().map(|f| f.evaluate(&axes)).transpose();
        let touched =
            |t: &Tensor| (t.bytes() * (u64::from(t.fill.is_some()) + u64::from(t.written))) as f64;
        Ok(Self {
            shape: Some(shape.to_string())
                .filter(|sizes| !sizes.is_empty())
                .unwrap_or_else(|| ONLY_SHAPE.to_owned()),
            scalars,
            reduction_length: evaluate(&definition.reduction_length)?.map(|length| length.max(1.0)),
            contracted_length: contracted_length(definition, &axes),
            flops: evaluate(&line.flops)?.or(evaluate(&definition.flops)?),
            bytes: (evaluate(&line.bytes)?.or(evaluate(&definition.bytes)?))
                .unwrap_or_else(|| tensors.iter().map(touched).sum()),
            tensors,
            arguments,
            axes,
        })
    }
}

impl Tensor {
    pub fn count(&self) -> u64 {
        self.dims.iter().product()
    }

    /// Whether it is an input with new values in every call.
    pub fn is_drawn(&self) -> bool {
        self.fill.is_some_and(|fill| fill != Fill::Constant)
    }

    pub fn row_length(&self) -> u64 {
        self.dims.last().copied().unwrap_or(1)
    }

    pub fn rows(&self) -> u64 {
        self.count() / self.row_length()
    }

    pub fn bytes(&self) -> u64 {
        self.count() * self.dtype.bytes()
    }

    /// An element as C would index it: `y[2,4096]`.
    pub fn element(&self, mut index: u64) -> String {
        let mut coordinates = Vec::new();
        for size in self.dims.iter().rev() {
            coordinates.insert(0, (index % size).to_string());
            index /= size;
        }
        format!("{}[{}]", self.name, coordinates.join(","))
    }

    fn new(
        name: &str,
        operand: &Operand,
        dims: &[Formula],
        generator: Option<&Generator>,
        axes: &[(String, u64)],
    ) -> Result<Self> {
        let dims: Vec<u64> = dims
            .iter()
            .map(|dim| size(dim.evaluate(axes)?))
            .collect::<Result<_>>()?;
        if dims.iter().map(|&dim| dim as f64).product::<f64>() > MOST_ELEMENTS {
            return Err(Error::bad_input("it is larger than any card's memory"));
        }
        Ok(Self {
            name: name.to_owned(),
            dtype: operand.dtype,
            dims,
            fill: generator
                .map(|generator| fill(operand.dtype, generator, axes))
                .transpose()?,
            written: generator.is_none() || operand.in_place,
        })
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
    if value >= 1.0 && value.fract() == 0.0 {
        return Ok(value as u64);
    }
    Err(Error::bad_input(format!(
        "a size must be a whole number from 1, not {value}"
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
        (Generator::Random, Dtype::Uint8) => Fill::Uniform(0.0, 255.0),
        (Generator::Random, _) => Fill::Uniform(-128.0, 127.0),
        (Generator::Scalar { value }, _) => Fill::Uniform(number(value)?, number(value)?),
        (Generator::Uniform { low, high }, _) => {
            Fill::Uniform(low.evaluate(axes)?, high.evaluate(axes)?)
        }
        (Generator::Normal { deviation }, _) => Fill::Normal(deviation.evaluate(axes)?),
        (Generator::Plain, _) => Fill::Python { plain: true },
        (Generator::Custom, _) => Fill::Python { plain: false },
        (Generator::Prepared, _) => Fill::Prepared,
        (Generator::Fixed | Generator::Safetensors { .. }, _) => Fill::Constant,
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
    let size_outside = |operand: &Operand, others: &[&Operand]| {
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
    let inputs: Vec<&Operand> = definition.inputs.values().collect();
    let lost = |(input, output)| size_outside(input, &[output]) / size_outside(output, &inputs);
    pairs.map(lost).fold(1.0, f64::max)
}
