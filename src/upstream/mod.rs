//! Other people's kernels: the repository map, a cache of clones, and grep over them.

mod cache;
pub mod grep;
mod map;
mod repo;
mod snapshot;

pub use cache::{open, open_history};
pub use map::{Map, Topic};
pub use repo::{Repo, without_password};
