use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::embedded::PROBE_PREFIX;
use crate::error::Result;
use crate::knowledge::query::{self, Filters, Search};
use crate::routing::{self, Decision, Outcome, Route};
use crate::task::Task;
use crate::text;
use crate::tools::{App, Tool, arguments, markdown};

/// How many the refusal of an operator with no tree names.
const NEAREST_PAGES: usize = 3;
const NO_PAGE: &str =
    " No page mentions it: route its parts, or start with get_page reasoning-bottleneck-triage.";

pub struct RoutingDecision;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// gemm, attention, reduction, scan, normalization, topk, elementwise, transpose, triage, or an alias
    /// such as moe or rope.
    operator: String,
    /// Such as elements (per row), instances (rows), m, n, k, op, dtype, deterministic, fused, symptom,
    /// device. The page routing-OPERATOR-INDEX lists all.
    #[serde(default)]
    facts: Map<String, Value>,
}

impl Tool for RoutingDecision {
    const NAME: &str = "routing_decision";
    const TITLE: &str = "Choose a strategy";
    const DESCRIPTION: &str = "Choose how to write a kernel, or triage a symptom. Returns the next \
        question, or a strategy with a lane to start from, pages to apply and success criteria. \
        Repeat all facts in each call.";
    const POSITIONAL: &[&str] = &["operator", "facts"];
    type Request = Request;
    type Reply = Route;

    fn run(app: &App, request: Request, task: &Task) -> Result<Route> {
        let (tree, implied) = routing::find(&request.operator).map_err(|mut refusal| {
            refusal.message += &match nearest_pages(app, &request.operator, task).as_deref() {
                Ok([]) | Err(_) => NO_PAGE.to_owned(),
                Ok(pages) => format!(" The nearest pages, for get_page: {}.", pages.join(", ")),
            };
            refusal
        })?;
        Route::of(tree, implied, request.facts, app.card().as_deref())
    }

    fn markdown(route: &Route, _: usize) -> String {
        let (question, caveats) = match &route.outcome {
            Outcome::Question {
                question, caveats, ..
            } => (question, markdown::bullets(caveats)),
            Outcome::Decision(decision) => return describe(route, decision),
        };
        let kind = match question.values.as_slice() {
            [] => text::word(question.kind),
            values => values.join(", "),
        };
        format!(
            "question: {}\n{caveats}\nNext: routing_decision {}, adding the fact `{}` ({kind})",
            question.text, route.operator, question.fact
        )
    }
}

fn nearest_pages(app: &App, operator: &str, task: &Task) -> Result<Vec<String>> {
    arguments::check_query("operator", operator, app.config.limits.query_bytes)?;
    if operator.trim().is_empty() {
        return Ok(Vec::new());
    }
    let library = app.library(task)?;
    let (words, all) = (Search::Words(operator), Filters::default());
    let found = query::search(&library, &words, &all, 0..NEAREST_PAGES, &app.config, task)?;
    Ok(found.hits.into_iter().map(|hit| hit.id).collect())
}

fn describe(route: &Route, decision: &Decision) -> String {
    let device = match &route.device {
        Some(name) => &format!("on the {name}"),
        None => "no device given or attached, so an H100 is assumed",
    };
    let (strategy, scope) = (&decision.strategy, text::word(decision.scope));
    let mut out = format!("decision: **{strategy}** at {scope} scope");
    out += &format!(" ({}; {device})\n\n{}\n", route.operator, decision.how);
    out.extend((decision.library.iter()).map(|advice| format!("\nLibrary: {advice}\n")));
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
        out += "\nTask: ";
        out.extend(task.problem.iter().map(|name| format!("problem {name}; ")));
        out.extend(task.shape.iter().map(|shape| format!("shape {shape}; ")));
        let success = markdown::bullets(&task.success);
        out += &format!("baseline {}. Done when:\n{success}", task.baseline);
    }
    let assumed =
        (decision.assumed.iter()).map(|(name, own)| format!("{name}={}", text::plain(own)));
    for (label, items) in [
        ("Assumed", assumed.collect()),
        ("Other facts lead to", decision.alternatives.clone()),
        ("Start from the lane", Vec::from_iter(decision.lane.clone())),
    ] {
        if !items.is_empty() {
            out += &format!("\n{label}: {}.", items.join(", "));
        }
    }
    let mut pages = Vec::from_iter(route.pages.first().cloned());
    pages.extend(decision.skills.first().map(|skill| skill.id.clone()));
    out += &format!("\n\nNext: get_page {}", pages.join(", then "));
    match &decision.lane {
        Some(lane) if lane.starts_with(PROBE_PREFIX) => {
            format!("{out}; run_kernel name={lane} shows the effect on this card")
        }
        Some(lane) => format!("{out}; list_kernels name={lane}"),
        None => out,
    }
}
