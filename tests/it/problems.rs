//! Problems, and as much of the judge and the history as needs no GPU.

use serde_json::{Value, json};

use crate::support::{Project, column, need, windows};

fn definition() -> Value {
    json!({
        "name": "ragged_sum",
        "axes": {
            "rows": {"type": "var"},
            "width": {"type": "const", "value": 8},
            "bounds": {"type": "expr", "expression": "rows + 1"},
            "n": {"type": "var"},
        },
        "constraints": ["n % 2 == 0", "offsets[-1].item() == n"],
        "inputs": {
            "x": {"shape": ["n", "width"], "dtype": "float16"},
            "gain": {"shape": null, "dtype": "float32", "generator": {"type": "scalar", "value": 2}},
            "offsets": {"shape": ["bounds"], "dtype": "int32", "generator": {"type": "offsets", "total": "n"}},
            "count": {"shape": [], "dtype": "int64", "in_place": true},
        },
        "outputs": {"y": {"shape": ["rows", "width"], "dtype": "float32"}},
        "reference": "void run();",
    })
}

#[test]
fn every_bundled_problem_has_a_signature_shapes_and_a_starter() {
    let project = Project::new();
    let mut client = project.serve();
    let problems = client.json("list_kernels", json!({}))["problems"].take();
    insta::assert_snapshot!(
        problems
            .as_array()
            .unwrap()
            .iter()
            .map(|p| format!("{}: {}\n", p["name"], p["signature"]))
            .collect::<String>()
    );
    for name in column(&problems, "name") {
        let problem = client.json("list_kernels", json!({"problem": name}))["problems"][0].take();
        assert!(problem["shapes"].as_array().unwrap().len() >= 3, "{name}");
        assert!(
            problem["starter"].as_str().unwrap().contains("void run("),
            "{name}"
        );
        let in_triton = json!({"problem": name, "language": "triton"});
        let starter = client.json("list_kernels", in_triton)["problems"][0]["starter"].take();
        assert!(starter.to_string().contains("@triton.jit"), "{name}");
    }
    client.refuses(
        "list_kernels",
        json!({"problem": "gemm_bf61"}),
        ": gemm_bf16, ",
    );
}

#[test]
fn a_folder_saved_on_windows_states_a_problem_in_argument_order() {
    let project = Project::new();
    project.write(
        "my problem/definition.json",
        windows(&format!("{:#}", definition())),
    );
    let lines = "{\"axes\": {\"n\": 6, \"rows\": 2}}\n\n{\"workload\": {\"axes\": {\"rows\": 1, \"n\": 2}}}\n";
    project.write("my problem/workload.jsonl", windows(lines));
    let mut client = project.serve();
    let problem =
        client.json("list_kernels", json!({"problem": "my problem"}))["problems"][0].take();
    assert_eq!(
        problem["signature"],
        "extern \"C\" void run(const __half* x, float gain, const int32_t* offsets, int64_t* count, float* y, int64_t rows, int64_t n, cudaStream_t stream)"
    );
    assert_eq!(problem["shapes"], json!(["rows=2,n=6", "rows=1,n=2"]));

    project.write(
        "my problem/workload.jsonl",
        "{\"axes\": {\"rows\": 1, \"n\": 2}}\n{\"axes\": 3}",
    );
    client.refuses(
        "list_kernels",
        json!({"problem": "my problem"}),
        "workload.jsonl:2: axes",
    );
}

#[test]
fn a_definition_dumped_with_its_unset_fields_as_null_reads_like_one_without_them() {
    let project = Project::new();
    let mut dumped = definition();
    project.write("plain/definition.json", dumped.to_string());
    for key in [
        "description",
        "op_type",
        "custom_inputs_entrypoint",
        "hf_id",
    ] {
        dumped[key] = Value::Null;
    }
    dumped["axes"]["rows"]["description"] = Value::Null;
    dumped["inputs"]["x"]["description"] = Value::Null;
    project.write("dumped/definition.json", dumped.to_string());
    let mut client = project.serve();
    let [plain, dumped] = ["plain", "dumped"]
        .map(|name| client.call("list_kernels", json!({"problem": name}))["content"].take());
    assert_eq!(plain, dumped);
    assert!(
        plain.to_string().contains("Shapes: none of its own"),
        "{plain}"
    );
}

