//! The judge: has a candidate checked and timed in fresh processes, and records the verdict.
//! `docs/judge.md` gives the method, and `docs/architecture.md` the processes.

mod checks;
mod compiled;
mod loader;
mod protocol;
pub mod runner;
mod server;
mod statistics;
mod trial;

pub use loader::native::main as load_libraries;
pub use protocol::{Cause, CheckStatus, Guide, Study, StudyKind};
pub use server::{Evaluation, Judge, Request, Studied, StudyRequest, Timing, Verdict};
pub use statistics::{Comparison, Estimate, Round};
