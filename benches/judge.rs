//! The judge on the attached GPU: whether its comparisons hold.

#[allow(dead_code, reason = "the tests use the rest of the client")]
#[path = "../tests/it/support/client.rs"]
mod client;

use std::process::ExitCode;

use client::Client;
use serde_json::{Value, json};

const COMPARISON_RUNS: usize = 20;

/// A maximum that reads `EXTRA` percent of its input a second time, which changes only its speed.
const REREADS: &str = r#"
#include <cmath>
#include <cstdint>
__global__ void clear(int* y) { *y = 0; }
__global__ void largest(const float4* x, int* y, int64_t vectors) {
  float most = 0;
  const int64_t reads = vectors + vectors * EXTRA / 100;
  for (int64_t i = blockIdx.x * 512ll + threadIdx.x; i < reads; i += gridDim.x * 512ll) {
    const float4 v = x[i < vectors ? i : i - vectors];
    most = fmaxf(fmaxf(most, fmaxf(fabsf(v.x), fabsf(v.y))), fmaxf(fabsf(v.z), fabsf(v.w)));
  }
  const int bits = __reduce_max_sync(~0u, __float_as_int(most));
  if (threadIdx.x % 32 == 0) atomicMax(y, bits);
}
extern "C" void run(const float* x, float* y, int64_t n, cudaStream_t stream) {
  clear<<<1, 1, 0, stream>>>((int*)y);
  largest<<<528, 512, 0, stream>>>((const float4*)x, (int*)y, n / 4);
}
"#;

fn main() -> ExitCode {
    let home = tempfile::tempdir().unwrap();
    let mut command = client::program();
    command.arg("--home").arg(home.path());
    let mut client = Client::connect(command);
    let specs = client.json("hardware_specs", json!({}));
    assert!(!specs["attached"].is_null(), "this needs a GPU");
    println!("{}", specs["name"]);

    let scan = json!({"path": "kernels/problems/scan_sum_f32/starter.cu", "problem": "scan_sum_f32", "shapes": ["rows=1,n=65536"]});
    let gemm = json!({"name": "hopper_wgmma_bf16", "shapes": ["m=4096,n=4096,k=4096"]});
    let with = |call: &Value, key: &str, value: Value| {
        let mut call = call.clone();
        call[key] = value;
        call
    };
    let tensor = |shape: Value| json!({"shape": shape, "dtype": "float32"});
    let largest = json!({
        "problem": {"name": "largest", "axes": {"n": {"type": "var"}}, "inputs": {"x": tensor(json!(["n"]))}, "outputs": {"y": tensor(json!([]))}},
        "reference": REREADS.replace("EXTRA", "0"),
        "source": REREADS,
        "shapes": ["n=2^27"],
    });

    let mut met = Vec::new();
    for (name, call) in [("small scan", &scan), ("GEMM at 4096 cubed", &gemm)] {
        let first = evaluate(&mut client, call.clone());
        let itself = with(call, "baseline", first["run_id"].clone());
        met.push(compare(
            &mut client,
            &format!("{name} against itself"),
            &itself,
            "same",
        ));
    }
    met.push(compare(
        &mut client,
        "reading 3% more",
        &with(&largest, "defines", json!(["EXTRA=3"])),
        "slower",
    ));
    ExitCode::from(u8::from(met.contains(&false)))
}

fn evaluate(client: &mut Client, call: Value) -> Value {
    let reply = client.json("evaluate_kernel", call);
    assert_eq!(reply["verdict"], "passed", "{reply}");
    reply
}

fn compare(client: &mut Client, name: &str, call: &Value, expected: &str) -> bool {
    let timings: Vec<Value> = (0..COMPARISON_RUNS)
        .map(|_| evaluate(client, call.clone())["workloads"][0].take())
        .collect();
    let right = timings
        .iter()
        .filter(|timing| timing["comparison"] == expected)
        .count();
    let speedups = || {
        timings
            .iter()
            .filter_map(|timing| timing["speedup"].as_f64())
    };
    let (least, most) = (
        speedups().fold(f64::MAX, f64::min),
        speedups().fold(0.0, f64::max),
    );
    println!(
        "{name}: {expected} in {right} of {COMPARISON_RUNS}, speed-ups from {least:.4} to {most:.4}"
    );
    right + 1 >= COMPARISON_RUNS
}
