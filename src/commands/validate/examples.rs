//! A page's code. Each block is an excerpt of a lane, or else stands by itself: CUDA compiles without
//! a warning, and Python runs, as `python.rs` has it.

use std::iter::zip;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::contents::Document;
use super::files::Files;
use super::findings::{Findings, Place};
use crate::build::Builder;
use crate::error::{Kind, Result};
use crate::language::{Languages, Product};
use crate::task::{self, Task};

/// Any of these fence labels, so that no spelling escapes the check.
const CUDA: [&str; 5] = ["cuda", "cu", "cuda-cpp", "cpp", "c++"];
const PYTHON: [&str; 6] = ["python", "python3", "py", "triton", "pytorch", "gluon"];
const ELISIONS: [&str; 2] = ["// ...", "# ..."];

pub struct Block<'a> {
    pub place: Place<'a>,
    pub code: String,
    pub is_python: bool,
    info: String,
}

/// Returns the other blocks, which are examples.
pub fn check_excerpts<'a>(
    documents: &'a [Document],
    files: &Files,
    found: &mut Findings,
) -> Vec<Block<'a>> {
    let mut examples = Vec::new();
    // Another family's Python is fragments, and was not written to be run.
    let is_checked = |block: &Block| !block.is_python || files.foreign_root().is_none();
    for block in documents.iter().flat_map(blocks).filter(is_checked) {
        let Some(path) = block.option("excerpt") else {
            examples.push(block);
            continue;
        };
        let fault = match files.kernel(path) {
            Ok(file) => first_stray_line(&block.code, &file)
                .map(|line| format!("{path} does not have this here: {line}")),
            Err(error) => Some(error.message),
        };
        found.excerpts += 1;
        found.add(block.place, "excerpt", fault);
    }
    examples
}

pub fn compile(
    examples: &[Block],
    builder: &Builder,
    languages: &Languages,
    task: &Task,
    found: &mut Findings,
) -> Result<()> {
    match languages.cuda.toolkit(task) {
        Err(error) if error.kind == Kind::Unavailable => {
            leave_out(examples, &error.message, found);
            return Ok(());
        }
        other => other?,
    };
    found.examples += examples.len();
    let count = task.count(examples.len(), "examples");
    let faults = task::on_threads(task::cores(), examples, |block| {
        count.step(|| block.compile(builder, languages, task))
    });
    for (block, fault) in examples.iter().zip(faults) {
        found.add(block.place, "example", fault?);
    }
    Ok(())
}

pub fn leave_out(examples: &[Block], why: &str, found: &mut Findings) {
    let what = format!("{} examples, because {why}", examples.len());
    found.not_checked.push(what);
}

impl Block<'_> {
    fn option(&self, name: &str) -> Option<&str> {
        (self.info.split_whitespace()).find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    /// What is wrong with it, if anything.
    fn compile(
        &self,
        builder: &Builder,
        languages: &Languages,
        task: &Task,
    ) -> Result<Option<String>> {
        let mut code = languages.read_text("example", &self.code, None)?;
        code.options.arch = Some(self.option("arch").unwrap_or("sm_90a").to_owned());
        let build = match builder.compile(&code, Product::Object, task) {
            Err(error) if error.kind == Kind::BadInput => return Ok(Some(error.message)),
            other => other?,
        };
        let spilling = build.kernels.iter().find(|one| one.spill_bytes > 0);
        Ok(match build.diagnostics.first() {
            _ if !build.ok => Some(format!("it does not compile: {}", build.first_error())),
            Some(warning) => Some(format!("it compiles with a warning: {}", warning.message)),
            None => spilling.map(|kernel| format!("{} spills registers", kernel.name)),
        })
    }
}

fn blocks(document: &Document) -> Vec<Block<'_>> {
    let (mut found, mut open) = (Vec::new(), None);
    for (event, range) in Parser::new(&document.page.body).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                let language = info.split_whitespace().next().unwrap_or_default();
                let language = language.to_lowercase();
                let is_python = PYTHON.contains(&&*language);
                open = (is_python || CUDA.contains(&&*language)).then(|| Block {
                    is_python,
                    place: document.place(range.start),
                    info: info.to_string(),
                    code: String::new(),
                });
            }
            (Event::Text(code), Some(block)) => block.code.push_str(&code),
            (Event::End(TagEnd::CodeBlock), _) => found.extend(open.take()),
            _ => {}
        }
    }
    found
}

/// The runs between an excerpt's elisions must be in the file, whole and in order.
fn first_stray_line<'a>(excerpt: &'a str, file: &str) -> Option<&'a str> {
    fn lines(text: &str) -> Vec<&str> {
        Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()))
    }
    let (excerpt, file) = (lines(excerpt), lines(file));
    let mut rest = file.as_slice();
    for run in excerpt.split(|line| ELISIONS.contains(line)) {
        let agreeing = |at: usize| zip(run, &rest[at..]).take_while(|(a, b)| a == b).count();
        let best = (0..rest.len()).min_by_key(|at| run.len() - agreeing(*at));
        let best = best.unwrap_or(0);
        if let Some(stray) = run.get(agreeing(best)) {
            return Some(stray);
        }
        rest = &rest[best + run.len()..];
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_excerpt_may_skip_lines_only_where_it_says_so() {
        let stray = |excerpt| super::first_stray_line(excerpt, "a\n  b\nc\n\nd\na\n");
        assert_eq!(stray("b\n// ...\nd\na"), None);
        assert_eq!(stray("b\n# ...\nd"), None);
        assert_eq!(stray("b\nd"), Some("d"));
        assert_eq!(stray("d\n// ...\nb"), Some("b"));
    }
}
