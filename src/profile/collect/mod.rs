//! Runs a tool on a target, and reads what it wrote.

mod figures;
mod filter;
mod instruction;
mod launches;
mod listing;
mod ncu;
mod reports;
mod sanitizer;
mod sass;
mod watch;

pub use figures::{Figures, Work};
pub use filter::KernelFilter;
pub use instruction::{Access, Instruction, Space};
pub use launches::{KernelTime, Launch};
pub use listing::{Executed, Listing};
pub use ncu::{Profile, Studied, profile};
pub use sanitizer::sanitize;
pub use sass::{Function, disassemble};
pub use watch::{Built, Collector, Watched};
