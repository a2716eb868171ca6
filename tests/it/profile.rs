//! `profile_kernel`, with stand-in tools that replay captured output.

use std::fs;

use serde_json::json;

use crate::support::{Project, column, need};

/// As in ncu 2025.3's own strings.
const DENIED: &str = "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission to access NVIDIA GPU \
    Performance Counters on the target device 0. For instructions on enabling permissions and to get \
    more information see https://developer.nvidia.com/ERR_NVGPUCTRPERM\n";

pub fn read(path: &str) -> String {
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
#[ignore = "needs nvcc and PyTorch"]
fn candidates_and_earlier_runs_go_through_the_judges_process() {
    need(&["nvcc", "python"]);
    let files = [
        ("raw.csv", read("data/ncu/strided_loads.raw.csv")),
        ("source.csv", read("data/ncu/strided_loads.source.csv")),
        ("log.txt", read("data/sanitizer/memcheck-padded.txt")),
    ];
    let project = with_tools(Project::new().with_cpu_card(), &files);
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
    let output = project.cli(&["profile-kernel", "app"]);
    assert_eq!(output.status.code(), Some(3));
    assert!(output.stdout.starts_with(b"ncu is unavailable"));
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
#[ignore = "needs nvcc, cuobjdump and nvdisasm"]
fn the_machine_code_is_read_without_a_gpu() {
    need(&["nvcc", "sass"]);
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
