//! What one trial is made of: a draw of the inputs, what the reference expects, and how close is right.

mod calibration;
mod data;
mod expected;
mod inputs;
pub mod mismatch;
mod selection;
mod stage;
mod tolerance;

pub use data::{Data, Delivery, Domain, Leeway, Random, Symptoms};
pub use expected::{Drawing, Expected};
pub use inputs::{Inputs, first_varied};
pub use stage::Stage;
pub use tolerance::REFERENCE_ERRORS;
