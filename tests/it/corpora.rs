//! Mounting other people's corpora, and keeping their index.

use serde_json::json;

use crate::support::{Project, adding, column, windows};

fn ids(project: &Project, arguments: &[&str]) -> Vec<String> {
    column(
        &project.cli_json(&[&["query"], arguments].concat())["hits"],
        "id",
    )
}

#[test]
fn every_oddity_mounts_and_only_broken_pages_are_skipped() {
    let project = Project::new().mounting("c");
    for (path, id, front) in [
        (
            "wiki/techniques/bare.md",
            "bare",
            "type: technique\nlanguages: ['*']\narchitectures:",
        ),
        (
            "wiki/vendor/kernels/deep/README.md",
            "Prefixed_1.0",
            "type: wiki-kernel\nauthor: 7\ndate: 2026-01-02",
        ),
        (
            "sources/prs/Demo/PR-7.md",
            "pr-Demo-7",
            "repo: me/Demo\npr: 7\nmerge_sha: 4e031586\nhead_ref_oid: 00123456\nsource_category: upstream-code",
        ),
        (
            "sources/prs/Demo/PR-8.md",
            "pr-Demo-8",
            "type: source-pr\ntags: &a [x]\ntechniques: *a\ntitle: \"a \\\n  b\"\ntitle: later",
        ),
        ("sources/refs/r.md", "ref-r", "title: 共享内存的冲突"),
        (
            "sources/experiences/e.md",
            "12",
            "performance_claims: [{value: 1.50}]",
        ),
    ] {
        project.page(
            &format!("c/knowledge/{path}"),
            id,
            front,
            "Text\r\n\n---\n\nafter a rule",
        );
    }
    project.write(
        "c/knowledge/sources/docs/latin1.md",
        b"--- \r\nid: latin1\r\n--- \r\ncaf\xe9",
    );
    for (path, content) in [
        ("wiki/none.md", "text"),
        ("wiki/yaml.md", "---\nid: [\n---\n"),
        ("wiki/no-id.md", "---\ntitle: x\n---\n"),
        ("evidence/not-a-page.md", "text"),
        ("sources/image.png", ""),
        ("data/aliases.yaml", ": ["),
    ] {
        project.write(&format!("c/knowledge/{path}"), content);
    }
    let listed = project.cli_json(&["corpus", "list"])["corpora"][1].take();
    assert_eq!(
        json!([listed["pages"], listed["skipped"].as_array().unwrap().len()]),
        json!([6, 5]),
        "{listed}"
    );

    let mut client = project.serve();
    let front = client.json("get_page", json!({"id": "pr-Demo-7"}))["frontmatter"].take();
    assert_eq!(
        json!([front["pr"], front["merge_sha"], front["head_ref_oid"]]),
        json!([7, "4e031586", "00123456"])
    );
    for (mut arguments, expected) in [
        (json!({"type": "pr"}), &["pr-Demo-7", "pr-Demo-8"][..]),
        (json!({"type": "upstream-code"}), &["pr-Demo-7"]),
        (json!({"type": "kernel"}), &["Prefixed_1.0"]),
        (json!({"type": "source-reference"}), &["ref-r"]),
        (json!({"language": "triton"}), &["bare"]),
        (json!({"repo": "me/dem"}), &["pr-Demo-7"]),
        (json!({"query": "内存"}), &["ref-r"]),
    ] {
        arguments["corpus"] = "c".into();
        assert_eq!(
            column(&client.json("query", arguments.clone())["hits"], "id"),
            expected,
            "{arguments}"
        );
    }
    client.refuses("get_page", json!({"id": "wiki/no-id.md"}), "has no `id`");
}

#[test]
fn colliding_ids_stay_reachable_and_a_shared_pull_request_shows_once() {
    let project = Project::new().mounting("a").mounting("b");
    for (file, body) in [
        ("a/wiki/1.md", "first"),
        ("a/wiki/2.md", "second"),
        ("b/wiki/1.md", "third"),
    ] {
        project.page(file, "skill-ilp", "title: Zebra", body);
    }
    project.pull_request("a", "me/Demo", 5, "Quokka", &adding("k.cu", &["quokka"]));
    project.pull_request("b", "me/demo", 5, "Quokka", &adding("k.cu", &["quokka"]));
    let mut client = project.serve();
    let handles = column(
        &client.json("query", json!({"query": "zebra"}))["hits"],
        "id",
    );
    assert_eq!(handles, ["a:skill-ilp", "a:wiki/2.md", "b:skill-ilp"]);
    let bodies = handles
        .iter()
        .map(|id| client.json("get_page", json!({"id": id}))["body"].take());
    assert_eq!(
        bodies.collect::<Vec<_>>(),
        ["first\n", "second\n", "third\n"]
    );
    for (tool, arguments) in [
        ("query", json!({"query": "quokka"})),
        ("search_pr_diffs", json!({"terms": ["quokka"]})),
    ] {
        let reply = client.json(tool, arguments);
        assert_eq!(
            json!([reply["total"], reply["hits"][0]["also_in"]]),
            json!([1, ["pr-demo-5"]])
        );
    }
}

