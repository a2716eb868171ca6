use serde_json::{Value, json};

use crate::support::{Client, Project, column, definition};

fn route(client: &mut Client, operator: &str, facts: Value) -> Value {
    client.json(
        "routing_decision",
        json!({"operator": operator, "facts": facts}),
    )
}

#[test]
fn elements_alone_give_the_classic_split() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    for operator in ["reduction", "Prefix-Sum"] {
        let asked = route(&mut client, operator, json!({}));
        assert_eq!(
            (&asked["status"], &asked["question"]["fact"]),
            (&json!("question"), &json!("elements"))
        );
        for (elements, scope) in [
            (1, "warp"),
            (32, "warp"),
            (33, "block"),
            (1024, "block"),
            (1025, "grid"),
        ] {
            let decision = route(&mut client, operator, json!({"elements": elements}));
            assert_eq!(decision["scope"], scope, "{operator} of {elements}");
        }
    }
}

#[test]
fn facts_choose_the_grid_strategy() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    for (operator, mut facts, strategy) in [
        ("sum", json!({}), "atomic-per-block"),
        ("sum", json!({"deterministic": true}), "two-pass"),
        (
            "sum",
            json!({"deterministic": true, "dtype": "i32"}),
            "atomic-per-block",
        ),
        ("sum", json!({"dtype": "torch.bfloat16"}), "two-pass"),
        ("sum", json!({"fused": "yes"}), "last-block"),
        ("argmax", json!({}), "two-pass"),
        ("cumsum", json!({}), "decoupled-look-back"),
        ("cumsum", json!({"deterministic": true}), "three-kernel"),
        (
            "scan",
            json!({"deterministic": true, "op": "max"}),
            "decoupled-look-back",
        ),
        ("scan", json!({"segmented": true}), "segmented-look-back"),
    ] {
        facts["elements"] = json!(1 << 24);
        let decision = route(&mut client, operator, facts.clone());
        assert_eq!(decision["strategy"], strategy, "{operator} {facts}");
        for skill in column(&decision["skills"], "id") {
            client.json("get_page", json!({"id": skill}));
        }
    }
}

#[test]
fn only_the_skills_that_apply_are_named() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    let mut skills = |facts| column(&route(&mut client, "reduction", facts)["skills"], "id");
    assert_eq!(
        skills(json!({"elements": 8})),
        ["skill-coalescing", "skill-warp-primitives"]
    );
    assert_eq!(
        skills(json!({"elements": 8, "op": "max"}))[2],
        "skill-branch-elimination"
    );
    let vectorized = "skill-vectorized-access".to_owned();
    assert!(skills(json!({"elements": 4096})).contains(&vectorized));
    assert!(!skills(json!({"elements": 4096, "aligned": false})).contains(&vectorized));
}

#[test]
fn the_device_sets_the_wave_and_rules_out_what_it_lacks() {
    let project = Project::new().with_fake_gpu("NVIDIA H200", 90, 132);
    let mut client = project.serve();
    let here = route(&mut client, "sum", json!({"elements": 64}));
    assert_eq!(
        (&here["device"], &here["scope"]),
        (&json!("NVIDIA H200 SXM"), &json!("block"))
    );
    assert_eq!(
        route(
            &mut client,
            "sum",
            json!({"elements": 64, "device": "mi300x"})
        )["scope"],
        "warp"
    );
    for (device, has_it) in [("a100", true), ("gfx928", false)] {
        let decision = route(
            &mut client,
            "sum",
            json!({"elements": 1e6, "fused": true, "device": device}),
        );
        assert_eq!(
            decision["skills"].to_string().contains("skill-async-copy"),
            has_it
        );
        assert_eq!(
            decision["caveats"].to_string().contains("skill-async-copy"),
            !has_it
        );
    }
}

#[test]
fn a_problems_axes_stand_for_its_facts() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    for (operator, shape) in [
        ("softmax", "rows=4096,n=1000"),
        ("sum", "rows=4096,n=1000"),
        ("cumsum", "rows=4096,n=1000"),
        ("silu_mul", "rows=4096,n=1000"),
        ("rope", "rows=4096,n=1024,dim=64"),
        ("topk", "rows=4096,n=1000,k=8"),
        ("transpose", "rows=4096,n=1000"),
        ("gemm", "m=4096,n=1024,k=512"),
        ("prefill", "batch=2,seq=1024,heads=8,kv_heads=2,dim=64"),
    ] {
        let decision = route(&mut client, operator, json!(shape));
        assert_eq!(decision["task"]["shape"], shape, "{operator}: {decision}");
    }
}

#[test]
fn a_wrong_fact_is_refused_and_an_unknown_one_is_reported() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    let ignored = route(
        &mut client,
        "sum",
        json!({"elements": 8, "determinstic": true}),
    );
    assert!(
        ignored["caveats"][0]
            .as_str()
            .unwrap()
            .contains("nearest first: deterministic")
    );
    for (operator, facts, expected) in [
        ("conv", json!({}), "gemm, normalization, reduction, scan"),
        ("fft", json!({}), "get_page reasoning-bottleneck-triage"),
        ("dequantize", json!({}), "get_page: topic-quantization"),
        ("sum", json!({"elements": 0}), "whole number from 1"),
        ("sum", json!({"op": "maxx"}), "nearest first: max"),
        ("sum", json!({"device": "h300"}), " h200,"),
    ] {
        client.refuses(
            "routing_decision",
            json!({"operator": operator, "facts": facts}),
            expected,
        );
    }
}