#[test]
fn a_broken_problem_is_refused_with_its_cause() {
    let project = Project::new();
    let outside = project.write("../reference.cu", "");
    let mut client = project.serve();
    for (pointer, value, shape, expected) in [
        ("/name", json!("x"), "rows=1,n=3", "requires n % 2 == 0"),
        ("/name", json!("x"), "rows=1", "no size for n"),
        (
            "/name",
            json!("x"),
            "rows=2^40,n=2^60",
            "larger than any card",
        ),
        (
            "/inputs/x/dtype",
            json!("float15"),
            "rows=1,n=2",
            "inputs.x.dtype: unknown dtype `float15`",
        ),
        (
            "/inputs/x/dtype",
            json!("nvfp4"),
            "rows=1,n=2",
            "write float4_e2m1fn_x2, and halve",
        ),
        (
            "/outputs/y/dtype",
            json!("float4_e2m1"),
            "rows=1,n=2",
            "only a tensor that is read may be",
        ),
        (
            "/axes/width/value",
            json!(0),
            "rows=1,n=2",
            "`y`: it is written, so each of its sizes",
        ),
        (
            "/inputs/x/shape/1",
            json!("wdith"),
            "rows=1,n=2",
            "unknown axis `wdith`. Valid, nearest first: width",
        ),
        (
            "/inputs/gain/generator",
            Value::Null,
            "rows=1,n=2",
            "`gain`: a scalar needs a generator",
        ),
        (
            "/outputs",
            json!({"y); abort(": {"shape": [], "dtype": "bool"}}),
            "rows=1,n=2",
            "not a C identifier",
        ),
        (
            "/outputs",
            json!({"n": {"shape": [], "dtype": "bool"}}),
            "rows=1,n=2",
            "would be named `n`",
        ),
        (
            "/inputs/count",
            json!({"shape": [], "dtype": "bool", "inplace": true}),
            "rows=1,n=2",
            "unknown field `inplace`",
        ),
        (
            "/reference",
            Value::Null,
            "rows=1,n=2",
            "needs a `reference`",
        ),
        (
            "/inputs/x",
            json!({"shape": ["n"], "dtype": "float32", "generator": {"type": "custom"}}),
            "rows=1,n=2",
            "needs a reference in Python",
        ),
        (
            "/reference",
            json!(outside),
            "rows=1,n=2",
            "outside the workspace",
        ),
    ] {
        let mut problem = definition();
        *problem.pointer_mut(pointer).unwrap() = value;
        client.refuses(
            "evaluate_kernel",
            json!({"problem": problem, "source": "x", "shapes": [shape]}),
            expected,
        );
    }
    let bundled =
        |key: &str, value: &str| json!({"problem": "scan_sum_f32", "source": "x", key: value});
    client.refuses(
        "evaluate_kernel",
        bundled("reference", "void run();"),
        "cannot be replaced",
    );
    client.refuses(
        "evaluate_kernel",
        bundled("baseline", "run-9"),
        "unknown run `run-9`",
    );
    client.refuses(
        "evaluate_kernel",
        bundled("baseline", "ada_gem"),
        "ada_gemm",
    );
}

#[test]
#[ignore = "needs nvcc"]
fn the_signature_is_checked_without_a_gpu() {
    need(&["nvcc"]);
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    let call = |size: &str| {
        let source = format!(
            "#include <cstdint>\nextern \"C\" void run(const float* __restrict__, float*, {size}, {size}, cudaStream_t) {{}}"
        );
        json!({"problem": "scan_sum_f32", "source": source})
    };
    let wrong = client.json("evaluate_kernel", call("int"));
    assert_eq!(wrong["verdict"], "compile_error");
    assert!(
        wrong["reason"]
            .to_string()
            .contains("float* y, int64_t rows, int64_t n, cudaStream_t stream)")
    );
    client.refuses(
        "evaluate_kernel",
        call("int64_t"),
        "it compiles, but cannot be judged: no NVIDIA GPU",
    );
}

#[test]
#[ignore = "needs nvcc"]
fn runs_that_two_servers_reported_survive_their_being_killed_with_their_own_headers_only() {
    need(&["nvcc"]);
    let project = Project::new().without_gpu();
    let outside = project.write("../outside.h", "// hunter2");
    project.write("h.h", "#error as it was\n");
    project.write("k.cu", format!("#include \"h.h\"\n#include {outside:?}\n"));
    let evaluate = |note: &str| {
        let call =
            json!({"problem": "scan_sum_f32", "path": "k.cu", "defines": ["N=1"], "note": note});
        // Dropping the client kills its server.
        project.serve().json("evaluate_kernel", call)["run_id"].take()
    };
    let (first, second) = std::thread::scope(|scope| {
        let other = scope.spawn(|| evaluate("'); DROP TABLE runs; --"));
        (evaluate("mine"), other.join().unwrap())
    });
    project.write("h.h", "// changed since");

    let mut client = project.serve();
    assert_eq!(
        column(
            &client.json("history", json!({"problem": "scan_sum_f32"}))["runs"],
            "run_id"
        ),
        ["run-2", "run-1"]
    );
    assert_eq!(
        client.json("history", json!({"run_id": second}))["runs"][0]["note"],
        "'); DROP TABLE runs; --"
    );
    let run = client.json("history", json!({"run_id": first}));
    assert_eq!(column(&run["headers"], "text"), ["#error as it was\n"]);
    assert_eq!(
        json!([run["defines"], run["result"]["verdict"]]),
        json!([["N=1"], "compile_error"])
    );
    client.refuses("history", json!({"problem": "scan_sum"}), "scan_sum_f32");
}

