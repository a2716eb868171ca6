//! Child processes. No other module starts one.
//!
//! A `Launcher` gives a `Command` its environment, caps and sandbox, and its `Executor` says where
//! the command gets a GPU. The command then runs under `warpsmith worker FOLDER`, which holds the
//! GPU's lease, enforces the deadline and kills everything that the command started. The worker's
//! standard input is a pipe from the server, so the work ends when the server cancels it or dies.

mod command;
mod executor;
pub mod executors;
mod family;
mod launcher;
mod lease;
mod local;
pub mod node;
mod observer;
pub mod programs;
pub mod sandbox;
mod slots;
mod slurm;
pub mod worker;

pub use command::{Command, End, Outcome, Standby};
pub use launcher::Launcher;
pub use observer::Observer;
pub use slots::Slots;
