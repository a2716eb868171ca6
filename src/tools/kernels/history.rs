use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::history::{self, Stored, Summary, diff};
use crate::markdown::{self, figure};
use crate::task::Task;
use crate::text;
use crate::tools::excerpt::Excerpt;
use crate::tools::{App, Tool, arguments};

pub struct History;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    /// Only this problem.
    problem: Option<String>,
    /// Show its source, and its diff against the best.
    run_id: Option<String>,
    /// With `run_id`. Default 1.
    start_line: Option<usize>,
    /// Default 20.
    limit: Option<usize>,
    /// Results to skip.
    offset: usize,
}

#[derive(Serialize)]
pub struct Reply {
    total: usize,
    offset: usize,
    /// Newest first.
    runs: Vec<Summary>,
    /// For each problem, device and shape.
    best: Vec<Summary>,
    #[serde(flatten)]
    detail: Option<Detail>,
}

#[derive(Serialize)]
struct Detail {
    source: String,
    entry: Option<String>,
    /// With an extension's other sources.
    headers: Vec<Header>,
    defines: Vec<String>,
    flags: Vec<String>,
    toolchain: String,
    result: serde_json::Value,
    /// The best run at this run's last shape, and the changes that lead from it to this one.
    diff_against: Option<String>,
    diff: Option<String>,
    #[serde(skip)]
    fence: &'static str,
    #[serde(skip)]
    start_line: Option<usize>,
}

#[derive(Serialize)]
struct Header {
    path: PathBuf,
    text: String,
}

impl Tool for History {
    const NAME: &str = "history";
    const TITLE: &str = "Past runs";
    const DESCRIPTION: &str = "List earlier runs, and the best for each problem, shape and device.";
    const POSITIONAL: &[&str] = &["problem"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, _: &Task) -> Result<Reply> {
        let history = history::History::open(&app.config)?;
        if let Some(run_id) = &request.run_id {
            return one_run(app, &history, run_id, request.start_line);
        }
        let wanted = request.problem.as_deref();
        let counts = history.problems(wanted)?;
        let window = arguments::window(request.offset, request.limit, 20)?;
        Ok(Reply {
            total: counts.iter().map(|(_, count)| count).sum(),
            offset: request.offset,
            runs: history.recent(wanted, window)?,
            best: history.best(wanted)?,
            detail: None,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        if let (Some(detail), [run]) = (&reply.detail, reply.runs.as_slice()) {
            return detail.markdown(run, budget);
        }
        let mut out = format!("{}.\n", markdown::count(reply.total, "run"));
        if !reply.best.is_empty() {
            out += &format!(
                "\nBest:\n\n{}",
                markdown::header(&["problem", "device", "shape", "us", "run"])
            );
            let rows = reply.best.iter().map(|best| {
                let (device, shape) = (best.device.clone(), best.shape.clone());
                let cells = [
                    Some(best.problem.clone()),
                    device,
                    shape,
                    best.time_us.map(figure),
                    Some(format!("{}{}", best.run_id, best.caveat())),
                ];
                markdown::row(&cells.map(Option::unwrap_or_default))
            });
            let hidden = reply.best.len() - markdown::push_fitting(&mut out, rows, budget / 3);
            out.extend(
                (hidden > 0)
                    .then(|| format!("\n{hidden} more with `problem`, or with format=json.\n")),
            );
        }
        out.push('\n');
        let shown = markdown::push_fitting(
            &mut out,
            reply.runs.iter().map(|run| format!("- {}\n", line(run))),
            budget,
        );
        out += &markdown::more(reply.offset, shown, reply.total);
        out + &match reply.best.first().or(reply.runs.first()) {
            Some(run) => format!("\nNext: history run_id={}, for its source", run.run_id),
            None => "Next: evaluate_kernel".to_owned(),
        }
    }
}

fn one_run(
    app: &App,
    history: &history::History,
    run_id: &str,
    start_line: Option<usize>,
) -> Result<Reply> {
    let Stored {
        summary,
        candidate,
        toolchain,
        result,
        ..
    } = history.run(run_id)?;
    let (best, rival) = history.rivals(&summary)?;
    let detail = Detail {
        diff: rival
            .as_ref()
            .map(|rival| diff(&rival.candidate, &candidate)),
        diff_against: rival.map(|rival| rival.summary.run_id),
        fence: app.languages.of(&candidate).about().fence,
        headers: candidate
            .other_files()
            .map(|(path, text)| Header {
                path: path.clone(),
                text: text.clone(),
            })
            .collect(),
        source: candidate.text().to_owned(),
        entry: candidate.entry.function,
        defines: candidate.options.defines,
        flags: candidate.options.flags,
        toolchain,
        result,
        start_line,
    };
    Ok(Reply {
        total: 1,
        offset: 0,
        runs: vec![summary],
        best,
        detail: Some(detail),
    })
}

fn line(run: &Summary) -> String {
    let outcome = match (run.time_us, run.speedup, &run.shape) {
        (Some(time), Some(speedup), Some(shape)) => {
            format!(
                "{} us at {shape}, {}x {}",
                figure(time),
                figure(speedup),
                run.baseline
            )
        }
        _ => text::clip(&run.reason, 160),
    };
    let note = run
        .note
        .as_ref()
        .map(|note| format!(" Note: {}", text::clip(note, 200)))
        .unwrap_or_default();
    let Summary {
        run_id,
        created,
        problem,
        name,
        verdict,
        ..
    } = run;
    text::one_line(&format!(
        "**{run_id}** ({created}, {problem}, {name}) {verdict}{}: {outcome}.{note}",
        run.caveat()
    ))
}

impl Detail {
    fn markdown(&self, run: &Summary, budget: usize) -> String {
        let options = [&self.defines[..], &self.flags].concat().join(" ");
        let (device, headers) = (
            run.device.as_deref().unwrap_or("no GPU"),
            markdown::count(self.headers.len(), "header"),
        );
        let mut out = format!(
            "{}\nnvcc {}, {device}, {headers} kept. {options}\n\n",
            line(run),
            self.toolchain
        );
        match (&self.diff_against, self.diff.as_deref()) {
            (Some(best), _) if *best == run.run_id => out += "This is the best run at its shape.\n",
            (Some(best), Some("")) => {
                out += &format!("Its code is that of the best run, {best}.\n")
            }
            (Some(best), Some(diff)) if self.start_line.is_none() => {
                let shown = text::whole_lines(diff, budget / 4);
                let rest = if shown.len() < diff.len() {
                    "The rest of the diff comes with format=json.\n"
                } else {
                    ""
                };
                out += &format!(
                    "From the best run, {best}, to this one:\n{}{rest}",
                    markdown::fence("diff", shown)
                );
            }
            _ => {}
        }
        match Excerpt::of(
            &self.source,
            self.start_line,
            None,
            budget.saturating_sub(out.len()),
        ) {
            Ok(excerpt) => {
                out += &format!("\nSource:\n{}", markdown::fence(self.fence, &excerpt.text));
                out.extend(excerpt.way_on());
            }
            Err(error) => out += &error.message,
        }
        out
    }
}
