//! What the benchmarks that rewrite the docs share.

#![allow(dead_code, reason = "each benchmark uses a part")]

#[path = "../../tests/it/support/client.rs"]
pub mod client;
#[path = "../../tests/it/support/questions.rs"]
pub mod questions;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use client::Client;
use serde_json::{Value, json};

const PAGE: &str = "docs/performance.md";

/// A new one, whose builds are those of `WARPSMITH_SHARED_CACHE` if that is set.
pub fn home() -> tempfile::TempDir {
    let home = tempfile::tempdir().unwrap();
    if let Some(shared) = std::env::var_os("WARPSMITH_SHARED_CACHE") {
        std::os::unix::fs::symlink(shared, home.path().join("cache")).unwrap();
    }
    home
}

pub fn connect(home: &tempfile::TempDir) -> Client {
    let mut command = client::program();
    command.arg("--home").arg(home.path());
    Client::connect(command)
}

pub fn program_in(home: &tempfile::TempDir, workspace: &Path) -> Command {
    let mut command = client::program();
    command.arg("--home").arg(home.path());
    command.arg("--workspace").arg(workspace);
    command
}

/// The words of a call's refusal.
pub fn message_of(refusal: &str) -> String {
    let parsed: Value = serde_json::from_str(refusal).unwrap_or_default();
    parsed["error"]["message"]
        .as_str()
        .unwrap_or(refusal)
        .to_owned()
}

/// The folder that an environment variable names.
pub fn checkout(variable: &str) -> Option<PathBuf> {
    let named = PathBuf::from(std::env::var_os(variable)?);
    let real = named.canonicalize();
    Some(real.unwrap_or_else(|error| panic!("{variable}: {error}")))
}

pub fn files(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(&root.canonicalize().unwrap().to_string_lossy());
    let found: Vec<PathBuf> = glob::glob(&format!("{root}/{pattern}"))
        .unwrap()
        .flatten()
        .collect();
    assert!(!found.is_empty(), "no {pattern} in {root}");
    found
}

/// The replies to calls that are shared among a server for each core.
pub fn side_by_side(home: &tempfile::TempDir, calls: &[(&str, Value)]) -> Vec<Value> {
    let cores = std::thread::available_parallelism().unwrap().get();
    on_servers(
        cores,
        || connect(home),
        calls,
        |client, (tool, arguments)| client.json(tool, arguments.clone()),
    )
}

/// What `work` makes of each item, in order.
pub fn on_servers<T: Sync>(
    count: usize,
    connect: impl Fn() -> Client + Sync,
    items: &[T],
    work: impl Fn(&mut Client, &T) -> Value + Sync,
) -> Vec<Value> {
    let (next, replies) = (
        AtomicUsize::new(0),
        Mutex::new(vec![Value::Null; items.len()]),
    );
    std::thread::scope(|scope| {
        for _ in 0..count {
            scope.spawn(|| {
                let mut client = connect();
                let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for (at, item) in numbers.map_while(|at| Some((at, items.get(at)?))) {
                    let reply = work(&mut client, item);
                    replies.lock().unwrap()[at] = reply;
                }
            });
        }
    });
    replies.into_inner().unwrap()
}

/// A server, and the specs of the attached card, which must be a known Hopper.
pub fn on_hopper(home: &tempfile::TempDir) -> (Client, Value) {
    let mut client = connect(home);
    let specs = client.json("hardware_specs", json!({}));
    assert!(
        specs["id"].is_string() && specs["attached"]["capability"] == 90,
        "this needs a Hopper GPU of a known model"
    );
    (client, specs)
}

/// The names on the command line, to which cargo adds a flag.
pub fn wanted() -> Vec<String> {
    let arguments = std::env::args().skip(1);
    arguments.filter(|word| !word.starts_with('-')).collect()
}

/// Empty if there is none.
pub fn read_section(name: &str) -> String {
    let page = std::fs::read_to_string(PAGE).unwrap();
    page.split(&marker(name))
        .nth(1)
        .unwrap_or_default()
        .to_owned()
}

fn marker(name: &str) -> String {
    format!("<!-- generated: {name} -->\n")
}

/// A section lies between two comments that name it; a new one is added at the end.
pub fn replace_section(name: &str, section: &str) {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let marker = marker(name);
    let (before, after) = match page.split(&marker).collect::<Vec<_>>()[..] {
        [before, _, after] => (before.to_owned(), after),
        _ => (format!("{page}\n"), ""),
    };
    std::fs::write(PAGE, format!("{before}{marker}{section}\n{marker}{after}")).unwrap();
}

/// Prints the median and the 99th percentile, and returns the median, in milliseconds.
pub fn report<T>(name: &str, runs: usize, mut work: impl FnMut(usize) -> T) -> f64 {
    let mut times: Vec<f64> = (0..runs)
        .map(|at| {
            let started = std::time::Instant::now();
            let _dropped_after_timing = work(at);
            started.elapsed().as_secs_f64() * 1e3
        })
        .collect();
    times.sort_by(f64::total_cmp);
    let (median, p99) = (times[runs / 2], times[runs * 99 / 100]);
    println!("{name:36} median {median:6.2} ms, p99 {p99:6.2} ms ({runs} runs)");
    median
}
