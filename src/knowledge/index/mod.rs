//! Indexes the corpora, and keeps the index current.

pub mod aliases;
pub mod current;
pub mod library;
pub mod postings;
pub mod shard;
pub mod tokens;
pub mod watch;
