//! The registry, runs and rankings, with shell scripts for lanes.

use serde_json::json;

use crate::support::hanging::{HANGS, all_dead, lane_processes, start_hanging};
use crate::support::{Client, Project, column, eventually};

#[test]
fn a_run_gives_its_metrics_and_its_arguments_stay_text() {
    let project = Project::with_lanes(&[(
        "echo",
        "echo first=$1\necho count=$#\necho unit=$UNIT\nread x || echo stdin=closed\necho oops >&2\nexit $2",
        json!({}),
    )]);
    let mut client = project.serve();
    let reply = client.json(
        "run_kernel",
        json!({"name": "echo", "args": ["$(touch x); a", 0]}),
    );
    assert_eq!(
        reply["metrics"],
        json!({"first": "$(touch x); a", "count": 2, "unit": "us", "stdin": "closed"})
    );
    assert_eq!(reply["ok"], true);
    let failed = client.json("run_kernel", json!({"name": "echo"}));
    assert_eq!(
        json!([failed["ok"], failed["exit_code"], failed["reason"]]),
        json!([false, 8, "exited with code 8: oops"])
    );
    assert_eq!(project.cli(&["run-kernel", "echo"]).status.code(), Some(1));
}

#[test]
fn a_flood_of_output_keeps_both_ends() {
    let project = Project::with_lanes(&[(
        "floods",
        "echo a=1\nyes | head -c 5000000\necho z=2",
        json!({}),
    )]);
    let mut client = project.serve();
    let reply = client.json("run_kernel", json!({"name": "floods"}));
    assert_eq!(reply["metrics"], json!({"a": 1, "z": 2}));
    assert!(reply["output"].as_str().unwrap().len() < (1 << 20) + 100);
    let markdown = client.text("run_kernel", json!({"name": "floods"}));
    assert!(markdown.len() <= 10_000 && markdown.contains("z=2"));
}

#[test]
fn a_deadline_kills_every_process() {
    let project = Project::with_lanes(&[("hangs", HANGS, json!({}))]);
    let mut client = project.serve();
    start_hanging(&project, &mut client, 5);
    assert!(
        client.read()["result"]
            .to_string()
            .contains("timeout: hangs timed out")
    );
    assert!(all_dead(&project));
}

#[test]
fn a_cancellation_kills_every_process() {
    let project = Project::with_lanes(&[("hangs", HANGS, json!({}))]).limits("job_wait_s = 600");
    let mut client = project.serve();
    let id = start_hanging(&project, &mut client, 600);
    client.notify("notifications/cancelled", json!({"requestId": id}));
    eventually(|| all_dead(&project));
    assert_eq!(
        client.json("query", json!({"query": "ilp"}))["hits"][0]["id"],
        "skill-ilp"
    );
}

#[test]
fn the_servers_end_kills_every_process() {
    for killed in [true, false] {
        let project = Project::with_lanes(&[("hangs", HANGS, json!({}))]);
        let mut client = project.serve();
        start_hanging(&project, &mut client, 600);
        match killed {
            true => client.server.kill().unwrap(),
            false => drop(client.server.stdin.take()),
        }
        eventually(|| all_dead(&project));
    }
}

#[test]
fn a_long_call_becomes_a_job_that_can_be_awaited_or_cancelled() {
    let waits = "while [ ! -e go ]; do sleep 0.05; done\necho done=1";
    let project = Project::with_lanes(&[("waits", waits, json!({})), ("hangs", HANGS, json!({}))])
        .limits("job_wait_s = 0.1");
    let mut client = project.serve();
    let start = |client: &mut Client, name: &str| {
        let mut result = client.call("run_kernel", json!({"name": name, "format": "json"}));
        assert_eq!(result["structuredContent"]["status"], "running");
        result["structuredContent"]["job_id"].take()
    };
    let id = start(&mut client, "waits");
    assert!(
        client
            .text("job", json!({"id": id}))
            .contains("\"status\":\"running\"")
    );
    project.write("go", "");
    for _ in 0..2 {
        assert_eq!(client.json("job", json!({"id": id}))["metrics"]["done"], 1);
    }

    let id = start(&mut client, "hangs");
    eventually(|| lane_processes(&project) == 3);
    assert_eq!(
        client.json("job", json!({"id": id, "cancel": true}))["status"],
        "cancelled"
    );
    assert!(all_dead(&project));
}

