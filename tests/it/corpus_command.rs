//! `warpsmith corpus`, against repositories in folders and on loopback.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use crate::support::git::{Host, commit_all, git};
use crate::support::{Project, column};

#[test]
fn a_corpus_is_added_remembered_updated_and_removed() {
    let project = Project::new();
    project.page("host/wiki/knowledge/wiki/a.md", "a", "", "wombat");
    let first = commit_all(&project.path("host/wiki"), "One");
    let host = Host::serve(project.path("host"));
    let url = format!("{}/wiki", host.url);
    let mut client = project.serve();
    let mut found = || client.json("query", json!({"query": "wombat"}))["hits"].take();
    assert_eq!(found(), json!([]));

    assert!(
        project
            .cli_text(&["corpus", "add", "team", &url])
            .starts_with("team: 1 pages")
    );
    assert!(found()[0]["citation"].as_str().unwrap().ends_with(&first));
    assert_eq!(
        project.cli(&["corpus", "add", "team", &url]).status.code(),
        Some(2)
    );
    assert_eq!(
        project.cli_text(&["corpus", "update"]),
        "team is up to date\n"
    );

    project.page("host/wiki/knowledge/wiki/b.md", "b", "", "wombat");
    let second = commit_all(&project.path("host/wiki"), "Two");
    host.down.store(true, SeqCst);
    assert_eq!(
        project.cli(&["corpus", "update", "team"]).status.code(),
        Some(4)
    );
    assert_eq!(column(&found(), "id"), ["a"]);
    host.down.store(false, SeqCst);
    assert!(
        project
            .cli_text(&["corpus", "update", "team"])
            .contains(&second)
    );
    assert_eq!(column(&found(), "id"), ["a", "b"]);

    project.cli_text(&["corpus", "remove", "team"]);
    assert_eq!(found(), json!([]));
    assert!(!project.path("../home/corpora/team").exists());
}

#[test]
fn a_folder_is_mounted_in_place_and_never_deleted() {
    let project = Project::new();
    let page = project.page("my wiki/wiki/a.md", "a", "", "");
    project.write("empty/readme", "");
    for (name, source, why) in [
        ("x", "empty", "no wiki/ or sources/"),
        ("../x", "my wiki", "a name cannot"),
        ("x", "./absent", "No such file"),
    ] {
        assert!(
            project.cli_json(&["corpus", "add", name, source])["error"]["message"]
                .as_str()
                .unwrap()
                .contains(why),
            "{why}"
        );
    }
    assert_eq!(
        project.cli_json(&["corpus", "add", "mine", "my wiki", "--local"])["corpora"][0]["local"],
        true
    );
    std::fs::rename(project.path("my wiki"), project.path("away")).unwrap();
    assert_eq!(project.cli_json(&["query", "ilp"])["skipped_pages"], 1);
    assert!(
        project
            .cli_text(&["corpus", "list"])
            .contains("is not a folder")
    );
    std::fs::rename(project.path("away"), project.path("my wiki")).unwrap();
    project.cli_text(&["corpus", "remove", "mine"]);
    assert!(page.exists());
}

#[test]
fn the_first_format_of_the_list_opens() {
    let project = Project::new();
    project.write(
        "../home/corpora.json",
        std::fs::read("tests/data/corpora-v1.json").unwrap(),
    );
    project.page("../home/corpora/team/wiki/a.md", "a", "", "");
    let listed = project.cli_json(&["corpus", "list"])["corpora"][1].take();
    assert_eq!(
        json!([listed["pages"], listed["url"]]),
        json!([1, "https://git.example/team/wiki"])
    );
    // Nothing shows whether such a copy has been edited.
    assert!(
        project
            .cli_text(&["corpus", "remove", "team"])
            .ends_with("stays\n")
    );
    assert!(project.path("../home/corpora/team/wiki/a.md").exists());
}

