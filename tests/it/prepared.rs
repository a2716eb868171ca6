//! A CUDA reference that makes its own inputs, and a baseline in Python with a stand-in.

use serde_json::{Value, json};

use crate::support::{Project, need};

const REFERENCE: &str = include_str!("../data/ragged_sum.cu");
const IN_PYTHON: &str = "import torch\ndef run(x, gain, lengths):\n    \
    return gain * torch.where(torch.arange(x.shape[1], device=x.device) < lengths[:, None], x, 0).sum(1)\n";

fn add_ragged_sum(project: &Project) {
    let definition = json!({
        "name": "ragged_sum",
        "axes": {"rows": {"type": "var"}, "n": {"type": "var"}},
        "inputs": {
            "x": {"shape": ["rows", "n"], "dtype": "float32"},
            "gain": {"shape": null, "dtype": "float32", "generator": {"type": "scalar", "value": 2}},
            "lengths": {"shape": ["rows"], "dtype": "int32", "generator": {"type": "custom"}},
        },
        "outputs": {"y": {"shape": ["rows"], "dtype": "float32"}},
        "baseline": {
            "source": "baseline.py",
            "name": "torch.sum",
            "stand_in": {"source": "reference.cu", "name": "a loop"},
        },
        "workloads": [{"axes": {"rows": 5, "n": 9}, "bytes": "2 * rows * n"}],
    });
    project.write("sum/definition.json", definition.to_string());
    project.write("sum/reference.cu", REFERENCE);
    project.write("sum/baseline.py", IN_PYTHON);
}

fn assert_says(reply: &Value, field: &str, expected: &str) {
    assert!(reply[field].to_string().contains(expected), "{reply}");
}

#[test]
#[ignore = "needs nvcc"]
fn prepare_makes_every_draw_and_its_variants_spring_traps_without_python() {
    need(&["nvcc"]);
    check_prepare(Project::new().with_cpu_card());
}

pub fn check_prepare(project: Project) {
    add_ragged_sum(&project);
    let project = project.flag("python", "/bin/false");
    let mut client = project.serve();
    let mut judge = |source: &str| {
        client.json(
            "evaluate_kernel",
            json!({"problem": "sum", "source": source}),
        )
    };

    let right = judge(REFERENCE);
    assert_says(&right, "verdict", "passed");
    assert_says(&right, "baseline", "a loop");
    let [gbps, time] = ["gbps", "time_us"].map(|key| right["workloads"][0][key].as_f64().unwrap());
    assert!((gbps * time * 1e3 / 90.0 - 1.0).abs() < 0.05, "{right}");
    assert_says(&right, "warning", "a loop stood in for torch.sum (--python");

    let reads_too_far = judge(&REFERENCE.replace("at < lengths[blockIdx.x]", "at < n"));
    assert_says(&reads_too_far, "reason", "on random data");
    let reads_one_at_least = REFERENCE.replace("at < lengths[", "at == 0 || at < lengths[");
    assert_says(&judge(&reads_one_at_least), "reason", "own data, variant 5");

    for (reference, reason) in [
        (
            reads_one_at_least,
            "NaN or unwritten at rows=5,n=9, on the problem's own data",
        ),
        (
            REFERENCE.replace("int32_t variant", "int64_t variant"),
            "int32_t* lengths, int64_t rows, int64_t n, uint64_t seed, int32_t variant",
        ),
    ] {
        project.write("sum/reference.cu", reference);
        let reply = judge(REFERENCE);
        assert_says(&reply, "verdict", "invalid_problem");
        assert_says(&reply, "reason", reason);
    }
}

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn python_sees_prepared_inputs_and_a_baseline_that_raises_gives_way_to_its_stand_in() {
    need(&["nvcc", "python"]);
    check_stand_in(Project::new().with_cpu_card());
}

pub fn check_stand_in(project: Project) {
    add_ragged_sum(&project);
    let mut client = project.serve();
    let mut judge = |source: &str| {
        client.json(
            "evaluate_kernel",
            json!({"problem": "sum", "source": source}),
        )
    };

    let right = judge(IN_PYTHON);
    assert_eq!(
        json!([right["verdict"], right["baseline"], right["warning"]]),
        json!(["passed", "torch.sum", null]),
        "{right}"
    );
    let wrong = judge(&IN_PYTHON.replace("lengths[", "lengths.clamp(min=1)["));
    assert_says(&wrong, "reason", "own data, variant 5");

    project.write("sum/baseline.py", IN_PYTHON.replace("where", "newer"));
    let replaced = judge(REFERENCE);
    assert_says(&replaced, "baseline", "a loop");
    assert_says(&replaced, "warning", "no attribute 'newer'");
}

/// Row 0 is 32 times as large as the others. `error` is added to eight columns, as a share of the row's size.
fn rows_with(error: &str) -> String {
    format!(
        "#include <cuda_bf16.h>\n#include <cstdint>\n\
         __global__ void scale(const __nv_bfloat16* x, __nv_bfloat16* y) {{\n\
           const int row = blockIdx.x, at = 128 * row + threadIdx.x;\n\
           y[at] = (row ? 2 : 64) * (float(x[at]) + (threadIdx.x >= 8 ? 0 : {error}));\n}}\n\
         extern \"C\" void run(const __nv_bfloat16* x, __nv_bfloat16* y, int64_t rows, cudaStream_t stream) {{\n\
           scale<<<rows, 128, 0, stream>>>(x, y);\n}}\n"
    )
}

#[test]
#[ignore = "needs nvcc"]
fn weighted_rows_are_each_held_to_their_own_size() {
    need(&["nvcc"]);
    check_weighted_rows(Project::new().with_cpu_card());
}

pub fn check_weighted_rows(project: Project) {
    let mut client = project.serve();
    let (in_the_large_row, in_the_small_rows) = ("row ? 0 : 0.008f", "row ? 0.035f : 0");
    for (weighted_rows, error, verdict) in [
        (true, in_the_large_row, "passed"),
        (true, in_the_small_rows, "incorrect"),
        (false, in_the_large_row, "incorrect"),
        (false, in_the_small_rows, "passed"),
    ] {
        let tensor = json!({"shape": ["rows", 128], "dtype": "bfloat16"});
        let mut problem = json!({
            "name": "uneven_rows",
            "axes": {"rows": {"type": "var"}},
            "inputs": {"x": tensor},
            "outputs": {"y": tensor},
            "precision": "bf16",
            "weighted_rows": weighted_rows,
            "reference": rows_with("0"),
        });
        problem["inputs"]["x"]["generator"] = json!({"type": "normal", "deviation": 1});
        let call = json!({"problem": problem, "source": rows_with(error), "shapes": ["rows=24"]});
        assert_says(&client.json("evaluate_kernel", call), "verdict", verdict);
    }
}
