use serde_json::Value;

use crate::support::{Project, column, run, windows};

#[test]
fn the_tool_reference_is_current() {
    let generated = run(Project::new().command().arg("tool-reference"));
    let saved = std::fs::read_to_string("docs/tools.md").unwrap();
    assert!(
        generated == saved,
        "run: cargo run -- tool-reference > docs/tools.md"
    );
}

#[test]
fn arguments_may_be_bare_or_flagged() {
    let project = Project::new().without_gpu();
    let route = |arguments: &[&str]| run(project.command().arg("routing-decision").args(arguments));
    let bare = route(&["sum", "elements=2^20", "deterministic=true"]);
    assert!(bare.starts_with("decision: **two-pass**"));
    let facts = r#"{"elements": 1048576, "deterministic": true}"#;
    assert_eq!(route(&["--operator", "sum", "--facts", facts]), bare);
}

#[test]
fn a_suggested_call_works_as_it_is_typed() {
    let project = Project::new().without_gpu();
    let said = |line: &str| run(project.command().args(shlex::split(line).unwrap()));
    for (typed, flagged) in [
        (
            "list_kernels problem=softmax_bf16 language=triton",
            "list-kernels --problem softmax_bf16 --language triton",
        ),
        ("query symptom=hang", "query --symptom hang"),
        (
            "query bank limit=2 conflicts corpus=warpsmith compact=true",
            "query bank conflicts -n 2 --corpus warpsmith --compact",
        ),
        (
            "get_page reasoning-benchmarking section='The cache' format=json",
            "get-page reasoning-benchmarking --section 'The cache' --json",
        ),
        (
            "occupancy device=h100 threads=256 shared-bytes=48k",
            "occupancy --device h100 --threads 256 --shared-bytes 48k",
        ),
        (
            "routing_decision elements=4096 operator=sum instances=8192",
            "routing-decision sum --facts elements=4096,instances=8192",
        ),
        // These are text to search for.
        ("query -- limit=2", "query --query limit=2"),
        ("query 'limit=2 warps'", "query --query 'limit=2 warps'"),
        (
            "search_pr_diffs offset=0",
            "search-pr-diffs --terms offset=0",
        ),
    ] {
        assert_eq!(said(typed), said(flagged), "{typed}");
    }
    for (typed, expected) in [
        ("history run_id=run-1", "run-1"),
        ("profile_kernel run_id=run-1 mode=sas", "unknown mode"),
        ("export_kernel run_ids=run-7,run-8 output=out", "`run-7`"),
        ("occupancy thread=256", "threads"),
        ("query warp limit=2 --limit 3", "`limit` is given twice"),
        (
            "list_kernels problem=Linear-6f550d39",
            "unknown problem Linear-6f550d39: profile_model",
        ),
    ] {
        let output = project.cli(&Vec::from_iter(typed.split(' ')));
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(2) && message.contains(expected),
            "{typed}: {message}"
        );
    }
    assert!(said("evaluate-model --help").contains("The same as --run-ids"));
}

#[test]
fn a_long_page_is_read_to_its_end_by_the_calls_that_it_suggests() {
    let project = Project::new().mounting("c");
    let body = format!(
        "## It's long\n\n{}The end.\n",
        "A line of text.\n".repeat(900)
    );
    project.page("c/wiki/a.md", "long", "title: Long", &body);
    let first = project.cli_text(&["get-page", "long", "--section", "It's long"]);
    let (_, call) = first.rsplit_once("Next: ").unwrap();
    let second = run(project.command().args(shlex::split(call).unwrap()));
    assert!(!first.contains("The end.") && second.contains("The end."));
}

#[test]
fn the_exit_code_says_what_went_wrong() {
    let project = Project::new().without_gpu();
    let unknown = project.cli(&["get-page", "skill-ilpp"]);
    assert_eq!((unknown.status.code(), unknown.stdout.len()), (Some(2), 0));
    assert!(String::from_utf8_lossy(&unknown.stderr).contains("skill-ilp,"));
    let no_gpu = project.cli(&["--json", "run-kernel", "ada_gemm"]);
    assert_eq!(no_gpu.status.code(), Some(3));
    let reply: Value = serde_json::from_slice(&no_gpu.stdout).unwrap();
    assert!(
        reply["error"]["message"]
            .as_str()
            .unwrap()
            .contains("no NVIDIA GPU")
    );
}

#[test]
fn settings_add_up_from_the_file_and_both_sides_of_the_subcommand() {
    let project = Project::new();
    for name in ["a", "b", "c"] {
        project.write(
            &format!("{name}/wiki/p.md"),
            format!("---\nid: {name}\n---\nzebra\n"),
        );
    }
    project.write(
        "../home/config.toml",
        windows("[corpus]\na = \"../work/a\"\n"),
    );
    let hits = |filter: &[&str]| {
        let arguments = [
            "--corpus", "b=b", "query", "zebra", "--corpus", "c=c", "--json",
        ];
        let reply = run(project.command().args(arguments).args(filter));
        column(
            &serde_json::from_str::<Value>(&reply).unwrap()["hits"],
            "id",
        )
    };
    assert_eq!(hits(&[]), ["a", "b", "c"]);
    assert_eq!(hits(&["--corpus", "b"]), ["b"]);
}

#[test]
fn a_broken_config_is_placed_by_file_and_line() {
    let project = Project::new().limits("run_s = 5\nrun_z = 1\n");
    let message = String::from_utf8(project.cli(&["doctor"]).stderr).unwrap();
    assert!(
        ["config.toml", "line 3", "run_z"]
            .iter()
            .all(|part| message.contains(part)),
        "{message}"
    );
}

#[test]
fn doctor_says_how_to_get_what_is_missing() {
    let project = Project::new().without_gpu().flag("nvcc", "absent/nvcc");
    let report = run(project.command().arg("doctor"));
    let line = |name: &str| {
        report
            .lines()
            .find(|line| line[8..].starts_with(name))
            .unwrap()
    };
    assert!(line("pages").starts_with("ok"));
    assert!(line("nvcc").starts_with("missing") && line("nvcc").contains("pip install"));
    assert!(line("gpu").starts_with("missing") && line("gpu").contains("nvidia-smi"));
}
