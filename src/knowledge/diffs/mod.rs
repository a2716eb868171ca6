//! Searches the diffs of pull requests for literal terms.

pub(super) mod hunks;
mod lines;
mod search;

pub use search::{Hit, Terms, search};
