//! The loader: the process that holds the GPU's context and all the code under test.
//!
//! It is `warpsmith load` when every part is a library, and otherwise an interpreter. `connection`
//! and `library` are the runner's way to it.

mod connection;
mod library;
pub mod native;

pub use connection::Connection;
pub use library::{CallResult, Comparison, Distribution, Launch, Library, Summary, Tolerance};
