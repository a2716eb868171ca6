//! `warpsmith report`, on histories of made-up rows.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::Project;

const H100: &str = "NVIDIA H100 80GB HBM3";

/// A project whose history is the fixture of format 2, with these runs in place of its own if any
/// are given. What a run leaves out has a default.
fn project_with(runs: &[Value]) -> Project {
    let project = Project::new();
    let mut database = Connection::open(project.write("../home/history.sqlite", "")).unwrap();
    let all = database.transaction().unwrap();
    all.execute_batch(include_str!("../data/history-v2.sql"))
        .unwrap();
    if !runs.is_empty() {
        all.execute_batch("DELETE FROM timings; DELETE FROM runs")
            .unwrap();
    }
    for (id, run) in (1..).zip(runs) {
        let text = |field: &str, default| run[field].as_str().unwrap_or(default);
        let code = json!([
            {"name": "source", "text": text("source", ""), "folder": null, "root": null},
            {"defines": [text("define", "")], "include_dirs": [], "flags": [], "arch": null},
        ]);
        let row = params![
            id,
            text("problem", "gemm_bf16"),
            text("version", "v1"),
            text("name", "source"),
            text("device", H100),
            text("verdict", "passed"),
            text("reason", ""),
            run["note"].as_str(),
            text("baseline", "cuBLASLt"),
            code.to_string(),
            json!({"workloads": [run]}).to_string(),
        ];
        let sql = "INSERT INTO runs VALUES (?, '2030-01-02T03:04:05Z', ?, ?, ?, ?, ?, ?, ?, ?, '13.0', ?, ?, NULL)";
        all.execute(sql, row).unwrap();
        if let Some(time) = run["time_us"].as_f64() {
            let row = params![id, text("shape", "n=1"), time, 100.0 / time];
            all.execute("INSERT INTO timings VALUES (?, 0, ?, ?, ?)", row)
                .unwrap();
        }
    }
    all.commit().unwrap();
    project
}

fn page(project: &Project, arguments: &[&str]) -> String {
    let written = project.cli_json(&[&["report"], arguments].concat());
    let path = written["path"].as_str();
    std::fs::read_to_string(path.unwrap_or_else(|| panic!("{written}"))).unwrap()
}

/// The best source of each section.
fn sources(page: &str) -> Vec<&str> {
    let blocks = page.split(r#"<pre tabindex="0"><code>"#).skip(1);
    blocks
        .map(|block| block.split('<').next().unwrap().trim())
        .collect()
}

#[test]
fn an_empty_history_gives_a_page_that_says_so() {
    let project = Project::new();
    let printed = project.cli_text(&["report"]);
    assert!(
        printed.starts_with("Wrote 0 runs") && printed.trim().ends_with("/warpsmith-report.html")
    );
    let page = std::fs::read_to_string(project.path("warpsmith-report.html")).unwrap();
    assert!(page.contains("No runs yet") && page.contains("default-src 'none'"));
}

#[test]
fn a_history_of_format_2_has_progress_and_a_best_for_each_device() {
    let page = page(&project_with(&[]), &["--output", "new folder/page.html"]);
    let (main, helper) = ("from helper import run", "def run(x): return x + x");
    assert_eq!(sources(&page), [main, helper, "slow", "fast"]);
    assert!(page.contains("from 20.00 to 10.00 µs, in run-2") && page.contains("run-3: incorrect"));
    assert!(!page.contains("Roofline"));
    assert!(page.contains("10.00 µs at n=9 (by older, weaker checks)."));
}

#[test]
fn a_best_is_never_taken_from_another_version_device_or_shape_or_from_a_failure() {
    let project = project_with(&[
        json!({"source": "other problem", "time_us": 1, "problem": "mine"}),
        json!({"source": "other version", "time_us": 2, "version": "v0"}),
        json!({"source": "other device", "time_us": 3, "device": "X"}),
        json!({"source": "other shape", "time_us": 4, "shape": "n=0"}),
        json!({"source": "wrong", "time_us": 5, "verdict": "incorrect"}),
        json!({"source": "best", "time_us": 50}),
        json!({"source": "later", "time_us": 60}),
    ]);
    let all = ["best", "other device", "other version", "other problem"];
    assert_eq!(sources(&page(&project, &[])), all);
    assert_eq!(sources(&page(&project, &["gemm_bf16"])), all[..3]);
    assert_eq!(sources(&page(&project, &["--problem", "mine"])), all[3..]);
}

#[test]
fn a_roof_is_drawn_only_where_the_judge_knew_the_peaks() {
    let drawn = |run| page(&project_with(&[run]), &[]);
    let gemm = drawn(
        json!({"time_us": 9, "tflops": 400, "gbps": 300, "roofline_share": 0.5, "bound": "compute"}),
    );
    assert!(gemm.contains("800.0 TFLOP/s") && gemm.contains(r#"<polyline class="roof""#));
    let copy = drawn(json!({"time_us": 9, "gbps": 1676, "roofline_share": 0.5, "bound": "memory"}));
    assert!(copy.contains("counts no FLOPs") && copy.contains("1676 GB/s, 50%"));
    // The second is a slice of a card, which has the whole one's name.
    for device in ["Unlisted", H100] {
        let page = drawn(json!({"time_us": 9, "tflops": 400, "gbps": 300, "device": device}));
        assert!(page.contains("peaks are not known") && !page.contains(r#"class="roof""#));
    }
}

#[test]
fn hostile_text_stays_text_in_every_field() {
    const HOSTILE: &str =
        r#""'></title></style></script></code></pre><img src=x onerror="alert(1)">&lt;"#;
    let fields = "problem version name device reason note baseline source define shape comparison";
    let mut passed = json!({"time_us": 9, "tflops": 4, "gbps": 3});
    for field in fields.split(' ') {
        passed[field] = HOSTILE.into();
    }
    let mut failed = passed.clone();
    failed["verdict"] = HOSTILE.into();
    let page = page(&project_with(&[json!({}), passed, failed]), &[]);
    let escaped = (HOSTILE.replace('&', "&amp;").replace('"', "&quot;"))
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    assert_eq!(sources(&page), [escaped.as_str()]);
    assert!(page.contains(&format!("<blockquote>{escaped}</blockquote>")));
    for markup in ["<img", "script>", "onerror=\"", "\"'>", "http:", "https:"] {
        assert!(!page.contains(markup), "{markup}");
    }
}

#[test]
fn thousands_of_runs_make_a_small_page_that_keeps_the_best() {
    let run = |number: u32| match number {
        2500 => json!({"time_us": 99, "source": "best"}),
        _ if number.is_multiple_of(7) => json!({"verdict": "timeout"}),
        _ => json!({"time_us": 100 + number * 7919 % 900, "name": format!("k{number}.cu")}),
    };
    let page = page(&project_with(&Vec::from_iter((1..=8000).map(run))), &[]);
    assert_eq!(sources(&page), ["best"]);
    assert!(page.contains("50 of 8000 runs") && page.len() < 500_000);
}

#[test]
fn a_wrong_problem_or_destination_is_refused_and_nothing_is_replaced() {
    let project = Project::new();
    let kept = project.write("warpsmith-report.html", "earlier");
    for (arguments, expected) in [
        (&["report", "gemm_bf61"][..], "gemm_bf16"),
        (&["report", "--output", "."], "not a regular file"),
    ] {
        let output = project.cli(arguments);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(expected));
    }
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "earlier");
}
