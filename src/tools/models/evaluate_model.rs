use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{ModelArguments, each_run, exporter};
use crate::error::Result;
use crate::judge::{Comparison, Verdict};
use crate::markdown::{self, figure};
use crate::model::{self, ModelEvaluation, Row};
use crate::task::Task;
use crate::text::{self, word};
use crate::tools::{App, Effect, Tool};

/// Unlike any that a model may import.
const PACKAGE: &str = "evaluated_kernels";

pub struct EvaluateModel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    #[serde(flatten)]
    model: ModelArguments,
    /// Runs that passed on its hot spots.
    run_ids: Vec<String>,
}

impl Tool for EvaluateModel {
    const NAME: &str = "evaluate_model";
    const TITLE: &str = "Judge a model";
    const DESCRIPTION: &str = "Swap kernels into a model from profile_model. Checks its outputs \
        (with `backward`, gradients too), and times it against the original, eager and compiled.";
    const EFFECT: Effect = Effect::Executes;
    const POSITIONAL: &[&str] = &["path", "run_ids"];
    type Request = Request;
    type Reply = ModelEvaluation;

    fn run(app: &App, request: Request, task: &Task) -> Result<ModelEvaluation> {
        let file = request.model.resolve(app)?;
        let package = exporter(app).package(PACKAGE, &each_run(&request.run_ids), task)?;
        model::evaluate(&file, package, &app.judge, &app.launcher, task)
    }

    fn markdown(reply: &ModelEvaluation, budget: usize) -> String {
        let mut out = format!("{}: ", word(reply.verdict));
        if reply.verdict == Verdict::Passed {
            let last = reply
                .rows
                .iter()
                .filter(|own| Some(&own.shape) == reply.rows.last().map(|own| &own.shape));
            let said = last.map(|own| {
                format!(
                    "{} {}x ({})",
                    own.mode,
                    figure(own.speedup),
                    word(own.comparison)
                )
            });
            out += &format!("{}; ", Vec::from_iter(said).join(", "));
        }
        out += &format!("{}.\n", reply.reason);
        if !reply.rows.is_empty() {
            out += "\n";
            out += &markdown::header(&[
                "mode",
                "shape",
                "us",
                "original us",
                "speed-up (interval)",
                "comparison",
                "kernel calls",
            ]);
            markdown::push_rows(&mut out, reply.rows.iter().map(row), "rows", budget / 2);
        }
        out += "\n";
        let replaced = reply.replaced.iter().map(|own| {
            let why = own
                .reason
                .as_ref()
                .map(|why| format!(": {}", text::clip(why, 400)));
            let (target, calls, rest) = (&own.target, own.calls, own.fallbacks);
            markdown::bullets([format!(
                "{target}: the kernel took {calls} calls and the original {rest}{}",
                why.unwrap_or_default()
            )])
        });
        markdown::push_fitting(&mut out, replaced, budget * 3 / 4);
        out.extend(
            reply
                .warning
                .iter()
                .map(|warning| format!("Warning: {warning}.\n")),
        );
        if reply.verdict == Verdict::RuntimeError {
            out += &format!(
                "It printed:\n{}",
                markdown::fence("", &text::head_and_tail(&reply.output, budget / 8))
            );
        }
        out + &markdown::sandbox_warning(&reply.sandbox_gaps) + "\nNext: " + &next(reply)
    }

    fn failed(reply: &ModelEvaluation) -> bool {
        reply.verdict != Verdict::Passed
    }
}

fn row(row: &Row) -> String {
    let [low, high] = row.speedup_interval.map(figure);
    markdown::row(&[
        row.mode.clone(),
        row.shape.clone(),
        figure(row.time_us),
        figure(row.baseline_us),
        format!("{}x ({low}-{high})", figure(row.speedup)),
        word(row.comparison),
        row.kernel_calls.to_string(),
    ])
}

fn next(reply: &ModelEvaluation) -> String {
    let has = |comparison| reply.rows.iter().any(|own| own.comparison == comparison);
    match reply.verdict {
        Verdict::Timeout => "give smaller `shapes` or a longer `timeout_s`".to_owned(),
        Verdict::Passed if reply.replaced.iter().all(|own| own.calls == 0) => {
            "profile_model with these arguments, and judge the kernels on the problems that it names".to_owned()
        }
        Verdict::Passed if has(Comparison::Faster) => {
            let loss = if has(Comparison::Slower) { ", but only for use where it is faster" } else { "" };
            format!("export_kernel run_ids={} output=fast_kernels{loss}", reply.run_ids.join(","))
        }
        Verdict::Passed => "the model gains nothing from these kernels; profile_model shows where its time goes".to_owned(),
        _ => "evaluate_model with one run at a time, to find the kernel at fault".to_owned(),
    }
}
