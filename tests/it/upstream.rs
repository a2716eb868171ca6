//! Against `git daemon` on loopback.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::support::git::{Host, commit_all, git};
use crate::support::{Project, column, windows};

fn commit(project: &Project, files: &[(&str, &str)]) -> String {
    for (path, content) in files {
        project.write(&format!("host/me/demo/{path}"), content);
    }
    commit_all(&project.path("host/me/demo"), "Change")
}

/// A project whose map lists one repository with two commits, and one that does not exist.
fn hosted() -> (Project, Host, String) {
    let project = Project::new().flag("upstream-index", "index.json");
    commit(
        &project,
        &[
            ("docs/notes.md", "wgmma in prose\n"),
            ("src/blob.bin", "wgmma\0"),
        ],
    );
    std::os::unix::fs::symlink(
        project.write("secret", "wgmma"),
        project.path("host/me/demo/src/link"),
    )
    .unwrap();
    let head = commit(
        &project,
        &[
            ("src/many.cu", &"wgmma(a);\n".repeat(30)),
            (
                "src/one two.cu",
                &windows("// top\nWGMMA\nwgmma(b);\nend\n"),
            ),
        ],
    );
    let host = Host::serve(project.path("host"));
    let repo = |id: &str| json!({"id": id, "url": format!("{}/me/{id}", host.url), "kernel_paths": ["src", "gone"]});
    let topics = json!([{"id": "both", "applies_to": ["demo", "absent"]}]);
    let map = json!({"frameworks": [repo("demo"), repo("absent")], "topics": topics});
    project.write("index.json", windows(&format!("{map:#}")));
    (project, host, head)
}

fn grep(more: Value) -> Value {
    let mut arguments = json!({"repo": "demo", "pattern": "wgmma"});
    arguments
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    arguments
}

#[test]
fn hits_come_from_kernel_paths_spread_over_files_and_cite_their_commit() {
    let (project, _host, head) = hosted();
    let mut client = project.serve();
    let reply = client.json("grep_upstream", grep(json!({"limit": 3, "context": 1})));
    assert_eq!(reply["total"], 31);
    assert_eq!(
        column(&reply["hits"], "path"),
        ["src/many.cu", "src/one two.cu", "src/many.cu"]
    );
    let hit = &reply["hits"][1];
    assert_eq!(
        json!([
            hit["commit"],
            hit["line"],
            hit["before"],
            hit["text"],
            hit["after"]
        ]),
        json!([head, 3, ["WGMMA"], "wgmma(b);", ["end"]])
    );
    assert!(
        hit["url"]
            .as_str()
            .unwrap()
            .ends_with(&format!("one%20two.cu?commit={head}#L3"))
    );

    for (more, total) in [
        (json!({"path": "."}), 32),
        (json!({"path": "*.md"}), 1),
        (json!({"path": "**/*.{rst,md}"}), 1),
        (json!({"ignore_case": true}), 32),
        (json!({"pattern": "wgmma(b"}), 1),
        (json!({"pattern": r"\(b\);$", "regex": true}), 1),
    ] {
        assert_eq!(
            client.json("grep_upstream", grep(more.clone()))["total"],
            total,
            "{more}"
        );
    }
    assert_eq!(
        column(
            &client.json("grep_upstream", grep(json!({"offset": 30})))["hits"],
            "line"
        ),
        ["30"]
    );
}

#[test]
fn two_servers_make_one_shallow_clone() {
    let (project, host, _) = hosted();
    std::thread::scope(|scope| {
        for mut client in [project.serve(), project.serve()] {
            scope.spawn(move || {
                assert_eq!(client.json("grep_upstream", grep(json!({})))["total"], 31)
            });
        }
    });
    assert_eq!(host.connections.load(SeqCst), 1);
    let cached = std::fs::read_dir(project.path("../home/cache/upstream"))
        .unwrap()
        .next()
        .unwrap();
    assert_eq!(
        git(
            &cached.unwrap().path().join("clone.git"),
            &["rev-list", "--count", "--all"]
        ),
        "1"
    );
}

#[test]
fn the_cache_changes_only_on_update_and_outlives_the_host() {
    let (project, host, old) = hosted();
    let mut client = project.serve();
    let mut search = |update: bool| client.json("grep_upstream", grep(json!({"update": update})));
    assert_eq!(search(false)["hits"][0]["commit"], old);
    let new = commit(&project, &[("src/new.cu", "wgmma")]);
    assert_eq!(search(false)["hits"][0]["commit"], old);
    assert_eq!(search(true)["hits"][0]["commit"], new);
    host.down.store(true, SeqCst);
    let offline = search(true);
    assert_eq!(offline["hits"][0]["commit"], new);
    assert!(
        offline["errors"][0]["message"]
            .as_str()
            .unwrap()
            .contains("cached commit")
    );
}

