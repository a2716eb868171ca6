//! The build cache never serves a build whose inputs or products have changed.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Client, Project, column, need};

/// Its shared memory shows the value of N that it was built with.
const KERNEL: &str = "__global__ void k(char* x) { __shared__ char t[N]; t[threadIdx.x] = *x; __syncthreads(); *x = t[threadIdx.x ^ 1]; }\n";

/// N, and whether the build came from the cache.
#[track_caller]
fn built(client: &mut Client, request: &Value) -> (u64, bool) {
    let reply = client.json("compile_kernel", request.clone());
    let shared = reply["kernels"][0]["shared_bytes"].as_u64();
    (
        shared.unwrap_or_else(|| panic!("{reply}")),
        reply["cached"] == true,
    )
}

#[track_caller]
fn follows(project: &Project, request: Value, header: &str) {
    let mut client = project.serve();
    let mut with = |n: u32| {
        project.write(header, format!("#define N {n}\n"));
        built(&mut client, &request)
    };
    assert_eq!(
        [with(128), with(256)],
        [(128, false), (256, false)],
        "{request}"
    );
    assert_eq!(built(&mut client, &request), (256, true), "{request}");
}

fn with_registry(lanes: &[(&str, &str, &str)]) -> Project {
    let project = Project::new();
    let entry = |(name, source, command): &(&str, &str, &str)| json!({"name": name, "source": source, "compile_cmd": command, "run_cmd": ""});
    let manifest = json!({"kernels": Vec::from_iter(lanes.iter().map(entry))});
    let path = project.write("lanes.json", manifest.to_string());
    project.flag("registry", path)
}

#[test]
#[ignore = "needs nvcc"]
fn an_edited_header_is_seen_however_it_is_included() {
    need(&["nvcc"]);
    let project = Project::new();
    for (folder, include) in [
        ("comment", "/* tuned */ #include /* sizes */ \"h.h\""),
        ("continued", "#include \\\n  \"h.h\""),
        ("macro", "#define H \"h.h\"\n%:include H"),
        (
            "tile=64 #1",
            "#ifdef __CUDA_ARCH__\n#include \"h.h\"\n#else\n#define N 1\n#endif",
        ),
    ] {
        project.write(&format!("{folder}/k.cu"), format!("{include}\n{KERNEL}"));
        follows(
            &project,
            json!({"path": format!("{folder}/k.cu")}),
            &format!("{folder}/h.h"),
        );
    }
}

