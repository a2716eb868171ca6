//! What a validation counted, and the faults that it found.

use serde::Serialize;

use crate::knowledge::Page;
use crate::markdown::count;

/// The check whose faults `--fix` mends.
pub const STALE: &str = "stale";

#[derive(Default, Serialize)]
pub struct Findings {
    pub ok: bool,
    pub pages: usize,
    pub bundles: usize,
    pub ledgers: usize,
    pub trees: usize,
    pub figures: usize,
    pub examples: usize,
    pub excerpts: usize,
    pub errors: Vec<Fault>,
    /// What was left out, and why.
    pub not_checked: Vec<String>,
    pub fixed: Vec<String>,
}

#[derive(Serialize)]
pub struct Fault {
    path: String,
    line: Option<usize>,
    pub check: &'static str,
    message: String,
}

/// A file, or a line of one.
#[derive(Clone, Copy)]
pub struct Place<'a>(&'a str, Option<usize>);

impl Findings {
    /// Records a fault for each message.
    pub fn add(
        &mut self,
        Place(path, line): Place,
        check: &'static str,
        messages: impl IntoIterator<Item = String>,
    ) {
        self.errors
            .extend(messages.into_iter().map(|message| Fault {
                path: path.to_owned(),
                line,
                check,
                message,
            }));
    }

    pub fn text(&self) -> String {
        let mut out = String::new();
        for fault in &self.errors {
            let line = fault.line.map_or(String::new(), |line| format!(":{line}"));
            out += &format!("{}{line}: {}: {}\n", fault.path, fault.check, fault.message);
        }
        out.extend(self.fixed.iter().map(|path| format!("rewrote {path}\n")));
        for what in &self.not_checked {
            out += &format!("not checked: {what}\n");
        }
        let counts = [
            (self.pages, "page"),
            (self.bundles, "bundle"),
            (self.ledgers, "ledger"),
            (self.trees, "tree"),
            (self.figures, "figure"),
            (self.examples, "compiled example"),
            (self.excerpts, "excerpt"),
        ];
        let counts = counts.into_iter().filter(|(number, _)| *number > 0);
        let counts: Vec<String> = counts.map(|(number, noun)| count(number, noun)).collect();
        let verdict = match self.errors.len() {
            0 => "ok".to_owned(),
            errors => count(errors, "error"),
        };
        out + &format!("{verdict}: {}", counts.join(", "))
    }
}

impl<'a> Place<'a> {
    pub fn file(path: &'a str) -> Self {
        Self(path, None)
    }

    /// So many lines further down.
    pub fn below(self, lines: usize) -> Self {
        Self(self.0, self.1.map(|line| line + lines))
    }

    /// The line of a page on which the byte `offset` of `text` lies.
    pub fn line(page: &'a Page, text: &str, offset: usize) -> Self {
        Self(&page.path, Some(text[..offset].matches('\n').count() + 1))
    }
}