#[test]
fn a_pull_request_shows_its_ledger_row_and_pages_through_its_bundle() {
    let project = Project::new().mounting("c");
    let diff = adding("k.cu", &["a line that holds ``` and goes on"; 900]);
    project.pull_request("c", "me/demo", 5, "Five", &diff);
    let bundle = "c/evidence/pull-bundles/demo/gh-5";
    project.write(
        &format!("{bundle}/source-snapshot/src/k.cu"),
        windows("int k;\n"),
    );
    project.write(
        &format!("{bundle}/upstream.json"),
        r#"{"pull": {"body": "<!-- Fill me in -->Fixes the wombat."}}"#,
    );
    std::os::unix::fs::symlink(
        project.write("secret", "x"),
        project.path(&format!("{bundle}/link")),
    )
    .unwrap();
    project.write(
        "c/candidates/aaa.yaml",
        "repo: me/other\nprs:\n- {number: 5, decision: exclude}",
    );
    project.write(
        "c/candidates/zzz.yaml",
        windows("repo: me/demo\ncandidates:\n- {pr: 5, decision: defer, reason: borderline}"),
    );
    let mut client = project.serve();

    let page = client.text("get_page", json!({"id": "pr-demo-5"}));
    for part in [
        "# Five",
        "Ledger: defer (borderline)",
        "- source-snapshot/src/k.cu (",
        "\nFixes the wombat.",
        "pull/5, commit 1649e236",
    ] {
        assert!(page.contains(part), "{part}\n{page}");
    }
    assert_eq!(
        client.json("query", json!({"query": "wombat", "has_code": true}))["hits"][0]["id"],
        "pr-demo-5"
    );
    assert_eq!(
        client.json("get_page", json!({"id": "pr-demo-5", "file": "k.cu"}))["body"],
        "int k;\n"
    );
    let (mut read, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let arguments = json!({"id": "pr-demo-5", "file": "diff", "offset": offset});
        assert!(!client.text("get_page", arguments.clone()).contains("[Cut"));
        let mut reply = client.json("get_page", arguments);
        read += reply["body"].as_str().unwrap();
        offset = reply["next_offset"].take();
    }
    assert_eq!(read, diff);
    client.refuses(
        "get_page",
        json!({"id": "pr-demo-5", "file": "link"}),
        "unknown file",
    );
    client.refuses(
        "get_page",
        json!({"id": "pr-demo-5", "file": "../../../../../secret"}),
        "outside the bundle",
    );
}

#[test]
fn a_running_server_sees_each_change_and_the_corpus_is_never_written() {
    let project = Project::new().mounting("c");
    let file = project.page("c/wiki/a.md", "a", "", "wombat");
    let mut client = project.serve();
    let mut found =
        |word: &str| column(&client.json("query", json!({"query": word}))["hits"], "id");
    assert_eq!(found("wombat"), ["a"]);
    let modified = file.metadata().unwrap().modified().unwrap();
    project.page("c/wiki/a.md", "a", "", "quokka");
    std::fs::File::open(&file)
        .unwrap()
        .set_modified(modified)
        .unwrap();
    assert_eq!((found("wombat").len(), found("quokka").len()), (0, 1));
    project.page("c/sources/new/b.md", "b", "", "quokka");
    std::fs::remove_file(&file).unwrap();
    assert_eq!(found("quokka"), ["b"]);
    project.write(
        "c/data/aliases.yaml",
        "quokka: [short-tailed wallaby]\nempty:",
    );
    assert_eq!(found("short-tailed wallaby")[0], "b");
    assert_eq!(
        glob::glob(&format!("{}/**/*.*", project.path("c").display()))
            .unwrap()
            .count(),
        2
    );
}

#[test]
fn the_index_persists_and_is_rebuilt_when_damaged() {
    let project = Project::new().mounting("c");
    for number in 0..1100 {
        project.page(
            &format!("c/wiki/{number}.md"),
            &format!("p{number}"),
            "",
            "wombat",
        );
    }
    let total = || project.cli_json(&["query", "wombat"])["total"].take();
    // Servers that start together each give the whole answer.
    std::thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(|| assert_eq!(total(), 1100))))
    });
    let files = || {
        let pattern = project.path("../home/cache/index/*/*");
        let files = glob::glob(pattern.to_str().unwrap()).unwrap().flatten();
        let states = files.map(|file| (file.metadata().unwrap(), file));
        Vec::from_iter(states.map(|(state, file)| (file, state.len(), state.modified().unwrap())))
    };
    let before = files();
    assert_eq!((total(), files()), (json!(1100), before.clone()));

    // An edit adds a little to the index, and leaves the bulk of it as it was.
    project.page("c/wiki/0.md", "p0", "", "other");
    assert_eq!(total(), 1099);
    let written = files().into_iter().filter(|file| !before.contains(file));
    assert!(written.map(|(_, bytes, _)| bytes).sum::<u64>() < 16_000);

    for is_cut_short in [false, true] {
        for (file, ..) in files().into_iter().filter(|(_, bytes, _)| *bytes > 16_000) {
            let mut bytes = std::fs::read(&file).unwrap();
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
            bytes.truncate(if is_cut_short { middle } else { usize::MAX });
            std::fs::write(&file, bytes).unwrap();
            std::fs::write(file.with_file_name(".tmp-left-by-a-crash"), "").unwrap();
        }
        assert_eq!((total(), files().len()), (json!(1099), before.len()));
    }

    // An index of another format makes way, and a cache that cannot be written to is done without.
    for (file, ..) in files() {
        std::fs::rename(&file, file.with_file_name("0123456789abcdef01234567")).unwrap();
    }
    assert_eq!((total(), files().len()), (json!(1099), before.len()));
    std::fs::remove_dir_all(project.path("../home/cache/index")).unwrap();
    project.write("../home/cache/index", "");
    assert_eq!(total(), 1099);
}