#[test]
#[ignore = "needs nvcc and Landlock"]
fn an_edited_header_is_seen_however_a_lanes_command_finds_it() {
    need(&["nvcc", "sandbox"]);
    let command = |flags| format!("{flags} {{gencode}} -c {{source}} -o {{build_dir}}/o");
    let lanes = [
        ("comma", "a=b/k.cu", command("{nvcc} -Iabsent,inc")),
        ("first", "bare.cu", command("{nvcc} -Iinc -include h.h")),
        ("variable", "a=b/k.cu", command("CPATH=inc {nvcc}")),
        (
            "options",
            "a=b/k.cu",
            command("{nvcc} --options-file flags"),
        ),
        ("script", "a=b/k.cu", command("sh build.sh {nvcc}")),
    ];
    let project = with_registry(
        &lanes
            .each_ref()
            .map(|(name, source, command)| (*name, *source, command.as_str())),
    );
    project.write("a=b/k.cu", format!("#include \"h.h\"\n{KERNEL}"));
    project.write("bare.cu", KERNEL);
    project.write("flags", "-Iinc");
    project.write("build.sh", "\"$@\" -Iinc -Xptxas -v");
    for (name, ..) in lanes {
        follows(&project, json!({"name": name}), "inc/h.h");
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_new_header_that_is_found_first_or_asked_for_is_seen() {
    need(&["nvcc"]);
    let project = Project::new();
    let asks =
        "#if __has_include(\"local.h\")\n#include \"local.h\"\n#else\n#include \"sub/h.h\"\n#endif";
    project.write("k.cu", format!("{asks}\n{KERNEL}"));
    project.write("late/sub/h.h", "#define N 32\n");
    project.write("early/sub/other.h", "");
    let request = json!({"path": "k.cu", "include_dirs": ["early", "late"]});
    let mut client = project.serve();
    let mut after = |file: &str, content: &str| {
        project.write(file, content);
        built(&mut client, &request)
    };
    assert_eq!(after("notes.txt", ""), (32, false));
    assert_eq!(after("unrelated.h", ""), (32, true));
    assert_eq!(after("late/sub/h.h", "#define N 48\n"), (48, false));
    assert_eq!(after("late/sub/h.h", "#define N 32\n"), (32, true));
    assert_eq!(after("early/sub/h.h", "#define N 64\n"), (64, false));
    assert_eq!(after("local.h", "#define N 96\n"), (96, false));
}

#[test]
#[ignore = "needs nvcc"]
fn a_header_that_the_compiler_does_not_list_is_seen() {
    need(&["nvcc"]);
    let project = Project::new();
    let once = "#pragma once\n#undef N\n#define N 32\n";
    let [first, twin] = ["a/h.h", "b/h.h"].map(|name| project.write(name, once));
    let date = first.metadata().unwrap().modified().unwrap();
    fs::File::open(twin).unwrap().set_modified(date).unwrap();
    project.write(
        "k.cu",
        format!("#include \"a/h.h\"\n#include \"b/h.h\"\n{KERNEL}"),
    );
    let asks =
        "#define HAS __has_include\n#if HAS(\"flag.h\")\n#define N 64\n#else\n#define N 32\n#endif";
    project.write("asks.cu", format!("{asks}\n{KERNEL}"));
    let mut client = project.serve();
    let mut sizes = || ["k.cu", "asks.cu"].map(|path| built(&mut client, &json!({"path": path})).0);
    assert_eq!(sizes(), [32, 32]);
    project.write("b/h.h", once.replace("32", "64"));
    project.write("flag.h", "");
    assert_eq!(sizes(), [64, 64]);
}

#[test]
#[ignore = "needs nvcc"]
fn the_build_that_the_judge_makes_is_cached() {
    need(&["nvcc"]);
    let project = Project::new().without_gpu();
    let judge = ["evaluate-kernel", "transpose_tiled"];
    let records = [(); 2].map(|()| {
        project.cli(&judge);
        let pattern = project.path("../home/cache/builds/*/.record");
        Vec::from_iter(glob::glob(pattern.to_str().unwrap()).unwrap().flatten())
    });
    assert_eq!((records[0].len(), &records[0]), (1, &records[1]));
}

#[test]
#[ignore = "needs nvcc"]
fn a_lane_is_judged_with_the_headers_and_macros_that_its_command_gives_it() {
    need(&["nvcc"]);
    let lanes = [
        (
            "first",
            "src/k.cu",
            "{nvcc} -Iinc -include first.h {source}",
        ),
        (
            "system",
            "src/k.cu",
            "{nvcc} -isystem system -I inc {source}",
        ),
        (
            "options",
            "src/k.cu",
            "{nvcc} --options-file flags {source}",
        ),
    ];
    let project = with_registry(&lanes).without_gpu();
    project.write("src/k.cu", "#include \"which.h\"\n");
    for folder in [".", "inc", "system"] {
        project.write(
            &format!("{folder}/which.h"),
            format!("#error from {folder}\n"),
        );
    }
    project.write("first.h", "");
    project.write("flags", "-Iinc");
    let mut client = project.serve();
    for (name, ..) in lanes {
        let reply = client.json(
            "evaluate_kernel",
            json!({"name": name, "problem": "scan_sum_f32"}),
        );
        assert!(
            reply["reason"].as_str().unwrap().contains("from inc"),
            "{reply}"
        );
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_lane_that_a_script_builds_is_judged_only_once_it_states_its_macros() {
    need(&["nvcc"]);
    let script = "sh build.sh {nvcc} {source}";
    let lane = |name, command| json!({"name": name, "source": "k.cu", "compile_cmd": command, "run_cmd": ""});
    let mut lanes = [
        lane("silent", script),
        lane("stated", script),
        lane("cached", "ccache nvcc -DSEEN {source}"),
    ];
    lanes[1]["defines"] = json!(["SEEN"]);
    let project = Project::new().without_gpu();
    project.write("k.cu", "#ifdef SEEN\n#error seen\n#endif\n");
    let registry = project.write("lanes.json", json!({"kernels": lanes}).to_string());
    let project = project.flag("registry", registry);
    let mut client = project.serve();
    let request = |name| json!({"name": name, "problem": "scan_sum_f32"});
    client.refuses("evaluate_kernel", request("silent"), "`defines`");
    for name in ["stated", "cached"] {
        let reply = client.json("evaluate_kernel", request(name));
        assert!(reply["reason"].to_string().contains("seen"), "{reply}");
    }
}

#[test]
#[ignore = "needs hipcc"]
fn a_hip_header_that_only_device_code_includes_is_seen() {
    need(&["hipcc"]);
    let project = Project::new();
    let include = "#ifdef __HIP_DEVICE_COMPILE__\n/**/ #include \"h.h\"\n#endif";
    project.write("k.hip", format!("{include}\n__global__ void k() {{}}\n"));
    let request = json!({"path": "k.hip", "arch": "gfx906"});
    let mut client = project.serve();
    let results = ["", "#error edited\n"].map(|header| {
        project.write("h.h", header);
        client.json("compile_kernel", request.clone())["ok"].take()
    });
    assert_eq!(results, [true, false]);
}

#[test]
#[ignore = "needs nvcc"]
fn the_verdict_and_the_history_are_of_the_header_that_was_compiled() {
    need(&["nvcc"]);
    let relu = |floor| {
        format!(
            "__global__ void relu(const float* x, float* y) {{ y[blockIdx.x] = fmaxf(x[blockIdx.x], {floor}); }}\n\
             extern \"C\" void run(const float* x, float* y, int64_t n, cudaStream_t stream) {{ relu<<<n, 1, 0, stream>>>(x, y); }}\n"
        )
    };
    let tensor = json!({"shape": ["n"], "dtype": "float32"});
    let problem = json!({"name": "relu", "axes": {"n": {"type": "var"}}, "inputs": {"x": tensor},
        "outputs": {"y": tensor}, "reference": format!("#include <cstdint>\n{}", relu("0"))});
    let lane = (
        "lane",
        "bare.cu",
        "CPATH=inc {nvcc} -include cstdint -include f.h {source}",
    );
    let project = with_registry(&[lane]).with_cpu_card();
    project.write("relu.json", problem.to_string());
    project.write(
        "inc/c.cu",
        format!(
            "#include <cstdint>\n/* tuned */ #include \"f.h\"\n{}",
            relu("FLOOR")
        ),
    );
    project.write("bare.cu", relu("FLOOR"));
    let mut client = project.serve();
    for (floor, verdict) in [(0, "passed"), (1, "incorrect")] {
        for (key, code) in [("path", "inc/c.cu"), ("name", "lane")] {
            let header = format!("#define FLOOR {floor}\n");
            project.write("inc/f.h", &header);
            let request = json!({key: code, "problem": "relu.json", "shapes": ["64"]});
            let reply = client.json("evaluate_kernel", request);
            assert_eq!(reply["verdict"], verdict, "{reply}");
            let run = client.json("history", json!({"run_id": reply["run_id"]}));
            assert_eq!(column(&run["headers"], "text"), [header], "{run}");
        }
    }
}

#[test]
fn a_damaged_product_is_built_again() {
    let project = Project::with_lanes(&[("a", "echo value=7", json!({}))]);
    let mut client = project.serve();
    let damages: [fn(&std::path::Path); 5] = [
        |_| {},
        |file| fs::write(file, "").unwrap(),
        |file| fs::write(file, "echo v").unwrap(),
        |file| fs::write(file, "echo value=8").unwrap(),
        |file| fs::remove_file(file).unwrap(),
    ];
    for damage in damages {
        let products = glob::glob(project.path("../home/cache/builds/*/a").to_str().unwrap());
        products.unwrap().for_each(|file| damage(&file.unwrap()));
        let reply = client.json("run_kernel", json!({"name": "a"}));
        assert_eq!(reply["metrics"]["value"], 7, "{reply}");
    }
}

#[test]
fn a_script_is_cached_only_while_a_sandbox_bounds_what_it_read() {
    let lane = json!({"compile_cmd": "sh -c 'cat lanes/a.sh ../more > \"$0\"' {build_dir}/a"});
    let project = Project::with_lanes(&[("a", "", lane)]).flag_only("no-sandbox");
    let values = [1, 2].map(|value| {
        project.write("../more", format!("echo value={value}"));
        project.cli_json(&["run-kernel", "a"])["metrics"]["value"].take()
    });
    assert_eq!(values, [1, 2]);
}

#[test]
fn a_full_disk_is_no_compile_error() {
    for complaint in [
        "OSError: [Errno 28] No space left on device: 'kernel.py'",
        "ld: final link failed: Disk quota exceeded",
    ] {
        let lane = json!({"compile_cmd": "sh {source}"});
        let script = format!("echo \"{complaint}\" >&2; exit 1");
        let project = Project::with_lanes(&[("a", &script, lane)]);
        let error = project.cli_json(&["compile-kernel", "a"])["error"].take();
        assert_eq!(error["kind"], "machine", "{error}");
    }
}
