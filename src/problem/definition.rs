//! `definition.json` and `workload.jsonl` as they are written. `docs/problems.md` describes them.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::operand::Pattern;
use crate::dtype::{self, Dtype};
use crate::error::{Error, Result};
use crate::text::is_identifier;
use crate::{keys, typed};

/// The order of the keys in `axes`, `inputs` and `outputs` is the order of the arguments.
#[derive(Default, Deserialize)]
pub struct Definition {
    pub name: String,
    pub description: Option<String>,
    #[serde(deserialize_with = "keys::unique")]
    pub axes: IndexMap<String, Axis>,
    #[serde(deserialize_with = "keys::unique")]
    pub inputs: IndexMap<String, Declaration>,
    #[serde(default, deserialize_with = "keys::unique")]
    pub outputs: IndexMap<String, Declaration>,
    #[serde(default)]
    pub constraints: Vec<String>,
    pub precision: Option<Precision>,
    /// Each row of an output is a weighted sum of rows, as attention's are.
    #[serde(default)]
    pub weighted_rows: bool,
    pub reduction_length: Option<Formula>,
    pub flops: Option<Formula>,
    pub bytes: Option<Formula>,
    /// This, the baseline's source and the starter are each a file's name, or source text.
    pub reference: Option<String>,
    /// The function of a Python reference that makes the `custom` inputs.
    pub custom_inputs_entrypoint: Option<String>,
    pub baseline: Option<Baseline>,
    pub starter: Option<String>,
    #[serde(default)]
    pub pages: Vec<String>,
    /// In place of `workload.jsonl`.
    #[serde(default)]
    pub workloads: Vec<WorkloadLine>,
    /// What the file has that was passed over.
    #[serde(skip)]
    pub ignored: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Axis {
    Var,
    Const {
        #[serde(deserialize_with = "typed::in_file")]
        value: u64,
    },
    Expr {
        expression: String,
    },
}

/// An operand, at no shape yet.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    #[serde(default)]
    pub description: serde_json::Value,
    /// FlashInfer's mark of an input that a caller may leave out. Its harness always gives it.
    #[serde(default, rename = "optional")]
    _optional: serde::de::IgnoredAny,
    /// `None` for a scalar.
    pub shape: Option<Vec<Formula>>,
    pub dtype: Dtype,
    #[serde(default)]
    pub in_place: bool,
    pub generator: Option<Generator>,
    /// The reference has no gradient for it.
    #[serde(skip)]
    pub is_frozen: bool,
    #[serde(skip)]
    pub is_scratch: bool,
    #[serde(skip)]
    pub gradient_of: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Generator {
    /// Standard normal, or for an integer type small values. The judge may also try other data.
    #[default]
    Random,
    Scalar {
        value: serde_json::Value,
    },
    Uniform {
        low: Formula,
        high: Formula,
    },
    Bernoulli {
        p: f64,
    },
    Offsets {
        total: Formula,
    },
    Normal {
        deviation: Formula,
    },
    /// Made by the reference's Python code.
    Custom,
    Safetensors {
        path: String,
        tensor_key: String,
        /// Where `path` led, if anywhere.
        #[serde(skip)]
        found: Option<PathBuf>,
    },
    /// A custom input that is known to be independent random numbers.
    #[serde(skip)]
    Plain,
    /// A custom input of a CUDA reference, whose `prepare` makes it.
    #[serde(skip)]
    Prepared,
    /// A model's parameter.
    #[serde(skip)]
    Fixed,
    #[serde(skip)]
    Pattern(Pattern),
    /// A causal mask at a workload whose last two sizes are equal, and otherwise this.
    #[serde(skip)]
    CausalIfSquare(Box<Generator>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a number or a formula")]
pub enum Formula {
    Number(f64),
    Text(String),
}

/// The narrowest type in which a kernel may multiply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Precision {
    Fp64,
    Fp32,
    Tf32,
    Fp16,
    Bf16,
    Fp8,
}

#[derive(Debug, Deserialize)]
pub struct Baseline {
    pub source: String,
    pub name: Option<String>,
    /// False for one, such as a copy, that is only timed.
    pub computes: Option<bool>,
    /// CUDA that takes the place of a baseline in Python, where that cannot run.
    pub stand_in: Option<Box<Baseline>>,
}

#[derive(Clone, Default, Deserialize)]
pub struct WorkloadLine {
    pub uuid: Option<serde_json::Value>,
    #[serde(default, deserialize_with = "sizes")]
    pub axes: IndexMap<String, u64>,
    #[serde(default, deserialize_with = "keys::unique")]
    pub inputs: IndexMap<String, Generator>,
    /// In place of the definition's, where these inputs mean less work.
    pub flops: Option<Formula>,
    pub bytes: Option<Formula>,
    pub tolerance: Option<StatedTolerance>,
    /// For a problem that is only code, whose shapes follow no formula.
    #[serde(skip)]
    pub dims: IndexMap<String, Vec<u64>>,
    /// The strides and the offset of each of its tensors that is not dense.
    #[serde(skip)]
    pub layouts: IndexMap<String, (Vec<u64>, u64)>,
    /// The value that it gave each of its scalars.
    #[serde(skip)]
    pub scalars: IndexMap<String, serde_json::Value>,
    /// What its `get_init_inputs()` gave, as a Python literal, if it has one.
    #[serde(skip)]
    pub init_inputs: Option<String>,
    /// What its `axes` have that is no axis, for the function that makes the `custom` inputs.
    #[serde(skip)]
    pub settings: IndexMap<String, u64>,
    #[serde(skip)]
    pub case: Option<Arc<Case>>,
    /// A trace wraps its workload in this.
    pub workload: Option<Box<WorkloadLine>>,
}

/// Those of a function that makes a problem's inputs.
pub type Arguments = IndexMap<String, serde_json::Value>;

/// A workload of a task of GPU MODE, which has no axes, and operands of its own.
pub struct Case {
    pub label: String,
    pub arguments: Arguments,
    pub definition: Definition,
}

impl WorkloadLine {
    /// Gives each gradient the `dims` of its tensor, where the line has those.
    pub fn size_gradients(&mut self, definition: &Definition) {
        for (name, declared, _) in definition.operands() {
            let dims = (declared.gradient_of.as_ref()).and_then(|of| self.dims.get(of).cloned());
            self.dims.extend(dims.map(|dims| (name.clone(), dims)));
        }
    }
}

/// An element may differ from the reference by `max_atol + max_rtol * |reference|`. The names and
/// the defaults are SOL-ExecBench's.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct StatedTolerance {
    #[serde(alias = "atol")]
    pub max_atol: f64,
    #[serde(alias = "rtol")]
    pub max_rtol: f64,
    /// The share of the elements that must be so near.
    #[serde(alias = "required_match_ratio")]
    pub required_matched_ratio: f64,
    /// No element may differ by more.
    pub max_error_cap: Option<f64>,
}

impl Default for StatedTolerance {
    fn default() -> Self {
        Self {
            max_atol: 0.01,
            max_rtol: 0.01,
            required_matched_ratio: 0.99,
            max_error_cap: None,
        }
    }
}

impl Definition {
    pub fn variable_axes(&self) -> Vec<&str> {
        let variable = self
            .axes
            .iter()
            .filter(|(_, axis)| matches!(axis, Axis::Var));
        variable.map(|(name, _)| name.as_str()).collect()
    }

