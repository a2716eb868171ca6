//! Indexing and search with a large corpus mounted: `cargo bench --bench corpus -- [DIR [QUESTIONS]]`.
//!
//! With no folder it generates one of kernel-pilot's size. It then mounts ten copies of the pages, to
//! see how the times grow. Given a file of questions, it scores those instead;
//! `tests/it/support/questions.rs` has its format.

mod support;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use serde_json::json;
use support::client::{self, Client};
use support::report;

const QUERIES: [&str; 8] = [
    "fp8 gemm on hopper",
    "tcgen05.mma tensor memory",
    "the last few blocks run long after the others finish",
    "fix illegal memory access in moe kernel",
    "warp specialisation pipline",
    "flash attention backward",
    "cp.async.bulk.tensor",
    "kernel",
];
const TERMS: [&[&str]; 3] = [
    &["tcgen05"],
    &["mbarrier", "tma"],
    &["no_such_text_anywhere"],
];

fn main() -> ExitCode {
    let given: Vec<PathBuf> = (std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with("--")))
    .map(PathBuf::from)
    .collect();
    let scratch = tempfile::tempdir().unwrap();
    let folder = given
        .first()
        .cloned()
        .unwrap_or_else(|| generate(&scratch.path().join("generated")));
    let root = Some(folder.join("knowledge"))
        .filter(|inner| inner.join("wiki").is_dir())
        .unwrap_or(folder);
    let command = |corpus: &Path, home: &str| {
        let mut command = client::program();
        command
            .arg("--home")
            .arg(scratch.path().join(home))
            .arg(format!("--corpus=c={}", corpus.display()));
        command
    };
    if let Some(questions) = given.get(1) {
        println!(
            "{}",
            support::questions::ask(
                &mut Client::connect(command(&root, "home")),
                questions,
                Some("c")
            )
        );
        return ExitCode::SUCCESS;
    }
    let mut missed = Vec::new();
    let mut target = |name: &str, measured: f64, most: f64| {
        println!("{name}: {measured:.2}, at most {most:.2}");
        missed.extend((measured > most).then(|| name.to_owned()));
    };

    let (mut server, index_s) = indexed(command(&root, "home"));
    target("first index, s", index_s, 5.0);
    // The fixed questions, and as many titles, each of which is asked once.
    let listed = server.json("query", json!({"corpus": "c", "limit": 1000}));
    let titles: Vec<&str> = listed["hits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hit| hit["title"].as_str().unwrap())
        .collect();
    let query = |client: &mut Client, at: usize| {
        let question = if at.is_multiple_of(2) {
            QUERIES[at / 2 % QUERIES.len()]
        } else {
            titles[at % titles.len()]
        };
        client.text("query", json!({"query": question}))
    };
    target(
        "warm query, ms",
        report("a query over MCP", 800, |at| query(&mut server, at)),
        5.0,
    );
    let process =
        |at: usize| succeed(command(&root, "home").args(["query", QUERIES[at % QUERIES.len()]]));
    target(
        "whole process, ms",
        report("a query as a process", 40, process),
        80.0,
    );
    for terms in TERMS {
        let ours = report("a diff search over MCP", 9, |_| {
            server.text("search_pr_diffs", json!({"terms": terms}))
        });
        let whole = report("a diff search as a process", 9, |_| {
            succeed(command(&root, "home").arg("search-pr-diffs").args(terms))
        });
        let Some(theirs) = ripgrep(&root, terms) else {
            println!("not compared: there is no rg");
            continue;
        };
        target(
            &format!("diff search over ripgrep, {terms:?}"),
            ours / theirs,
            1.5,
        );
        println!("the same as a process: {:.2}", whole / theirs);
    }
    target("most resident, MB", peak_megabytes(&server), 200.0);

    let larger = multiply(&root, &scratch.path().join("larger"), 10);
    let (mut server, larger_s) = indexed(command(&larger, "other home"));
    target(
        "first index of ten times the pages, s",
        larger_s,
        10.0 * index_s,
    );
    target(
        "warm query there, ms",
        report("a query over MCP", 400, |at| query(&mut server, at)),
        15.0,
    );
    println!(
        "most resident there, MB: {:.0}\nmissed: {missed:?}",
        peak_megabytes(&server)
    );
    ExitCode::from(u8::from(!missed.is_empty()))
}

