//! What the command line does for people, and no tool offers.

pub mod corpus;
pub mod doctor;
pub mod report;
pub mod setup;
pub mod validate;
