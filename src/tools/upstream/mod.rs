//! The tools that search and read other people's repositories.

pub mod grep_upstream;
pub mod list_upstream;
pub mod read_upstream;
