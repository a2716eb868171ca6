//! Everything that the judge's processes say to each other. Each message is one line of JSON.
//!
//! The server gives the runner an `Order`, and the runner reports `Event`s back. The runner sends
//! the loader `Request`s, and gets one answer to each.

mod channel;
mod event;
mod order;
mod request;

pub use channel::{ALGORITHMS, Channel, Reporter, STARTED};
pub use event::{
    Card, Cause, Complaint, Ending, Event, Failure, Fault, Measurement, Operations, Outcome, Phase,
    Step,
};
pub use order::{Order, Part, Plan, Program, Purpose, Role};
pub use request::{Argument, Called, Debrief, Drawn, Loaded, ReferenceErrors, Request, Variation};
