//! `warpsmith validate` on a copy of the bundled corpus with a fault of each kind, and on others.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, adding, need, run, windows};

const PAGE: &str = "wiki/skills/skill-ilp.md";
const TREE: &str = "routing/reduction.yaml";

/// A file, a text in it, what replaces that, and the start of what validation must then say.
type Fault = (&'static str, &'static str, &'static str, &'static str);

#[rustfmt::skip]
const FAULTS: &[Fault] = &[
    (PAGE, "\nconfidence:", "\nconfidense:", "schema: confidense: unknown field"),
    (PAGE, "\ntitle:", "\ntitle: a: b\nx:", "schema: "),
    (PAGE, "id: skill-ilp", "id: skill-coalescing", "id: duplicate id skill-coalescing"),
    (PAGE, "confidence: verified", "confidence: certain", "vocabulary: `certain`"),
    (PAGE, "tags: [", "tags: [ilpp, ", "vocabulary: `ilpp`"),
    (PAGE, "related: [", "related: [skill-gone, ", "link: related: there is no page skill-gone"),
    (PAGE, "## Pitfalls\n", "## Pitfalls\n[x](../skills/skill-gone.md)\n", "link: ../skills/skill-gone.md leads to no page"),
    (PAGE, "## Pitfalls\n", "## Pitfalls\n[x](skill-coalescing.md#pitfall)\n", "anchor: skill-coalescing has no heading #pitfall"),
    (PAGE, "## Pitfalls\n", "## Pitfalls\n\nIt gains 3.97x.\n\n", "figure: 3.97x names no probe"),
    (PAGE, "## Pitfalls\n", "## Pitfalls\n9.9<!--=ilp.low_acc4_x-->x\n", "stale: the figure 9.9 should be 3."),
    (PAGE, "## Pitfalls\n", "## Pitfalls\n9.9<!--=ilp.absent_x-->x\n", "figure: `ilp.absent_x` is in no probe"),
    (PAGE, "## Pitfalls\n", "## Pitfalls\n50<!--=hw.h200-sxm.l2_bytes/1048576--> MiB\n", "stale: the figure 50 should be 60"),
    (PAGE, "x |", "7x |", "stale: the block `probe ilp"),
    ("data/measurements/h100-sxm.json", "\"ilp\": {", "\"other\": {", "stale: the block `probe ilp"),
    ("wiki/skills/skill-mbarrier-pipeline.md", "ring.cuh\n", "ring.cuh\nint invented;\n", "excerpt: "),
    (TREE, "{above: 15, at_most: 1024}", "{above: 16, at_most: 1024}", "tree: node row-length has a gap: no branch holds for elements=16"),
    (TREE, "{above: 15, at_most: 1024}", "{above: 14, at_most: 1024}", "tree: node row-length has an overlap: branches 1 and 2"),
    (TREE, "next: operation", "next: count", "tree: node fusion makes a cycle"),
    (TREE, "next: packed-rows", "next: nowhere", "tree: node short-rows leads to nowhere"),
    (TREE, "id: skill-ilp", "id: skill-gone", "tree: there is no page skill-gone"),
    (TREE, "{name: reduce_sum_grid}", "{name: reduce_gone}", "tree: there is no lane reduce_gone"),
    (TREE, "{op: sum, fused: false}", "{op: sun, fused: false}", "tree: node few-rows tests op against \"sun\""),
    (TREE, "above: 63", "above: 31", "stale: the block `tree reduction`"),
];

fn with_copy() -> Project {
    let project = Project::new();
    run(Command::new("cp")
        .args(["-r", "knowledge"])
        .arg(project.path("")));
    project
}

