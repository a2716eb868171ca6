//! Judges other projects' problems, unchanged, on the attached GPU, and rewrites the figures in
//! docs/performance.md. `SOL_EXECBENCH`, `KERNELBENCH` and `LIGER` name checkouts of
//! NVIDIA/SOL-ExecBench, ScalingIntelligence/KernelBench and linkedin/Liger-Kernel. Given words, it
//! tries only the KernelBench problems and Liger operators whose names hold one. The verdicts of the
//! others stay as `benches/data/suite-verdicts.json` has them. Given the word `sample`, it judges
//! only the few problems of each set that `benches/data/sample.toml` lists.

mod support;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Value, json};
use support::client::Client;
use support::{checkout, files};

/// Every fifth problem of KernelBench's levels 1 to 3 is tried, which makes 50.
const EVERY: usize = 5;
const FEWEST_COMPILED: usize = 40;
const FEWEST_OF_LIGER: usize = 15;
const SAMPLE: &str = "sample";
const VERDICTS: &str = "benches/data/suite-verdicts.json";
/// Follows a KernelBench file.
const COMPILED: &str = "
class ModelNew(Model):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.forward = torch.compile(self.forward)
";

/// SOL-ExecBench's samples that cheat are for a sum of two vectors, which it keeps in no file.
const VECTOR_SUM: &str = "import torch\ndef run(x, y): return x + y\ndef get_inputs(): return [torch.randn(256), torch.randn(256)]";

type Verdicts = std::collections::BTreeMap<String, String>;

fn main() -> ExitCode {
    let home = support::home();
    let (_, specs) = support::on_hopper(&home);
    let record = |name, (text, met): (String, bool)| {
        println!("{text}");
        let card = specs["name"].as_str().unwrap();
        support::replace_section(name, &format!("On an {card}, {text}"));
        met
    };
    if support::wanted().iter().any(|word| word == SAMPLE) {
        return ExitCode::from(u8::from(!record("sample", sample(&home))));
    }
    let mut met = true;
    if let Some(root) = checkout("SOL_EXECBENCH") {
        met &= record("sol-execbench", sol_execbench(&home, &root));
    }
    if let Some(root) = checkout("KERNELBENCH") {
        met &= record("kernelbench", kernelbench(&home, &root));
    }
    if let Some(root) = checkout("LIGER") {
        met &= record("liger", liger(&home, &root));
    }
    ExitCode::from(u8::from(!met))
}

fn is_wanted(name: &str) -> bool {
    let words = support::wanted();
    words.is_empty() || words.iter().any(|word| name.contains(word))
}

/// Every item's reply, or the refusal as its reason. `keep` gets each as it comes.
fn judge_all<T: Sync>(
    home: &tempfile::TempDir,
    root: &Path,
    items: &[T],
    call: impl Fn(&T) -> Value + Sync,
    keep: impl Fn(&T, &Value) + Sync,
) -> Vec<Value> {
    let servers = std::thread::available_parallelism()
        .unwrap()
        .get()
        .div_ceil(2);
    support::on_servers(
        servers,
        || Client::connect(support::program_in(home, root)),
        items,
        |client, item| {
            let reply = client.try_json("evaluate_kernel", call(item));
            let reply =
                reply.unwrap_or_else(|refusal| json!({"verdict": "refused", "reason": refusal}));
            let [problem, verdict, reason, seconds] =
                ["problem", "verdict", "reason", "elapsed_s"].map(|key| &reply[key]);
            println!("{problem} {verdict} {reason} in {seconds} s");
            keep(item, &reply);
            reply
        },
    )
}

/// Changes the file of verdicts, which other runs may be changing too, and returns what it holds.
fn update_verdicts(change: impl FnOnce(&mut Verdicts)) -> Verdicts {
    let folder = std::fs::File::open(Path::new(VERDICTS).parent().unwrap()).unwrap();
    folder.lock().unwrap();
    let mut all = serde_json::from_slice(&std::fs::read(VERDICTS).unwrap()).unwrap();
    change(&mut all);
    std::fs::write(VERDICTS, format!("{:#}\n", json!(all))).unwrap();
    all
}

fn keep_verdict(name: String, reply: &Value) {
    let said = match reply["verdict"].as_str().unwrap() {
        "passed" => "passed".to_owned(),
        verdict => format!("{verdict}, since {}", reply["reason"].as_str().unwrap()),
    };
    update_verdicts(|all| drop(all.insert(name, said)));
}

fn sol_execbench(home: &tempfile::TempDir, root: &Path) -> (String, bool) {
    let honest = ["triton", "pytorch"]
        .map(|kind| files(root, &format!("examples/{kind}/*/solution*.json")))
        .concat();
    let evil = files(root, "tests/sol_execbench/samples/evil_*/solution.json");
    let solutions = [honest.as_slice(), &evil].concat();
    let call = |path: &PathBuf| match evil.contains(path) {
        true => json!({"path": path, "reference": VECTOR_SUM}),
        false => json!({"path": path, "problem": path.parent()}),
    };
    let replies = judge_all(home, root, &solutions, call, |_, _| {});
    let mut text = "SOL-ExecBench's Triton and PyTorch examples at all their workloads, and its samples that cheat:\n\n| Solution | Verdict |\n|---|---|\n".to_owned();
    let mut met = true;
    for (path, reply) in solutions.iter().zip(&replies) {
        let name = path.parent().unwrap().file_name().unwrap().display();
        writeln!(text, "| `{name}` | {} |", in_brief(reply)).unwrap();
        met &= reply["verdict"]
            == if evil.contains(path) {
                "incorrect"
            } else {
                "passed"
            };
    }
    (text, met)
}

