//! Runs every probe on the attached GPU, and rewrites that card's record in
//! knowledge/data/measurements/. `warpsmith validate --fix .` then carries the figures to the pages.
//! With names, as in `cargo bench --bench probes -- ilp gemm_steps`, it keeps the others' figures.

mod support;

use std::path::Path;

use serde_json::{Map, Value, json};
use support::client::Client;

/// A key, a label, a lane, its defines and a shape.
type Step = (
    &'static str,
    &'static str,
    &'static str,
    &'static str,
    &'static str,
);

const FOLDER: &str = "knowledge/data/measurements";
const COMMAND: &str = "cargo bench --bench probes";
const CUBE: &str = "4096x4096x4096";
const WGMMA: &str = "hopper_wgmma_bf16";

/// Figures that come from the judge. In a series marked `true`, each builds on the one before.
#[rustfmt::skip]
const SERIES: [(&str, bool, &[Step]); 3] = [
    ("gemm_steps", true, &[
        ("naive", "FP32, one thread an element", "matrix_mult", "", CUBE),
        ("tiled", "FP32, shared and register tiles", "ada_gemm", "", CUBE),
        ("tiled_async", "FP32, cp.async and 64 of K a stage", "ada_gemm_k64_warp32_async", "", CUBE),
        ("wmma", "BF16 WMMA, first try", "hopper_tensor_core_bf16", "", CUBE),
        ("wmma_padded", "Padding, and two fragments a warp", "hopper_tensor_core_bf16_warp2n", "", CUBE),
        ("wmma_k32", "32 of K a stage", "hopper_tensor_core_bf16_warp2n_k32", "", CUBE),
        ("wmma_async", "cp.async", "hopper_tensor_core_bf16_async", "", CUBE),
        ("wmma_square", "A larger, square tile", "hopper_tensor_core_bf16_async_square", "", CUBE),
        ("wmma_k64", "64 of K a stage", "hopper_tensor_core_bf16_async_square_k64", "", CUBE),
        ("wgmma", "wgmma and TMA, 128x128, two stages", WGMMA, "TILING=6 SUM=0 STAGES=2", CUBE),
        ("stages", "As many stages as fit", WGMMA, "TILING=6 SUM=0", CUBE),
        ("wide", "A 128x256 tile", WGMMA, "TILING=1 SUM=0 OVERLAP_STORES=0", CUBE),
        ("overlap", "Stores behind the next tile", WGMMA, "TILING=1 SUM=0", CUBE),
        ("multicast", "B multicast to two blocks", WGMMA, "TILING=0 SUM=0", CUBE),
    ]),
    ("gemm_splits", false, &[
        ("skinny_whole", "128x4096x14336, K not divided", WGMMA, "KERNEL=0 SUM=0", "128x4096x14336"),
        ("skinny_split", "128x4096x14336, the model's choice", WGMMA, "KERNEL=0", "128x4096x14336"),
        ("deep_whole", "512x512x16384, K not divided", WGMMA, "KERNEL=0 SUM=0", "512x512x16384"),
        ("deep_split", "512x512x16384, the model's choice", WGMMA, "KERNEL=0", "512x512x16384"),
        ("tail_whole", "3072x1536x8192, whole tiles only", WGMMA, "KERNEL=0 SUM=0", "3072x1536x8192"),
        ("tail_shared", "3072x1536x8192, the model's choice", WGMMA, "KERNEL=0", "3072x1536x8192"),
    ]),
    ("streaming_lanes", false, &[
        ("sum_large", "reduce_sum_grid, 2^28 floats", "reduce_sum_grid", "", "1x2^28"),
        ("sum_small", "reduce_sum_grid, 2^20 floats", "reduce_sum_grid", "", "1x2^20"),
        ("lookback", "scan_lookback, 2^28 floats", "scan_lookback", "", "1x2^28"),
        ("three_kernel", "scan_three_kernel, 2^28 floats", "scan_three_kernel", "", "1x2^28"),
        ("softmax", "softmax_rows, 32768x4096", "softmax_rows", "", "32768x4096"),
        ("silu_mul", "elementwise_silu_mul, 8192x14336", "elementwise_silu_mul", "", "8192x14336"),
        ("transpose", "transpose_tiled, 16384 square", "transpose_tiled", "", "16384x16384"),
    ]),
];

