//! An MCP server for agents that optimize GPU kernels.
//!
//! The public contract is the tools, their replies and the command line. The library exposes only
//! the program's entry point; `docs/architecture.md` maps the rest.

mod cli;
mod commands;
mod config;
mod dtype_names;
mod embedded;
mod error;
mod exec;
mod files;
mod hardware;
mod keys;
mod knowledge;
mod lab;
mod made;
mod markdown;
mod mcp;
mod mounts;
mod privacy;
mod prompts;
mod provenance;
mod random;
mod routing;
mod screen;
mod task;
mod text;
mod tools;
mod typed;
mod upstream;
mod user_folders;

pub use cli::main;
