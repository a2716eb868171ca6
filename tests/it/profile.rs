//! `profile_kernel`: with stand-in tools that replay captured output, and on a real card.

use std::fs;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::{Client, Project, column, has_gpu, has_tool, has_torch, nvcc};

/// As in ncu 2025.3's own strings.
const DENIED: &str = "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission to access NVIDIA GPU \
    Performance Counters on the target device 0. For instructions on enabling permissions and to get \
    more information see https://developer.nvidia.com/ERR_NVGPUCTRPERM\n";

fn read(path: &str) -> String {
    fs::read_to_string(format!("tests/{path}")).unwrap()
}

/// A lane `app`, and tools that answer with these files.
fn replaying(files: &[(&str, String)]) -> Project {
    with_tools(
        Project::with_lanes(&[("app", "echo time_us=12.5", json!({}))]),
        files,
    )
}

fn with_tools(project: Project, files: &[(&str, String)]) -> Project {
    fs::create_dir(project.path("tools")).unwrap();
    for (name, content) in files {
        project.write(&format!("tools/{name}"), content);
    }
    for tool in ["ncu", "compute-sanitizer"] {
        let script = fs::canonicalize("tests/data/stand_in_profiler.sh").unwrap();
        // Copied by another process: a file that this one has open for writing cannot be started.
        crate::support::run(
            std::process::Command::new("cp")
                .arg(script)
                .arg(project.path(&format!("tools/{tool}"))),
        );
    }
    project.first_on_path("tools")
}

fn replaying_divergence() -> Project {
    replaying(&[
        ("raw.csv", read("data/ncu/divergence.raw.csv")),
        ("source.csv", read("data/ncu/divergence.source.csv")),
    ])
}

#[test]
fn a_program_gets_time_by_kernel_a_finding_and_a_report() {
    let project = replaying_divergence().limits("report_bytes = 1");
    let mut client = project.serve();
    let earlier = client.json("profile_kernel", json!({"name": "app"}));
    let reply = client.json(
        "profile_kernel",
        json!({"name": "app", "args": ["--set", "full"]}),
    );
    assert_eq!(column(&reply["kernels"], "name"), ["iterate", "ramp"]);
    assert_eq!(column(&reply["kernels"], "time_us"), ["140.576", "12.0"]);
    assert_eq!(
        json!([reply["bound"], reply["findings"][0]["cause"]]),
        json!(["compute", "divergence"])
    );

    let mut facts = reply["kernels"][0]["facts"].clone();
    facts["symptom"] = "slow".into();
    let decision = client.json(
        "routing_decision",
        json!({"operator": "triage", "facts": facts}),
    );
    assert_eq!(
        json!([decision["strategy"], decision["caveats"]]),
        json!(["divergence", []])
    );

    let options = fs::read_to_string(reply["report"].as_str().unwrap()).unwrap();
    for wanted in [
        "--clock-control none",
        "--kernel-name regex:^(_Z7iteratePfi)$",
        "--launch-count 1",
    ] {
        assert!(options.contains(wanted), "{options}");
    }
    assert!(options.ends_with("/app --set full\n"), "{options}");
    assert!(!fs::exists(earlier["report"].as_str().unwrap()).unwrap());
}

