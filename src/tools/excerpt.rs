//! As many lines of a file as fit in one reply.

use serde::Serialize;

use crate::error::{Error, Result};
use crate::text;

/// What a reply needs for everything but the lines.
const FRAME_BYTES: usize = 1800;
/// What a line's number and line break add to it.
const NUMBER_BYTES: usize = 7;

#[derive(Serialize)]
pub struct Excerpt {
    pub text: String,
    pub start_line: usize,
    pub end_line: usize,
    pub total_lines: usize,
    /// Where to go on from, if lines that were asked for did not fit.
    pub next_line: Option<usize>,
}

impl Excerpt {
    pub fn of(
        content: &str,
        start: Option<usize>,
        end: Option<usize>,
        budget: usize,
    ) -> Result<Self> {
        let total_lines = content.lines().count();
        let start_line = start.unwrap_or(1).max(1);
        if start_line > total_lines.max(1) {
            let why = format!("`start_line` {start_line} is past the last line, {total_lines}");
            return Err(Error::bad_input(why));
        }
        if end.is_some_and(|end| end < start_line) {
            return Err(Error::bad_input("`end_line` is before `start_line`"));
        }
        let last = end.unwrap_or(usize::MAX).min(total_lines);
        let room = budget.saturating_sub(FRAME_BYTES);
        let (mut text, mut end_line, mut used) = (String::new(), start_line - 1, 0);
        for line in content.lines().take(last).skip(start_line - 1) {
            used += line.len() + NUMBER_BYTES;
            if used > room && !text.is_empty() {
                break;
            }
            text += &text::clip(line, room);
            text.push('\n');
            end_line += 1;
        }
        let next_line = (end_line < last).then_some(end_line + 1);
        Ok(Self {
            text,
            start_line,
            end_line,
            total_lines,
            next_line,
        })
    }

    /// The reply's last line, if lines that were asked for did not fit.
    pub fn way_on(&self) -> Option<String> {
        (self.next_line).map(|line| format!("\nThere is more. Next: repeat with start_line={line}"))
    }

    pub fn numbered(&self) -> String {
        let lines = self.text.lines().zip(self.start_line..);
        String::from_iter(lines.map(|(line, number)| format!("{number} {line}\n")))
    }
}