#[test]
fn the_lease_holds_across_servers_and_homes_and_the_wait_shows_as_progress() {
    let project = Project::with_lanes(&[
        ("hangs", HANGS, json!({})),
        ("quick", "echo ran=1", json!({})),
    ]);
    let mut holder = project.serve();
    start_hanging(&project, &mut holder, 600);

    let mut command = project.command();
    command.env("WARPSMITH_HOME", project.path("../other home"));
    let mut waiter = Client::connect(command);
    let call = json!({"name": "run_kernel", "arguments": {"name": "quick"}, "_meta": {"progressToken": "t"}});
    let id = waiter.send("tools/call", call);
    eventually(|| {
        let message = waiter.read();
        assert_ne!(message["id"], id, "it ran while the GPU was taken");
        message["params"]["message"] == "waiting for the GPU, which another call is using"
    });
    assert_eq!(waiter.notifications[0]["params"]["progressToken"], "t");
    drop(holder);
    eventually(|| waiter.read()["result"].to_string().contains("ran=1"));
}

#[test]
fn lanes_are_ranked_by_their_own_time_against_the_control_at_the_same_shape() {
    let timed = |factor: u32| {
        format!("echo shape=$1x$2x$3\necho time_us=$(($1 * {factor}))\n[ $4 = keep ]")
    };
    let tags = |tag: &str| json!({"tags": [tag], "problem": "toy"});
    let project = Project::with_lanes(&[
        ("slow", &timed(8), tags("toy")),
        ("fast", &format!("sleep 0.2\n{}", timed(1)), tags("toy")),
        (
            "wrong",
            &format!("{}\necho max_abs_diff=nan", timed(1)),
            tags("toy"),
        ),
        ("library", &timed(2), tags("control")),
    ]);
    let mut client = project.serve();
    let request = json!({"tags": ["toy"], "names": ["hopper_wgmma_bf16", "tokenizer_kernel"], "shapes": ["m=10,n=2,k=3"]});
    let reply = client.json("benchmark_kernels", request);
    assert_eq!(
        column(&reply["rows"], "name"),
        ["fast", "library", "slow", "wrong"]
    );
    assert_eq!(
        column(&reply["rows"], "ratio"),
        ["2.0", "1.0", "0.25", "null"]
    );
    assert_eq!(
        column(&reply["rows"], "time_us"),
        ["10.0", "20.0", "80.0", "null"]
    );
    assert_eq!(
        column(&reply["rows"], "correct"),
        ["true", "true", "true", "false"]
    );
    assert_eq!(
        column(&reply["skipped"], "name"),
        ["hopper_wgmma_bf16", "tokenizer_kernel"]
    );

    let chosen = client.json(
        "benchmark_kernels",
        json!({"names": ["fast"], "control": "slow"}),
    );
    assert_eq!(
        json!([chosen["rows"][0]["shape"], chosen["rows"][0]["ratio"]]),
        json!(["m=8,n=8,k=8", 8.0])
    );
    client.refuses("benchmark_kernels", json!({"tags": ["tyo"]}), "toy");
}