/// A server on an empty home, and the seconds until its first answer.
fn indexed(command: Command) -> (Client, f64) {
    let started = Instant::now();
    let mut server = Client::connect(command);
    let handshake = started.elapsed();
    let pages = server.json("query", json!({"corpus": "c", "limit": 0}))["total"].take();
    println!("{pages} pages; the handshake took {handshake:.1?}");
    (server, started.elapsed().as_secs_f64())
}

fn succeed(command: &mut Command) {
    assert!(command.output().unwrap().status.success());
}

/// The same diffs, named one by one so that it has no folders to walk, and only counted.
fn ripgrep(root: &Path, terms: &[&str]) -> Option<f64> {
    let diffs = [
        "evidence/pull-bundles/*/*/review.diff",
        "artifacts/prs/*/*/diff.patch",
    ];
    let escaped = glob::Pattern::escape(root.to_str()?);
    let files = diffs
        .iter()
        .flat_map(|diffs| glob::glob(&format!("{escaped}/{diffs}")).unwrap().flatten());
    let mut command = Command::new("rg");
    command
        .args(["--ignore-case", "--fixed-strings", "--count"])
        .args(terms.iter().flat_map(|term| ["-e", term]))
        .args(files);
    command.output().ok()?;
    Some(report("ripgrep", 9, |_| command.output()))
}

fn peak_megabytes(server: &Client) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.server.id())).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0 / 1e6
}

fn write(file: &Path, content: &str) {
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, content).unwrap();
}

/// Copies of the pages under new ids. They share the first's descriptions, which are indexed too.
fn multiply(root: &Path, into: &Path, copies: usize) -> PathBuf {
    let files = ["wiki", "sources", "evidence"]
        .iter()
        .flat_map(|top| walkdir::WalkDir::new(root.join(top)))
        .flatten();
    for file in files.filter(|file| file.file_type().is_file()) {
        let path = file.path().strip_prefix(root).unwrap().to_str().unwrap();
        let text = || String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned();
        match path.strip_suffix(".md") {
            Some(stem) if !path.starts_with("evidence") => {
                let page = text();
                (0..copies).for_each(|copy| {
                    write(
                        &into.join(format!("{stem}-{copy}.md")),
                        &page.replacen("\nid: ", &format!("\nid: c{copy}-"), 1),
                    )
                });
            }
            _ if path.ends_with("/upstream.json") => write(&into.join(path), &text()),
            _ => {}
        }
    }
    into.to_owned()
}

/// 100 articles and 3,660 pull requests with 157 MB of diffs, in lines of our own pages and kernels.
fn generate(root: &Path) -> PathBuf {
    let lines = |pattern: &str| -> Vec<String> {
        let texts = glob::glob(pattern)
            .unwrap()
            .flatten()
            .map(|file| std::fs::read_to_string(file).unwrap());
        texts
            .flat_map(|text| {
                text.lines()
                    .filter(|line| line.len() > 20)
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            })
            .collect()
    };
    let (prose, code) = (lines("knowledge/wiki/**/*.md"), lines("kernels/**/*.cu*"));
    let mut random = fastrand::Rng::with_seed(1);
    let mut some = |lines: &[String], before: &str, bytes: usize| {
        let mut text = String::new();
        while text.len() < bytes {
            text += &format!("{before}{}\n", random.choice(lines).unwrap());
        }
        text
    };
    for number in 0..3760 {
        let (title, bundle) = (
            json!(some(&prose, "", 1).trim()),
            format!("evidence/pull-bundles/r{}/gh-{number}", number % 14),
        );
        if number < 100 {
            write(
                &root.join(format!("wiki/topics/{number}.md")),
                &format!(
                    "---\nid: a{number}\ntitle: {title}\n---\n{}",
                    some(&prose, "", 9000)
                ),
            );
            continue;
        }
        let front = format!(
            "id: pr-{number}\nrepo: team/r{}\npr: {number}\ntitle: {title}\nartifact_dir: {bundle}",
            number % 14
        );
        write(
            &root.join(format!("sources/prs/r{}/PR-{number}.md", number % 14)),
            &format!("---\n{front}\n---\n{}", some(&prose, "", 1500)),
        );
        let added = some(&code, "+", if number % 20 == 0 { 640_000 } else { 11_400 });
        write(
            &root.join(bundle).join("review.diff"),
            &format!(
                "--- a/k.cu\n+++ b/k.cu\n@@ -0,0 +1,{} @@\n{added}",
                added.lines().count()
            ),
        );
    }
    root.to_owned()
}