#[test]
fn a_bundled_topic_clones_only_the_repositories_that_hold_it() {
    let project = Project::new().flag("upstream-index", "index.json");
    commit(&project, &[("a.cu", "kernel\n")]);
    let bundled: Value =
        serde_json::from_str(include_str!("../../manifests/upstream.json")).unwrap();
    // Each entry keeps its tags, and gets a local folder. Opening one that is not there is an error.
    let search = |topic: &str, present: &[&str]| {
        let mut repos = bundled["frameworks"].clone();
        for repo in repos.as_array_mut().unwrap() {
            let is_present = present.contains(&repo["id"].as_str().unwrap());
            repo["url"] = if is_present { "host/me/demo" } else { "absent" }.into();
        }
        let topics = json!([{"id": "cased", "applies_to": ["CCCL"]}, {"id": "hollow"}]);
        project.write(
            "index.json",
            json!({"frameworks": repos, "topics": topics}).to_string(),
        );
        let reply = (project.serve()).json(
            "grep_upstream",
            json!({"topic": topic, "pattern": "kernel"}),
        );
        assert_eq!(reply["errors"], json!([]), "{topic}");
        assert_eq!(column(&reply["searched"], "repo"), present, "{topic}");
    };
    search(
        "normalization",
        &[
            "cutlass",
            "flash-attention",
            "flashinfer",
            "thunderkittens",
            "quack",
        ],
    );
    search("awq", &["vllm"]);
    search("top-k", &["cccl", "flashinfer", "quack", "sglang"]);
    search(
        "fp4",
        &[
            "colfax-article-src",
            "cutlass",
            "flashinfer",
            "deepgemm",
            "thunderkittens",
            "vllm",
        ],
    );
    search(
        "dcu",
        &[
            "hygon-hip-kernel-optimizer",
            "hip",
            "miopen",
            "rocblas",
            "hipblaslt",
            "composable-kernel",
        ],
    );
    search("softmax", &["flash-attention", "quack"]);
    search("cased", &["cccl"]);
    let hollow = json!({"topic": "hollow", "pattern": "kernel"});
    (project.serve()).refuses("grep_upstream", hollow, "names no repository");

    // Tags such as `tma` are shared by many subjects, so only these show that a topic is held.
    let subjects = json!({
        "attention": ["attention"], "matmul-gemm": ["gemm"], "moe": ["moe"],
        "normalization": ["rmsnorm", "layernorm"], "activation-fusion": ["activation"],
        "quantization-fp8": ["fp8", "nvfp4", "block-scaled"], "reduction": ["reduction"],
        "scan": ["scan"], "transpose": ["transpose"], "rocm": ["rocm"],
    });
    let list = |value: &Value| value.as_array().unwrap().clone();
    for topic in list(&bundled["topics"]) {
        let subject = list(&subjects[topic["id"].as_str().unwrap()]);
        for id in list(&topic["applies_to"]) {
            let repo = list(&bundled["frameworks"])
                .into_iter()
                .find(|repo| repo["id"] == id);
            let holds = list(&repo.unwrap()["tags"])
                .iter()
                .any(|tag| subject.contains(tag));
            assert!(holds, "{id} has nothing on {}", topic["id"]);
        }
    }
}

#[test]
fn a_topic_answers_although_one_repository_is_unreachable() {
    let (project, _host, _) = hosted();
    let mut client = project.serve();
    let reply = client.json(
        "grep_upstream",
        json!({"topic": "both", "pattern": "wgmma"}),
    );
    assert_eq!(
        (&reply["total"], column(&reply["errors"], "repo")),
        (&json!(31), vec!["absent".to_owned()])
    );
    client.refuses(
        "grep_upstream",
        grep(json!({"repo": "absent"})),
        "cannot clone absent",
    );
}

