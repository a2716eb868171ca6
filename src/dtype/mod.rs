//! Element types.

pub mod names;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// Up to `Bool`, in the order of the `WS_` constants in `kernels/harness/judge/judge.h`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Dtype {
    Float64,
    Float32,
    Float16,
    Bfloat16,
    #[serde(rename = "float8_e4m3fn")]
    Float8E4m3,
    #[serde(rename = "float8_e5m2")]
    Float8E5m2,
    Int64,
    Int32,
    Int16,
    Int8,
    Uint8,
    Bool,
    /// Two values in a byte, the first in its low half. A shape counts the bytes.
    #[serde(rename = "float4_e2m1fn_x2")]
    Float4x2,
    #[serde(rename = "float8_e4m3fnuz")]
    Float8E4m3Fnuz,
}

/// A floating-point format.
#[derive(Clone, Copy)]
pub struct Format {
    /// The most, relative to a number, that rounding it to nearest can move it.
    pub roundoff: f64,
    /// The spacing of the numbers near zero, or all of them below the least normal one where
    /// flushing those to zero is usual.
    pub underflow: f64,
}

/// Each under its own name among `names`.
const NAMED: [(&str, Dtype); 14] = [
    ("fp64", Dtype::Float64),
    ("fp32", Dtype::Float32),
    ("fp16", Dtype::Float16),
    ("bf16", Dtype::Bfloat16),
    ("fp8_e4m3", Dtype::Float8E4m3),
    ("fp8_e5m2", Dtype::Float8E5m2),
    ("int64", Dtype::Int64),
    ("int32", Dtype::Int32),
    ("int16", Dtype::Int16),
    ("int8", Dtype::Int8),
    ("uint8", Dtype::Uint8),
    ("bool", Dtype::Bool),
    ("float4_e2m1fn_x2", Dtype::Float4x2),
    ("fp8_e4m3fnuz", Dtype::Float8E4m3Fnuz),
];

impl TryFrom<String> for Dtype {
    type Error = Error;

    fn try_from(spelling: String) -> Result<Self, Error> {
        let name = names::exact(&spelling);
        match NAMED.iter().find(|(own, _)| name == Some(own)) {
            Some((_, dtype)) => Ok(*dtype),
            // Both harnesses that have these spellings mean PyTorch's packed type.
            None if name == Some("fp4") && spelling.contains("float4") => Ok(Self::Float4x2),
            None if name == Some("fp4") => Err(Error::bad_input(
                "FP4 is packed two to a byte: write float4_e2m1fn_x2, and halve the last size",
            )),
            None if name == Some("fp8") => Err(Error::bad_input(
                "there are two FP8 formats: write fp8_e4m3 or fp8_e5m2",
            )),
            None => Err(Error::unknown(
                "dtype",
                &spelling,
                NAMED.map(|(own, _)| own),
            )),
        }
    }
}

impl Dtype {
    pub fn c_type(self) -> &'static str {
        self.facts().0
    }

    pub fn bits(self) -> u64 {
        self.facts().1
    }

    /// The judge moves such values as bytes, and cannot compare them.
    pub fn is_opaque(self) -> bool {
        matches!(self, Self::Float4x2 | Self::Float8E4m3Fnuz)
    }

    /// The `WS_` constant that the judge's library holds it as.
    pub fn code(self) -> i32 {
        (if self.is_opaque() { Self::Uint8 } else { self }) as i32
    }

    /// The header that declares `c_type`.
    pub fn header(self) -> &'static str {
        match self {
            Self::Float16 => "cuda_fp16.h",
            Self::Bfloat16 => "cuda_bf16.h",
            Self::Float8E4m3 | Self::Float8E5m2 => "cuda_fp8.h",
            _ => "stdint.h",
        }
    }

    /// `None` for an integer type, or an opaque one.
    pub fn format(self) -> Option<Format> {
        let (digits, least_exponent) = match self {
            Self::Float64 => (53, -1022),
            Self::Float32 => (24, -126),
            Self::Float16 => (11, -24),
            Self::Bfloat16 => (8, -126),
            Self::Float8E4m3 => (4, -9),
            Self::Float8E5m2 => (3, -16),
            _ => return None,
        };
        Some(Format {
            roundoff: 0.5f64.powi(digits),
            underflow: 2f64.powi(least_exponent),
        })
    }

    fn facts(self) -> (&'static str, u64) {
        match self {
            Self::Float64 => ("double", 64),
            Self::Float32 => ("float", 32),
            Self::Float16 => ("__half", 16),
            Self::Bfloat16 => ("__nv_bfloat16", 16),
            Self::Float8E4m3 => ("__nv_fp8_e4m3", 8),
            Self::Float8E5m2 => ("__nv_fp8_e5m2", 8),
            Self::Int64 => ("int64_t", 64),
            Self::Int32 => ("int32_t", 32),
            Self::Int16 => ("int16_t", 16),
            Self::Int8 => ("int8_t", 8),
            Self::Uint8 | Self::Float4x2 | Self::Float8E4m3Fnuz => ("uint8_t", 8),
            Self::Bool => ("bool", 8),
        }
    }
}
