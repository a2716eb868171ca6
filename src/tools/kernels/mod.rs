//! The tools that compile, run, judge, profile and tune kernels.

pub mod benchmark_kernels;
mod code;
pub mod compile_kernel;
pub mod evaluate_kernel;
pub mod history;
pub mod list_kernels;
pub mod profile_kernel;
pub mod run_kernel;
mod subject;
pub mod tune_kernel;
