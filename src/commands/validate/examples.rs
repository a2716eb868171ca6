//! A page's CUDA: each block compiles by itself without a warning, or is an excerpt of a lane.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::source::Files;
use super::{Document, Report};
use crate::config::Config;
use crate::error::{Kind, Result};
use crate::lab::{Code, Lab, Options, Product, Source};
use crate::task::{self, Task};

/// Any of these fence labels, so that no spelling escapes the check.
const CUDA: [&str; 5] = ["cuda", "cu", "cuda-cpp", "cpp", "c++"];
const ELISION: &str = "// ...";

struct Block<'a> {
    document: &'a Document,
    offset: usize,
    info: String,
    code: String,
}

pub fn check(
    config: &Config,
    lab: &Lab,
    documents: &[Document],
    files: &Files,
    compile: bool,
    report: &mut Report,
    task: &Task,
) -> Result<()> {
    let (excerpts, examples): (Vec<Block>, _) = documents
        .iter()
        .flat_map(blocks)
        .partition(|block| block.option("excerpt").is_some());
    report.excerpts = excerpts.len();
    for block in &excerpts {
        let path = block.option("excerpt").unwrap_or_default();
        let fault = match files.kernel(path) {
            Ok(file) => first_stray_line(&block.code, &file)
                .map(|line| format!("{path} does not have this here: {line}")),
            Err(error) => Some(error.message),
        };
        block.report("excerpt", fault, report);
    }

    let obstacle = match compile.then(|| lab.toolchain(task)) {
        None => Some("--no-compile was given".to_owned()),
        Some(Err(error)) if error.kind == Kind::Unavailable => Some(error.message),
        Some(found) => found.map(|_| None)?,
    };
    if let Some(why) = obstacle {
        report
            .not_checked
            .push(format!("{} examples, because {why}", examples.len()));
        return Ok(());
    }
    report.examples = examples.len();
    let count = task.count(examples.len(), "examples");
    let faults = task::on_threads(task::cores(), &examples, |block| {
        count.step(|| block.compile(config, lab, task))
    });
    for (block, fault) in examples.iter().zip(faults) {
        block.report("example", fault?, report);
    }
    Ok(())
}

impl Block<'_> {
    fn option(&self, name: &str) -> Option<&str> {
        (self.info.split_whitespace()).find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    fn compile(&self, config: &Config, lab: &Lab, task: &Task) -> Result<Option<String>> {
        let code = Code::Source(Source::from_text("example", &self.code, config)?);
        let arch = self.option("arch").unwrap_or("sm_90a").to_owned();
        let build = match lab.compile(
            &code,
            &Options::default().with_arch(Some(arch)),
            Product::Object,
            task,
        ) {
            Err(error) if error.kind == Kind::BadInput => return Ok(Some(error.message)),
            other => other?,
        };
        if !build.ok {
            return Ok(Some(format!(
                "it does not compile: {}",
                build.first_error()
            )));
        }
        let warning = build
            .report
            .diagnostics
            .first()
            .map(|warning| format!("it compiles with a warning: {}", warning.message));
        let spilling = build
            .report
            .kernels
            .iter()
            .find(|kernel| kernel.spill_bytes > 0);
        Ok(warning.or(spilling.map(|kernel| format!("{} spills registers", kernel.name))))
    }

    fn report(&self, check: &'static str, fault: Option<String>, report: &mut Report) {
        if let Some(fault) = fault {
            report.fault_after(
                self.document,
                self.document.before(self.offset),
                check,
                fault,
            );
        }
    }
}

fn blocks(document: &Document) -> Vec<Block<'_>> {
    let (mut found, mut open) = (Vec::new(), None);
    for (event, range) in Parser::new(&document.page.body).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                let language = info
                    .split_whitespace()
                    .next()
                    .unwrap_or_default()
                    .to_lowercase();
                open = CUDA.contains(&language.as_str()).then(|| Block {
                    document,
                    offset: range.start,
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
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect()
    }
    let (excerpt, file) = (lines(excerpt), lines(file));
    let mut rest = file.as_slice();
    for run in excerpt
        .split(|line| *line == ELISION)
        .filter(|run| !run.is_empty())
    {
        let agreeing = |at: usize| {
            run.iter()
                .zip(&rest[at..])
                .take_while(|(a, b)| a == b)
                .count()
        };
        let best = (0..rest.len())
            .rev()
            .max_by_key(|at| agreeing(*at))
            .unwrap_or(0);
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
        assert_eq!(stray("b\nd"), Some("d"));
        assert_eq!(stray("d\n// ...\nb"), Some("b"));
    }
}
