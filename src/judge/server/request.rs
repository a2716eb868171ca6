//! What the judge is asked.

use std::time::Duration;

use crate::candidate::Candidate;
use crate::problem::{Problem, Workload};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub problem: &'a Problem,
    /// At least one.
    pub workloads: &'a [Workload],
    pub candidate: &'a Candidate,
    /// By default, the problem's.
    pub baseline: Option<&'a Candidate>,
    pub timeout: Duration,
    pub note: Option<&'a str>,
    /// Whether CUDA that is about to pass goes through compute-sanitizer, which takes a second or two.
    pub sanitizes: bool,
}