#[test]
fn reading_stays_inside_the_repository() {
    let (project, host, head) = hosted();
    let project = project.flag("upstream-host", &host.url);
    let mut client = project.serve();
    let read =
        |path: &str| json!({"repo": "me/demo", "path": path, "start_line": 1, "end_line": 2});
    let reply = client.json("read_upstream", read("src/one two.cu"));
    assert_eq!(
        (&reply["commit"], &reply["text"]),
        (&json!(head), &json!("// top\nWGMMA\n"))
    );
    assert_eq!(
        client.json("read_upstream", read("."))["text"],
        "docs/\nsrc/\n"
    );
    client.refuses(
        "read_upstream",
        read("../../../secret"),
        "outside the repository",
    );
    client.refuses(
        "read_upstream",
        read("/etc/hostname"),
        "outside the repository",
    );
    client.refuses(
        "read_upstream",
        read("src/link"),
        "symlinks are not followed",
    );
    client.refuses(
        "read_upstream",
        read("src/mnay.cu"),
        "nearest first: src/many.cu",
    );
    client.refuses(
        "grep_upstream",
        grep(json!({"pattern": "[", "regex": true})),
        "bad regex",
    );
}

#[test]
fn a_clone_over_its_limit_is_refused_and_leaves_nothing() {
    let (project, _host, _) = hosted();
    let project = project.limits("clone_bytes = 100");
    project
        .serve()
        .refuses("grep_upstream", grep(json!({})), "limits.clone_bytes");
    let left = glob::glob(&format!(
        "{}/*/*.git",
        project.path("../home/cache/upstream").display()
    ));
    assert_eq!(left.unwrap().count(), 0);
}

#[test]
fn a_local_copy_stands_in_for_a_bundled_repository() {
    let project = Project::new().flag("upstream-index", "maps/index.json");
    let head = commit(&project, &[("a.cu", "wgmma")]);
    project.write("plain/b.cu", "wgmma");
    let repos = json!([
        {"id": "cutlass", "repo": "NVIDIA/cutlass", "url": "../host/me/demo"},
        {"id": "plain", "url": project.path("plain")},
    ]);
    project.write("maps/index.json", json!({"frameworks": repos}).to_string());
    let mut client = project.serve();
    let url =
        client.json("grep_upstream", grep(json!({"repo": "nvidia/cutlass"})))["hits"][0]["url"]
            .take();
    assert_eq!(
        url,
        format!("https://github.com/NVIDIA/cutlass/blob/{head}/a.cu#L1")
    );
    assert_eq!(
        client.json("grep_upstream", grep(json!({"repo": "plain"})))["hits"][0]["path"],
        "b.cu"
    );
}

#[test]
fn a_shallow_local_copy_and_one_that_lacks_a_file_are_searched() {
    let (project, host, head) = hosted();
    git(
        &project.path(""),
        &[
            "clone",
            "-q",
            "--depth=1",
            &format!("{}/me/demo", host.url),
            "shallow",
        ],
    );
    let blob = git(
        &project.path("host/me/demo"),
        &["rev-parse", "HEAD:src/many.cu"],
    );
    std::fs::remove_file(project.path(&format!(
        "host/me/demo/.git/objects/{}/{}",
        &blob[..2],
        &blob[2..]
    )))
    .unwrap();
    let repos =
        json!([{"id": "shallow", "url": "shallow"}, {"id": "partial", "url": "host/me/demo"}]);
    project.write("index.json", json!({"frameworks": repos}).to_string());
    let mut client = project.serve();
    for (repo, total) in [("shallow", 32), ("partial", 2)] {
        let reply = client.json("grep_upstream", grep(json!({"repo": repo})));
        assert_eq!(
            json!([reply["total"], reply["hits"][0]["commit"]]),
            json!([total, head])
        );
    }
}

#[test]
fn the_map_is_listed_and_a_broken_one_is_placed() {
    let project = Project::new();
    let mut client = project.serve();
    assert_eq!(client.json("list_upstream", json!({}))["total"], 23);
    assert!(
        column(
            &client.json("list_upstream", json!({"topic": "gemm"}))["repos"],
            "id"
        )
        .contains(&"deepgemm".to_owned())
    );
    client.refuses(
        "list_upstream",
        json!({"topic": "atention"}),
        "nearest first: attention",
    );
    client.refuses(
        "grep_upstream",
        grep(json!({"repo": "cutlas"})),
        "nearest first: cutlass",
    );

    let project = Project::new().flag("upstream-index", "index.json");
    project.write(
        "index.json",
        "{\"frameworks\": [\n  {\"id\": \"x\", \"url\": 3}\n]}",
    );
    project.serve().refuses(
        "list_upstream",
        json!({}),
        "index.json: frameworks[0].url: invalid type: integer `3`, expected a string at line 2",
    );
}