#[test]
fn a_registry_in_the_plain_format_shadows_lanes_and_uses_the_bundled_sources() {
    let bundled = json!({"source": "kernels/prototypes/ada/gemm/kernel.cu", "description": "mine"});
    let project = Project::with_lanes(&[
        ("ada_gemm", "", bundled),
        ("lost", "", json!({"source": "nowhere.cu"})),
    ]);
    let mut client = project.serve();
    let reply = client.json("list_kernels", json!({"name": "ada_gemm"}));
    assert_eq!(
        json!([
            reply["lanes"][0]["description"],
            reply["lanes"][0]["problem"]
        ]),
        json!(["mine", "gemm_f32"])
    );
    let header = client.json(
        "list_kernels",
        json!({"name": "ada_gemm", "file": "timer.cuh"}),
    );
    assert_eq!(
        header["source"]["text"],
        std::fs::read_to_string("kernels/harness/timer.cuh").unwrap()
    );
    client.refuses(
        "list_kernels",
        json!({"name": "ada_gemm", "file": "/etc/hostname"}),
        "unknown file",
    );
    client.refuses(
        "run_kernel",
        json!({"name": "lost"}),
        "nowhere.cu of lane lost is not in",
    );
    client.refuses("run_kernel", json!({"name": "ada_gem"}), ": ada_gemm,");
    client.refuses("run_kernel", json!({"name": "matrix_mult"}), "compile-only");
}

#[test]
fn a_broken_registry_is_placed_and_can_be_mended_without_a_restart() {
    let project = Project::new().flag("registry", "r.json");
    let mut client = project.serve();
    let lane = r#"{"name": "x", "source": "x", "compile_cmd": "cc {sorce}", "run_cmd": ""}"#;
    for (manifest, expected) in [
        (
            "{\"kernels\": [\n  {\"name\": \"x\",}\n]}".to_owned(),
            "r.json: kernels[0].?: trailing comma at line 2",
        ),
        (
            r#"{"kernels": [{"name": "x"}]}"#.to_owned(),
            "missing field `source`",
        ),
        (
            format!(r#"{{"kernels": [{lane}]}}"#),
            "kernels[0] (x): compile_cmd: unknown placeholder `sorce`",
        ),
    ] {
        project.write("r.json", manifest);
        client.refuses("list_kernels", json!({}), expected);
    }
    project.write("r.json", r#"{"kernels": []}"#);
    assert_eq!(
        client.json("list_kernels", json!({"tag": "wgmma"}))["lanes"][0]["name"],
        "hopper_wgmma_bf16"
    );
}

#[test]
fn the_build_cache_drops_the_least_recently_used_to_stay_under_its_cap() {
    let lanes = ["a", "b", "c"].map(|name| (name, "#".repeat(1000)));
    let project = Project::with_lanes(
        &lanes
            .each_ref()
            .map(|(name, script)| (*name, script.as_str(), json!({}))),
    );
    let project = project.limits("build_cache_bytes = 2500");
    let mut client = project.serve();
    let cached = ["a", "b", "a", "c", "a", "b"]
        .map(|name| client.json("compile_kernel", json!({"name": name}))["cached"] == true);
    assert_eq!(cached, [false, false, true, false, true, false]);
}

#[test]
fn a_probes_figures_show_beside_the_recorded_ones() {
    let script = "echo '# stride8_x: Stride 8'\necho stride8_x=3.21\necho correct=true";
    let project = Project::with_lanes(&[("probe_coalescing", script, json!({}))]);
    let record = std::fs::read("knowledge/data/measurements/h200-sxm.json").unwrap();
    let record: serde_json::Value = serde_json::from_slice(&record).unwrap();
    let recorded = &record["probes"]["coalescing"]["figures"]["stride8_x"]["value"];
    let (mut client, request) = (project.serve(), json!({"name": "probe_coalescing"}));
    let figure = client.json("run_kernel", request.clone())["figures"][0].take();
    assert_eq!(
        (&figure["value"], &figure["recorded"]["h200-sxm"]),
        (&json!(3.21), recorded)
    );
    let table = client.text("run_kernel", request);
    assert!(
        table.contains("| Stride 8 | 3.21x | ")
            && table.contains("Next: query \"coalescing\",")
            && table.contains(&format!("| {:.2}x |", recorded.as_f64().unwrap())),
        "{table}"
    );
}
