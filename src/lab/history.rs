//! Every verdict, with the code that earned it, in one SQLite file that servers share.

mod attempts;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};
use serde::Serialize;

pub use attempts::{Attempt, Measured};

use super::Build;
use super::judge::{Candidate, Evaluation, Request};
use super::problem::Statement;
use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::{files, text};

const FILE: &str = "history.sqlite";
const RUN_PREFIX: &str = "run-";
/// Applied in order; `user_version` counts those that a file has had. Only ever append.
const MIGRATIONS: [&str; 2] = [
    include_str!("history.sql"),
    // JSON: the problem, reference and shapes that were judged.
    "ALTER TABLE runs ADD COLUMN statement TEXT;",
];

const SUMMARY: &str = "SELECT id, created, problem, problem_version, name, device, verdict, reason, note, \
    shape, time_us, speedup, baseline";

pub struct History {
    database: Connection,
    path: PathBuf,
}

/// What a run was made of.
pub struct Record<'a> {
    request: &'a Request<'a>,
    headers: BTreeMap<PathBuf, String>,
    toolchain: String,
}

/// A run, with its time at one shape if it passed.
#[derive(Serialize)]
pub struct Summary {
    pub run_id: String,
    pub created: String,
    pub problem: String,
    pub problem_version: String,
    pub name: String,
    pub device: Option<String>,
    pub verdict: String,
    pub reason: String,
    pub note: Option<String>,
    pub shape: Option<String>,
    pub time_us: Option<f64>,
    pub speedup: Option<f64>,
    pub baseline: String,
}

pub struct Stored {
    pub summary: Summary,
    pub candidate: Candidate,
    pub statement: Statement,
    pub toolchain: String,
    pub result: serde_json::Value,
}

impl<'a> Record<'a> {
    /// Keeps the headers that the caller could change later: not the toolkit's or the operator's.
    pub(super) fn new(request: &'a Request<'a>, build: &Build, toolchain: &str) -> Self {
        let mut headers = build.headers.clone();
        headers.extend(request.candidate.source.frozen_headers.clone());
        Self {
            request,
            headers,
            toolchain: toolchain.to_owned(),
        }
    }
}

pub fn is_run_id(text: &str) -> bool {
    text.starts_with(RUN_PREFIX) && number(text).is_some()
}

impl History {
    pub fn open(config: &Config) -> Result<Self> {
        std::fs::create_dir_all(&config.data).at(&config.data)?;
        let path = config.data.join(FILE);
        let mut database = Connection::open(&path).map_err(|error| failed(&path, &error))?;
        let Some(version) = migrate(&mut database).map_err(|error| failed(&path, &error))? else {
            return Err(damaged(&path, "it is another program's database"));
        };
        if version > MIGRATIONS.len() {
            return Err(Error::unavailable(format!(
                "{} is in format {version}, from a newer Warpsmith; this one reads up to {}. Upgrade, or use another --home.",
                path.display(),
                MIGRATIONS.len()
            )));
        }
        Ok(Self { database, path })
    }

