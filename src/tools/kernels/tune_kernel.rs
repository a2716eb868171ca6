use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evaluate_kernel::relation;
use super::subject::SubjectArguments;
use crate::config::Seconds;
use crate::error::Result;
use crate::markdown::{self, figure};
use crate::task::Task;
use crate::text::{self, word};
use crate::tools::{App, Effect, Tool, arguments};
use crate::tune::{self, Best, Rematch, Space, Trial, Tuning};

pub struct TuneKernel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    #[serde(flatten)]
    subject: SubjectArguments,
    /// Each as `NAME=V1,V2`, in order of size.
    space: Vec<String>,
    /// For the whole call. Default 40.
    budget_s: Option<f64>,
    /// As in evaluate_kernel.
    baseline: Option<String>,
    /// Per trial. Default: budget/4, from 10 to 60.
    timeout_s: Option<f64>,
    /// For the history.
    note: Option<String>,
}

#[derive(Serialize)]
pub struct Reply {
    #[serde(flatten)]
    tuning: Tuning,
    sandbox_gaps: Vec<String>,
}

impl Tool for TuneKernel {
    const NAME: &str = "tune_kernel";
    const TITLE: &str = "Tune a kernel";
    const DESCRIPTION: &str = "Find the fastest values of a kernel's macros, such as tile sizes. \
        Takes evaluate_kernel's arguments. Put each macro's default under #ifndef. Every trial is \
        judged, and the winner must beat the defaults in a rematch. Several `shapes` are ranked by \
        their geometric mean.";
    const EFFECT: Effect = Effect::Executes;
    const POSITIONAL: &[&str] = &["name"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let limits = &app.config.limits;
        let budget = Seconds::or_default("budget_s", request.budget_s, tune::BUDGET)?;
        let share = tune::default_timeout(budget, limits);
        let timeout = Seconds::or_default("timeout_s", request.timeout_s, share)?;
        let note = request.note.as_deref();
        arguments::check_query("note", note.unwrap_or_default(), limits.query_bytes)?;
        arguments::check_query("space", &request.space.concat(), limits.query_bytes)?;
        let space = Space::parse(&request.space)?;
        let subject = (request.subject).resolve(request.baseline.as_deref(), app, task)?;
        let has_shapes = !request.subject.shapes.is_empty();
        let tuned = tune::Request::new(subject.request(timeout, note), has_shapes, &space, budget);
        Ok(Reply {
            tuning: tune::tune(&tuned, &app.judge, &app.languages, limits, task)?,
            sandbox_gaps: app.launcher.sandbox_gaps(),
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let tuning = &reply.tuning;
        let mut out = match &tuning.best {
            Some(best) => headline(tuning, best, budget / 8),
            None => "No trial passed.\n".to_owned(),
        };
        let warnings = tuning.warnings.iter().map(|w| format!("Warning: {w}.\n"));
        out += text::whole_lines(&warnings.collect::<String>(), budget / 8);
        out += &coverage(tuning, budget / 16);
        if !tuning.rematches.is_empty() {
            let lines = tuning.rematches.iter().rev().take(3).rev();
            let lines = markdown::bullets(lines.map(|found| rematch(found, tuning)));
            out += &format!("\nMeasured again, head to head:\n{lines}");
        }
        out += &table(tuning, budget.saturating_sub(out.len()));
        out += &markdown::sandbox_warning(&reply.sandbox_gaps);
        out + &format!("\nEvery trial is in the history. Next: {}", next(tuning))
    }

    fn failed(reply: &Reply) -> bool {
        reply.tuning.best.is_none()
    }
}

fn headline(tuning: &Tuning, best: &Best, budget: usize) -> String {
    let defines = text::clip(&best.defines.join(" "), budget);
    let place = match tuning.ranked_shapes.as_slice() {
        [shape] => format!("at {}", text::clip(shape, 200)),
        shapes => format!("as the geometric mean of {} shapes", shapes.len()),
    };
    let time = format!("{} us {place} ({})", figure(best.time_us), best.run_id);
    match best.speedup {
        _ if best.start => format!("same: nothing was shown to beat the start, {time}.\n"),
        Some(gain) => format!(
            "faster: {}x the start with {defines}, {time}.\n",
            figure(gain)
        ),
        None => format!("best: {defines}, {time}. The start did not pass.\n"),
    }
}

fn coverage(tuning: &Tuning, budget: usize) -> String {
    let failures = tuning.trials.iter().filter(|trial| trial.score.is_none());
    let mut out = format!(
        "Tried {} of {} combinations in {:.0} s of {:.0}; {} failed.",
        tuning.combinations - tuning.untried,
        tuning.combinations,
        tuning.elapsed_s,
        tuning.budget_s,
        markdown::count(failures.count(), "trial"),
    );
    if tuning.untried > 0 {
        out += &format!(" Not tried: {}", tuning.untried);
        if !tuning.untried_values.is_empty() {
            let values = text::clip(&tuning.untried_values.join(" "), budget);
            out += &format!(", among them all with {values}");
        }
        out.push('.');
    }
    out + "\n"
}

fn rematch(rematch: &Rematch, tuning: &Tuning) -> String {
    let name = |run_id: &str| {
        let is_start = |trial: &Trial| trial.setting.is_start && trial.run_id == run_id;
        match tuning.trials.iter().any(is_start) {
            true => "the start".to_owned(),
            false => run_id.to_owned(),
        }
    };
    let relation = relation(rematch.score.comparison);
    let [low, high] = rematch.score.speedup_interval.map(figure);
    format!(
        "{} is {relation} {}: {}x ({low}-{high}), in {}",
        name(&rematch.trial),
        name(&rematch.rival),
        figure(rematch.score.speedup),
        rematch.run_id
    )
}

/// The start and the first failure always show, however many trials are left out.
fn table(tuning: &Tuning, budget: usize) -> String {
    let trials = &tuning.trials;
    let longest = trials.iter().map(|trial| &trial.setting.defines);
    let longest = longest
        .max_by_key(|defines| defines.len())
        .into_iter()
        .flatten();
    let names: Vec<&str> = longest.filter_map(|d| d.split('=').next()).collect();
    let row = |trial: &Trial| {
        let value = |name: &&str| {
            let mut defines = trial.setting.defines.iter();
            let own = defines.find_map(|define| define.strip_prefix(name)?.strip_prefix('='));
            own.unwrap_or("?")
        };
        let values = names.iter().map(value).collect::<Vec<_>>().join(", ");
        let (time, outcome) = match (trial.score, &trial.reason) {
            (Some(score), _) => (figure(score.time_us), format!("{}x", figure(score.speedup))),
            (None, why) => {
                let why = why.as_deref().unwrap_or_default();
                // A header's path can be longer than the cell.
                let why = why.split_once(": error: ").map_or(why, |(_, what)| what);
                let why = text::clip(why, 200);
                (String::new(), format!("{}: {why}", word(trial.verdict)))
            }
        };
        let mut run = trial.run_id.clone();
        run.extend(trial.setting.is_start.then_some(" (start)"));
        markdown::row(&[run, text::clip(&values, 120), time, outcome])
    };
    let against = format!("against {}", text::clip(&tuning.baseline, 80));
    let columns = [
        "run",
        &text::clip(&names.join(", "), budget / 8),
        "us",
        &against,
    ];
    let header = format!("\n{}", markdown::header(&columns));

    let first_failure = trials.iter().position(|trial| trial.score.is_none());
    let mut order: Vec<usize> = (0..trials.len()).collect();
    order.sort_by_key(|&at| !(trials[at].setting.is_start || Some(at) == first_failure));
    let rows = order.iter().map(|&at| row(&trials[at]));
    let shown = markdown::push_fitting(&mut header.clone(), rows, budget);
    order.truncate(shown);
    order.sort_unstable();
    let mut out = header;
    out.extend(order.iter().map(|&at| row(&trials[at])));
    if shown < trials.len() {
        out += &format!("\n{} more trials with `history`.\n", trials.len() - shown);
    }
    out
}

fn next(tuning: &Tuning) -> String {
    match &tuning.best {
        _ if !tuning.warnings.is_empty() => "see to the warning, and call again".to_owned(),
        None => "evaluate_kernel the start, for its failure in full".to_owned(),
        Some(best) if best.start && tuning.untried > 0 => {
            "call again with a larger `budget_s` or a smaller `space`".to_owned()
        }
        Some(best) if best.start => format!(
            "evaluate_kernel a change to the code with baseline={}",
            best.run_id
        ),
        Some(_) if tuning.untried > 0 => {
            "add the best values to `defines` and call again, to search on from there".to_owned()
        }
        Some(best) => format!(
            "make the best values the defaults, and evaluate_kernel your next version with baseline={}",
            best.run_id
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown(times: impl IntoIterator<Item = f64>, budget: usize) -> String {
        let tuning = Tuning {
            baseline: "cuBLASLt".to_owned(),
            ranked_shapes: vec!["n=8".to_owned()],
            ..tune::tests::example(times)
        };
        let sandbox_gaps = Vec::new();
        let reply = Reply {
            tuning,
            sandbox_gaps,
        };
        TuneKernel::markdown(&reply, budget)
    }

    #[test]
    fn a_long_reply_fits_and_keeps_the_winner_the_start_and_a_failure() {
        let text = markdown((0..300).map(|step| f64::from(1000 + 20 * step)), 4000);
        assert!(text.starts_with("faster: 9.000x the start with A0=2, 1000 us at n=8"));
        for kept in [
            "| 2 | 1000 |",
            "(start) | 0 | 9000 |",
            "incorrect: ",
            "more trials",
        ] {
            assert!(text.contains(kept), "{text}");
        }
        assert!(text.len() <= 4000);
    }

    #[test]
    fn a_gain_within_the_noise_is_called_same() {
        let text = markdown([8990.0], 4000);
        assert!(text.starts_with("same: ") && text.contains("is the same as the start"));
    }
}
