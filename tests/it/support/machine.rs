//! What a test needs of the machine. Such a test is marked `#[ignore = "needs ..."]`, so that a plain
//! `cargo test` works anywhere. Once it is asked for, it fails if the thing is missing.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::Value;

use super::Project;

/// Each of `checks` is the name of a line of `warpsmith doctor`.
#[track_caller]
pub fn need(checks: &[&str]) {
    for check in checks {
        found(check);
    }
}

#[track_caller]
pub fn nvcc() -> PathBuf {
    found("nvcc").split_once(" at ").unwrap().1.into()
}

#[track_caller]
pub fn hipcc() -> PathBuf {
    let (_, place) = found("hipcc").split_once(" at ").unwrap();
    place.split_once("; ").unwrap().0.into()
}

/// Catches a test that lacks its `#[ignore]` on a machine that has everything.
#[track_caller]
pub fn assert_asked_for(thing: &str) {
    let asks = ["--ignored", "--include-ignored", "--bench"];
    assert!(
        std::env::args().any(|argument| asks.contains(&argument.as_str())),
        "this test needs {thing}, so mark it #[ignore = \"needs ...\"]"
    );
}

#[track_caller]
fn found(check: &str) -> &'static str {
    static DOCTOR: LazyLock<Value> =
        LazyLock::new(|| Project::new().cli_json(&["doctor", "--no-run"]));
    assert_asked_for(check);
    let mut lines = DOCTOR["checks"].as_array().unwrap().iter();
    let line = lines.find(|line| line["name"] == check).unwrap();
    let detail = line["detail"].as_str().unwrap();
    assert!(line["status"] == "ok", "this needs {check}: {detail}");
    detail
}