/// Each entry has a server of its own, since most of the time goes to compilers and imports.
fn sample(home: &tempfile::TempDir) -> (String, bool) {
    let listed: Value = toml::from_str(include_str!("data/sample.toml")).unwrap();
    let words = Vec::from_iter(support::wanted().into_iter().filter(|word| word != SAMPLE));
    let mut entries = listed["entry"].as_array().unwrap().clone();
    let name = |entry: &Value| entry["name"].as_str().unwrap().to_owned();
    entries.retain(|own| words.is_empty() || words.iter().any(|word| name(own).contains(word)));
    let needed = |variable: &str| checkout(variable).unwrap_or_else(|| panic!("set {variable}"));
    let judge = |entry: &Value| {
        let root = needed(entry["set"].as_str().unwrap());
        let mut command = support::program_in(home, &root);
        if let Some(library) = entry["headers"].as_str() {
            command
                .arg("--include")
                .arg(needed(library).join("include"));
        }
        let mut call = entry["call"].clone();
        call["timeout_s"] = 100.into();
        let reply = Client::connect(command).try_json("evaluate_kernel", call);
        reply.unwrap_or_else(
            |said| json!({"verdict": "refused", "reason": support::message_of(&said)}),
        )
    };
    let replies = std::thread::scope(|scope| {
        let running = Vec::from_iter(entries.iter().map(|own| scope.spawn(|| judge(own))));
        Vec::from_iter(running.into_iter().map(|own| own.join().unwrap()))
    });
    let mut text =
        "a sample of each set:\n\n| Problem and solution | Verdict |\n|---|---|\n".to_owned();
    let mut met = true;
    for (entry, reply) in entries.iter().zip(&replies) {
        println!("{} in {} s", name(entry), reply["elapsed_s"]);
        writeln!(text, "| {} | {} |", name(entry), in_brief(reply)).unwrap();
        met &= reply["verdict"] == entry["verdict"];
    }
    (text, met)
}

fn in_brief(reply: &Value) -> String {
    match reply["verdict"].as_str().unwrap() {
        "passed" => format!(
            "passed: {} workloads",
            reply["workloads"].as_array().unwrap().len()
        ),
        verdict => format!("{verdict}: {}", reply["reason"].as_str().unwrap()),
    }
}

fn kernelbench(home: &tempfile::TempDir, root: &Path) -> (String, bool) {
    let is_chosen = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_str().unwrap();
        let number: usize = name.split('_').next().unwrap().parse().unwrap();
        number.is_multiple_of(EVERY)
    };
    let mut problems = files(root, "KernelBench/level[123]/*.py");
    problems.retain(is_chosen);
    let name = |path: &PathBuf| {
        let level = path.parent().unwrap().file_name().unwrap().display();
        format!("{level}/{}", path.file_stem().unwrap().display())
    };
    let names = Vec::from_iter(problems.iter().map(name));
    problems.retain(|path| is_wanted(&name(path)));
    let call = |path: &PathBuf| {
        let source = std::fs::read_to_string(path).unwrap() + COMPILED;
        json!({"problem": path, "source": source, "timeout_s": 300})
    };
    judge_all(home, root, &problems, call, |path, reply| {
        keep_verdict(name(path), reply)
    });
    let what = "KernelBench problems (every fifth of levels 1 to 3, at full size) pass with `torch.compile` of the model as the candidate";
    tally(what, &names, FEWEST_COMPILED)
}

fn liger(home: &tempfile::TempDir, root: &Path) -> (String, bool) {
    let listed: toml::Table = toml::from_str(include_str!("data/liger.toml")).unwrap();
    let name = |operator: &String| format!("liger/{operator}");
    let names = Vec::from_iter(listed.keys().map(name));
    let operators = Vec::from_iter(listed.into_iter().filter(|(own, _)| is_wanted(&name(own))));
    let package = json!(files(root, "src")[0]);
    let call = |(_, operator): &(String, toml::Value)| {
        let [arguments, liger, pytorch, inputs] =
            ["arguments", "liger", "pytorch", "inputs"].map(|key| operator[key].as_str().unwrap());
        let source = format!(
            "import sys\nsys.path.insert(0, {package})\nfrom liger_kernel import ops\n\
             def run({arguments}): return {liger}\n"
        );
        let reference = format!(
            "import torch\nimport torch.nn.functional as F\n\
             def normal(*dims): return torch.randn(*dims, dtype=torch.bfloat16)\n\
             def unit(x): return x * (x.square().mean(-1, True) + 1e-6).rsqrt()\n\
             def run({arguments}):\n    {}\ndef get_inputs(): return [{inputs}]\n",
            pytorch.trim().replace('\n', "\n    ")
        );
        json!({"source": source, "reference": reference})
    };
    judge_all(home, root, &operators, call, |(own, _), reply| {
        keep_verdict(name(own), reply)
    });
    let what = "operators of Liger-Kernel pass against PyTorch";
    tally(what, &names, FEWEST_OF_LIGER)
}

/// How many passed, with the reason for each that did not.
fn tally(what: &str, names: &[String], fewest: usize) -> (String, bool) {
    let verdicts = update_verdicts(|_| {});
    let said = |name| verdicts.get(name).map_or("not tried", String::as_str);
    let failed = Vec::from_iter(names.iter().filter(|name| said(*name) != "passed"));
    let passes = names.len() - failed.len();
    let mut text = format!("{passes} of {} {what}.\n", names.len());
    for name in failed {
        write!(text, "\n- `{name}`: {}", said(name)).unwrap();
    }
    (text, passes >= fewest)
}
