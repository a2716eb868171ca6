//! The Model Context Protocol. No other module knows rmcp.

mod handler;
pub mod http;
mod lifetime;
mod prompts;
mod resources;
mod stdio;
mod tool_list;

pub use stdio::serve as serve_stdio;