/// Plants the fault, and returns the exit code and what was printed.
fn validate_with(
    project: &Project,
    (file, old, new, _): Fault,
    flags: &[&str],
) -> (Option<i32>, String) {
    let file = format!("knowledge/{file}");
    let text = std::fs::read_to_string(project.path(&file)).unwrap();
    assert!(text.contains(old), "{file} has no {old:?}");
    project.write(&file, text.replacen(old, new, 1));
    let output = project.cli(&[&["validate", "knowledge"], flags].concat());
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn the_bundled_corpus_is_sound() {
    let report = Project::new().cli_json(&["validate", "--no-compile"]);
    assert_eq!(report["errors"], json!([]));
    assert!(report["figures"].as_u64() > Some(100) && report["trees"] == 9);
}

#[test]
fn each_planted_fault_is_named() {
    std::thread::scope(|scope| {
        for share in FAULTS.chunks(FAULTS.len().div_ceil(2)) {
            scope.spawn(move || {
                for fault in share {
                    let (code, said) = validate_with(&with_copy(), *fault, &["--no-compile"]);
                    assert!(
                        code == Some(1) && said.contains(fault.3),
                        "{fault:?}\n{said}"
                    );
                }
            });
        }
    });
}

#[test]
fn every_wrong_key_of_a_page_is_named_at_once() {
    let project = with_copy();
    let page = "---\nid: mine\ntitle: Mine\ntags: 3\ncolour: red\n---\n# Mine\n";
    project.write("knowledge/wiki/mine.md", page);
    let output = project.cli(&["validate", ".", "--no-compile"]);
    let said = String::from_utf8(output.stdout).unwrap();
    for fault in [
        "lacks `type`, `summary`, `vendor`, `architectures`, `languages`, `confidence`, `evidence_level`, `references`",
        "tags: invalid type",
        "colour: unknown field",
    ] {
        assert!(said.contains(fault), "{said}");
    }
}

#[test]
fn fix_rewrites_a_stale_figure_however_the_page_was_saved() {
    let project = with_copy();
    let file = format!("knowledge/{PAGE}");
    let text = std::fs::read_to_string(&file).unwrap() + "\n1<!--=hw.h100-sxm.sms--> SMs\n";
    project.write(&file, windows(&text));
    assert!(
        project
            .cli_text(&["validate", ".", "--no-compile", "--fix"])
            .contains("rewrote wiki/skills/skill-ilp.md")
    );
    assert_eq!(
        std::fs::read_to_string(project.path(&file)).unwrap(),
        text.replace("\n1<!--", "\n132<!--")
    );
}

#[test]
#[ignore = "needs nvcc and PyTorch"]
fn every_example_compiles_and_a_broken_one_is_placed() {
    need(&["nvcc", "python"]);
    let project = with_copy();
    let report = project.cli_json(&["validate"]);
    assert_eq!(report["errors"], json!([]));
    assert_eq!(report["not_checked"], json!([]));
    assert!(report["examples"].as_u64() > Some(40));

    // One page is enough from here on, and saves a second run of the others' examples.
    let kernel = "import torch, triton, triton.language as tl\n@triton.jit\n\
        def fill(x, N: tl.constexpr): tl.store(x + tl.arange(0, N), 1.0)\nx = torch.zeros(8, device='cuda')\n";
    let operator = "import torch\n@torch.library.custom_op('a::b', mutates_args=())\n\
        def b(x: torch.Tensor) -> torch.Tensor: return x + 1\n";
    // A fence's label, its code, the faulty line of that, and what must be said.
    #[rustfmt::skip]
    let broken = [
        ("cuda", "int broken = undeclared;".to_owned(), 0, "it does not compile"),
        ("python", format!("{kernel}fill[(1,)](x, 6)"), 5, "it fails with ValueError: arange's range must be a power of 2"),
        ("python", format!("{kernel}fill[(1,)](x, 4)\nassert x.sum() == 4\nassert x.all()"), 7, "it fails with AssertionError"),
        ("triton", kernel.to_owned(), 2, "fill is never compiled"),
        ("py", format!("{operator}torch.compile(b, fullgraph=True)(torch.ones(1))"), 4, "it fails with TorchRuntimeError"),
        ("python", "import os\nos._exit(3)".to_owned(), 0, "Python exited with code 3"),
    ];
    let (mut page, mut faults) = ("---\nid: a\ntitle: A\n---\n".to_owned(), Vec::new());
    for (label, code, line, why) in broken {
        let line = page.lines().count() + 1 + line;
        faults.push(format!("wiki/a.md:{line}: example: {why}"));
        page += &format!("```{label}\n{code}\n```\n");
    }
    std::fs::remove_dir_all(project.path("knowledge/wiki")).unwrap();
    project.write("knowledge/wiki/a.md", page);
    let output = project.cli(&["validate", "knowledge"]);
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    for fault in faults {
        assert!(said.contains(&fault), "{fault}\n{said}");
    }
}

#[test]
fn another_familys_corpus_is_held_to_its_own_rules() {
    let project = Project::new();
    project.page(
        "c/wiki/a.md",
        "a",
        "sources: [pr-demo-1]\nunheard_of: 1",
        "[diff](../evidence/pull-bundles/demo/gh-1/review.diff)\n```cuda\n...\n```\n```python\nundefined\n```",
    );
    project.pull_request("c", "me/demo", 1, "One", &adding("k.cu", &["x"]));
    project.write(
        "c/candidates/demo.yaml",
        "repo: me/demo\nincluded: 1\nprs:\n- {number: 1, decision: include}",
    );
    assert!(
        project
            .cli_text(&["validate", "c"])
            .ends_with("ok: 2 pages, 1 bundle, 1 ledger\n")
    );
    // Its Python is never taken for an example, which would be run.
    let left_out = project.cli_text(&["validate", "c", "--no-compile"]);
    assert!(left_out.contains("not checked: 1 examples"), "{left_out}");

    project.page(
        "c/wiki/b.md",
        "a",
        "related: [gone]\nartifact_dir: artifacts/gone",
        "",
    );
    project.write("c/wiki/c.md", "no front matter");
    project.write(
        "c/candidates/demo.yaml",
        "included: 2\nprs:\n- {number: 1, decision: maybe}",
    );
    project.write("c/data/aliases.yaml", "[a]");
    project.write("c/index.json", "{");
    std::fs::remove_file(project.path("c/evidence/pull-bundles/demo/gh-1/review.diff")).unwrap();
    let said = String::from_utf8(project.cli(&["validate", "c"]).stdout).unwrap();
    for fault in [
        "b.md: id: duplicate",
        "c.md: schema: no front matter",
        "there is no page gone",
        "there is no bundle artifacts/gone",
        "has no review.diff",
        "must have the decision",
        "included is 2",
        "aliases.yaml: schema",
        "index.json: schema",
        "a.md:6: link",
    ] {
        assert!(said.contains(fault), "{fault}\n{said}");
    }
}

#[test]
fn a_probe_that_one_card_has_recorded_gives_that_cards_figures() {
    let project = with_copy();
    let record = |card: &str| format!("knowledge/data/measurements/{card}-sxm.json");
    let mut h200: Value = serde_json::from_slice(&std::fs::read(record("h200")).unwrap()).unwrap();
    h200["probes"]["lone"] = json!({
        "command": "lone", "toolkit": "PyTorch 9", "figures": {"a_ms": {"label": "A", "value": 12.5}},
    });
    project.write(&record("h200"), h200.to_string());
    let (file, block) = (
        format!("knowledge/{PAGE}"),
        "<!-- generated: probe lone -->\n",
    );
    let text = std::fs::read_to_string(&file).unwrap();
    project.write(
        &file,
        format!("{text}\n{block}{block}\n0.0<!--=lone.a_ms--> ms\n"),
    );
    project.cli_text(&["validate", ".", "--no-compile", "--fix"]);
    let fixed = std::fs::read_to_string(project.path(&file)).unwrap();
    for part in [
        "| Figure | H200 SXM |\n|---|---|\n| A | 12.5 ms |\n",
        "`lone`, with PyTorch 9 and a driver for CUDA",
        "\n12.5<!--=lone.a_ms--> ms",
    ] {
        assert!(fixed.contains(part), "{part}\n{fixed}");
    }
    let other_card = (PAGE, "=lone.a_ms-->", "=lone.a_ms@h100-->", "");
    let (_, said) = validate_with(&project, other_card, &["--no-compile"]);
    assert!(said.contains("`lone.a_ms@h100` is in no probe"), "{said}");

    // But every probe must be in some record.
    let lanes = json!({"kernels": [{"name": "probe_lone"}, {"name": "probe_new"}]});
    project.write("manifests/registry_kernels.json", lanes.to_string());
    let said = project
        .cli(&["validate", "knowledge", "--no-compile"])
        .stdout;
    let said = String::from_utf8(said).unwrap();
    assert!(
        said.contains("figure: probe_new was never recorded"),
        "{said}"
    );
    assert!(!said.contains("probe_lone was never"), "{said}");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_probe_in_python_runs_with_the_modules_beside_it_and_its_defines() {
    need(&["python"]);
    let project = Project::new().with_fake_gpu("NVIDIA A100-SXM4-80GB", 80, 108);
    project.write("p/common/shared.py", "FACTOR = 2\n");
    project.write(
        "p/mine.py",
        "from common.shared import FACTOR\nSIZE = 1\nprint(f'# a_ms: A\\na_ms={SIZE * FACTOR}')\n",
    );
    let lane =
        |name: &str| json!({"name": name, "source": "p/mine.py", "compile_cmd": "", "run_cmd": ""});
    let lanes = json!({"kernels": [lane("probe_mine"), lane("mine")]});
    let registry = project.write("registry.json", lanes.to_string());
    let project = project.flag("registry", registry);
    let mut client = project.serve();
    let table = client.text(
        "run_kernel",
        json!({"name": "probe_mine", "defines": ["SIZE=21"]}),
    );
    assert!(table.contains("| A | 42.0 ms |"), "{table}");
    let refusal = client.try_json("run_kernel", json!({"name": "mine"}));
    assert!(refusal.unwrap_err().contains("compile-only"));

    // The bundled ones lie outside the workspace. A card that only has a name takes them this far.
    let mut run = |name| client.json("run_kernel", json!({"name": name}));
    assert_eq!(run("probe_triton_tiles")["status"], "skipped");
    let output = run("probe_torch_calls")["output"].to_string();
    assert!(output.contains("get_device_properties"), "{output}");
}
