//! A tensor or scalar of a workload.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::dtype::Dtype;

/// As `WS_MOST_AXES` in the judge's library. An input with more is dense.
pub const MOST_STRIDED_AXES: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operand {
    pub name: String,
    pub dtype: Dtype,
    pub is_scalar: bool,
    /// Among the workload's tensors, or among its scalars.
    pub place: usize,
    pub dims: Vec<u64>,
    /// In elements, one for each of `dims`.
    pub strides: Vec<u64>,
    /// Of its first element from an aligned address, in elements.
    pub offset: u64,
    /// An operand that is changed in place is both.
    pub is_input: bool,
    pub is_written: bool,
    /// An input that is room for results: a call may write it, and only what it returns is checked.
    pub is_scratch: bool,
    /// Whether another operand is its gradient.
    pub takes_gradient: bool,
    /// The operand whose gradient it is: of an output if it is an input, and the other way round.
    pub gradient_of: Option<String>,
    /// For a tensor that is an input, unless it is empty.
    pub fill: Option<Fill>,
    pub origin: Option<Origin>,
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

/// Where Python gets an input from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Plain,
    Drawn,
    Fixed,
    File { path: PathBuf, key: String },
    Pattern(Pattern),
}

/// Values with a structure, which `kernels/harness/warpsmith_loader/patterns.py` makes.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Ones,
    Zeros,
    Cosines,
    Sines,
    /// The type's least number above the diagonal, and zeros elsewhere.
    Causal,
    Positive,
    /// A running sum of small negative steps along each row.
    Falling,
    /// Each row adds up to 1.
    Probabilities,
}

impl Pattern {
    /// Whether these values are only typical, so that a kernel must be right on others too.
    pub fn is_only_typical(self) -> bool {
        matches!(self, Self::Ones | Self::Zeros | Self::Cosines | Self::Sines)
    }
}

impl Operand {
    /// A dense, row-major output.
    pub fn dense(name: &str, dtype: Dtype, dims: Vec<u64>) -> Self {
        let stride = |axis: usize| dims[axis + 1..].iter().product();
        Self {
            name: name.to_owned(),
            dtype,
            is_scalar: false,
            place: 0,
            strides: (0..dims.len()).map(stride).collect(),
            offset: 0,
            dims,
            is_input: false,
            is_written: true,
            is_scratch: false,
            takes_gradient: false,
            gradient_of: None,
            fill: None,
            origin: None,
        }
    }

    pub fn count(&self) -> u64 {
        self.dims.iter().product()
    }

    /// Whether it is an input with new values in every call.
    pub fn is_drawn(&self) -> bool {
        self.fill.is_some_and(|fill| fill != Fill::Constant)
    }

    /// Whether it is an input that may hold any value.
    pub fn is_free(&self) -> bool {
        matches!(self.fill, Some(Fill::Free | Fill::Python { plain: true }))
    }

    pub fn is_dense(&self) -> bool {
        self.offset == 0 && self.strides == Self::dense("", self.dtype, self.dims.clone()).strides
    }

    pub fn is_float(&self) -> bool {
        self.dtype.format().is_some()
    }

    pub fn row_length(&self) -> u64 {
        self.dims.last().copied().unwrap_or(1).max(1)
    }

    pub fn rows(&self) -> u64 {
        self.count() / self.row_length()
    }

    /// Of a dense copy.
    pub fn bytes(&self) -> u64 {
        (self.count() * self.dtype.bits()).div_ceil(8)
    }

    /// From its first element to the end of its last.
    pub fn span_bytes(&self) -> u64 {
        if self.count() == 0 {
            return 0;
        }
        let steps = self.dims.iter().zip(&self.strides);
        let last: f64 = steps
            .map(|(size, stride)| (size - 1) as f64 * *stride as f64)
            .sum();
        ((last + 1.0) * self.dtype.bits() as f64 / 8.0).ceil() as u64
    }

    /// An element as C would index it: `y[2,4096]`.
    pub fn element(&self, mut index: u64) -> String {
        let mut coordinates = Vec::new();
        for size in self.dims.iter().rev().map(|size| size.max(&1)) {
            coordinates.insert(0, (index % size).to_string());
            index /= size;
        }
        format!("{}[{}]", self.name, coordinates.join(","))
    }
}
