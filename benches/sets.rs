//! Loads every problem of other projects' sets, unchanged and with no GPU, and rewrites the counts in
//! docs/performance.md. Each of `SETS` is tried if its variable names a checkout.

mod support;

use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;

use serde_json::{Value, json};
use support::client::Client;

/// The share of each set's problems that should load.
const GOAL: f64 = 0.97;

/// The variable, the set's name, and its problems' files.
const SETS: [(&str, &str, &str); 5] = [
    (
        "SOL_PROBLEMS",
        "SOL-ExecBench's problems",
        "problems/*/definition.json",
    ),
    (
        "SOL_EXECBENCH",
        "SOL-ExecBench's examples",
        "examples/*/*/definition.json",
    ),
    (
        "FLASHINFER",
        "FlashInfer's definitions",
        "flashinfer_trace/definitions/*/*.json",
    ),
    ("GPU_MODE", "GPU MODE's tasks", "problems/*/*/task.yml"),
    (
        "KERNELBENCH",
        "KernelBench's levels 1 to 3",
        "KernelBench/level[123]/*.py",
    ),
];

fn main() -> ExitCode {
    let (home, mut met) = (support::home(), None);
    for (variable, name, pattern) in SETS {
        let Some(root) = support::checkout(variable) else {
            continue;
        };
        let (text, share) = load(&home, &root, pattern);
        let text = format!("**{name}:** {text}");
        println!("{text}");
        support::replace_section(&format!("loaded {variable}"), &text);
        *met.get_or_insert(true) &= share >= GOAL;
    }
    let variables = SETS.map(|(variable, ..)| variable).join(", ");
    let met = met.unwrap_or_else(|| panic!("name a checkout in any of {variables}"));
    ExitCode::from(u8::from(!met))
}

/// The count with each refusal, and the share of the problems for one GPU that loaded.
fn load(home: &tempfile::TempDir, root: &Path, pattern: &str) -> (String, f64) {
    let files = support::files(root, pattern);
    let names = Vec::from_iter(files.iter().map(|file| file.strip_prefix(root).unwrap()));
    let connect = || {
        let mut command = support::program_in(home, root);
        command.env("CUDA_VISIBLE_DEVICES", "-1");
        Client::connect(command)
    };
    let servers = std::thread::available_parallelism().unwrap().get();
    let refusals = support::on_servers(servers.div_ceil(2), connect, &names, |client, name| {
        let refusal = client.try_json("list_kernels", json!({"problem": name}));
        let refusal = refusal.err().map(|said| support::message_of(&said));
        eprintln!("{} {}", name.display(), refusal.as_deref().unwrap_or("ok"));
        refusal.map_or(Value::Null, Value::from)
    });

    let needs_several = |file: &&std::path::PathBuf| {
        let text = std::fs::read_to_string(file).unwrap();
        text.lines().any(|line| line.trim() == "multi_gpu: true")
    };
    let for_one = files.len() - files.iter().filter(needs_several).count();
    let loaded = refusals.iter().filter(|own| own.is_null()).count();
    let share = loaded as f64 / for_one as f64;
    let mut text = format!(
        "{loaded} of the {for_one} for one GPU load ({:.1}%).\n",
        100.0 * share
    );
    for (name, refusal) in names.iter().zip(&refusals) {
        if let Some(why) = refusal.as_str() {
            let name = name.display().to_string();
            let why = why.replace(&format!("{}/", root.display()), "");
            let why = why
                .split_once(&format!("{name}: "))
                .map_or(&*why, |own| own.1);
            write!(text, "\n- `{name}`: {}", why.replace('\n', " ")).unwrap();
        }
    }
    (text, share)
}
