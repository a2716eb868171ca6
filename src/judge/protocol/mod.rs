//! Everything that the judge's processes say to each other. Each message is one line of JSON.
//!
//! The server gives the runner an `Order`, and the runner reports `Event`s back. The runner sends
//! the loader `LoaderRequest`s, and gets one answer to each.

mod channel;
mod event;
mod order;
mod request;

pub use channel::{ALGORITHMS, Channel, Reporter, STARTED};
pub use event::{
    Answered, Card, Cause, CheckReport, CheckStatus, Complaint, Ending, Event, Failure, Fault,
    Guide, Measurement, Operations, Passed, Phase, Step,
};
pub use order::{Order, PACKAGES, Part, Plan, Purpose, Role, Script, Study, StudyKind};
pub use request::{
    Argument, Called, Debrief, Drawn, Excused, Loaded, LoaderRequest, Objection, ReferenceErrors,
    Variation,
};
