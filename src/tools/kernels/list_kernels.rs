use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::code::Spelling;
use crate::error::{Error, Result};
use crate::language::Language;
use crate::problem::{self, Problem};
use crate::registry::{Lane, Registry};
use crate::task::Task;
use crate::tools::excerpt::Excerpt;
use crate::tools::{App, Tool};
use crate::{build, files, markdown};

pub struct ListKernels;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    /// Show this lane's source.
    name: Option<String>,
    /// Filter lanes, such as `bf16`.
    tag: Option<String>,
    /// Show its signature, shapes and starter code. As in evaluate_kernel.
    problem: Option<String>,
    /// As in evaluate_kernel.
    reference: Option<String>,
    /// Of the starter. Default cuda.
    language: Option<Spelling>,
    /// With `name`: one of its headers.
    file: Option<String>,
    /// With `name`. Default 1.
    start_line: Option<usize>,
    /// Results to skip.
    offset: usize,
}

#[derive(Serialize)]
pub struct Reply {
    total: usize,
    offset: usize,
    lanes: Vec<Lane>,
    problems: Vec<Statement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Source>,
}

#[derive(Serialize)]
struct Statement {
    name: String,
    description: String,
    signature: String,
    #[serde(skip)]
    fence: &'static str,
    baseline: String,
    shapes: Vec<String>,
    /// For a problem that is only code: each tensor at the last shape.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tensors: Vec<String>,
    lanes: Vec<String>,
    /// The definition's keys and constraints that have no effect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignored: Vec<String>,
    /// Only for a problem that was asked for by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    starter: Option<String>,
}

#[derive(Serialize)]
struct Source {
    path: String,
    #[serde(flatten)]
    excerpt: Excerpt,
    /// Every file of the lane, any of which `file` can name.
    files: Vec<String>,
    #[serde(skip)]
    fence: &'static str,
    #[serde(skip)]
    can_be_judged: bool,
}

