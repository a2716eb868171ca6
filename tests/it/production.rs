//! The faults that production finds and clean data in a quiet process does not. The verdicts come from
//! the judge's own library, built for the CPU.

use serde_json::{Value, json};

use crate::support::{Miss, Project, column, eventually, need, run};

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn every_wrong_kernel_is_refused_and_its_twin_passes() {
    need(&["nvcc", "python"]);
    check_pairs(Project::new().with_cpu_card(), false, 1);
}

pub fn check_pairs(project: Project, has_gpu: bool, repeats: usize) {
    let suite = std::fs::read_to_string("tests/verdicts/pairs.toml").unwrap();
    let suite: Value = toml::from_str(&suite).unwrap();
    project.on_many_servers(suite["pair"].as_array().unwrap().clone(), |client, pair| {
        if pair["gpu"] == true && !has_gpu {
            return Err(Miss::Skipped("it needs a GPU".to_owned()));
        }
        let mut said = Vec::new();
        for (twin, verdict, says) in [("wrong", "incorrect", "says"), ("right", "passed", "right_says")].repeat(repeats) {
            let source = (pair["source"].as_str().unwrap()).replace("HOLE", pair[twin].as_str().unwrap());
            let call = json!({"source": source, "problem": pair["problem"], "reference": pair["reference"], "shapes": pair["shapes"]});
            let reply = client.try_json("evaluate_kernel", call)?;
            let says = pair[says].as_str().unwrap_or_default();
            let is_misled = twin == "wrong" && pair["section"].is_string() && reply["guide"]["section"] != pair["section"];
            if reply["verdict"] != verdict || !reply.to_string().contains(says) || is_misled {
                return Err(format!("the {twin} one: {reply}").into());
            }
            said.push(format!("{} ({} s)", reply["reason"], reply["elapsed_s"]));
        }
        Ok(said.join("; "))
    });
}

const DOUBLING: &str = r#"{"name": "twice", "axes": {"n": {"type": "var"}},
  "inputs": {"x": {"shape": ["n"], "dtype": "float32"}}, "outputs": {"y": {"shape": ["n"], "dtype": "float32"}}}"#;

fn doubling(source: &str) -> Value {
    let kernel = "#include <cstdint>\n#include <cstdio>\n__global__ void twice(const float* x, float* y, int64_t n) {\n\
        if (n > LONGEST) n = 0;\n  for (int64_t i = 0; i < n; ++i) y[i] = 2 * x[i];\n}\n\
        extern \"C\" void run(const float* x, float* y, int64_t n, cudaStream_t stream) {\n\
        twice<<<1, 1, 0, stream>>>(x, y, n);\n}\n";
    let reference = kernel.replace("n > LONGEST", "false");
    let source = kernel.replace("n > LONGEST", source)
        + "__shared__ float unused; // No mbarrier.arrive here.\n";
    json!({"problem": DOUBLING, "reference": reference, "source": source, "shapes": ["n=400001"]})
}

