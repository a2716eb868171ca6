//! `--executor slurm` against a real Slurm, with shell scripts for lanes.

use std::process::Command;

use serde_json::{Value, json};

use crate::cards::{check_spread, relu, waiting_lanes};
use crate::support::hanging::{HANGS, all_dead, start_hanging};
use crate::support::slurm::Cluster;
use crate::support::{Client, Project, column, eventually, need, run};

fn hanging(cluster: &Cluster, more: &str) -> Project {
    cluster.serving(Project::with_lanes(&[("hangs", HANGS, json!({}))]), more)
}

fn refused(project: &Project, cause: &str) {
    let call = json!({"name": "hangs"});
    project.serve().refuses("run_kernel", call, cause);
}

fn reply_to(client: &mut Client, id: u64) -> Value {
    std::iter::repeat_with(|| client.read())
        .find(|message| message["id"] == id)
        .unwrap()["result"]
        .take()
}

#[test]
#[ignore = "needs Slurm"]
fn a_lane_runs_in_an_allocation_as_the_config_asks_and_its_failure_is_its_own() {
    let cluster = Cluster::start();
    let echo = "echo first=$1\necho card=$CUDA_VISIBLE_DEVICES\nexit $2";
    let project = Project::with_lanes(&[("echo", echo, json!({})), ("hangs", HANGS, json!({}))]);
    let project = cluster
        .serving(
            project,
            "partition = 'urgent'\naccount = 'lab'\ngres = 'gpu:2'\ntime = 7",
        )
        .with_env("SLURM_JOB_ID", "99");
    let mut client = project.serve();
    let reply = client.json(
        "run_kernel",
        json!({"name": "echo", "args": ["$(id) a", 0]}),
    );
    assert_eq!(reply["metrics"], json!({"first": "$(id) a", "card": "0,1"}));
    let failed = client.json("run_kernel", json!({"name": "echo", "args": [0, 3]}));
    assert_eq!(
        json!([failed["ok"], failed["exit_code"]]),
        json!([false, 3])
    );

    start_hanging(&project, &mut client, 600);
    let asked = cluster
        .jobs("%P %a %l %b")
        .concat()
        .replace("gres:", "")
        .replace("gres/", "");
    assert_eq!(asked, "urgent lab 7:00 gpu:2");
    let doctor = project.cli_json(&["doctor", "--no-run"]).to_string();
    assert!(
        doctor.contains("A100-SXM4-80GB (sm_80), through Slurm"),
        "{doctor}"
    );
}

