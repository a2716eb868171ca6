//! Runs a tool on a target, and reads what it wrote.

mod figures;
mod filter;
mod instruction;
mod instrument;
mod launches;
mod listing;
mod ncu;
mod places;
mod reports;
mod sanitizer;
mod sanitizer_log;
mod sass;
mod watch;

pub use figures::{Figures, Work};
pub use filter::KernelFilter;
pub use instruction::{Access, Instruction, Space};
pub use instrument::Instrument;
pub use launches::{KernelTime, Launch};
pub use listing::{Executed, Listing};
pub use ncu::{Profile, Studied, profile};
pub use places::{Places, SourceLine};
pub use sanitizer::{Check, sanitize};
pub use sanitizer_log::{ErrorGroup, ErrorKind, SanitizerLog};
pub use sass::{Function, disassemble};
pub use watch::{Built, Collector, Watched};
