//! `job`. It hands on another tool's answer, so it has no reply type of its own.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::job_queue::Job;
use super::{Answer, App, Effect, Entry, Format, arguments, schema};
use crate::error::Result;
use crate::task::Task;

#[derive(Deserialize, JsonSchema)]
struct Request {
    /// The reply's `job_id`.
    id: String,
    /// Stop the work.
    #[serde(default)]
    cancel: bool,
}

pub fn entry() -> Entry {
    Entry {
        name: "job",
        title: "Wait for a job",
        description: "Wait up to 45 s for a call that replied `running`, or cancel it. \
        Returns that call's reply, or `running` again.",
        effect: Effect::Controls,
        positional: &["id"],
        schema: schema::of::<Request>(),
        run,
    }
}

pub fn running(job: &Job<Answer>, format: Format) -> Result<Answer> {
    let (id, status, seconds) = (&job.id, job.task.status(), job.started.elapsed().as_secs());
    let reply =
        json!({"status": "running", "job_id": id, "progress": status, "elapsed_s": seconds});
    // The same object in Markdown too, so that a script can find the id in either.
    Answer::new(&reply, format, || format!("{reply}\nNext: job id={id}"))
}

fn run(app: &App, arguments: Map<String, Value>, format: Format, task: &Task) -> Result<Answer> {
    let request: Request = arguments::into_request(arguments)?;
    let job = app.jobs.get(&request.id, task)?;
    if request.cancel {
        job.task.cancel();
    }
    match job.wait(app.config.limits.job_wait_s.0, task) {
        Some(answer) if answer.error.is_some() && job.task.is_cancelled() => {
            let reply = json!({"status": "cancelled", "job_id": job.id});
            Answer::new(&reply, format, || {
                format!("cancelled: {} has stopped.", job.id)
            })
        }
        Some(answer) => Ok(answer),
        None => running(&job, format),
    }
}
