use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::benchmark::{self, Ranking, Row};
use crate::error::{Error, Result};
use crate::markdown::{self, figure};
use crate::registry::Registry;
use crate::task::Task;
use crate::tools::{App, Effect, Tool};

pub struct BenchmarkKernels;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    /// The lanes to rank.
    names: Vec<String>,
    /// Also lanes with any of these.
    tags: Vec<String>,
    /// The lane to compare with. Default: the problem's baseline.
    control: Option<String>,
    /// Such as `m=4096,n=4096,k=4096`.
    shapes: Vec<String>,
}

#[derive(Serialize)]
pub struct Reply {
    device: Option<String>,
    #[serde(flatten)]
    ranking: Ranking,
    sandbox_gaps: Vec<String>,
}

impl Tool for BenchmarkKernels {
    const NAME: &str = "benchmark_kernels";
    const TITLE: &str = "Rank lanes";
    const DESCRIPTION: &str = "Check, time and rank lanes. A `ratio` above 1 is faster than the \
        control. Lanes with no problem report their own figures.";
    const EFFECT: Effect = Effect::Executes;
    const POSITIONAL: &[&str] = &["names"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let registry = Registry::load(&app.config)?;
        let named = request.names.iter().map(|name| registry.lane(name));
        let mut lanes = named.collect::<Result<Vec<_>>>()?;
        lanes.extend(registry.tagged(&request.tags)?);
        let mut seen = std::collections::HashSet::new();
        lanes.retain(|lane| seen.insert(&lane.name));
        if lanes.is_empty() {
            return Err(Error::bad_input(
                "give `names` or `tags`; list_kernels shows both",
            ));
        }
        let control = request
            .control
            .map(|name| registry.lane(&name))
            .transpose()?;
        let ranked = benchmark::Request {
            judge: &app.judge,
            builder: &app.builder,
            programs: app.programs(),
            registry: &registry,
            control,
            shapes: &request.shapes,
            task,
        };
        Ok(Reply {
            ranking: benchmark::rank(&ranked, &lanes)?,
            sandbox_gaps: app.launcher.sandbox_gaps(),
            device: app.card().map(|gpu| gpu.name.clone()),
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let Ranking { rows, skipped } = &reply.ranking;
        let passed = rows.iter().filter(|row| row.correct).count();
        let device = reply.device.as_deref().unwrap_or("this machine's CPU");
        let mut out = format!(
            "{passed} of {} passed on {device}.\n",
            markdown::count(rows.len(), "run")
        );
        out += &markdown::bullets(
            skipped
                .iter()
                .map(|lane| format!("skipped {}: {}", lane.name, lane.reason)),
        );
        let entries = rows
            .chunk_by(|a, b| a.group() == b.group())
            .flat_map(|group| {
                let mut lines: Vec<String> = group.iter().map(row).collect();
                lines[0] = heading(group) + &lines[0];
                lines
            });
        markdown::push_rows(&mut out, entries, "rows", budget);
        out += &markdown::sandbox_warning(&reply.sandbox_gaps);
        let own = |row: &&Row| row.correct && row.control.as_ref() != Some(&row.name);
        let ratio = |row: &&Row| row.ratio.unwrap_or(0.0);
        let best = rows
            .iter()
            .filter(own)
            .max_by(|a, b| ratio(a).total_cmp(&ratio(b)));
        out.extend(best.map(|row| {
            format!(
                "\nNext: list_kernels name={}, to read the best lane",
                row.name
            )
        }));
        out
    }

    fn failed(reply: &Reply) -> bool {
        reply.ranking.rows.iter().any(|row| !row.correct)
    }
}

fn heading(group: &[Row]) -> String {
    let mut parts = Vec::from_iter(group[0].problem.clone());
    parts.push(group[0].shape.clone());
    let control = group.iter().find_map(|row| row.control.as_ref());
    parts.extend(control.map(|name| format!("against {name}")));
    parts.retain(|part| !part.is_empty());
    let header = markdown::header(&["lane", "us", "rate", "control us", "ratio", "check"]);
    format!("\n{}\n\n{header}", parts.join(", "))
}

fn row(row: &Row) -> String {
    let verdict = match (row.correct, row.self_reported) {
        (false, _) => "FAILED",
        (true, false) => "passed",
        (true, true) => "self-reported",
    };
    let comparison = row
        .comparison
        .map(|found| format!(" {}", crate::text::word(found)))
        .unwrap_or_default();
    markdown::row(&[
        row.name.clone(),
        row.time_us.map(figure).unwrap_or_default(),
        markdown::rate(row.tflops, row.gbps),
        row.control_us.map(figure).unwrap_or_default(),
        row.ratio
            .map(|ratio| format!("{ratio:.3}x{comparison}"))
            .unwrap_or_default(),
        row.reason
            .as_ref()
            .map_or(verdict.to_owned(), |why| format!("{verdict}: {why}")),
    ])
}