#[test]
fn the_number_of_rows_changes_the_lane() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    for (instances, elements, sum, scan) in [
        (1, 1 << 28, "reduce_sum_grid", "scan_lookback"),
        (8192, 4096, "reduce_sum_block", "scan_block"),
        (65536, 512, "reduce_sum_warp", "scan_warp"),
        (1 << 22, 8, "reduce_sum_subwarp", "scan_subwarp"),
    ] {
        let facts = json!({"instances": instances, "elements": elements});
        assert_eq!(
            ["sum", "cumsum"].map(|op| route(&mut client, op, facts.clone())["lane"].take()),
            [sum, scan]
        );
    }
}

#[test]
fn a_decision_names_a_lane_the_library_and_a_task() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    for (operator, facts, lane, shape) in [
        (
            "matmul",
            json!({"m": 4096, "n": 4096, "k": 4096, "dtype": "bf16"}),
            "hopper_wgmma_bf16",
            "m=4096,n=4096,k=4096",
        ),
        (
            "softmax",
            json!({"instances": 64, "elements": 50257}),
            "softmax_rows",
            "rows=64,n=50257",
        ),
    ] {
        let decision = route(&mut client, operator, facts);
        assert_eq!(
            json!([decision["lane"], decision["task"]["shape"]]),
            json!([lane, shape])
        );
        assert!(decision["library"].is_string() && decision["task"]["success"][0].is_string());
    }
    for (facts, skill) in [
        (json!({"symptom": "bank conflicts"}), "skill-bank-conflict"),
        (
            json!({"symptom": "slow", "dram_percent": "12.5%", "excess_sectors_percent": 87}),
            "skill-coalescing",
        ),
    ] {
        assert_eq!(
            route(&mut client, "triage", facts)["skills"][0]["id"],
            skill
        );
    }
}

#[test]
fn the_operators_of_a_language_model_get_their_lane_and_a_shape_in_its_problems_axes() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    let layer = json!({"n": 14336, "k": 4096, "layout": "nt"});
    let heads = json!({"batch": 4, "seq": 4096, "heads": 32, "kv_heads": 8});
    let rows = json!({"instances": 64, "elements": 128256});
    #[rustfmt::skip]
    let cases = [
        ("gemm", &layer, json!({"m": 1}), "hopper_wgmma_bf16_nt"),
        ("gemm", &layer, json!({"m": 200}), "hopper_wgmma_bf16_nt"),
        ("gemm", &layer, json!({"m": 4096}), "hopper_wgmma_minimal_bf16_nt"),
        ("gemm", &layer, json!({"m": 1, "dtype": "int4"}), "hopper_w4a16_nt"),
        ("gemm", &layer, json!({"m": 64, "dtype": "fp8", "block_scaled": true}), "hopper_wgmma_fp8_block_nt"),
        ("gemm", &layer, json!({"m": 8192, "groups": 8}), "hopper_grouped_bf16_nt"),
        ("moe", &layer, json!({"m": 16, "groups": 8}), "hopper_grouped_bf16_nt"),
        ("attention", &heads, json!({"phase": "prefill"}), "hopper_attention_bf16"),
        ("causal attention", &heads, json!({"dim": 64}), "hopper_attention_causal_bf16"),
        ("prefill", &heads, json!({"device": "a100"}), "triton_attention_bf16"),
        ("prefill", &heads, json!({"causal": true, "modified": true}), "triton_attention_causal_bf16"),
        ("paged_attention", &heads, json!({}), "hopper_paged_decode_bf16"),
        ("cross_entropy", &rows, json!({}), "cross_entropy_rows"),
        ("rmsnorm", &rows, json!({"backward": true}), "rmsnorm_backward_rows"),
        ("torch.topk", &rows, json!({"k": 50}), "topk_rows"),
        ("rope", &rows, json!({}), "elementwise_rope"),
    ];
    for (operator, sizes, mut facts, lane) in cases {
        (facts.as_object_mut().unwrap()).extend(sizes.as_object().unwrap().clone());
        let decision = route(&mut client, operator, facts.clone());
        assert_eq!(decision["lane"], lane, "{operator} {facts}");
        let task = &decision["task"];
        let axes = task["shape"].as_str().unwrap().split(',');
        let problem = definition(task["problem"].as_str().unwrap());
        let variable = problem["axes"].as_object().unwrap().iter();
        let variable = variable.filter(|(_, axis)| axis["type"] == "var");
        assert!(
            (axes.map(|axis| axis.split('=').next().unwrap())).eq(variable.map(|(name, _)| name)),
            "{task}"
        );
    }
}

#[test]
fn a_product_is_not_given_another_kind_of_products_task() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    let one_row = route(&mut client, "gemv", json!({"n": 14336, "k": 4096}));
    assert!(!one_row.to_string().contains("4096 cubed"), "{one_row}");
    for m in [1, 64, 4096] {
        let facts = json!({"m": m, "n": 4096, "k": 4096, "dtype": "int8"});
        let decision = route(&mut client, "gemm", facts);
        assert!(!decision.to_string().contains("fp8"), "{decision}");
    }
    let asked = route(&mut client, "attention", json!({}));
    assert_eq!(asked["question"]["fact"], "phase");
}
