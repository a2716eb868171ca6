//! The pages and sections that replies send their reader to.

use regex::Regex;
use serde_json::json;
use walkdir::WalkDir;

use crate::support::{Project, need};

fn sources() -> String {
    let files = WalkDir::new("src").into_iter().map(Result::unwrap);
    let rust = files.filter(|file| file.path().extension().is_some_and(|own| own == "rs"));
    rust.map(|file| std::fs::read_to_string(file.path()).unwrap())
        .collect()
}

#[test]
fn every_section_that_a_verdict_or_another_reply_names_exists() {
    let sources = sources();
    let pairs = |pattern: &str| -> Vec<[&str; 2]> {
        let pattern = Regex::new(pattern).unwrap();
        pattern
            .captures_iter(&sources)
            .map(|found| found.extract().1)
            .collect()
    };
    let guides = pairs(r#"Guide::new\(\s*"([^"]+)",\s*"([^"]+)",?\s*\)"#);
    assert_eq!(
        guides.len(),
        sources.matches("Guide::new").count(),
        "a guide must be made of two literals"
    );
    let in_words = pairs(r#"get_page ([\w-]+), section \\"([^"{]+)\\""#);
    assert!(guides.len() > 20 && !in_words.is_empty());

    let project = Project::new();
    let mut client = project.serve();
    for [page, section] in guides.into_iter().chain(in_words) {
        let reply = client.json("get_page", json!({"id": page, "section": section}));
        assert_eq!([&reply["id"], &reply["section"]], [page, section]);
    }
}

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn a_kernel_that_is_right_only_once_is_sent_to_the_section_on_state() {
    need(&["nvcc", "python"]);
    let project = Project::new().with_cpu_card();
    let reference =
        "import torch\ndef run(x): return 2 * x\ndef get_inputs(): return [torch.randn(50)]";
    let source = "kept = {}\ndef run(x): return kept.setdefault(x.shape, 2 * x).clone()";
    let reply = project.serve().text(
        "evaluate_kernel",
        json!({"reference": reference, "source": source}),
    );
    let next = "Next: get_page reasoning-stream-faults, section \"State kept between calls\"";
    assert!(
        reply.starts_with("incorrect") && reply.trim_end().ends_with(next),
        "{reply}"
    );
}
