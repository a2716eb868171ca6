//! The least time in which a device could do a given amount of work.

use serde::Serialize;

use super::{Basis, Spec};
use crate::error::{Error, Result};

#[derive(Serialize)]
pub struct Floor {
    pub floor_us: f64,
    pub bound: Bound,
    pub compute_us: f64,
    pub memory_us: f64,
    pub dtype: String,
    /// The arithmetic intensity above which this dtype is bound by compute.
    pub ridge_flops_per_byte: f64,
    /// Whether the rate that sets the floor is a confirmed figure.
    pub floor_confirmed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Compute,
    Memory,
}

pub fn floor(spec: &Spec, flops: f64, bytes: f64, dtype: &str) -> Result<Floor> {
    let dtype = crate::dtype::names::family(dtype);
    let Some(&tflops) = spec.peak_tflops.get(dtype) else {
        return Err(Error::unknown("dtype", dtype, spec.peak_tflops.keys()).context(&spec.name));
    };
    let compute_us = flops / (tflops * 1e6);
    let memory_us = bytes / (spec.memory_gbps * 1e3);
    let (bound, rate) = match compute_us > memory_us {
        true => (Bound::Compute, format!("peak_tflops.{dtype}")),
        false => (Bound::Memory, "memory_gbps".to_owned()),
    };
    Ok(Floor {
        floor_us: compute_us.max(memory_us),
        bound,
        compute_us,
        memory_us,
        dtype: dtype.to_owned(),
        ridge_flops_per_byte: tflops * 1e3 / spec.memory_gbps,
        floor_confirmed: Basis::of(&rate, &spec.basis) != Some(Basis::Unconfirmed),
    })
}
