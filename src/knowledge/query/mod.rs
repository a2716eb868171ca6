//! Answers a query: which pages, in what order, and the passage of each to show.

mod crowding;
pub(super) mod filters;
mod guides;
mod hit;
mod limits;
mod local;
mod named;
pub(super) mod order;
mod question;
pub(super) mod rank;
mod search;
mod snippet;
mod spelling;

pub use filters::Filters;
pub use hit::Hit;
pub use search::{Search, search};
pub use spelling::Correction;
