//! With a real nvcc, and no GPU.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, Project, column, need, nvcc, run, windows};

const SHARED: &str = "#include \"inc/size.h\"\n__global__ void k(float* p) {\n  __shared__ float s[SIZE * SCALE];\n  \
    s[threadIdx.x] = *p;\n  __syncthreads();\n  *p = s[1];\n}\n";

#[test]
#[ignore = "needs nvcc"]
fn a_build_is_cached_until_a_header_a_define_or_the_target_changes() {
    need(&["nvcc"]);
    let project = Project::new().without_gpu();
    project.write("my kernels/k.cu", windows(SHARED));
    project.write("my kernels/inc/size.h", "#include \"base.h\"\n");
    let mut client = project.serve();
    let mut compile = |base: u32, scale: &str, arch: &str| {
        project.write("my kernels/inc/base.h", format!("#define SIZE {base}\n"));
        let request =
            json!({"path": "my kernels/k.cu", "defines": [format!("SCALE={scale}")], "arch": arch});
        let reply = client.json("compile_kernel", request);
        json!([
            reply["cached"],
            reply["kernels"][0]["shared_bytes"],
            reply["kernels"][0]["arch"]
        ])
    };
    assert_eq!(compile(64, "1", ""), json!([false, 256, "sm_90a"]));
    assert_eq!(compile(64, "1", ""), json!([true, 256, "sm_90a"]));
    assert_eq!(compile(32, "1", ""), json!([false, 128, "sm_90a"]));
    assert_eq!(compile(32, "(1 << 2)", ""), json!([false, 512, "sm_90a"]));
    assert_eq!(compile(32, "1", "a100"), json!([false, 128, "sm_80"]));
}

#[test]
#[ignore = "needs nvcc"]
fn errors_have_lines_and_ptxas_notes_are_warnings() {
    need(&["nvcc"]);
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    let broken = client.json(
        "compile_kernel",
        json!({"source": "\n__global__ void k() {\n  nope();\n}"}),
    );
    let expected = json!({"severity": "error", "file": "source", "line": 3, "message": "identifier \"nope\" is undefined"});
    assert_eq!(
        (&broken["ok"], &broken["diagnostics"][0]),
        (&json!(false), &expected)
    );

    let source = "__global__ void k() { asm volatile(\"setmaxnreg.dec.sync.aligned.u32 40;\"); }";
    let noted = client.json("compile_kernel", json!({"source": source}));
    assert_eq!(
        json!([noted["ok"], noted["diagnostics"][0]["severity"]]),
        json!([true, "warning"])
    );
    assert!(
        noted["diagnostics"][0]["message"]
            .to_string()
            .contains("'setmaxnreg' ignored")
    );
    client.refuses(
        "compile_kernel",
        json!({"source": source, "arch": "sm_91"}),
        "sm_90",
    );
}

#[test]
fn only_checked_paths_and_flags_reach_the_compiler() {
    let project = Project::new();
    let outside = project.write("../outside.cu", "");
    std::os::unix::fs::symlink(&outside, project.path("link.cu")).unwrap();
    project.write("$(id)/k.cu", "");
    let mut client = project.serve();
    for (arguments, expected) in [
        (json!({"path": "../outside.cu"}), "outside the workspace"),
        (json!({"path": "link.cu"}), "outside the workspace"),
        (json!({"path": "absent.cu"}), "No such file"),
        (json!({"path": "$(id)/k.cu"}), "whose name holds '$'"),
        (
            json!({"source": "x", "include_dirs": ["/etc"]}),
            "outside the workspace",
        ),
        (
            json!({"source": "x", "flags": ["-ccbin=sh"]}),
            "not allowed",
        ),
        (json!({"source": "x", "defines": ["A=`id`"]}), "NAME=VALUE"),
        (
            json!({"source": "x".repeat((1 << 20) + 1)}),
            "limits.source_bytes",
        ),
        (json!({"source": "x", "name": "ada_gemm"}), "exactly one"),
    ] {
        client.refuses("compile_kernel", arguments, expected);
    }
}

#[test]
#[ignore = "needs nvcc from pip, and no /usr/local/cuda"]
fn nvcc_is_found_in_a_wheel_with_an_empty_environment() {
    let nvcc = nvcc();
    let toolkit = std::path::Path::new("/usr/local/cuda");
    assert!(
        !toolkit.exists(),
        "the system's toolkit would be found first"
    );
    let project = Project::new();
    let packages = project.path(".venv/lib/python3.12/site-packages/nvidia");
    std::fs::create_dir_all(&packages).unwrap();
    std::os::unix::fs::symlink(nvcc.ancestors().nth(2).unwrap(), packages.join("cu13")).unwrap();
    let report = run(project
        .command()
        .env_clear()
        .args(["doctor", "--home", "../home"]));
    assert!(
        report.lines().any(|line| line.starts_with("ok      nvcc")),
        "{report}"
    );
}

