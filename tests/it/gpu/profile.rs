//! `profile_kernel`, with the real ncu and compute-sanitizer.

use std::time::Instant;

use serde_json::{Value, json};

use crate::profile::read;
use crate::support::{Client, Miss, Project, need};

/// A case is the arguments and, in `expect`, the words of the first finding or null for none.
fn check(client: &mut Client, case: &Value) -> Result<String, Miss> {
    let started = Instant::now();
    let reply = client.try_json("profile_kernel", case["arguments"].clone());
    let reply = reply.map_err(Miss::of_lane)?;
    let first = &reply["findings"][0];
    let summary = first["summary"].as_str();
    let is_ncu = reply["mode"] == "ncu";
    let right = match case["expect"].as_str() {
        Some(words) => {
            summary.is_some_and(|summary| summary.contains(words))
                && (words == "Too few blocks" || first["lines"][0]["text"].is_string())
        }
        None => summary.is_none() && reply["status"] == "ok",
    };
    if !right || (is_ncu && !(reply["bound"].is_string() && reply["report"].is_string())) {
        return Err(format!("{reply:#}").into());
    }
    Ok(format!(
        "{:.1} s with any wait for the card, bound {}: {}",
        started.elapsed().as_secs_f64(),
        reply["bound"],
        summary.unwrap_or("no finding")
    ))
}

fn fault(file: &str, expect: &str, mut arguments: Value) -> Value {
    arguments["source"] = read(&format!("faults/{file}.cu")).into();
    json!({"name": expect, "expect": expect, "arguments": arguments})
}

fn clean(lane: &str, mode: &str, shapes: &[&str]) -> Value {
    json!({"name": format!("{lane} {mode}"), "arguments": {"name": lane, "mode": mode, "shapes": shapes}})
}

#[test]
#[ignore = "needs a GPU, nvcc and ncu"]
fn counters_name_each_planted_fault_and_spare_the_tuned_lanes() {
    need(&["gpu", "nvcc", "ncu"]);
    let at = |problem: &str, shape: &str| json!({"problem": problem, "shapes": [shape]});
    let mut cases = vec![
        fault(
            "spills",
            "Register spills",
            at("softmax_bf16", "512x131072"),
        ),
        fault(
            "few_blocks",
            "Too few blocks",
            at("reduce_sum_f32", "8x4194304"),
        ),
        fault(
            "atomics",
            "Atomic contention",
            at("reduce_sum_f32", "1x1048576"),
        ),
        fault("divergence", "Warp divergence", json!({})),
        fault(
            "scalar_gemm",
            "No tensor cores",
            at("gemm_f16", "2048x2048x2048"),
        ),
        fault(
            "gemv",
            "loaded many times",
            at("gemm_bf16_nt", "1x14336x4096"),
        ),
        fault(
            "skinny_mma",
            "Low memory bandwidth",
            at("gemm_bf16_nt", "32x14336x4096"),
        ),
        fault(
            "tile_transpose",
            "bank conflicts",
            json!({"problem": "transpose_f32", "defines": ["PAD=0"]}),
        ),
    ];
    let project = Project::new();
    let tuned = project
        .lanes()
        .into_iter()
        .filter(|lane| lane["tags"].to_string().contains("\"tuned\""));
    cases.extend(tuned.map(|lane| clean(lane["name"].as_str().unwrap(), "ncu", &[])));

    // This one goes alone and through the history, so that its time is that of one call.
    let mut client = project.serve();
    let mut strided = fault(
        "strided_loads",
        "Uncoalesced (strided) global loads",
        at("reduce_sum_f32", "65536x1024"),
    );
    let run = client.json("evaluate_kernel", strided["arguments"].take());
    strided["arguments"] = json!({"run_id": run["run_id"]});
    println!("alone: {}", check(&mut client, &strided).unwrap());
    project.on_many_servers(cases, check);
}

#[test]
#[ignore = "needs a GPU, nvcc, PyTorch and ncu"]
fn counters_point_at_a_line_of_a_triton_kernel() {
    need(&["gpu", "nvcc", "python", "ncu"]);
    let project = Project::new();
    let mut client = project.serve();
    let source = read("faults/strided_transpose.py");
    let call = json!({"source": source, "problem": "transpose_f32", "shapes": ["4096x4096"]});
    let run = client.json("evaluate_kernel", call);
    assert_eq!(run["verdict"], "passed", "{run}");
    let case = json!({"expect": "Uncoalesced (strided) global stores", "arguments": {"run_id": run["run_id"]}});
    println!("Triton: {}", check(&mut client, &case).unwrap());
}

#[test]
#[ignore = "needs a GPU, nvcc and compute-sanitizer"]
fn the_sanitizer_finds_a_missing_barrier_and_a_stray_read() {
    need(&["gpu", "nvcc", "sanitizer"]);
    let with = |mode: &str, define: &str| json!({"problem": "transpose_f32", "mode": mode, "defines": [define]});
    let cases = vec![
        fault(
            "tile_transpose",
            "missing barrier",
            with("racecheck", "BARRIER=0"),
        ),
        fault(
            "tile_transpose",
            "Out-of-bounds",
            with("memcheck", "GUARD=0"),
        ),
        clean("transpose_tiled", "memcheck", &[]),
        clean("softmax_rows", "racecheck", &["9x32768"]),
    ];
    Project::new().on_many_servers(cases, check);
}
