//! The reply to `tools/list`. It is part of every conversation, so a test holds its size.

use rmcp::model::{ListToolsResult, Tool, ToolAnnotations};

use crate::tools::{self, App, Effect, Entry};

pub fn list(app: &App) -> ListToolsResult {
    let is_confined = app.launcher.sandbox_gaps().is_empty();
    let described = tools::table()
        .iter()
        .map(|tool| describe(tool, is_confined));
    ListToolsResult::with_all_items(described.collect())
}

/// Filling a cache does not count as a change. Outside a whole sandbox, a caller's code or a lane's
/// command can delete files and reach the network.
fn describe(tool: &Entry, is_confined: bool) -> Tool {
    use Effect::{Compiles, Executes, Exports, Fetches, Reads};
    let is_unbounded = !is_confined && matches!(tool.effect, Compiles | Executes | Exports);
    // Protocol revisions before 2025-06-18 have a title only among the annotations.
    let hints = ToolAnnotations::with_title(tool.title)
        .read_only(matches!(tool.effect, Reads | Fetches))
        .destructive(tool.effect == Exports || is_unbounded)
        .idempotent(tool.effect != Executes)
        .open_world(tool.effect == Fetches || is_unbounded);
    Tool::new(tool.name, tool.description, tool.schema.clone())
        .with_title(tool.title)
        .with_annotations(hints)
}
