//! Turns a range of a git repository's history into pages, bundles and a ledger.

mod changes;
mod names;
mod run;

pub use run::{Import, Summary};
