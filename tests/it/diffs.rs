use serde_json::json;

use crate::support::{Project, adding, column};

fn with_diffs() -> Project {
    let project = Project::new().mounting("c");
    let both = adding("a.cu", &["tma_load(x);"; 8])
        + &adding("b c.cu", &["-- not a header", "MBARRIER.init"]);
    project.pull_request("c", "me/one", 1, "Tidy", &both.replace('\n', "\r\n"));
    project.pull_request(
        "c",
        "me/one",
        2,
        "Use tma_load",
        &adding("a.cu", &["tma_load(y);"]),
    );
    project.pull_request(
        "c",
        "me/two",
        3,
        "Other",
        &adding("a.cu", &[&format!("{} tma_load(z)", "é".repeat(9000))]),
    );
    project.pull_request("c", "me/two", 4, "Unrelated", &adding("a.cu", &["a.*b"]));
    project
}

#[test]
fn all_terms_or_any_are_ranked_by_pull_request_and_paged() {
    let project = with_diffs();
    let mut client = project.serve();
    let all = client.json(
        "search_pr_diffs",
        json!({"terms": ["TMA_LOAD(", "mbarrier"]}),
    );
    let hit = &all["hits"][0];
    assert_eq!(
        json!([all["total"], hit["id"], hit["matching_lines"]]),
        json!([1, "pr-one-1", 9])
    );
    assert_eq!(column(&hit["matches"], "file"), ["a.cu", "b c.cu", "a.cu"]);
    let second = &hit["matches"][1];
    assert_eq!(
        json!([second["hunk"], second["line"], second["text"]]),
        json!(["@@ -1,0 +1,2 @@ void f()", 18, "+MBARRIER.init"])
    );
    let read = client.json(
        "get_page",
        json!({"id": hit["id"], "file": "diff", "offset": second["offset"]}),
    );
    assert!(read["body"].as_str().unwrap().starts_with("@@ -1,0 +1,2"));

    for (arguments, total, expected) in [
        (
            json!({"terms": ["tma_load", "mbarrier"], "any": true}),
            3,
            &["pr-one-1", "pr-one-2", "pr-two-3"][..],
        ),
        (json!({"terms": ["tma_load"], "limit": 1}), 3, &["pr-one-2"]),
        (
            json!({"terms": ["tma_load"], "offset": 1}),
            3,
            &["pr-one-1", "pr-two-3"],
        ),
        (
            json!({"terms": ["tma_load"], "repo": "two"}),
            1,
            &["pr-two-3"],
        ),
        (json!({"terms": [".*"]}), 1, &["pr-two-4"]),
    ] {
        let reply = client.json("search_pr_diffs", arguments.clone());
        assert_eq!(reply["total"], total, "{arguments}");
        assert_eq!(column(&reply["hits"], "id"), expected, "{arguments}");
    }
    assert!(
        client
            .text("search_pr_diffs", json!({"terms": ["load(z)"]}))
            .contains("é tma_load(z)")
    );
    client.refuses(
        "search_pr_diffs",
        json!({"terms": [" "]}),
        "from 1 to 32 terms",
    );
}

#[test]
fn on_the_command_line_the_limit_is_on_lines() {
    let reply = with_diffs().cli_json(&[
        "search-pr-diffs",
        "tma_load",
        "mbarrier",
        "--any",
        "--limit",
        "2",
    ]);
    assert_eq!(
        (
            reply["total"].as_u64(),
            reply["hits"].to_string().matches("\"hunk\"").count()
        ),
        (Some(3), 2)
    );
}

#[test]
fn a_diff_outside_the_corpus_is_not_searched() {
    let project = with_diffs();
    let diff = project.path("c/evidence/pull-bundles/two/gh-4/review.diff");
    std::fs::remove_file(&diff).unwrap();
    std::os::unix::fs::symlink(project.write("secret", "hidden"), diff).unwrap();
    let reply = project.cli_json(&["search-pr-diffs", "hidden"]);
    assert_eq!(json!([reply["total"], reply["searched"]]), json!([0, 3]));
}

#[test]
fn with_no_diffs_it_gives_the_command_that_brings_some() {
    let said = Project::new()
        .serve()
        .text("search_pr_diffs", json!({"terms": ["tma"]}));
    assert!(said.contains("warpsmith corpus add pilot BBuf/kernel-pilot"));
}

#[test]
fn a_bundle_that_no_page_names_is_found_when_it_arrives() {
    let project = Project::new().mounting("c");
    project.page(
        "c/sources/prs/r/PR-1.md",
        "pr-r-1",
        "title: '[ROCm] Fix it'\narchitectures: [sm100]",
        "",
    );
    let mut client = project.serve();
    let request = json!({"terms": ["wombat"], "architecture": "gfx942"});
    assert!(
        client
            .text("search_pr_diffs", request.clone())
            .contains("corpus add pilot")
    );
    project.write(
        "c/evidence/pull-bundles/r/gh-1/review.diff",
        adding(r"\303\274 k.cu", &["wombat", &"`".repeat(6000)]),
    );
    let hit = client.json("search_pr_diffs", request)["hits"][0].take();
    assert_eq!(
        json!([hit["use"], hit["matches"][0]["file"]]),
        json!(["evidence", "ü k.cu"])
    );
    assert!(
        !client
            .text("get_page", json!({"id": "pr-r-1", "file": "diff"}))
            .contains("[Cut")
    );
}
