//! `docs/tools.md`, generated from the table.

use super::table;
use crate::{markdown, text};

const INTRODUCTION: &str = "\
# Tools

<!-- Generated: cargo run -- tool-reference > docs/tools.md -->

Each tool is also a subcommand, with hyphens for underscores: `warpsmith get-page skill-ilp --section Pitfalls`.
Repeat a flag to give a list.

- Every tool takes `format`: `markdown` (the default) or `json` (`--json` on the command line).
- Booleans default to false, and offsets to 0.
- Numbers, booleans, lists and objects may be sent as strings, and an unset argument as `\"\"` or null.
- A call that cannot be served is an `isError` result that names the cause. In JSON it is `{\"error\": {\"kind\", \"message\", \"retryable\"}}`.
- A kernel that fails is an ordinary result.
";

pub fn markdown() -> String {
    let mut out = INTRODUCTION.to_owned();
    for tool in table() {
        out += &format!("\n## {}\n\n{}\n\n", tool.name, tool.description);
        out += &markdown::header(&["Argument", "Type", "Meaning"]);
        for (name, schema) in tool.properties().filter(|(name, _)| *name != "format") {
            let mut kind = match schema.get("items") {
                Some(items) => format!("{}[]", text::plain(&items["type"])),
                None => text::plain(&schema["type"]),
            };
            kind.extend(tool.requires(name).then_some(", required"));
            let mut meaning = text::plain(&schema["description"]);
            if let Some(choices) = schema["enum"].as_array() {
                let choices: Vec<_> = choices.iter().map(text::plain).collect();
                meaning += &format!(" One of `{}`.", choices.join("`, `"));
            }
            out += &markdown::row(&[format!("`{name}`"), kind, meaning]);
        }
    }
    out
}