#[test]
#[ignore = "builds the judge's library for the CPU; CI runs it"]
fn candidates_and_earlier_runs_go_through_the_judges_process() {
    let Some(nvcc) = nvcc().filter(|_| has_torch()) else {
        return;
    };
    let files = [
        ("raw.csv", read("data/ncu/strided_loads.raw.csv")),
        ("source.csv", read("data/ncu/strided_loads.source.csv")),
        ("log.txt", read("data/sanitizer/memcheck-padded.txt")),
    ];
    let project = with_tools(Project::new().with_cpu_card(&nvcc), &files);
    let mut client = project.serve();
    let cuda = json!({"source": read("../kernels/problems/transpose_f32/starter.cu"), "problem": "transpose_f32", "shapes": ["3x7", "64x33"]});
    let run_id = client.json("evaluate_kernel", cuda.clone())["run_id"].take();
    let python = json!({"source": "def run(x, y):\n    y.copy_(x.T)", "problem": "transpose_f32", "shapes": ["3x7"]});
    for (arguments, shape) in [
        (json!({"run_id": run_id}), "rows=64,n=33"),
        (python, "rows=3,n=7"),
    ] {
        let reply = client.json("profile_kernel", arguments);
        assert_eq!(
            json!([
                reply["status"],
                reply["shapes"],
                reply["findings"][0]["cause"]
            ]),
            json!(["ok", [shape], "uncoalesced-access"]),
            "{reply}"
        );
        let command = fs::read_to_string(reply["report"].as_str().unwrap()).unwrap();
        assert!(command.contains("--profile-from-start off"), "{command}");
    }
    let reply = client.json(
        "profile_kernel",
        json!({"run_id": run_id, "mode": "memcheck"}),
    );
    assert_eq!(
        json!([reply["status"], reply["shapes"]]),
        json!(["ok", ["rows=3,n=7", "rows=64,n=33"]])
    );

    project.write("tools/raw.csv", DENIED);
    let reply = client.json("profile_kernel", cuda);
    assert_eq!(
        json!([reply["status"], reply["bound"], reply["timing"]["verdict"]]),
        json!(["unavailable", null, "passed"]),
        "{reply}"
    );
}

#[test]
fn a_tool_that_cannot_work_says_why_and_leaves_the_timing() {
    for (mode, file, said, reason) in [
        (
            "ncu",
            "raw.csv",
            DENIED,
            "performance counters (ERR_NVGPUCTRPERM)",
        ),
        (
            "ncu",
            "raw.csv",
            "==ERROR== Failed to initialize the profiler: LibraryNotLoaded.\n",
            "LibraryNotLoaded",
        ),
        (
            "memcheck",
            "log.txt",
            "========= Error: Device not supported.\n========= ERROR SUMMARY: 1 error\n",
            "Device not supported",
        ),
        (
            "racecheck",
            "log.txt",
            "========= COMPUTE-SANITIZER\n",
            "no result",
        ),
    ] {
        let project = replaying(&[(file, said.to_owned())]);
        let reply = project
            .serve()
            .json("profile_kernel", json!({"name": "app", "mode": mode}));
        assert!(
            reply["reason"].as_str().unwrap().contains(reason),
            "{reply}"
        );
        assert_eq!(
            json!([
                reply["status"],
                reply["bound"],
                reply["findings"],
                reply["timing"]["metrics"]
            ]),
            json!(["unavailable", null, [], {"time_us": 12.5}])
        );
    }
}

#[test]
fn what_ncu_prints_before_it_starts_is_not_the_programs_failure() {
    let project = replaying(&[]);
    let said = "==ERROR== Nsight Compute failed to connect to the CUDA driver";
    project.write("tools/ncu", format!("#!/bin/sh\necho '{said}' >&2; exit 1"));
    let reply = project.cli_json(&["profile-kernel", "app"]);
    assert_eq!(reply["status"], "unavailable");
    assert!(
        reply["reason"]
            .as_str()
            .unwrap()
            .ends_with("the CUDA driver")
    );
}

