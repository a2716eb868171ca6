//! `tune_kernel`, through the real judge.

use serde_json::{Value, json};

use crate::support::{Project, need};
use crate::tune::check_history;

#[test]
#[ignore = "needs a Hopper GPU and nvcc"]
fn tuning_recovers_the_best_tile_of_a_wmma_lane_from_a_bad_start() {
    need(&["gpu", "nvcc"]);
    let named =
        |entries: &[&str]| Vec::from_iter(entries.iter().map(|e| format!("PYC_HOPPER_TC_{e}")));
    let project = Project::new();
    let mut client = project.serve();
    // The start is a 32x32x16 tile. A depth of 24 is no multiple of a fragment's, and cannot compile.
    let request = json!({
        "name": "hopper_tensor_core_bf16_async",
        "defines": named(&["WARP_ROW_TILES=1", "WARP_COL_TILES=1", "TILE_K=16"]),
        "space": named(&["WARP_ROW_TILES=1,4", "WARP_COL_TILES=1,4", "TILE_K=16,24,64"]),
        "shapes": ["m=2048,n=2048,k=2048"],
        "budget_s": 600,
    });
    let reply = client.json("tune_kernel", request);
    println!("{reply:#}");

    let (best, trials) = (&reply["best"], reply["trials"].as_array().unwrap());
    assert_eq!(
        json!([trials.len(), reply["untried"], reply["warnings"]]),
        json!([12, 0, []])
    );
    for trial in trials {
        let invalid = trial["defines"][2] == "PYC_HOPPER_TC_TILE_K=24";
        let expected = if invalid { "compile_error" } else { "passed" };
        assert_eq!(trial["verdict"], expected, "{trial}");
    }
    let time = |trial: &Value| trial["time_us"].as_f64().unwrap_or(f64::INFINITY);
    let least = trials.iter().map(time).fold(f64::INFINITY, f64::min);
    let winner = trials
        .iter()
        .find(|trial| trial["run_id"] == best["run_id"]);
    // The rematch may reverse the order of two that are close.
    assert!(time(winner.unwrap()) <= 1.03 * least);
    assert_eq!(best["comparison"], "faster");
    assert!(best["speedup"].as_f64().unwrap() > 1.5);

    assert_eq!(check_history(&mut client, &reply), 15);
}