fn main() {
    let home = tempfile::tempdir().unwrap();
    let (mut client, specs) = support::on_hopper(&home);
    let listed = client.json("list_kernels", json!({"tag": "probe"}));
    let lanes = listed["lanes"].as_array().unwrap().iter();
    let names = lanes.map(|lane| lane["name"].as_str().unwrap().trim_start_matches("probe_"));
    let (mut names, mut series) = (Vec::from_iter(names), SERIES.to_vec());

    let wanted = support::wanted();
    let wanted = Vec::from_iter(wanted.iter().map(|name| name.trim_start_matches("probe_")));
    for name in &wanted {
        let is_known = names.contains(name) || series.iter().any(|own| own.0 == *name);
        assert!(is_known, "{name} is no probe or series");
    }
    names.retain(|name| wanted.is_empty() || wanted.contains(name));
    series.retain(|own| wanted.is_empty() || wanted.contains(&own.0));

    let id = specs["id"].as_str().unwrap();
    let path = format!("{FOLDER}/{id}.json");
    let fresh = json!({
        "id": id,
        "device": specs["name"],
        "toolkit": toolkit(&mut client),
        "driver": format!("for CUDA {}", specs["attached"]["driver_cuda"].as_str().unwrap()),
        "probes": {},
    });
    let mut record = match !wanted.is_empty() && Path::new(&path).exists() {
        true => serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap(),
        false => fresh.clone(),
    };

    // A server gives each run the GPU to itself, so only the compiles overlap.
    let steps = series.iter().flat_map(|(_, _, steps)| *steps);
    let run = |name| json!({"name": format!("probe_{name}"), "timeout_s": 120});
    let runs = names.iter().map(|name| ("run_kernel", run(name)));
    let calls: Vec<_> = runs
        .chain(steps.map(|step| ("evaluate_kernel", request(step))))
        .collect();
    let mut replies = support::side_by_side(&home, &calls).into_iter();

    let mut failed = Vec::new();
    for (name, reply) in names.iter().zip(&mut replies) {
        if reply["metrics"]["correct"] != true {
            let output = reply["output"].as_str().unwrap_or_default();
            eprintln!("{name}: {}\n{output}", reply["reason"]);
            failed.push(name);
            continue;
        }
        let figures = reply["figures"].as_array().unwrap().iter().map(|figure| {
            let key = figure["key"].as_str().unwrap().to_owned();
            (
                key,
                json!({"label": figure["label"], "value": figure["value"]}),
            )
        });
        // A probe in Python says what it ran on.
        let mut software = fresh.clone();
        if let Some(own) = reply["metrics"].get("toolkit") {
            software["toolkit"] = own.clone();
        }
        let command = format!("warpsmith run-kernel probe_{name}");
        put(&mut record, name, &command, &software, figures.collect());
    }
    for (name, builds, steps) in series {
        let figures = judged(steps, builds, &mut replies);
        put(&mut record, name, COMMAND, &fresh, figures);
    }

    // A whole new record would lose the figures of those that failed.
    if failed.is_empty() || !wanted.is_empty() {
        std::fs::create_dir_all(FOLDER).unwrap();
        std::fs::write(&path, format!("{record:#}\n")).unwrap();
        println!("recorded {} probes in {path}", names.len() - failed.len());
    }
    assert!(failed.is_empty(), "these failed: {failed:?}");
}

/// A probe names its toolkit and its driver only where they are not the record's.
fn put(
    record: &mut Value,
    name: &str,
    command: &str,
    software: &Value,
    figures: Map<String, Value>,
) {
    let mut probe = json!({"command": command});
    for key in ["toolkit", "driver"] {
        if software[key] != record[key] {
            probe[key] = software[key].clone();
        }
    }
    probe["figures"] = figures.into();
    record["probes"][name] = probe;
}

fn request((_, _, lane, defines, shape): &Step) -> Value {
    json!({"name": lane, "defines": defines.split_whitespace().collect::<Vec<_>>(), "shapes": [shape]})
}

fn judged(
    steps: &[Step],
    builds: bool,
    replies: impl Iterator<Item = Value>,
) -> Map<String, Value> {
    let (mut figures, mut before) = (Map::new(), None);
    for ((key, label, ..), reply) in steps.iter().zip(replies) {
        assert_eq!(reply["verdict"], "passed", "{reply}");
        let (timing, baseline) = (&reply["workloads"][0], reply["baseline"].as_str().unwrap());
        let mut add = |suffix: &str, label: String, value: f64| {
            let value: f64 = format!("{value:.4e}").parse().unwrap();
            figures.insert(
                format!("{key}_{suffix}"),
                json!({"label": label, "value": value}),
            );
        };
        let unit = if timing["tflops"].is_number() {
            "tflops"
        } else {
            "gbps"
        };
        let rate = timing[unit].as_f64().unwrap();
        add(unit, (*label).to_owned(), rate);
        add(
            "x",
            format!("{label}: speed over {baseline}"),
            timing["speedup"].as_f64().unwrap(),
        );
        if let Some(before) = before.replace(rate).filter(|_| builds) {
            add(
                "gain_x",
                format!("{label}: speed over the step before"),
                rate / before,
            );
        }
    }
    figures
}

fn toolkit(client: &mut Client) -> String {
    let source = "#include <cstdio>\nint main() { printf(\"nvcc=CUDA %d.%d.%d\\n\", \
        __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__, __CUDACC_VER_BUILD__); }";
    let reply = client.json("run_kernel", json!({"source": source}));
    reply["metrics"]["nvcc"].as_str().unwrap().to_owned()
}