#[test]
fn a_race_fails_the_command() {
    let project = replaying(&[("log.txt", read("data/sanitizer/racecheck-race.txt"))]);
    let output = project.cli(&["profile-kernel", "app", "--mode", "racecheck"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("missing barrier"));
}

#[test]
fn bad_arguments_are_refused_with_their_cause() {
    let project = replaying(&[(
        "raw.csv",
        "==WARNING== No kernels were profiled.\n".to_owned(),
    )]);
    let mut client = project.serve();
    for (arguments, cause) in [
        (json!({}), "exactly one of"),
        (json!({"name": "app"}), "launched no kernel"),
        (
            json!({"name": "app", "kernel": "gemm"}),
            "no kernel with `gemm`",
        ),
        (json!({"name": "app", "kernel": ".*"}), "no pattern"),
        (json!({"name": "app", "mode": "nsys"}), "racecheck"),
        (json!({"name": "app", "shapes": ["n=1"]}), "`problem`"),
        (
            json!({"name": "app", "problem": "gemm_f16", "args": ["1"]}),
            "one or the other",
        ),
        (json!({"name": "app", "run_id": "run-1"}), "without them"),
        (json!({"run_id": "run-9"}), "unknown run"),
    ] {
        client.refuses("profile_kernel", arguments, cause);
    }
}

#[test]
fn the_machine_code_is_read_without_a_gpu() {
    if nvcc().is_none() || !has_tool("sass") {
        return;
    }
    let project = Project::new().without_gpu();
    project.write("gemm.cu", read("faults/scalar_gemm.cu"));
    let mut client = project.serve();

    let mut spills = json!({"source": read("faults/spills.cu"), "mode": "sass"});
    let reply = client.json("profile_kernel", spills.clone());
    assert_eq!(column(&reply["findings"], "cause"), ["register-spills"]);
    assert_eq!(reply["findings"][0]["lines"][0]["file"], "source");
    assert_eq!(reply["kernels"][0]["accesses"]["global load 16-bit"], 128);
    for offset in [json!(0), reply["next_offset"].clone()] {
        spills["offset"] = offset;
        let page = client.text("profile_kernel", spills.clone());
        assert!(page.len() <= 10 << 10 && page.contains("offset="), "{page}");
    }
    spills["kernel"] = "softmix".into();
    client.refuses("profile_kernel", spills, "softmax");

    // With no card, ncu's mode falls back on the same analysis.
    let reply = client.json(
        "profile_kernel",
        json!({"path": "gemm.cu", "problem": "gemm_f16"}),
    );
    let finding = &reply["findings"][0];
    assert_eq!(
        json!([
            reply["status"],
            reply["bound"],
            reply["shapes"],
            finding["cause"],
            finding["lines"][0]["line"]
        ]),
        json!([
            "unavailable",
            null,
            ["m=4096,n=4096,k=4096"],
            "no-tensor-cores",
            17
        ])
    );

    let reply = client.json(
        "profile_kernel",
        json!({"name": "ada_tensor_core_fp16", "mode": "sass"}),
    );
    assert!(
        reply["kernels"][0]["tensor_instructions"]
            .to_string()
            .contains("HMMA"),
        "{reply}"
    );
    assert_eq!(reply["findings"], json!([]));
}

/// A case is the arguments and, in `expect`, the words of the first finding or null for none.
fn check(client: &mut Client, case: &Value) -> Result<String, String> {
    let started = Instant::now();
    let reply = match client.try_json("profile_kernel", case["arguments"].clone()) {
        Err(refusal) if refusal.contains("cannot run here") => return Ok("skipped".to_owned()),
        other => other?,
    };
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
        return Err(format!("{reply:#}"));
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
fn counters_name_each_planted_fault_and_spare_the_tuned_lanes() {
    if !has_gpu() || !has_tool("ncu") {
        return;
    }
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
    println!(
        "alone: {}",
        check(&mut client, &strided).unwrap_or_else(|reply| panic!("{reply}"))
    );
    project.on_many_servers(cases, check);
}

#[test]
fn counters_point_at_a_line_of_a_triton_kernel() {
    if !has_gpu() || !has_tool("ncu") || !has_torch() {
        return;
    }
    let project = Project::new();
    let mut client = project.serve();
    let source = read("faults/strided_transpose.py");
    let call = json!({"source": source, "problem": "transpose_f32", "shapes": ["4096x4096"]});
    let run = client.json("evaluate_kernel", call);
    assert_eq!(run["verdict"], "passed", "{run}");
    let case = json!({"expect": "Uncoalesced (strided) global stores", "arguments": {"run_id": run["run_id"]}});
    println!(
        "Triton: {}",
        check(&mut client, &case).unwrap_or_else(|reply| panic!("{reply}"))
    );
}

#[test]
fn the_sanitizer_finds_a_missing_barrier_and_a_stray_read() {
    if !has_gpu() || !has_tool("sanitizer") {
        return;
    }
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
