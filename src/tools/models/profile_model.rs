use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::ModelArguments;
use crate::error::Result;
use crate::markdown::{self, figure};
use crate::model::{self, HotSpot, ModelProfile};
use crate::task::Task;
use crate::text;
use crate::tools::{App, Effect, Tool, arguments};

/// From this share of idle time on, faster kernels gain less than fewer launches do.
const HOST_BOUND: f64 = 0.2;
const MOST_ROWS: usize = 10;

pub struct ProfileModel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    #[serde(flatten)]
    model: ModelArguments,
    /// A module class or function to include, hot or not.
    target: Option<String>,
}

impl Tool for ProfileModel {
    const NAME: &str = "profile_model";
    const TITLE: &str = "Profile a model";
    const DESCRIPTION: &str = "Start here to speed up a PyTorch model. Ranks its modules and \
        functions by possible gain, and makes each a `problem` for evaluate_kernel, unless it is \
        stateful or random. The file defines `get_inputs()` (a list or dict), and `get_model()` or a class `Model`. Follow with \
        evaluate_model and export_kernel.";
    const EFFECT: Effect = Effect::Executes;
    const POSITIONAL: &[&str] = &["path"];
    type Request = Request;
    type Reply = ModelProfile;

    fn run(app: &App, request: Request, task: &Task) -> Result<ModelProfile> {
        let target = request
            .target
            .as_deref()
            .map(str::trim)
            .filter(|own| !own.is_empty());
        arguments::check_query(
            "target",
            target.unwrap_or_default(),
            app.config.limits.query_bytes,
        )?;
        let (file, target) = (request.model.resolve(app)?, target.map(str::to_owned));
        model::profile(&file, target, &app.judge, &app.launcher, task)
    }

    fn markdown(reply: &ModelProfile, budget: usize) -> String {
        let mut out = format!(
            "A {}step of {} takes {} us on the {}, in {} kernels. The GPU is idle for {:.0}% of it.\n",
            if reply.backward { "training " } else { "" },
            reply.model,
            figure(reply.total_us),
            reply.device,
            reply.launches,
            100.0 * reply.idle_share
        );
        if reply.idle_share > HOST_BOUND {
            out += "The GPU waits for the host, so fewer launches or CUDA graphs gain more than faster kernels: get_page skill-launch-overhead.\n";
        }
        out += "\n";
        out += &markdown::header(&[
            "target",
            "calls",
            "us",
            "share",
            "floor us",
            "model's gain",
            "problem",
        ]);
        let shown = &reply.hotspots[..reply.hotspots.len().min(MOST_ROWS)];
        markdown::push_rows(&mut out, shown.iter().map(row), "hot spots", budget / 2);
        if let more @ 1.. = reply.hotspots.len() - shown.len() {
            out += &format!("format=json has {more} more.\n");
        }
        out += "\n";
        let notes = shown
            .iter()
            .enumerate()
            .filter(|(at, own)| *at < 3 || own.problem.is_none());
        markdown::push_fitting(&mut out, notes.map(|(_, own)| note(own)), budget * 3 / 4);
        let chains = reply.chains.iter().take(4).map(|own| {
            let pass = if own.is_backward {
                "the backward of "
            } else {
                ""
            };
            let (operators, time) = (
                text::clip(&own.operators.join(", "), 200),
                figure(own.time_us),
            );
            markdown::bullets([format!(
                "{operators}: {} times and {time} us, in {pass}{} from {}",
                own.count, own.within, own.source
            )])
        });
        if !reply.chains.is_empty() {
            out += "\nThese could each be one kernel:\n";
            markdown::push_fitting(&mut out, chains, budget);
        }
        out += &markdown::sandbox_warning(&reply.sandbox_gaps);
        out + &match reply.hotspots.iter().find_map(|own| own.problem.as_ref()) {
            Some(problem) => format!(
                "\nNext: list_kernels problem={problem} language=triton for its code, then evaluate_kernel with that `problem`{}",
                if reply.backward { " and backward=true" } else { "" }
            ),
            None => "\nNext: move the work into a module or a function that takes only tensors, and call again".to_owned(),
        }
    }
}

fn row(spot: &HotSpot) -> String {
    markdown::row(&[
        name(spot),
        spot.measured.calls.to_string(),
        figure(spot.measured.time_us),
        format!("{:.0}%", 100.0 * spot.share),
        spot.floor_us.map(figure).unwrap_or_default(),
        spot.gain
            .map(|own| format!("{own:.2}x"))
            .unwrap_or_default(),
        spot.problem.clone().unwrap_or_default(),
    ])
}

fn name(spot: &HotSpot) -> String {
    let own = if spot.measured.parts.is_empty() {
        ""
    } else {
        ", without its parts"
    };
    format!("{}{own}", text::clip(&spot.measured.target, 80))
}

fn note(spot: &HotSpot) -> String {
    let measured = &spot.measured;
    let mut operators = Vec::new();
    for kernel in &measured.kernels {
        let own = if kernel.operator.is_empty() {
            &kernel.name
        } else {
            &kernel.operator
        };
        operators.extend((!operators.contains(&own.as_str())).then_some(own.as_str()));
    }
    let source = measured.kernels.iter().find(|own| !own.source.is_empty());
    let source = source
        .map(|own| format!(" ({})", own.source))
        .unwrap_or_default();
    let rest = match (&measured.obstacle, &spot.lane) {
        (Some(why), _) if measured.parts.is_empty() => {
            format!("No kernel can replace it, since {why}")
        }
        (Some(why), _) => format!(
            "No kernel can replace it, since {why}. Its parts: {}",
            measured.parts.join(", ")
        ),
        (None, Some(lane)) => format!("Start from the lane {lane}, and {}", spot.pages.join(", ")),
        (None, None) => format!("Read {}", spot.pages.join(", ")),
    };
    let runs = text::clip(&operators.join(", "), 200);
    markdown::bullets([format!(
        "{} runs {runs}{source}. {}.",
        measured.target,
        text::clip(&rest, 400)
    )])
}
