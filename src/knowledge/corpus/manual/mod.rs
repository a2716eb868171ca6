//! Reads the files of a manual, which are Markdown, reStructuredText or HTML, as sections.

mod document;
mod html;
mod markdown;
pub mod names;
mod outline;
mod rst;

pub use document::{Document, Section};

/// The code that decides what a section holds.
pub const SOURCES: [&str; 6] = [
    include_str!("document.rs"),
    include_str!("html.rs"),
    include_str!("markdown.rs"),
    include_str!("names.rs"),
    include_str!("outline.rs"),
    include_str!("rst.rs"),
];
