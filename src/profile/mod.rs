//! Looks inside a kernel: Nsight Compute's counters, compute-sanitizer's errors and the machine
//! code. `docs/profiling.md` says how the figures are judged.

pub mod collect;
pub mod diagnose;
mod target;

pub use target::{Mode, Target};
