//! Decision trees, which are data under `knowledge/routing/`, and the one walk that serves them.

mod check;
mod condition;
mod facts;
mod route;
mod target;
#[cfg(test)]
mod tests;
mod tree;
mod walk;

pub use check::{Names, check};
pub use condition::describe;
pub use route::{Route, find, trees};
pub use target::Target;
pub use tree::Tree;
pub use walk::{Decision, Outcome, walk};
