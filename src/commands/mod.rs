//! What the command line does for people, and no tool offers.

pub mod report;
pub mod setup;
pub mod validate;