#[test]
fn an_index_that_has_seen_edits_answers_like_a_new_one() {
    let project = Project::new().mounting("c");
    let ask = |words| project.cli_json(&["query", words, "--corpus=c"]);
    project.page("c/wiki/kept.md", "kept", "", "wombat");
    // Enough edits for tantivy to merge its segments.
    for round in 0..10 {
        let body = format!("wombat {}", "numbat ".repeat(round * 50));
        project.page("c/wiki/a.md", "a", "tags: [quokka]", &body);
        project.page(&format!("c/wiki/{round}.md"), &format!("p{round}"), "", "x");
        assert_eq!(ask("wombat")["total"], 2);
    }
    project.page("c/wiki/a.md", "a", "", "wombat");
    let answers = || ["wombat", "wombat nubmat"].map(ask);
    let edited = answers();
    project
        .serve()
        .refuses("query", json!({"tag": "quokka"}), "unknown tag");
    std::fs::remove_dir_all(project.path("../home/cache/index")).unwrap();
    assert_eq!(edited, answers());
}

#[test]
fn the_scripts_flags_keep_their_meanings() {
    let project = Project::new().mounting("c");
    project.page(
        "c/wiki/kernels/k.md",
        "k",
        "tags: [wombat]\ntechniques: [quokka]\nsources: [d]",
        "# K\n\nBody of k.",
    );
    project.write("c/artifacts/kernels/k/full/k.cu", "int code;");
    project.page(
        "c/sources/docs/d.md",
        "d",
        "tags: [wombat]",
        "Opening of d.",
    );
    for flags in [
        &["--has-code"][..],
        &["--technique", "quokka", "--verbose"],
        &["--synthesis", "--no-cache"],
        &["--type", "wiki-kernel"],
    ] {
        assert_eq!(
            ids(&project, &[&["--tag", "wombat"], flags].concat()),
            ["k"],
            "{flags:?}"
        );
    }
    assert_eq!(
        project.cli_text(&["query", "wombat", "--paths-only", "--limit", "5"]),
        "wiki/kernels/k.md\nsources/docs/d.md\n"
    );
    assert_eq!(
        project.cli_text(&["get_page", "wiki/kernels/k.md", "--body-only"]),
        "# K\n\nBody of k.\n"
    );
    assert!(
        project
            .cli_text(&["get_page", "k", "--frontmatter-only"])
            .starts_with("id: \"k\"\ntags:")
    );
    let whole = project.cli_text(&["get_page", "k", "--follow-sources", "--include-code"]);
    assert!(
        whole.contains("Opening of d.") && whole.contains("int code;"),
        "{whole}"
    );

    let mut command = Project::new().command();
    command
        .current_dir(project.path(""))
        .env("WARPSMITH_HOME", project.path("../home"));
    assert!(
        command
            .env("KERNEL_KNOWLEDGE_ROOT", "c")
            .args(["get_page", "d"])
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn a_corpus_adds_repositories_but_cannot_open_what_the_operator_has_not_allowed() {
    let project = Project::new().mounting("c");
    project.page("c/wiki/a.md", "a", "", "");
    project.write("c/vendored/k.cu", "wombat");
    let outside = project.write("../outside/k.cu", "wombat");
    let entry = |id: &str, url: &str| json!({"id": id, "url": url});
    let frameworks = [
        entry("inner", "vendored"),
        entry("outer", outside.parent().unwrap().to_str().unwrap()),
        entry("cutlass", "vendored"),
    ];
    project.write(
        "c/index.json",
        json!({"frameworks": frameworks}).to_string(),
    );
    let mut client = project.serve();
    assert_eq!(
        client.json(
            "grep_upstream",
            json!({"repo": "inner", "pattern": "wombat"})
        )["total"],
        1
    );
    client.refuses(
        "grep_upstream",
        json!({"repo": "outer", "pattern": "wombat"}),
        "pass --upstream-index",
    );
    assert_eq!(
        client.json("list_upstream", json!({}))["repos"]
            .to_string()
            .matches("vendored")
            .count(),
        1
    );
}
