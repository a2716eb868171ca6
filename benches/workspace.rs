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
const STARTER: &str = "kernels/problems/scan_sum_f32/starter.cu";
/// Among the other files.
const KERNEL: &str = "0/0/kernel.cu";
const PYTHON: &str = "0/0/double.py";
const DOUBLE: &str = "import torch
class Model(torch.nn.Module):
    def forward(self, x): return x * 2
def get_inputs(): return [torch.rand(65536)]
";
const RUNS: usize = 5;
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
        fs::create_dir_all(workspace.join("0/0")).unwrap();
        fs::copy(STARTER, workspace.join(KERNEL)).unwrap();
        fs::write(workspace.join(PYTHON), DOUBLE).unwrap();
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
    let mut seconds = [(); 2].map(|()| vec![Vec::new(); clients.len()]);
    for run in 0..=RUNS {
        for (at, client) in clients.iter_mut().enumerate() {
            let cuda = json!({"path": KERNEL, "problem": "scan_sum_f32",
                "shapes": ["rows=1,n=65536"], "defines": [format!("EDIT={run}{at}")]});
            let python = json!({"path": PYTHON, "problem": PYTHON});
            for (call, seconds) in [cuda, python].into_iter().zip(&mut seconds) {
                let started = Instant::now();
                assert_eq!(client.json("evaluate_kernel", call)["verdict"], "passed");
                // The first calls also build the judge and start Python.
                seconds[at].extend((run > 0).then(|| started.elapsed().as_secs_f64()));
            }
        }
        eprintln!("round {run} of {RUNS}");
    }
    let mut is_met = true;
    for (language, seconds) in ["CUDA", "Python"].iter().zip(&mut seconds) {
        let medians = Vec::from_iter(seconds.iter_mut().map(|all| {
            all.sort_by(f64::total_cmp);
            all[RUNS / 2]
        }));
        println!("{language}, an empty workspace: {:.3} s", medians[0]);
        for ((name, ..), median) in LAYOUTS.iter().zip(&medians[1..]) {
            println!("{language}, {name}: {:+.3} s", median - medians[0]);
            is_met &= median - medians[0] < MOST_SECONDS;
        }
    }
    ExitCode::from(u8::from(!is_met))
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
