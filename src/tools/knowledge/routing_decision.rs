use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::hardware::Device;
use crate::knowledge::{Filters, Search, measurements};
use crate::routing::{self, Decision, Outcome, Target};
use crate::task::Task;
use crate::text;
use crate::tools::{App, Tool, arguments, markdown};

/// How many the refusal of an operator with no tree names.
const NEAREST_PAGES: usize = 3;
const GENERAL_PAGE: &str = "reasoning-bottleneck-triage";

pub struct RoutingDecision;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// `gemm`, `attention`, `reduction`, `scan`, `normalization`, `topk`, `elementwise`, `transpose`
    /// or `triage`, or an alias such as `moe`, `argmax`, `cumsum`, `cross_entropy`, `rope` or `slow`.
    operator: String,
    /// What is known so far, such as `elements` (in one row), `instances` (rows), `m`, `n`, `k`, `op`,
    /// `dtype`, `deterministic`, `fused`, `symptom` and `device` (default: the attached one). The
    /// page routing-OPERATOR-INDEX lists them all.
    #[serde(default)]
    facts: Map<String, Value>,
}

#[derive(Serialize)]
pub struct Reply {
    #[serde(flatten)]
    outcome: Outcome,
    operator: &'static str,
    device: Option<&'static str>,
    wave_size: u64,
    pages: &'static [String],
}

impl Tool for RoutingDecision {
    const NAME: &str = "routing_decision";
    const DESCRIPTION: &str = "Choose how to write a GEMM, attention, reduction, scan, normalization, \
        top-k, elementwise or transpose kernel, or triage a symptom or profile. Give the facts you know; the reply is \
        the next question, or a decision: the scope and strategy, whether a library call is the \
        right answer, a lane to start from, the skills to apply in order, and a task packet \
        (problem, baseline, success criteria). It remembers nothing, so repeat every fact in each call.";
    const POSITIONAL: &[&str] = &["operator", "facts"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let (tree, mut facts) = routing::find(&request.operator).map_err(|refusal| {
            match nearest_pages(app, &request.operator, task).unwrap_or_default() {
                pages if pages.is_empty() => Error::bad_input(format!(
                    "{refusal} No page mentions it: route its parts, or start with get_page {GENERAL_PAGE}."
                )),
                pages => Error::bad_input(format!(
                    "{refusal} The nearest pages, for get_page: {}.",
                    pages.join(", ")
                )),
            }
        })?;
        let known = Vec::from_iter(tree.facts.keys().map(String::as_str).chain(["device"]));
        let given = request.facts.into_iter();
        let given = given.filter(|(_, value)| !value.is_null() && value != "");
        facts.extend(routing::renamed(given.collect(), &known)?);
        let named = facts.shift_remove("device").as_ref().map(text::plain);
        let device = Device::choose(named.as_deref())?;
        let target = Target::of(device);
        Ok(Reply {
            outcome: routing::walk(tree, &facts, &target)?,
            operator: &tree.operator,
            device: device.map(|device| device.name),
            wave_size: target.wave_size,
            pages: &tree.pages,
        })
    }

    fn markdown(reply: &Reply, _: usize) -> String {
        match &reply.outcome {
            Outcome::Question {
                question, caveats, ..
            } => {
                let (fact, operator) = (&question.fact, reply.operator);
                let kind = match question.values.as_slice() {
                    [] => text::word(question.kind),
                    values => values.join(", "),
                };
                format!(
                    "question: {}\n{}\nNext: routing_decision {operator}, adding the fact `{fact}` ({kind})",
                    question.text,
                    markdown::bullets(caveats)
                )
            }
            Outcome::Decision(decision) => decision_markdown(reply, decision),
        }
    }
}

fn nearest_pages(app: &App, operator: &str, task: &Task) -> Result<Vec<String>> {
    arguments::check_query("operator", operator, app.config.limits.query_bytes)?;
    if operator.trim().is_empty() {
        return Ok(Vec::new());
    }
    let (library, search) = (app.library(task)?, Search::Words(operator));
    let found = library.search(&search, &Filters::default(), 0..NEAREST_PAGES, task)?;
    Ok(found.matches.iter().map(|hit| hit.page.handle()).collect())
}

fn decision_markdown(reply: &Reply, decision: &Decision) -> String {
    let device = match reply.device {
        Some(name) => format!("on the {name}"),
        None => "no device given or attached, so an H100 is assumed".to_owned(),
    };
    let mut out = format!(
        "decision: **{}** at {} scope ({}; {device})\n\n{}\n",
        decision.strategy,
        text::word(decision.scope),
        reply.operator,
        decision.how,
    );
    out.extend(
        decision
            .library
            .iter()
            .map(|advice| format!("\nLibrary: {advice}\n")),
    );
    if !decision.path.is_empty() {
        out += &format!("\nPath:\n{}", markdown::bullets(&decision.path));
    }
    out += "\nSkills, in order:\n";
    for (skill, number) in decision.skills.iter().zip(1..) {
        out += &format!("{number}. {}: {}\n", skill.id, skill.why);
    }
    if !decision.caveats.is_empty() {
        out += &format!("\nCaveats:\n{}", markdown::bullets(&decision.caveats));
    }
    if let Some(task) = &decision.task {
        let parts = [
            ("problem", task.problem.as_ref()),
            ("shape", task.shape.as_ref()),
            ("baseline", Some(&task.baseline)),
        ];
        let parts: Vec<String> = parts
            .iter()
            .filter_map(|(name, value)| Some(format!("{name} {}", (*value)?)))
            .collect();
        out += &format!(
            "\nTask: {}. Done when:\n{}",
            parts.join("; "),
            markdown::bullets(&task.success)
        );
    }
    let assumed = decision
        .assumed
        .iter()
        .map(|(name, value)| format!("{name}={}", text::plain(value)));
    for (label, items) in [
        ("Assumed", assumed.collect::<Vec<_>>()),
        ("Other facts lead to", decision.alternatives.clone()),
        ("Start from the lane", Vec::from_iter(decision.lane.clone())),
    ] {
        if !items.is_empty() {
            out += &format!("\n{label}: {}.", items.join(", "));
        }
    }
    let first_skill = decision.skills.first().map(|skill| &skill.id);
    let pages: Vec<&str> = reply
        .pages
        .first()
        .into_iter()
        .chain(first_skill)
        .map(String::as_str)
        .collect();
    let lane = decision
        .lane
        .as_ref()
        .map(|lane| match lane.starts_with(measurements::PROBE_PREFIX) {
            true => format!("; run_kernel name={lane} shows the effect on this card"),
            false => format!("; list_kernels name={lane}"),
        })
        .unwrap_or_default();
    out + &format!("\n\nNext: get_page {}{lane}", pages.join(", then "))
}