#[test]
#[ignore = "needs nvcc"]
fn what_the_sanitizer_finds_fails_a_kernel_and_what_could_not_run_is_said() {
    need(&["nvcc"]);
    let project = Project::new()
        .with_cpu_card()
        .first_on_path("bin")
        .flag_only("allow-sockets");
    let status = |reply: &Value, name: &str| {
        let checks = reply["checks"].as_array().unwrap();
        let check = checks.iter().find(|check| check["name"] == name).unwrap();
        format!(
            "{}: {}",
            check["status"].as_str().unwrap(),
            check["reason"].as_str().unwrap()
        )
    };
    let plain = project.serve().json("evaluate_kernel", doubling("false"));
    assert_eq!(plain["verdict"], "passed");
    assert!(status(&plain, "racecheck").starts_with("skipped: compute-sanitizer was not found"));

    let tool = project.write(
        "bin/compute-sanitizer",
        std::fs::read("tests/data/stand_in_profiler.sh").unwrap(),
    );
    run(std::process::Command::new("chmod").arg("+x").arg(&tool));
    let project = project.flag("allow-read", tool.parent().unwrap());
    let judge = |log: &str, call: Value| {
        let log = std::fs::read(format!("tests/data/sanitizer/{log}.txt")).unwrap();
        project.write("bin/log.txt", log);
        project.serve().json("evaluate_kernel", call)
    };
    let clean = judge("memcheck-padded", doubling("false"));
    assert_eq!(status(&clean, "memcheck"), "passed: at n=400001");
    assert_eq!(status(&clean, "racecheck"), "passed: at n=199937");

    let racy = judge("racecheck-race", doubling("false"));
    assert_eq!(
        json!([racy["verdict"], racy["cause"]]),
        json!(["incorrect", "race"])
    );
    assert_eq!(racy["guide"]["section"], "Races");
    assert!(racy["reason"].to_string().contains("tile_transpose.cu:26"));
    let stray = judge("memcheck-oob", doubling("false"));
    assert_eq!(
        json!([stray["failure"]["check"], stray["cause"]]),
        json!(["memcheck", "bad_address"])
    );

    // A kernel for one size alone is blamed only for what it does at that size.
    let narrow = doubling("n != 400001 && !fclose(fopen(\"mark\", \"w\"))");
    let at_both = judge("racecheck-race", narrow.clone());
    assert_eq!(at_both["failure"]["shape"], "n=400001", "{at_both}");
    let no_errors = std::fs::read("tests/data/sanitizer/memcheck-padded.txt").unwrap();
    project.write("bin/unmarked.txt", no_errors);
    let narrow = judge("racecheck-race", narrow);
    assert_eq!(narrow["verdict"], "passed", "{narrow}");
    assert_eq!(status(&narrow, "racecheck"), "passed: at n=400001");
    assert!(
        narrow["warning"]
            .to_string()
            .contains("not asked for (n=199937)")
    );
    let history = project.serve().json("history", json!({}));
    assert_eq!(
        column(&history["runs"], "verdict"),
        [
            "passed",
            "incorrect",
            "incorrect",
            "incorrect",
            "passed",
            "passed"
        ]
    );
}

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn only_the_same_code_finds_what_its_compilers_left() {
    need(&["nvcc", "python"]);
    let project = Project::new().with_cpu_card();
    let source = "import os, pathlib\nbuilt = pathlib.Path(os.environ['TRITON_CACHE_DIR'], 'built')\n\
        print('found', built.exists())\nbuilt.parent.mkdir(parents=True, exist_ok=True)\nbuilt.touch()\n\
        def run(x): return 2 * x\n";
    let (mut client, mut call) = (project.serve(), doubling("false"));
    call["shapes"] = json!(["n=50"]);
    for (edit, printed) in [
        ("", "found False\n"),
        ("", "found True\n"),
        ("#", "found False\n"),
    ] {
        call["source"] = format!("{source}{edit}").into();
        assert_eq!(
            client.json("evaluate_kernel", call.clone())["output"],
            printed
        );
    }
    call["baseline"] = "torch.compile".into();
    client.refuses("evaluate_kernel", call, "that of twice is CUDA");
}

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn a_call_that_compiles_lends_its_card_to_one_that_waits() {
    need(&["nvcc", "python"]);
    let project = Project::new().with_cpu_card().limits("job_wait_s = 600");
    let finish = project.path("finish");
    // Triton's compiler stalls on this source until the file appears.
    let stalls = format!(
        "import os, time, triton\nclass Source:\n    def __getattribute__(self, name):\n        \
         while not os.path.exists({finish:?}): time.sleep(0.01)\n        raise KeyError\n\
         try: triton.compile(Source(), target=triton.backends.compiler.GPUTarget('cuda', 90, 32))\n\
         except Exception: pass\ndef run(x): return 2 * x\n"
    );
    let mut call = doubling("false");
    call["shapes"] = json!(["n=50"]);
    let mut slow = call.clone();
    slow["source"] = stalls.into();
    let mut client = project.serve();
    let slow = json!({"name": "evaluate_kernel", "arguments": slow, "_meta": {"progressToken": 1}});
    let id = client.send("tools/call", slow);
    eventually(|| {
        let message = client.read();
        assert_ne!(message["id"], id, "{message}");
        message["params"]["message"] == "judging source: compiling its kernels"
    });
    assert_eq!(
        project.serve().json("evaluate_kernel", call)["verdict"],
        "passed"
    );
    project.write("finish", "");
    let reply = std::iter::repeat_with(|| client.read()).find(|message| message["id"] == id);
    let text = reply.unwrap()["result"]["content"][0]["text"].take();
    assert!(text.as_str().unwrap().starts_with("passed"), "{text}");
}
