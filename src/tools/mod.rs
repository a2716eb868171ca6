//! The tools. Each is one file: a typed request, a typed reply, and that reply as Markdown.
//! `table.rs` lists them for MCP, the command line and the reference.

mod answer;
mod app;
mod arguments;
mod benchmark_kernels;
mod code;
mod compile_kernel;
pub mod corpus;
mod dispatch;
pub mod doctor;
mod entry;
mod evaluate_kernel;
mod excerpt;
mod exposure;
mod get_page;
mod grep_upstream;
mod hardware_specs;
mod history;
mod job;
mod job_queue;
mod list_kernels;
mod list_upstream;
mod occupancy;
mod page_sources;
mod probe_figures;
mod profile_kernel;
pub mod prompts;
mod query;
mod read_upstream;
pub mod reference;
mod routing_decision;
mod run_kernel;
mod schema;
mod search_pr_diffs;
mod subject;
mod table;
mod tool;
mod tune_kernel;

pub use answer::{Answer, Format};
pub use app::App;
pub use dispatch::call;
pub use entry::Entry;
pub use job_queue::PATIENT_WAITERS;
pub use routing_decision::target as routing_target;
pub use table::{find, table};
pub use tool::Effect;
use tool::Tool;

use crate::markdown;