#[test]
#[ignore = "needs Slurm"]
fn the_queue_shows_as_progress_and_a_wait_can_be_cancelled_or_run_out() {
    let cluster = Cluster::start();
    cluster.occupy("gpu");
    eventually(|| cluster.jobs("%T") == ["RUNNING"]);
    let project = hanging(&cluster, "");
    let mut client = project.serve();
    let call = json!({"name": "run_kernel", "arguments": {"name": "hangs"}, "_meta": {"progressToken": 1}});
    let id = client.send("tools/call", call);
    let is_queued = |message: Value| {
        assert_ne!(message["id"], id, "{message}");
        message["params"]["message"] == "Slurm job 2 is pending (Resources)"
    };
    while !is_queued(client.read()) {}
    client.notify("notifications/cancelled", json!({"requestId": id}));
    eventually(|| cluster.jobs("%j") == ["other"]);

    let impatient = hanging(&cluster, "queue_s = 1");
    let error = impatient.cli_json(&["run-kernel", "hangs"]).to_string();
    assert!(
        error.contains("no allocation came in 1 s (slurm.queue_s)"),
        "{error}"
    );
    assert_eq!(cluster.jobs("%j"), ["other"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_cancellation_a_deadline_or_the_servers_end_ends_the_job() {
    let cluster = Cluster::start();
    let project = hanging(&cluster, "");
    for ending in ["cancelled", "deadline", "closed", "killed"] {
        let mut client = project.serve();
        let id = start_hanging(
            &project,
            &mut client,
            if ending == "deadline" { 3 } else { 600 },
        );
        match ending {
            "cancelled" => client.notify("notifications/cancelled", json!({"requestId": id})),
            "deadline" => assert!(
                reply_to(&mut client, id)
                    .to_string()
                    .contains("timeout: hangs")
            ),
            "closed" => drop(client.server.stdin.take()),
            _ => client.server.kill().unwrap(),
        }
        eventually(|| all_dead(&project) && cluster.jobs("%i").is_empty());
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_the_cluster_takes_away_is_no_fault_of_the_kernel() {
    let cluster = Cluster::start();
    let project = hanging(&cluster, "");
    let mut client = project.serve();
    for loss in [
        "was pre-empted",
        "was cancelled by someone else",
        "lost its node",
    ] {
        let id = start_hanging(&project, &mut client, 600);
        let cancel = |which| drop(run(cluster.command("scancel").arg(which)));
        match loss {
            "was pre-empted" => cluster.occupy("urgent"),
            "lost its node" => {
                let down = ["update", "nodename=node", "state=down", "reason=test"];
                run(cluster.command("scontrol").args(down));
            }
            _ => cancel("--partition=gpu"),
        }
        let reply = reply_to(&mut client, id);
        let said = reply["content"][0]["text"].as_str().unwrap();
        assert!(
            reply["isError"] == true && said.contains(loss),
            "{loss}: {said}"
        );
        assert!(said.contains("may work if repeated"), "{said}");
        cancel("--name=other");
        eventually(|| all_dead(&project));
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_benchmark_spreads_over_allocations_and_each_has_its_own_control() {
    let cluster = Cluster::start();
    let project = cluster.serving(waiting_lanes(), "jobs = 2");
    check_spread(&project);
}

#[test]
#[ignore = "needs Slurm, nvcc and PyTorch"]
fn the_judge_and_a_sweep_work_through_allocations() {
    need(&["nvcc", "python"]);
    let cluster = Cluster::start();
    let project = cluster.serving(Project::new().with_cpu_card(), "jobs = 2");
    let mut client = project.serve();
    let mut sweep = relu();
    sweep["space"] = json!(["FLOOR=0,1,0.0f"]);
    sweep["defines"] = json!(["FLOOR=1"]);
    let reply = client.json("tune_kernel", sweep);
    let mut verdicts = column(&reply["trials"], "verdict");
    verdicts.sort();
    assert_eq!(verdicts, ["incorrect", "passed", "passed"], "{reply}");
    crate::tune::check_history(&mut client, &reply);
    let source = "def run(x): return x.relu()";
    let reference = "import torch\ndef run(x): return x.clamp(min=0)\ndef get_inputs(): return [torch.randn(99)]";
    let reply = client.json(
        "evaluate_kernel",
        json!({"source": source, "reference": reference}),
    );
    assert_eq!(reply["verdict"], "passed", "{reply}");
    eventually(|| cluster.jobs("%i").is_empty());
}

#[test]
#[ignore = "needs Slurm"]
fn a_refused_job_is_named() {
    let cluster = Cluster::start();
    refused(
        &hanging(&cluster, "partition = 'gone'"),
        "invalid partition specified: gone",
    );
}

#[test]
#[ignore = "needs Slurm and the right to mount"]
fn a_folder_that_the_node_lacks_is_named() {
    run(Command::new("unshare").args(["--mount", "true"]));
    for (folder, cause) in [
        ("../home", "needs a --home on a file system"),
        ("a", "a/b/registry.json"),
    ] {
        let project = Project::with_lanes(&[("hangs", HANGS, json!({}))]).config("");
        let cluster = Cluster::start_hiding(Some(&project.path(folder)));
        refused(&cluster.serving(project, ""), cause);
    }
}

#[test]
fn slurms_settings_are_checked() {
    for (config, cause) in [
        ("executor = 'slrum'", "slurm"),
        ("executor = 'slurm'\ngpus = 1", "slurm.gres does"),
        (
            "executor = 'slurm'\n[slurm]\njobs = 0",
            "slurm.jobs must be at least 1",
        ),
        (
            "executor = 'slurm'\n[slurm]\noptions = ['--mem', '1G']",
            "one whole option",
        ),
        ("[slurm]\npartiton = 'a'", "partition"),
    ] {
        let said = Project::new().config(config).cli(&["query", "ilp"]).stderr;
        assert!(String::from_utf8(said).unwrap().contains(cause), "{config}");
    }
    let project = Project::with_lanes(&[("hangs", HANGS, json!({}))])
        .flag("executor", "slurm")
        .with_env("PATH", "/nowhere");
    project
        .serve()
        .refuses("run_kernel", json!({"name": "hangs"}), "needs on PATH");
}
