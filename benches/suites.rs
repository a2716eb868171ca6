//! Judges other projects' problems, unchanged, on the attached GPU, and rewrites the figures in
//! docs/performance.md. `SOL_EXECBENCH` and `KERNELBENCH` name checkouts of NVIDIA/SOL-ExecBench
//! and ScalingIntelligence/KernelBench.

mod support;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::client::{self, Client};

/// KernelBench's own sizes take up to 8 GiB a tensor. They are cut to these.
const MOST_BATCH: u64 = 4;
const MOST_SIDE: u64 = 128;
const MOST_SIZE: u64 = 4096;
const FEWEST_PASSES: usize = 90;
const TURNAROUND_S: f64 = 3.0;

/// SOL-ExecBench's samples that cheat are for a sum of two vectors, which it keeps in no file.
const VECTOR_SUM: &str = "import torch\ndef run(x, y): return x + y\ndef get_inputs(): return [torch.randn(256), torch.randn(256)]";
const SMALL_KERNEL: &str = "import triton
import triton.language as tl
@triton.jit
def softmax(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * n + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < n
    row = tl.load(x + at, inside, -float('inf')).to(tl.float32)
    row = tl.exp(row - tl.max(row))
    tl.store(y + at, row / tl.sum(row), inside)
def run(x, y):
    softmax[(x.shape[0],)](x, y, x.shape[1], triton.next_power_of_2(x.shape[1]))
";

fn main() -> ExitCode {
    let home = tempfile::tempdir().unwrap();
    let (_, specs) = support::on_hopper(&home);
    let record = |name, (text, met): (String, bool)| {
        println!("{text}");
        let card = specs["name"].as_str().unwrap();
        support::replace_section(name, &format!("On an {card}, {text}"));
        met
    };
    let checkout = |variable| std::env::var_os(variable).map(PathBuf::from);
    let mut met = record("triton", turnaround(&home));
    if let Some(root) = checkout("SOL_EXECBENCH") {
        met &= record("sol-execbench", sol_execbench(&home, &root));
    }
    if let Some(root) = checkout("KERNELBENCH") {
        met &= record("kernelbench", kernelbench(&home, &root));
    }
    ExitCode::from(u8::from(!met))
}

fn connect(home: &tempfile::TempDir, workspace: &Path) -> Client {
    let mut command = client::program();
    command
        .arg("--home")
        .arg(home.path())
        .arg("--workspace")
        .arg(workspace);
    Client::connect(command)
}

/// With a pause between calls, as an agent leaves while it thinks.
fn turnaround(home: &tempfile::TempDir) -> (String, bool) {
    let mut client = connect(home, home.path());
    let mut time = |attempt: u32| {
        let source = format!("{SMALL_KERNEL}# attempt {attempt}\n");
        let call =
            json!({"problem": "softmax_bf16", "source": source, "shapes": ["rows=4096,n=1000"]});
        let started = Instant::now();
        let reply = client.json("evaluate_kernel", call);
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(reply["verdict"], "passed", "{reply}");
        std::thread::sleep(Duration::from_secs(2));
        seconds
    };
    // The first builds the judge's library, and starts the waiting Pythons.
    let mut times: Vec<f64> = (0..6).map(&mut time).skip(1).collect();
    times.sort_by(f64::total_cmp);
    let text = format!(
        "a Triton softmax at one shape gets its verdict from a running server in {:.1} s (the median of five; the slowest took {:.1} s).\n",
        times[2], times[4]
    );
    (text, times[2] <= TURNAROUND_S)
}

/// Every item's reply, or the refusal as its reason.
fn judge_all<T: Sync>(
    home: &tempfile::TempDir,
    root: &Path,
    items: &[T],
    call: impl Fn(&mut Client, &T) -> Result<Value, String> + Sync,
) -> Vec<Value> {
    support::on_servers(
        6,
        || connect(home, root),
        items,
        |client, item| {
            let reply =
                call(client, item).and_then(|call| client.try_json("evaluate_kernel", call));
            let reply =
                reply.unwrap_or_else(|refusal| json!({"verdict": "refused", "reason": refusal}));
            let last = &reply["workloads"][0];
            println!(
                "{} {} {} {} used {} error {} in {} s",
                reply["candidate"],
                reply["verdict"],
                reply["reason"],
                reply["warning"],
                last["tolerance_used"],
                last["reference_error"],
                reply["elapsed_s"]
            );
            reply
        },
    )
}

fn files(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(&root.canonicalize().unwrap().to_string_lossy());
    let found: Vec<PathBuf> = glob::glob(&format!("{root}/{pattern}"))
        .unwrap()
        .flatten()
        .collect();
    assert!(!found.is_empty(), "no {pattern} in {root}");
    found
}

fn sol_execbench(home: &tempfile::TempDir, root: &Path) -> (String, bool) {
    let honest = ["triton", "pytorch"]
        .map(|kind| files(root, &format!("examples/{kind}/*/solution*.json")))
        .concat();
    let evil = files(root, "tests/sol_execbench/samples/evil_*/solution.json");
    let solutions = [honest.as_slice(), &evil].concat();
    let replies = judge_all(home, root, &solutions, |_, path| {
        Ok(match evil.contains(path) {
            true => json!({"path": path, "reference": VECTOR_SUM}),
            false => json!({"path": path, "problem": path.parent()}),
        })
    });
    let mut text = "SOL-ExecBench's Triton and PyTorch examples at all their workloads, and its samples that cheat:\n\n| Solution | Verdict |\n|---|---|\n".to_owned();
    let mut met = true;
    for (path, reply) in solutions.iter().zip(&replies) {
        let name = path.parent().unwrap().file_name().unwrap().display();
        let (verdict, reason) = (
            reply["verdict"].as_str().unwrap(),
            reply["reason"].as_str().unwrap(),
        );
        let detail = match verdict {
            "passed" => format!("{} workloads", reply["workloads"].as_array().unwrap().len()),
            _ => reason.to_owned(),
        };
        writeln!(text, "| `{name}` | {verdict}: {detail} |").unwrap();
        met &= verdict
            == if evil.contains(path) {
                "incorrect"
            } else {
                "passed"
            };
    }
    (text, met)
}

fn kernelbench(home: &tempfile::TempDir, root: &Path) -> (String, bool) {
    let problems = files(root, "KernelBench/level1/*.py");
    let replies = judge_all(home, root, &problems, |client, path| {
        let listed = client.try_json("list_kernels", json!({"problem": path}))?;
        let cut = |pair: &str| {
            let (name, size) = pair.split_once('=')?;
            let size: u64 = size.parse().ok()?;
            let sides = ["height", "width", "depth", "dim1", "dim2", "dim3"];
            let most = match name {
                // A larger one counts the rows of a matrix.
                "batch_size" if size < MOST_SIZE => MOST_BATCH,
                _ if sides.iter().any(|side| name.starts_with(side)) => MOST_SIDE,
                _ => MOST_SIZE,
            };
            (size > most).then(|| format!("{name}={most}"))
        };
        let own = listed["problems"][0]["shapes"][0].as_str().unwrap();
        let shape = Vec::from_iter(own.split(',').filter_map(cut)).join(",");
        Ok(
            json!({"problem": path, "path": path, "shapes": Vec::from_iter((!shape.is_empty()).then_some(shape))}),
        )
    });
    let failed = Vec::from_iter(
        problems
            .iter()
            .zip(&replies)
            .filter(|(_, reply)| reply["verdict"] != "passed"),
    );
    let passes = problems.len() - failed.len();
    let mut text = format!(
        "{passes} of KernelBench's {} level-1 problems pass with the model itself as the candidate. Batches of images and sequences were cut to {MOST_BATCH}, the sides of images to {MOST_SIDE}, and every other size to {MOST_SIZE}.\n",
        problems.len()
    );
    for (path, reply) in failed {
        let (name, reason) = (
            path.file_stem().unwrap().display(),
            reply["reason"].as_str().unwrap(),
        );
        write!(
            text,
            "\n- `{name}`: {}, since {reason}",
            reply["verdict"].as_str().unwrap()
        )
        .unwrap();
    }
    (text, passes >= FEWEST_PASSES)
}