impl Tool for ListKernels {
    const NAME: &str = "list_kernels";
    const TITLE: &str = "List kernels";
    const DESCRIPTION: &str = "List the problems (what a kernel must compute) and the lanes \
        (ready-made kernels).";
    const POSITIONAL: &[&str] = &["name"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let registry = Registry::load(&app.config)?;
        let named = request
            .name
            .as_ref()
            .map(|name| registry.lane(name))
            .transpose()?;
        let mut lanes = match (named, &request.tag) {
            (Some(lane), _) => vec![lane],
            (None, Some(tag)) => registry.tagged(std::slice::from_ref(tag))?,
            (None, None) => registry.lanes().collect(),
        };
        let mut problems = Vec::new();
        if request.problem.is_some() || request.reference.is_some() {
            let statement = problem::Statement {
                problem: request.problem.clone(),
                reference: request.reference.clone(),
                ..problem::Statement::default()
            };
            let problem = app.problems().read(&statement, task)?;
            let spelling = request.language.as_ref().map_or("", |own| &own.0);
            let language = match problem.is_task() {
                true => app.languages.of(&problem.reference),
                false => app.languages.spelled(spelling),
            };
            problems.push(Statement::of(&problem, &registry, language, true)?);
            lanes.retain(|lane| problems[0].lanes.contains(&lane.name));
        } else {
            for name in problem::bundled_names() {
                let problem = problem::bundled(name, &app.languages, &app.config)?;
                let cuda = &*app.languages.cuda;
                problems.push(Statement::of(&problem, &registry, cuda, false)?);
            }
        }
        Ok(Reply {
            total: lanes.len(),
            offset: request.offset,
            lanes: lanes.into_iter().skip(request.offset).cloned().collect(),
            problems,
            source: named
                .map(|lane| Source::of(app, lane, &request))
                .transpose()?,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        if let (Some(source), [lane]) = (&reply.source, reply.lanes.as_slice()) {
            return source.markdown(lane);
        }
        if let [problem] = reply.problems.as_slice()
            && let Some(starter) = &problem.starter
        {
            return problem.markdown(starter);
        }
        let problems: Vec<&str> = reply
            .problems
            .iter()
            .map(|problem| problem.name.as_str())
            .collect();
        let mut out = format!(
            "{}. Problems: {}.\n\n",
            markdown::count(reply.total, "lane"),
            problems.join(", ")
        );
        let tags: BTreeSet<&str> = reply
            .lanes
            .iter()
            .flat_map(|lane| &lane.tags)
            .map(String::as_str)
            .collect();
        out += &format!("Tags: {}.\n\n", Vec::from_iter(tags).join(", "));
        // In the whole list, the name of a probe or a wave64 lane says enough.
        let is_brief = |lane: &Lane| lane.has_tag("probe") || lane.has_tag("wave64");
        let brief = !reply.lanes.iter().all(is_brief);
        let entries = reply.lanes.iter().map(|lane| {
            if brief && is_brief(lane) {
                return format!("- {}\n", lane.name);
            }
            let compile_only =
                (!lane.is_runnable() && lane.problem.is_none()).then(|| "compile-only".to_owned());
            let facts = [&lane.problem, &lane.arch, &compile_only]
                .into_iter()
                .flatten();
            let facts: Vec<&str> = facts.map(String::as_str).collect();
            format!(
                "- **{}** ({}): {}\n",
                lane.name,
                facts.join(", "),
                lane.description
            )
        });
        let shown = markdown::push_fitting(&mut out, entries, budget);
        out + &markdown::more(reply.offset, shown, reply.total)
            + "\nNext: list_kernels with `problem` for starter code, or with `name` to read a lane"
    }
}

impl Statement {
    fn of(
        problem: &Problem,
        registry: &Registry,
        language: &dyn Language,
        with_starter: bool,
    ) -> Result<Self> {
        let (signature, starter) = problem.starter(language)?;
        let lanes = registry
            .lanes()
            .filter(|lane| lane.problem.as_deref() == Some(problem.name()));
        Ok(Self {
            name: problem.name().to_owned(),
            description: problem.definition.description.clone().unwrap_or_default(),
            signature,
            fence: language.about().fence,
            baseline: problem.baseline.code.name.clone(),
            shapes: problem.own_shapes()?,
            tensors: match problem.is_only_code {
                true => (problem.stated_workloads()?.last().into_iter())
                    .flat_map(|own| own.tensors().map(described))
                    .collect(),
                false => Vec::new(),
            },
            lanes: lanes.map(|lane| lane.name.clone()).collect(),
            ignored: problem.definition.ignored.clone(),
            starter: with_starter.then_some(starter),
        })
    }

    fn markdown(&self, starter: &str) -> String {
        let language = self.fence;
        let mut out = format!(
            "**{}**: {}\n{}",
            self.name,
            crate::text::one_line(&self.description),
            markdown::fence(language, &self.signature)
        );
        out += &match self.tensors.is_empty() {
            true => "Tensors are dense, row-major and 256-byte aligned".to_owned(),
            false => format!(
                "At the last shape: {}. Python gets any strides named here. Otherwise tensors are dense and row-major",
                crate::text::clip(&self.tensors.join("; "), 1500)
            ),
        };
        out += ", and move between calls. Outputs start as garbage.\n";
        out += &format!(
            "Baseline: {}. Shapes: {}.\n",
            self.baseline,
            match self.shapes.is_empty() {
                true => "none of its own, so give `shapes`".to_owned(),
                false => self.shapes.join("; "),
            }
        );
        if !self.ignored.is_empty() {
            out += &format!("Ignored: {}.\n", self.ignored.join("; "));
        }
        if !self.lanes.is_empty() {
            out += &format!("Lanes: {}.\n", self.lanes.join(", "));
        }
        out + &format!(
            "\nStarter code:\n{}\nNext: evaluate_kernel with this `problem`, and the code as `source`",
            markdown::fence(language, starter)
        )
    }
}

fn described(tensor: &problem::Operand) -> String {
    let (name, dtype) = (&tensor.name, crate::text::word(tensor.dtype));
    match tensor.is_dense() {
        true => format!("{name} {dtype}{:?}", tensor.dims),
        false => format!(
            "{name} {dtype}{:?} with strides {:?}",
            tensor.dims, tensor.strides
        ),
    }
}

impl Source {
    fn of(app: &App, lane: &Lane, request: &Request) -> Result<Self> {
        let files = build::lane::files(lane, &app.config)?;
        let path = match &request.file {
            None => &lane.source,
            Some(wanted) => (files
                .iter()
                .find(|file| std::path::Path::new(file).ends_with(wanted)))
            .ok_or_else(|| Error::unknown("file", wanted, &files).context(&lane.name))?,
        };
        let (limits, about) = (&app.config.limits, app.languages.of_lane(lane).about());
        let full = lane.file(path, &app.config)?;
        let content = files::read_code(&full, limits.source_bytes, "source_bytes")?;
        Ok(Self {
            path: path.clone(),
            excerpt: Excerpt::of(&content, request.start_line, None, limits.reply_bytes)?,
            files,
            fence: about.fence,
            can_be_judged: about.not_judged.is_none(),
        })
    }

    fn markdown(&self, lane: &Lane) -> String {
        let Excerpt {
            start_line,
            end_line,
            total_lines,
            ..
        } = self.excerpt;
        let names: Vec<&str> = self
            .files
            .iter()
            .filter_map(|file| file.rsplit('/').next())
            .collect();
        let mut out = format!("**{}**: {}\n", lane.name, lane.description);
        let commands = format!("{}\n{}", lane.compile_cmd, lane.run_cmd);
        if !commands.trim().is_empty() {
            out += &markdown::fence("", &commands);
        }
        out += &format!(
            "Files, to read with `file`: {}\n\n",
            crate::text::clip(&names.join(", "), 500)
        );
        out += &format!(
            "{}, lines {start_line}-{end_line} of {total_lines}:\n",
            self.path
        );
        out += &markdown::fence(self.fence, &self.excerpt.text);
        let name = &lane.name;
        out + &match self.excerpt.way_on() {
            Some(way_on) => way_on,
            None if !self.can_be_judged => format!(
                "\nNext: compile_kernel name={name} with a gfx `arch`; on such a card, run_kernel"
            ),
            None if lane.problem.is_some() => format!("\nNext: evaluate_kernel name={name}"),
            None if lane.is_runnable() => format!("\nNext: run_kernel name={name}"),
            None => format!("\nNext: compile_kernel name={name}"),
        }
    }
}