#[test]
fn the_best_is_kept_apart_by_shape_and_device_and_a_run_is_diffed_against_it() {
    let project = Project::new();
    let database = rusqlite::Connection::open(project.write("../home/history.sqlite", "")).unwrap();
    database
        .execute_batch(include_str!("../data/history-v2.sql"))
        .unwrap();
    let mut client = project.serve();
    let best = client.json("history", json!({"problem": "scan_sum_f32"}))["best"].take();
    let found: Vec<String> = best
        .as_array()
        .unwrap()
        .iter()
        .map(|b| format!("{} {} {}", b["device"], b["shape"], b["run_id"]))
        .collect();
    assert_eq!(
        found,
        [
            r#""B" "n=9" "run-4""#,
            r#""A" "n=9" "run-2""#,
            r#""A" "n=1" "run-1""#
        ]
    );
    let slower = client.json("history", json!({"run_id": "run-1"}));
    assert_eq!(
        json!([slower["diff_against"], slower["diff"]]),
        json!([
            "run-2",
            "--- source\n+++ source\n@@ -1 +1 @@\n-fast\n+slow\n"
        ])
    );

    database.pragma_update(None, "user_version", 1).unwrap();
    client.refuses("history", json!({}), "no release wrote format 1");
    database.pragma_update(None, "user_version", 99).unwrap();
    client.refuses("history", json!({}), "from a newer Warpsmith");
}

#[test]
fn a_history_in_format_2_gives_back_a_python_run_with_all_its_files() {
    let project = Project::new();
    let database = rusqlite::Connection::open(project.write("../home/history.sqlite", "")).unwrap();
    database
        .execute_batch(include_str!("../data/history-v2.sql"))
        .unwrap();
    let mut client = project.serve();
    assert_eq!(client.json("history", json!({}))["total"], 5);
    let run = client.json("history", json!({"run_id": "run-5"}));
    assert_eq!(
        json!([run["source"], run["headers"], run["defines"]]),
        json!([
            "from helper import run\n",
            [{"path": "helper.py", "text": "def run(x): return x + x\n"}],
            ["BLOCK=64"]
        ])
    );
}

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn the_runs_that_the_first_release_wrote_are_rebuilt_as_baselines() {
    need(&["nvcc", "python"]);
    let project = Project::new().with_cpu_card();
    let database = rusqlite::Connection::open(project.write("../home/history.sqlite", "")).unwrap();
    database.pragma_update(None, "foreign_keys", false).unwrap();
    database
        .execute_batch(include_str!("../data/history-v2-whole.sql"))
        .unwrap();
    let stored = "SELECT statement ->> 'problem' FROM runs WHERE id = 1";
    let problem: String = database.query_row(stored, [], |row| row.get(0)).unwrap();
    let reference = serde_json::from_str::<Value>(&problem).unwrap()["reference"].take();
    let mut client = project.serve();
    for (run_id, kept) in [
        ("run-1", "#define FLOOR 0\n"),
        ("run-2", "def floor(x):\n    return x.clamp(min=0)\n"),
    ] {
        let run = client.json("history", json!({"run_id": run_id}));
        assert_eq!(column(&run["headers"], "text"), [kept]);
        // The files that those runs were made from exist nowhere.
        let request =
            json!({"source": reference, "problem": problem, "shapes": ["64"], "baseline": run_id});
        let reply = client.json("evaluate_kernel", request);
        assert_eq!(
            json!([reply["verdict"], reply["baseline"]]),
            json!(["passed", run_id]),
            "{reply}"
        );
    }
    let runs = client.json("history", json!({}))["runs"].take();
    assert_eq!(column(&runs, "problem_version"), ["74f06929"; 4]);
    assert_eq!(
        column(&runs, "predates_checks"),
        ["false", "false", "true", "true"]
    );
    let listed = client.text("history", json!({}));
    assert_eq!(
        listed.matches("passed (by older, weaker checks)").count(),
        2,
        "{listed}"
    );
}

#[test]
#[ignore = "needs nvcc"]
fn every_problem_and_the_judges_library_compile_cleanly() {
    need(&["nvcc"]);
    let project = Project::new().flag("workspace", std::path::absolute(".").unwrap());
    let request = |file: String| (file.clone(), json!({"path": file}));
    crate::compile::assert_clean(&project, &Vec::from_iter(cuda_files().map(request)));
}

/// Those of every problem, and the judge's library.
pub fn cuda_files() -> impl Iterator<Item = String> {
    let files = glob::glob("kernels/problems/*/*.cu").unwrap().flatten();
    (files.map(|file| file.display().to_string())).chain(["kernels/harness/judge/judge.cu".into()])
}

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn graphs_are_skipped_where_a_new_scalar_leaves_nothing_to_replay() {
    need(&["nvcc", "python"]);
    let project = Project::new().with_cpu_card();
    let mut client = project.serve();
    for (gain, status) in [("2.0", "passed"), ("1 + torch.rand(()).item()", "skipped")] {
        let code = "import torch\ndef run(x, gain): return gain * x\n";
        let reference = format!("{code}def get_inputs(): return [torch.randn(50), {gain}]");
        let reply = client.json(
            "evaluate_kernel",
            json!({"reference": reference, "source": code}),
        );
        let mut checks = reply["checks"].as_array().unwrap().iter();
        let graphs = checks.find(|own| own["name"] == "graphs").unwrap();
        assert_eq!(graphs["status"], status, "{reply}");
    }
}
