//! The bounds on sizes, counts and times.

use std::time::Duration;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::{task, typed};

const MIB: usize = 1 << 20;

/// `docs/configuration.md` explains each.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "typed::in_file")]
    pub reply_bytes: usize,
    #[serde(deserialize_with = "typed::in_file")]
    pub source_bytes: usize,
    #[serde(deserialize_with = "typed::in_file")]
    pub query_bytes: usize,
    #[serde(deserialize_with = "typed::in_file")]
    pub page_bytes: usize,
    #[serde(deserialize_with = "typed::in_file")]
    pub manifest_bytes: usize,
    #[serde(deserialize_with = "typed::in_file")]
    pub output_bytes: usize,
    #[serde(deserialize_with = "typed::in_file")]
    pub clone_bytes: u64,
    #[serde(deserialize_with = "typed::in_file")]
    pub build_cache_bytes: u64,
    #[serde(deserialize_with = "typed::in_file")]
    pub report_bytes: u64,
    #[serde(deserialize_with = "typed::in_file")]
    pub memory_bytes: u64,
    #[serde(deserialize_with = "typed::in_file")]
    pub scratch_bytes: u64,
    pub processes: usize,
    pub compile_s: Seconds,
    pub run_s: Seconds,
    pub clone_s: Seconds,
    pub job_wait_s: Seconds,
    pub queued_jobs: usize,
    pub finished_jobs: usize,
    pub compiles: usize,
    pub spare_pythons: usize,
    pub connections: usize,
    #[serde(deserialize_with = "typed::in_file")]
    pub request_bytes: usize,
    pub client_s: Seconds,
}

/// A positive length of time, written in seconds.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl Limits {
    /// Code or JSON that came in the argument `name`, as it would be read from a file.
    pub fn source(&self, name: &str, text: &str) -> Result<String> {
        let (bytes, limit) = (text.len(), self.source_bytes);
        match bytes <= limit {
            true => Ok(crate::text::decode(text.as_bytes())),
            false => Err(Error::bad_input(format!(
                "`{name}` has {bytes} bytes, over the limit of {limit} (limits.source_bytes)"
            ))),
        }
    }

    /// Refuses the values under which no call could finish.
    pub(super) fn check(&self) -> std::result::Result<(), String> {
        let floors = [
            ("reply_bytes", self.reply_bytes, 4000),
            ("queued_jobs", self.queued_jobs, 1),
            ("finished_jobs", self.finished_jobs, 1),
            ("compiles", self.compiles, 1),
            ("connections", self.connections, 1),
            ("request_bytes", self.request_bytes, 4096),
        ];
        match floors.into_iter().find(|(_, value, floor)| value < floor) {
            Some((name, _, floor)) => Err(format!("limits.{name} must be at least {floor}")),
            None => Ok(()),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let seconds = |count| Seconds(Duration::from_secs(count));
        Self {
            reply_bytes: 10_000,
            source_bytes: MIB,
            query_bytes: 4096,
            page_bytes: 8 * MIB,
            manifest_bytes: 16 * MIB,
            output_bytes: MIB,
            clone_bytes: 2 << 30,
            build_cache_bytes: 2 << 30,
            report_bytes: 512 << 20,
            memory_bytes: 16 << 30,
            scratch_bytes: 4 << 30,
            processes: 128,
            compile_s: seconds(300),
            run_s: seconds(60),
            clone_s: seconds(600),
            job_wait_s: seconds(45),
            queued_jobs: 256,
            finished_jobs: 256,
            spare_pythons: 2,
            connections: 1024,
            request_bytes: 4 * MIB,
            client_s: seconds(30),
            compiles: task::cores(),
        }
    }
}

impl Seconds {
    /// The time that an argument asks for, if it was given.
    pub fn or_default(argument: &str, given: Option<f64>, default: Self) -> Result<Duration> {
        let seconds = given.map_or(Ok(default), Self::try_from);
        let seconds = seconds.map_err(|why| Error::bad_input(format!("`{argument}` {why}")))?;
        Ok(seconds.0)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> std::result::Result<Self, String> {
        const A_DAY: f64 = 86_400.0;
        if seconds > 0.0 && seconds <= A_DAY {
            return Ok(Self(Duration::from_secs_f64(seconds)));
        }
        Err(format!(
            "must be above 0 and at most {A_DAY} seconds, not {seconds}; it takes no unit of time"
        ))
    }
}