    /// Each with its name, and whether it is an input.
    pub fn operands(&self) -> impl Iterator<Item = (&String, &Declaration, bool)> {
        let inputs = self
            .inputs
            .iter()
            .map(|(name, operand)| (name, operand, true));
        inputs.chain(
            self.outputs
                .iter()
                .map(|(name, operand)| (name, operand, false)),
        )
    }

    /// The precision of the narrowest floating-point tensor among the inputs.
    pub fn input_precision(&self) -> Precision {
        let tensors = self
            .inputs
            .values()
            .filter(|operand| operand.shape.is_some());
        let precisions = tensors.filter_map(|operand| match operand.dtype {
            Dtype::Float64 => Some(Precision::Fp64),
            Dtype::Float32 => Some(Precision::Fp32),
            Dtype::Float16 => Some(Precision::Fp16),
            Dtype::Bfloat16 => Some(Precision::Bf16),
            Dtype::Float8E4m3 | Dtype::Float8E5m2 => Some(Precision::Fp8),
            _ => None,
        });
        precisions.max().unwrap_or(Precision::Fp32)
    }

    /// A digest of what the problem computes, which the history stores. The text that goes into it
    /// must stay as it is, or a problem's old runs would no longer count as its own.
    pub fn version(&self, reference: &str) -> String {
        let Self {
            axes,
            inputs,
            outputs,
            precision,
            reduction_length,
            ..
        } = self;
        let contract = format!("{:?}", (axes, inputs, outputs, precision, reduction_length));
        crate::text::digest([&contract, reference])[..8].to_owned()
    }

