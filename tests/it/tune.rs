//! `tune_kernel`, through the real compiler.

use serde_json::{Value, json};

use crate::support::{Client, Project, column, need};

/// For a sweep that beat its start: the history must hold just the runs that the reply names.
/// Returns how many they are.
pub fn check_history(client: &mut Client, reply: &Value) -> usize {
    let best = &reply["best"];
    let history = client.json("history", json!({"limit": 100}));
    let mut recorded = column(&history["runs"], "run_id");
    let mut reported = ["trials", "rematches"]
        .map(|list| column(&reply[list], "run_id"))
        .concat();
    // There is no such run without compute-sanitizer.
    reported.extend(best["confirmed_by"].as_str().map(str::to_owned));
    recorded.sort();
    reported.sort();
    assert_eq!(recorded, reported);
    let kept = client.json("history", json!({"run_id": best["run_id"]}));
    for define in best["defines"].as_array().unwrap() {
        assert!(
            kept["defines"].as_array().unwrap().contains(define),
            "{best} {kept}"
        );
    }
    recorded.len()
}

#[test]
#[ignore = "needs nvcc"]
fn trials_that_cannot_compile_are_recorded_and_idle_macros_are_reported() {
    need(&["nvcc"]);
    let project = Project::new().without_gpu();
    project.write(
        "tile.cuh",
        "#ifndef TILE\n#define TILE 8\n#endif\n#define PAD 1\n",
    );
    project.write(
        "k.cu",
        "#include \"tile.cuh\"\n#if TILE == 8\n#error small\n#else\n#error large\n#endif\n",
    );
    let mut client = project.serve();
    let request = json!({
        "path": "k.cu", "problem": "scan_sum_f32", "budget_s": 600, "note": "wider",
        "space": ["TILE=8, 16,16"],
    });
    let reply = client.json("tune_kernel", request.clone());
    assert_eq!(
        json!([reply["best"], reply["combinations"], reply["warnings"]]),
        json!([null, 2, []])
    );
    assert_eq!(column(&reply["trials"], "verdict"), ["compile_error"; 2]);
    for trial in reply["trials"].as_array().unwrap() {
        let (cause, note) = match trial["start"] == true {
            true => ("small", "tune_kernel start TILE=8. wider"),
            false => ("large", "tune_kernel trial TILE=16. wider"),
        };
        assert!(trial["reason"].as_str().unwrap().contains(cause), "{trial}");
        let kept = client.json("history", json!({"run_id": trial["run_id"]}));
        assert_eq!(kept["runs"][0]["note"], note);
    }

    let mut request = request;
    request["space"] = json!(["PAD=2", "TIEL=4"]);
    let text = client.text("tune_kernel", request);
    for expected in [
        "No trial passed",
        "#define of `PAD`",
        "never mention `TIEL`",
        "(start)",
    ] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn a_bad_space_is_refused_before_any_work() {
    let project = Project::new().without_gpu();
    let mut client = project.serve();
    let vast = Vec::from_iter((0..70).map(|number| format!("A{number}=0,1")));
    for (space, expected) in [
        (json!(null), "needs `space`"),
        (json!([]), "at least one entry"),
        (json!(["TILE"]), "NAME=V1,V2"),
        (json!(["TILE=1,,2"]), "no empty value"),
        (json!(["A=1,2 B=3"]), "one macro an entry"),
        (json!(["TILE=1,$(id)"]), "only letters, digits"),
        (json!(["-Xlinker=x"]), "must be NAME=VALUE"),
        (json!(["A=1", "-DA=2"]), "twice"),
        (json!(vast), "over 1e15 combinations"),
        (
            json!([format!("A={}1", "1,".repeat(9000))]),
            "limits.query_bytes",
        ),
    ] {
        let request = json!({"source": "x", "problem": "scan_sum_f32", "space": space});
        client.refuses("tune_kernel", request, expected);
    }
    assert_eq!(client.json("history", json!({}))["total"], 0);
}
