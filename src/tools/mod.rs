//! The tools. Each is one file: a typed request, a typed reply, and that reply as Markdown.
//! `table.rs` lists them for MCP, the command line and the reference.

mod answer;
mod app;
mod arguments;
mod benchmark_kernels;
mod code;
mod compile_kernel;
pub mod completion;
mod dispatch;
pub mod doctor;
mod entry;
mod evaluate_kernel;
mod excerpt;
mod exposure;
mod hardware_specs;
mod history;
mod job;
mod job_queue;
mod knowledge;
mod list_kernels;
mod occupancy;
mod profile_kernel;
pub mod reference;
mod run_kernel;
mod schema;
mod subject;
mod table;
mod tool;
mod tune_kernel;
mod upstream;

pub use answer::{Answer, Format};
pub use app::App;
pub use dispatch::call;
pub use entry::Entry;
pub use job_queue::PATIENT_WAITERS;
pub use table::{find, table};
pub use tool::Effect;
use tool::Tool;

use crate::markdown;
