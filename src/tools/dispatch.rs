//! Runs a call. Every call gets an answer, even if its tool panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::{Answer, App, Effect, Entry, Format, arguments, job};
use crate::error::{Error, Result};
use crate::task::Task;
use crate::text;

/// Work that outlasts `patience` goes on as a job, and the answer gives its id.
pub fn call(
    app: &Arc<App>,
    tool: &'static Entry,
    arguments: Map<String, Value>,
    patience: Duration,
    task: &Task,
) -> Answer {
    let format = match arguments.get("format").and_then(Value::as_str) {
        Some(asked) if asked.eq_ignore_ascii_case("json") => Format::Json,
        _ => Format::Markdown,
    };
    guard(app, format, || {
        let mut arguments = arguments::normalize(tool, arguments)?;
        arguments.shift_remove("format");
        if matches!(tool.effect, Effect::Reads | Effect::Controls) {
            return (tool.run)(app, arguments, format, task);
        }
        let shared = Arc::clone(app);
        let work = move |task: &Task| {
            guard(&shared, format, || {
                let answer = (tool.run)(&shared, arguments, format, task);
                answer.map_err(|error| shared.jobs.explain(error))
            })
        };
        let job = app.jobs.start(task, work)?;
        task.follow(&job.task);
        let answer = match job.wait(patience, task) {
            Some(answer) => Ok(answer),
            None if task.is_cancelled() => {
                job.task.cancel();
                Err(Error::cancelled())
            }
            None => return job::running(&job, format),
        };
        app.jobs.forget(&job);
        answer
    })
}

fn guard(app: &App, format: Format, work: impl FnOnce() -> Result<Answer>) -> Answer {
    let result = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(Error::internal(crate::task::panic_message(&*panic))));
    let mut answer = result.unwrap_or_else(|error| Answer::of_error(&error, format));

    if answer.json.is_some() {
        return answer;
    }
    answer.text = text::printable(&answer.text);
    // Each tool pages its own reply. This catches one item that is too large by itself.
    let budget = app.config.limits.reply_bytes;
    if answer.text.len() > budget {
        let note =
            format!("\n[Cut at {budget} bytes (limits.reply_bytes). format=json has all of it.]");
        answer.text = format!("{}{note}", text::prefix(&answer.text, budget - note.len()));
    }
    answer
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Settings};
    use crate::error::Kind;
    use crate::tools::Tool;

    struct Panics<const SLOW: bool>;

    impl<const SLOW: bool> Tool for Panics<SLOW> {
        const NAME: &str = "panics";
        const TITLE: &str = "";
        const DESCRIPTION: &str = "";
        const EFFECT: Effect = if SLOW {
            Effect::Executes
        } else {
            Effect::Reads
        };
        type Request = Map<String, Value>;
        type Reply = ();

        fn run(_: &App, _: Self::Request, _: &Task) -> Result<()> {
            panic!("planted")
        }

        fn markdown((): &(), _: usize) -> String {
            String::new()
        }
    }

    #[test]
    fn a_panic_is_answered_in_a_call_and_in_a_job() {
        let home = tempfile::tempdir().unwrap();
        let settings = Settings {
            home: Some(home.path().into()),
            ..Settings::default()
        };
        let app = App::new(Config::load(settings, None).unwrap(), false);
        for entry in [Entry::of::<Panics<false>>(), Entry::of::<Panics<true>>()] {
            let tool = Box::leak(Box::new(entry));
            let answer = call(&app, tool, Map::new(), Duration::MAX, &Task::default());
            assert_eq!(answer.error, Some(Kind::Internal));
            assert_eq!(answer.text, "internal error: planted");
        }
    }
}
