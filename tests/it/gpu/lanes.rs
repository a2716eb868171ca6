//! The lanes on a real card.

use serde_json::{Value, json};

use crate::support::{Miss, Project, definition, need, ragged_shapes};

/// The smallest shape, odd sizes, unaligned rows, and more row tiles than a grid has in y.
const RAGGED: [[u32; 3]; 4] = [[1, 1, 1], [129, 67, 35], [130, 72, 40], [5_000_000, 3, 5]];

fn ran_correctly(reply: &Value) -> Result<(), Miss> {
    if reply["status"] == "skipped" {
        return Err(Miss::Skipped(reply["reason"].to_string()));
    }
    match reply["metrics"]["correct"] == true {
        true => Ok(()),
        false => Err(reply.to_string().into()),
    }
}

/// For a test that builds the lane's source itself, so that no tool can refuse the lane.
pub fn fits(lane: &Value, card: &str) -> Result<(), Miss> {
    match lane["arch"] == "sm_90a" && card != "sm_90a" {
        true => Err(Miss::Skipped(format!("it needs sm_90a, not {card}"))),
        false => Ok(()),
    }
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn every_lane_with_a_main_passes_its_own_check_on_ragged_shapes() {
    need(&["gpu", "nvcc"]);
    let project = Project::new();
    let mut lanes = project.lanes();
    lanes.retain(|lane| lane["runnable"] == true && lane["problem"].is_string());
    project.on_many_servers(lanes, |client, lane| {
        for shape in RAGGED {
            let reply =
                client.try_json("run_kernel", json!({"name": lane["name"], "args": shape}))?;
            ran_correctly(&reply)?;
        }
        Ok("right".to_owned())
    });
}

#[test]
#[ignore = "needs a GPU, nvcc and PyTorch"]
fn every_probe_checks_out_and_shows_its_figures_beside_the_recorded_ones() {
    need(&["gpu", "nvcc", "python"]);
    let project = Project::new();
    let mut lanes = project.lanes();
    lanes.retain(|lane| lane["tags"].to_string().contains("probe"));
    project.on_many_servers(lanes, |client, lane| {
        let reply = client.try_json("run_kernel", json!({"name": lane["name"]}))?;
        ran_correctly(&reply)?;
        let recorded = reply["figures"][0]["recorded"].as_object();
        match recorded.is_some_and(|cards| !cards.is_empty()) {
            true => Ok("right".to_owned()),
            false => Err(reply.to_string().into()),
        }
    });
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn every_lane_with_a_problem_passes_the_judge() {
    need(&["gpu", "nvcc"]);
    let project = Project::new();
    let mut lanes = project.lanes();
    lanes.retain(|lane| lane["problem"].is_string());
    project.on_many_servers(lanes, |client, lane| {
        for shapes in [&[], ragged_shapes(lane["problem"].as_str().unwrap())] {
            let call = json!({"name": lane["name"], "shapes": shapes});
            let reply = (client.try_json("evaluate_kernel", call)).map_err(Miss::of_lane)?;
            if reply["verdict"] != "passed" {
                return Err(reply["reason"].to_string().into());
            }
        }
        Ok("passed".to_owned())
    });
}

/// A candidate that is the lane, captured in a graph by `replay.cuh`.
fn replaying(lane: &Value, signature: &Value) -> String {
    let definition = definition(lane["problem"].as_str().unwrap());
    let plain = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let (mut derived, mut axes) = (String::new(), Vec::new());
    for (name, axis) in definition["axes"].as_object().unwrap() {
        match axis.get("expression").or(axis.get("value")) {
            Some(size) => {
                derived += &format!(
                    "const int64_t {name} = {};\n",
                    plain(size).replace("//", "/")
                )
            }
            None => axes.push(name.as_str()),
        }
    }
    let tensors = ["inputs", "outputs"].map(|key| definition[key].as_object().unwrap());
    let staged = tensors.into_iter().flatten().map(|(name, tensor)| {
        let sizes = tensor["shape"].as_array().unwrap().iter().map(plain);
        format!(
            "replay.stage({name}, {}), ",
            sizes.collect::<Vec<_>>().join(" * ")
        )
    });
    let (staged, axes) = (staged.collect::<String>(), axes.join(", "));
    format!(
        "#include \"tests/data/replay.cuh\"\n#define WARPSMITH_NO_MAIN\n#define run lane_run\n#include {}\n#undef run\n\
         {} {{\n{derived}static Replay replay;\nreplay.begin({{{axes}}}, stream);\nreplay.call(lane_run, {staged}{axes});\n}}\n",
        lane["source"],
        plain(signature)
    )
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn every_tuned_lane_replays_in_a_cuda_graph_on_new_data() {
    need(&["gpu", "nvcc"]);
    let project = Project::new().flag("workspace", std::path::absolute(".").unwrap());
    let card = project.serve().json("hardware_specs", json!({}))["arch"].take();
    let mut lanes = project.lanes();
    lanes.retain(|lane| lane["tags"].to_string().contains("\"tuned\""));
    project.on_many_servers(lanes, |client, lane| {
        fits(lane, card.as_str().unwrap())?;
        let problem = lane["problem"].as_str().unwrap();
        let listed = client.json("list_kernels", json!({"problem": problem}));
        let call = json!({
            "problem": problem,
            "source": replaying(lane, &listed["problems"][0]["signature"]),
            "include_dirs": ["."],
            "defines": lane["defines"],
            "shapes": ragged_shapes(problem),
        });
        let reply = client.try_json("evaluate_kernel", call)?;
        match reply["verdict"] == "passed" {
            true => Ok("passed".to_owned()),
            false => Err(reply["reason"].to_string().into()),
        }
    });
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn the_harness_fails_every_planted_fault_even_when_it_only_samples() {
    need(&["gpu", "nvcc"]);
    let lane = |name: &str| {
        json!({
            "name": name,
            "source": format!("kernels/harness/tests/{name}.cu"),
            "compile_cmd": "{nvcc} -std=c++17 {gencode} {source} -o {build_dir}/{name}",
            "run_cmd": "{build_dir}/{name}",
        })
    };
    let project = Project::new().flag("registry", "r.json");
    project.write(
        "r.json",
        json!({"kernels": (["faulty_gemm", "matrix_mult", "tokenizer"].map(lane))}).to_string(),
    );
    std::thread::scope(|scope| {
        for fault in 0..=7 {
            let mut client = project.serve();
            scope.spawn(move || {
                let run = json!({"name": "faulty_gemm", "defines": [format!("FAULT={fault}")], "args": [512, 512, 512, 1, 3, 1]});
                let metrics = client.json("run_kernel", run)["metrics"].take();
                assert_eq!(json!([metrics["check"], metrics["correct"]]), json!(["sampled", fault == 0]), "{fault}");
            });
        }
    });
    // The two compile-only lanes are run through these wrappers.
    for name in ["matrix_mult", "tokenizer"] {
        assert_eq!(
            project.serve().json("run_kernel", json!({"name": name}))["metrics"]["correct"],
            true
        );
    }
}
