//! `warpsmith setup`: what registers this binary with an MCP client.

mod client;
mod entry;
mod json;
mod toml;
mod user_file;

pub use client::{Client, Scope};
pub use entry::{Launch, NAME};
pub use user_file::UserFile;