    /// Returns the run's id once it is safely on disk.
    pub fn add(&mut self, record: &Record, evaluation: &Evaluation) -> Result<String> {
        let (request, candidate) = (record.request, record.request.candidate);
        let result = serde_json::to_value(evaluation).map_err(Error::internal)?;
        let code = serde_json::to_string(&(&candidate.source, &candidate.options))
            .map_err(Error::internal)?;
        let mut statement = request.problem.statement.clone();
        // A ranking picks shapes without stating them.
        if request.problem.is_bundled() {
            statement.shapes = request.workloads.iter().map(|w| w.shape.clone()).collect();
        }
        let statement = serde_json::to_string(&statement).map_err(Error::internal)?;
        let mut write = || {
            let all = self
                .database
                .transaction_with_behavior(TransactionBehavior::Immediate)?;
            all.execute(
                "INSERT INTO runs (problem, problem_version, name, device, verdict, reason, note, baseline, \
                 toolchain, code, result, statement) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    evaluation.problem,
                    request.problem.version,
                    evaluation.candidate,
                    evaluation.device,
                    text::word(evaluation.verdict),
                    evaluation.reason,
                    request.note,
                    evaluation.baseline,
                    record.toolchain,
                    code,
                    result.to_string(),
                    statement,
                ],
            )?;
            let id = all.last_insert_rowid();
            for (place, timing) in (0..).zip(&evaluation.workloads) {
                let row = params![id, place, timing.shape, timing.time_us, timing.speedup];
                all.execute("INSERT INTO timings VALUES (?, ?, ?, ?, ?)", row)?;
            }
            for (path, content) in &record.headers {
                let digest = text::digest([content]);
                all.execute(
                    "INSERT OR IGNORE INTO contents VALUES (?, ?)",
                    params![digest, content],
                )?;
                all.execute(
                    "INSERT INTO headers VALUES (?, ?, ?)",
                    params![id, path.to_string_lossy(), digest],
                )?;
            }
            all.commit().map(|()| format!("{RUN_PREFIX}{id}"))
        };
        write().map_err(|error| failed(&self.path, &error))
    }

    /// Newest first, each with the time of its last workload.
    pub fn recent(
        &self,
        problem: Option<&str>,
        window: std::ops::Range<usize>,
    ) -> Result<Vec<Summary>> {
        let count = |number: usize| i64::try_from(number).unwrap_or(i64::MAX);
        let sql = format!(
            "{SUMMARY} FROM summaries WHERE ?1 IS NULL OR problem = ?1 ORDER BY id DESC LIMIT ?2 OFFSET ?3"
        );
        self.select(
            &sql,
            params![problem, count(window.len()), count(window.start)],
            Summary::read,
        )
    }

    /// How many runs each problem has.
    pub fn problems(&self) -> Result<Vec<(String, usize)>> {
        let sql = "SELECT problem, count(*) FROM runs GROUP BY problem";
        self.select(sql, [], |row| {
            Ok((row.get(0)?, row.get::<_, u32>(1)? as usize))
        })
    }

    /// The fastest run that passed, for each problem, device and shape; a problem's slowest shape first.
    pub fn best(&self, problem: Option<&str>) -> Result<Vec<Summary>> {
        // In SQLite, the other columns of a query with one min() come from the row that has it.
        let sql = format!(
            "{SUMMARY}, min(time_us) FROM runs JOIN timings ON run = id \
             WHERE verdict = 'passed' AND (?1 IS NULL OR problem = ?1) \
             GROUP BY problem, problem_version, device, shape ORDER BY problem, time_us DESC"
        );
        self.select(&sql, [problem], Summary::read)
    }

    pub fn run(&self, run_id: &str) -> Result<Stored> {
        let id = number(run_id);
        let sql =
            format!("{SUMMARY}, toolchain, code, result, statement FROM summaries WHERE id = ?");
        let read = |row: &Row| {
            Ok((
                Summary::read(row)?,
                row.get(13)?,
                row.get::<_, String>(14)?,
                row.get::<_, String>(15)?,
                row.get::<_, Option<String>>(16)?,
            ))
        };
        let found = self.database.query_row(&sql, [id], read).optional();
        let Some((summary, toolchain, code, result, statement)) =
            found.map_err(|error| failed(&self.path, &error))?
        else {
            let recent = self.recent(None, 0..5)?;
            return Err(Error::unknown(
                "run",
                run_id,
                recent.iter().map(|run| &run.run_id),
            ));
        };
        let garbled = |error| damaged(&self.path, error);
        let (source, options) = files::parse_json(run_id, &code).map_err(garbled)?;
        let mut candidate = Candidate { source, options };
        let sql = "SELECT path, content FROM headers JOIN contents USING (digest) WHERE run = ?";
        let headers = self.select(sql, [id], |row| {
            Ok((row.get::<_, String>(0)?.into(), row.get(1)?))
        })?;
        candidate.source.frozen_headers = headers.into_iter().collect();
        let mut result: serde_json::Value = files::parse_json(run_id, &result).map_err(garbled)?;
        result["run_id"] = summary.run_id.as_str().into();
        let statement = match statement {
            Some(json) => files::parse_json(run_id, &json).map_err(garbled)?,
            // Format 1 kept only the name, and the shape of a run that passed.
            None => Statement {
                problem: Some(summary.problem.clone()),
                reference: None,
                shapes: Vec::from_iter(summary.shape.clone()),
            },
        };
        Ok(Stored {
            statement,
            summary,
            candidate,
            toolchain,
            result,
        })
    }

    fn select<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self
            .database
            .prepare(sql)
            .and_then(|mut query| query.query_map(parameters, read)?.collect());
        rows.map_err(|error| failed(&self.path, &error))
    }
}

impl Summary {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            run_id: format!("{RUN_PREFIX}{}", row.get::<_, i64>("id")?),
            created: row.get("created")?,
            problem: row.get("problem")?,
            problem_version: row.get("problem_version")?,
            name: row.get("name")?,
            device: row.get("device")?,
            verdict: row.get("verdict")?,
            reason: row.get("reason")?,
            note: row.get("note")?,
            shape: row.get("shape")?,
            time_us: row.get("time_us")?,
            speedup: row.get("speedup")?,
            baseline: row.get("baseline")?,
        })
    }
}

/// Returns the version that the file had, or `None` if it is no history. The default rollback
/// journal is kept, with its sync at every commit: a write-ahead log does not work on the network
/// file systems of clusters.
fn migrate(database: &mut Connection) -> rusqlite::Result<Option<usize>> {
    database.busy_timeout(Duration::from_secs(60))?;
    let version = |open: &Connection| {
        open.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
    };
    // One statement, so that another server's first migration cannot come in between.
    let is_ours = "SELECT NOT EXISTS (SELECT * FROM sqlite_schema) OR user_version > 0 \
        AND EXISTS (SELECT * FROM pragma_table_info('runs') WHERE name = 'problem_version') \
        FROM pragma_user_version";
    let mut found = version(database)? as usize;
    if found <= MIGRATIONS.len() && !database.query_row(is_ours, [], |row| row.get::<_, bool>(0))? {
        return Ok(None);
    }
    if found < MIGRATIONS.len() {
        let all = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another server may have got here first.
        found = version(&all)? as usize;
        for (done, migration) in (1..).zip(MIGRATIONS).skip(found) {
            all.execute_batch(migration)?;
            all.pragma_update(None, "user_version", done)?;
        }
        all.commit()?;
    }
    Ok(Some(found))
}

fn number(run_id: &str) -> Option<i64> {
    run_id.trim().trim_start_matches(RUN_PREFIX).parse().ok()
}

/// Only what can pass by itself, such as a lock or a full disk, is worth another try.
fn failed(path: &Path, error: &rusqlite::Error) -> Error {
    use rusqlite::ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
    match error.sqlite_error_code() {
        None | Some(DatabaseCorrupt | NotADatabase | ConstraintViolation | Unknown) => {
            damaged(path, error)
        }
        Some(_) if path.is_dir() => damaged(path, "it is a folder"),
        Some(_) => Error::machine(format!("the history at {}: {error}", path.display())),
    }
}

fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::unavailable(format!(
        "the history at {} cannot be read ({why}), and was left as it is. Restore it from a backup, \
         or move it away to start a new one; `sqlite3 FILE .recover` can often save its runs.",
        path.display()
    ))
}
