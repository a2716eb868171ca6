//! The loader: the process that holds the GPU's context and all the code under test.
//!
//! It is `warpsmith load` when every part is a library, and otherwise an interpreter. `connection`
//! and `library` are the runner's way to it.

mod connection;
mod library;
pub mod native;
mod values;

pub use connection::Connection;
pub use library::Library;
pub use native::{SEES_ONE_CARD, WAKES_DRIVER};
pub use values::{
    CallResult, Comparison, Distribution, Launch, Manner, Patch, Stream, Summary, Tolerance,
};
