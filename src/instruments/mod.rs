//! NVIDIA's programs that look inside kernels, as far as both the judge and the profiler use them.

mod find;
mod output;
mod places;
mod sanitizer;
mod sanitizer_log;

pub use find::{Installed, Instrument};
pub use output::{MOST_OUTPUT_BYTES, new_folder, read_output, shown, without_macros, words};
pub use places::{Places, SourceLine};
pub use sanitizer::{Check, Sanitizer};
pub use sanitizer_log::{ErrorGroup, ErrorKind, SanitizerLog};
