//! `warpsmith corpus`: adds, lists, updates, removes and imports corpora.

mod copies;
mod listing;
mod manage;

pub use listing::{Listed, list};
pub use manage::{ImportRequest, add, import, remove, update};
