//! The process that runs a command and outlives none of it, and the server's handle on that process.

mod aside;
pub(super) mod capture;
mod clock;
mod companion;
mod confine;
pub(super) mod folder;
mod handle;
pub(super) mod reap;
mod supervise;
mod usage;

pub use companion::Companion;
pub use confine::confine;
pub use folder::{Assignment, new_folder};
pub use handle::{Series, Worker};
pub use supervise::main;