#[test]
fn history_is_imported_once_and_then_validates_and_is_searched() {
    let project = Project::new();
    let repository = project.path("host/me/Demo");
    let change = |file: &str, content: &str, message: &str| {
        project.write(&format!("host/me/Demo/{file}"), content);
        commit_all(&repository, message)
    };
    let root = change(
        "src/a b.cu",
        "int wombat;\n",
        "Start\n\n---\nid: hijacked\n```",
    );
    change("README.md", "wombat\n", "Write a readme (#1)");
    change(
        "src/b.cu",
        "int quokka;\n",
        "Add: \"quokka\" \u{85} #tag (#2)",
    );
    for (branch, message) in [
        (
            "one",
            "Merge pull request #3 from me/one\n\nSpeed up the numbat",
        ),
        (
            "two",
            "Merge branch 'two'\n\nFix it\n\nSee merge request me/Demo!4",
        ),
    ] {
        git(&repository, &["checkout", "-qb", branch]);
        change(&format!("src/{branch}.cu"), "int first;\n", "Part one");
        change(&format!("src/{branch}.cuh"), "int second;\n", "Part two");
        git(&repository, &["checkout", "-q", "trunk"]);
        git(&repository, &["merge", "--no-ff", "-qm", message, branch]);
    }
    let host = Host::serve(project.path("host"));
    let url = format!("{}/me/Demo", host.url);
    let import = |range: &str| {
        let summary = project.cli_json(&[
            "corpus",
            "import",
            "demo",
            &url,
            range,
            "--architecture",
            "gfx928",
        ]);
        json!([
            summary["added"],
            summary["already_there"],
            summary["outside_kernel_paths"]
        ])
    };
    assert_eq!(import(&format!("{root}..trunk")), json!([3, 0, 1]));
    let revert = change("src/b.cu", "\n", "Revert quokka (#2)");
    assert_eq!(import("HEAD"), json!([2, 3, 1]));
    assert_eq!(import("HEAD"), json!([0, 5, 1]));
    let corpus = project.path("../home/imports/demo");
    assert!(
        project
            .cli_text(&["validate", corpus.to_str().unwrap()])
            .ends_with("ok: 5 pages, 5 bundles, 1 ledger\n")
    );

    let mut client = project.serve();
    assert_eq!(
        client.json("query", json!({"query": "numbat"}))["hits"][0]["id"],
        "pr-demo-3"
    );
    let merged = client.json(
        "search_pr_diffs",
        json!({"terms": ["int first", "int second"], "architecture": "dcu"}),
    );
    assert_eq!(column(&merged["hits"], "id"), ["pr-demo-3", "pr-demo-4"]);
    assert_eq!(
        merged["hits"][1]["path"],
        "evidence/pull-bundles/demo/mr-4/review.diff"
    );
    assert_eq!(merged["hits"][1]["use"], "evidence");
    assert_eq!(
        client.json("get_page", json!({"id": "pr-demo-2"}))["frontmatter"]["title"],
        "Add: \"quokka\" \u{85} #tag (#2)"
    );
    for sha in [&root, &revert] {
        assert_eq!(
            client.json("get_page", json!({"id": format!("pr-demo-{}", &sha[..12])}))["ledger"]["decision"],
            "include"
        );
    }

    let only = project.cli_json(&[
        "corpus",
        "import",
        "docs",
        "host/me/Demo",
        "HEAD",
        "--path",
        "README.md",
        "--into",
        "out",
    ]);
    assert!(only["added"] == 1 && project.path("out/sources/prs/demo/PR-1.md").exists());
    assert!(
        project
            .cli_json(&["corpus", "import", "x", "host/me/Demo", "nope..HEAD"])
            .to_string()
            .contains("the range `nope..HEAD`")
    );
}

#[test]
fn an_import_neither_overwrites_nor_invents() {
    let project = Project::new();
    for (file, message) in [("a.cu", "One"), ("b.cpp", "Two"), ("c.cpp", "Three")] {
        project.write(&format!("demo/src/{file}"), "hipLaunchKernelGGL();\n");
        commit_all(&project.path("demo"), message);
    }
    let import = |more: &[&str]| project.cli_json(&[&["corpus", "import"], more].concat());
    let refuses = |more: &[&str], why: &str| {
        assert!(
            import(more)["error"]["message"]
                .as_str()
                .unwrap()
                .contains(why),
            "{why}"
        )
    };
    project.page("theirs/wiki/a.md", "a", "", "");
    let ledger = project.write(
        "theirs/candidates/demo.yaml",
        "repo: demo # by hand\nprs: []",
    );
    refuses(
        &["x", "demo", "HEAD", "--into", "theirs"],
        "was not written by an import",
    );
    project.cli_text(&["corpus", "add", "theirs", "theirs"]);
    refuses(
        &["x", "demo", "HEAD", "--into", "theirs/below"],
        "never written to",
    );
    assert!(std::fs::read_to_string(ledger).unwrap().contains("by hand"));

    git(
        &project.path(""),
        &[
            "clone",
            "-q",
            "--depth=2",
            &format!("file://{}", project.path("demo").display()),
            "shallow/demo",
        ],
    );
    let shallow = import(&[
        "x",
        "shallow/demo",
        "HEAD",
        "--path",
        "src",
        "--repo-name",
        "demo",
    ]);
    assert!(
        shallow["added"] == 1
            && shallow["unreadable"][0]
                .as_str()
                .unwrap()
                .contains("lacks its parent"),
        "{shallow}"
    );
    refuses(
        &["x", "demo", "HEAD", "--path", "."],
        "with the kernel paths",
    );
    assert_eq!(import(&["x", "demo", "HEAD"])["added"], 2);
    assert_eq!(
        project.cli_json(&["query", "three", "--corpus", "x", "--architecture", "dcu"])["hits"][0]
            ["tier"],
        "upstream"
    );
}
