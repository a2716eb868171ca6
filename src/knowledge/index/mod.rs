//! Indexes the corpora with tantivy, and keeps the indexes current.

pub mod aliases;
pub mod current;
pub mod fields;
pub mod library;
pub mod lookup;
mod scan;
pub mod store;
pub mod tokens;
mod watch;
