//! How well questions find their pages.

use serde_json::json;

use crate::support::{Project, column, questions};

/// Each file of questions, and the least MRR@10 that it may score.
const SETS: &[(&str, f64)] = &[
    ("tests/data/questions.tsv", 0.9),
    ("tests/data/questions-held-out.tsv", 0.88),
];

#[test]
fn an_engineers_questions_find_the_bundled_pages() {
    let project = Project::new();
    for &(file, floor) in SETS {
        let scored = questions::ask(&mut project.serve(), file.as_ref(), None);
        println!("{file}: {scored}");
        assert!(scored.questions >= 60 && scored.mrr >= floor);
        assert!(scored.off_topic_answered * 4 <= scored.off_topic);
    }
}

#[test]
fn a_question_about_a_limit_reaches_the_hardware_and_points_to_its_specs() {
    let project = Project::new();
    let mut client = project.serve();
    let mut ask = |query| client.json("query", json!({"query": query}));
    for query in [
        "How much shared memory can one block have?",
        "register limit for a thread",
        "max threads in a block",
        "L2 cache size",
    ] {
        let reply = ask(query);
        assert_eq!(reply["hits"][0]["type"], "hardware", "{query}");
        assert!(
            reply["hint"].to_string().contains("hardware_specs"),
            "{query}"
        );
    }
    for query in [
        "how many threads should a block have",
        "row max with warp shuffles",
    ] {
        let reply = ask(query);
        assert!(
            reply["hint"].is_null() && reply["hits"][0]["type"] != "hardware",
            "{query}"
        );
    }
}

#[test]
fn corrections_are_told_and_an_off_topic_question_gets_a_hint() {
    let project = Project::new();
    let mut client = project.serve();
    let request = json!({"query": "bank confilcts in __shfl_xor_snyc"});
    let corrections = client.json("query", request.clone())["corrections"].take();
    assert_eq!(column(&corrections, "to"), ["conflicts", "__shfl_xor_sync"]);
    assert!(
        client
            .text("query", request)
            .contains("`conflicts` for `confilcts`")
    );
    for query in [
        "sourdough bread recipe",
        "cheapest mortgage rates at a high street bank",
    ] {
        let reply = client.json("query", json!({"query": query}));
        assert!(reply["total"] == 0 && reply["hint"].is_string(), "{reply}");
    }
}

#[test]
fn aliases_find_a_page_and_an_article_outranks_pull_requests_unless_one_is_meant() {
    let project = Project::new().mounting("c");
    project.page(
        "c/wiki/a.md",
        "article",
        "title: The wombat scheduler\narchitectures: [sm90a]",
        "It runs on Hopper.",
    );
    project.page(
        "c/wiki/b.md",
        "other",
        "title: The wombat scheduler\narchitectures: [sm100]",
        "It runs on Blackwell.",
    );
    project.pull_request("c", "me/demo", 71, "Wombat scheduler", "");
    project.pull_request(
        "c",
        "me/demo",
        72,
        "Fix a wombat scheduler hang with empty quokkas",
        "",
    );
    let mut client = project.serve();
    for (query, first) in [
        ("wombat H100", "article"),
        ("wombat sm_90a", "article"),
        ("wombat sm90", "article"),
        ("wombat B200", "other"),
        ("what is the wombat scheduler on hopper", "article"),
        ("PR for the wombat scheduler", "pr-demo-71"),
        ("scheduler hang with empty quokkas", "pr-demo-72"),
        ("demo #72", "pr-demo-72"),
    ] {
        assert_eq!(
            client.json("query", json!({"query": query, "corpus": "c"}))["hits"][0]["id"],
            first,
            "{query}"
        );
    }
    let filtered = client.json("query", json!({"architecture": "H100", "corpus": "c"}));
    assert_eq!(column(&filtered["hits"], "id"), ["article"]);
}
