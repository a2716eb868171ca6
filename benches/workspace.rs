//! What keeping hidden files out of reach adds to a verdict, in workspaces of 50,000 files.

#[allow(dead_code, reason = "the tests use the rest of the client")]
#[path = "../tests/it/support/client.rs"]
mod client;

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use client::Client;
use serde_json::json;

const FILES: usize = 50_000;
const RUNS: usize = 7;
const MOST_SECONDS: f64 = 0.1;
/// Each has a name, its files in a folder, and how many folders there are to one with a hidden file.
const LAYOUTS: [(&str, usize, usize); 3] = [
    ("10 a folder, a hidden file in 1 folder of 100", 10, 100),
    ("10 a folder, a hidden file in every folder", 10, 1),
    ("all beside a hidden file", FILES, 1),
];

fn main() -> ExitCode {
    let scratch = tempfile::tempdir().unwrap();
    let serve = |name: &str, fill: &dyn Fn(&Path)| {
        let workspace = scratch.path().join(name);
        fs::create_dir(&workspace).unwrap();
        fill(&workspace);
        let mut command = client::program();
        command.arg("--home").arg(scratch.path().join("home"));
        command.arg("--workspace").arg(workspace);
        Client::connect(command)
    };
    let mut clients = vec![serve("empty", &|_| {})];
    if clients[0].json("hardware_specs", json!({}))["attached"].is_null() {
        println!("not run: there is no GPU");
        return ExitCode::SUCCESS;
    }
    for (at, (_, each, stride)) in LAYOUTS.into_iter().enumerate() {
        clients.push(serve(&at.to_string(), &|root| fill(root, each, stride)));
    }

    // The workspaces take turns, so that a drift of the machine touches all alike.
    let source = fs::read_to_string("kernels/problems/scan_sum_f32/starter.cu").unwrap();
    let mut seconds = vec![Vec::new(); clients.len()];
    for run in 0..=RUNS {
        for (at, client) in clients.iter_mut().enumerate() {
            let call = json!({"source": source, "problem": "scan_sum_f32",
                "shapes": ["rows=1,n=65536"], "defines": [format!("EDIT={run}{at}")]});
            let started = Instant::now();
            assert_eq!(client.json("evaluate_kernel", call)["verdict"], "passed");
            // The first call also builds the judge.
            seconds[at].extend((run > 0).then(|| started.elapsed().as_secs_f64()));
        }
    }
    let medians = Vec::from_iter(seconds.iter_mut().map(|all| {
        all.sort_by(f64::total_cmp);
        all[RUNS / 2]
    }));
    println!("an empty workspace: {:.3} s", medians[0]);
    let added = medians[1..].iter().map(|median| median - medians[0]);
    for ((name, ..), added) in LAYOUTS.iter().zip(added.clone()) {
        println!("{name}: {added:+.3} s");
    }
    ExitCode::from(u8::from(added.fold(0.0, f64::max) >= MOST_SECONDS))
}

fn fill(root: &Path, each: usize, stride: usize) {
    for number in 0..FILES / each {
        let folder = root.join(format!("{}/{number}", number % 50));
        fs::create_dir_all(&folder).unwrap();
        let hidden = (number % stride == 0).then(|| ".env".to_owned());
        for name in (0..each).map(|file| format!("{file}.h")).chain(hidden) {
            fs::write(folder.join(name), "").unwrap();
        }
    }
}
