//! Answers a query: which pages, in what order, and the passage of each to show.

pub mod filters;
pub mod guides;
pub mod question;
pub mod rank;
pub mod search;
pub mod snippet;
pub mod spelling;