    pub fn check(&self) -> Result<()> {
        // As `kMostTensors` in the judge's library. A whole network's parameters are operands too.
        const MOST_OPERANDS: usize = 2048;
        let fail = |why: String| Err(Error::bad_input(why));
        // The names are written into C++.
        let names = || {
            self.axes
                .keys()
                .chain(self.inputs.keys())
                .chain(self.outputs.keys())
        };
        if let Some(name) = names().find(|name| !is_identifier(name)) {
            return fail(format!(
                "{} is not a C identifier",
                crate::text::quote(name)
            ));
        }
        if let Some((name, ..)) = self
            .operands()
            .find(|(_, o, input)| o.shape.is_none() && (!input || o.in_place))
        {
            return fail(format!(
                "`{name}` is written, so it needs a shape; [] is one element"
            ));
        }
        if let Some(name) = self
            .outputs
            .keys()
            .find(|name| self.inputs.contains_key(*name))
        {
            return fail(format!(
                "`{name}` is an input and an output: list it once, as an input with \"in_place\": true"
            ));
        }
        if let Some((name, operand, _)) = self.operands().find(|(_, o, input)| {
            o.dtype.is_opaque() && (!input || o.in_place || o.shape.is_none())
        }) {
            return fail(format!(
                "`{name}` is {}, which only a tensor that is read may be. Declare its bytes as uint8",
                crate::text::word(operand.dtype)
            ));
        }
        let mut taken = std::collections::HashSet::from(["stream"]);
        if let Some(name) = names().find(|name| !taken.insert(name.as_str())) {
            return fail(format!("two parameters of `run` would be named `{name}`"));
        }
        if !self
            .operands()
            .any(|(_, operand, input)| !input || operand.in_place)
        {
            return fail("it has no output and no in-place input".to_owned());
        }
        if self.operands().count() > MOST_OPERANDS {
            return fail(format!(
                "it has more than {MOST_OPERANDS} inputs and outputs"
            ));
        }
        Ok(())
    }
}

impl Declaration {
    pub fn new(shape: Option<Vec<Formula>>, dtype: Dtype, generator: Option<Generator>) -> Self {
        Self {
            description: serde_json::Value::Null,
            _optional: serde::de::IgnoredAny,
            shape,
            dtype,
            in_place: false,
            generator,
            is_frozen: false,
            is_scratch: false,
            gradient_of: None,
        }
    }
}

/// As `Definition::version` needs it.
impl std::fmt::Debug for Declaration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            shape,
            dtype,
            in_place,
            generator,
            ..
        } = self;
        write!(
            f,
            "Operand {{ _description: IgnoredAny, shape: {shape:?}, dtype: {dtype:?}, in_place: {in_place}, generator: {generator:?} }}"
        )
    }
}

impl TryFrom<String> for Precision {
    type Error = Error;

    fn try_from(spelling: String) -> Result<Self> {
        use Precision::{Bf16, Fp8, Fp16, Fp32, Fp64, Tf32};
        let all = [Fp64, Fp32, Tf32, Fp16, Bf16, Fp8];
        let family = dtype::names::family(&spelling);
        let found = all.into_iter().find(|own| crate::text::word(own) == family);
        found.ok_or_else(|| Error::unknown("precision", &spelling, all.map(crate::text::word)))
    }
}

impl std::fmt::Display for Formula {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(formula) => formula.fmt(f),
        }
    }
}

impl Formula {
    pub fn evaluate(&self, axes: &[(String, u64)]) -> Result<f64> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::Text(formula) => super::expression::evaluate(formula, axes),
        }
    }
}

fn sizes<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> std::result::Result<IndexMap<String, u64>, D::Error> {
    #[derive(Deserialize)]
    struct Size(#[serde(deserialize_with = "typed::in_file")] u64);
    let sizes = keys::unique(from)?.into_iter();
    Ok(sizes.map(|(axis, Size(size))| (axis, size)).collect())
}