/// Compiles each request, two servers at a time, and asserts that none warns or spills, but for
/// the probe that measures spills.
pub fn assert_clean(project: &Project, requests: &[(String, Value)]) {
    let compile = |mut client: Client, share: &[(String, Value)]| {
        for (name, request) in share {
            let reply = client.json("compile_kernel", request.clone());
            assert_eq!(
                json!([reply["ok"], reply["diagnostics"]]),
                json!([true, []]),
                "{name}"
            );
            assert!(
                name == "probe_register_pressure"
                    || column(&reply["kernels"], "spill_bytes")
                        .iter()
                        .all(|bytes| bytes == "0"),
                "{name}"
            );
        }
    };
    std::thread::scope(|scope| {
        for share in requests.chunks(requests.len().div_ceil(2)) {
            scope.spawn(|| compile(project.serve(), share));
        }
    });
}

/// The names that `list_kernels` gives, less the HIP and Python lanes, which have tests of their own.
pub fn cuda_lanes(project: &Project, filter: Value) -> Vec<String> {
    let mut lanes = project.serve().json("list_kernels", filter)["lanes"].take();
    let is_cuda = |lane: &Value| lane["compile_cmd"].to_string().contains("{nvcc}");
    lanes.as_array_mut().unwrap().retain(is_cuda);
    column(&lanes, "name")
}

#[test]
#[ignore = "needs nvcc"]
fn every_cuda_lane_compiles_cleanly() {
    need(&["nvcc"]);
    let project = Project::new();
    let requests: Vec<_> = cuda_lanes(&project, json!({}))
        .into_iter()
        .map(|name| (name.clone(), json!({"name": name})))
        .collect();
    assert_clean(&project, &requests);
}

fn bundled_lanes() -> Vec<Value> {
    let registry = std::fs::read_to_string("manifests/registry_kernels.json").unwrap();
    let mut registry: Value = serde_json::from_str(&registry).unwrap();
    let mut lanes: Vec<Value> = serde_json::from_value(registry["kernels"].take()).unwrap();
    lanes.retain(|lane| lane["compile_cmd"].to_string().contains("{nvcc}"));
    lanes
}

/// The host's half is the same for every target, and would take longer.
fn assert_device_code(lane: &Value, arch: &str, flags: &[&str]) {
    let words = lane["compile_cmd"].as_str().unwrap().split(' ');
    run(Command::new(nvcc())
        .args(["-std=c++17", "-cubin", "-o", "/dev/null", "-arch", arch])
        .args(flags)
        .args(words.filter(|word| word.starts_with("-D")))
        .arg(lane["source"].as_str().unwrap()));
}

#[test]
#[ignore = "needs nvcc"]
fn every_lane_that_names_no_architecture_has_device_code_for_turing() {
    let mut lanes = bundled_lanes();
    lanes.retain(|lane| {
        lane["compile_cmd"].to_string().contains("{gencode}") && lane["arch"].is_null()
    });
    assert!(lanes.len() > 40);
    for lane in &lanes {
        // That probe asks for more blocks than this SM holds.
        let strict = (lane["name"] != "probe_register_pressure").then_some("-Werror=all-warnings");
        assert_device_code(lane, "sm_75", strict.as_slice());
    }
}

#[test]
#[ignore = "needs nvcc"]
fn every_lane_that_routing_can_name_has_clean_device_code_for_ampere_and_ada() {
    let tags = ["reduction", "scan", "elementwise", "transpose", "rowwise"].map(Value::from);
    let mut lanes = bundled_lanes();
    lanes.retain(|lane| {
        tags.iter()
            .any(|tag| lane["tags"].as_array().unwrap().contains(tag))
    });
    assert!(lanes.len() > 20);
    for lane in &lanes {
        for arch in ["sm_80", "sm_89"] {
            assert_device_code(
                lane,
                arch,
                &["-Werror=all-warnings", "-Xptxas=-warn-spills"],
            );
        }
    }
}

#[test]
#[ignore = "needs nvcc"]
fn the_passes_side_by_side_build_what_nvcc_does_and_list_the_headers_of_both() {
    need(&["nvcc"]);
    let project = Project::new();
    project.write("host.h", "");
    project.write("device.h", "");
    project.write(
        "k.cu",
        "#ifdef __CUDA_ARCH__\n#include \"device.h\"\n#else\n#include \"host.h\"\n#endif\n\
         __global__ void root(float* x) { x[threadIdx.x] = sqrtf(max(x[0], 1.f)); }\n\
         #ifdef SPECIAL\ndouble special() { return std::beta(1., 2.); }\n#endif\n",
    );
    let build = |through: &[&str], more: &str| {
        let mut command = match through {
            [] => Command::new(nvcc()),
            _ => Command::new(env!("CARGO_BIN_EXE_warpsmith")),
        };
        command.args(through).args(through.first().map(|_| nvcc()));
        let words = ["-std=c++17", "-c", "k.cu", more, "-MD", "-MF", "list"];
        run(command.args(words).current_dir(project.path("")));
        run(Command::new(nvcc().with_file_name("cuobjdump"))
            .arg("-sass")
            .arg(project.path("k.o")))
    };
    let plain = ["passes", "--plain", "--"];
    let usual = build(&[], "-O3");
    assert!(usual.contains("MUFU"), "{usual}");
    assert_eq!(build(&plain, "-O3"), usual);
    let list = std::fs::read_to_string(project.path("list")).unwrap();
    assert!(list.contains("host.h") && list.contains("device.h") && !list.contains("bessel"));
    assert_eq!(build(&plain, "-DSPECIAL"), usual);
}
