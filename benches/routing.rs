//! Judges every lane of a problem over a grid of shapes on the attached GPU, compares the lane that
//! routing names with the fastest, and rewrites that card's figures in docs/performance.md. Given
//! names of operators, it measures only those and keeps the other rows.

mod support;

use std::process::ExitCode;

use serde_json::{Map, Value, json};
use support::client::Client;

type Shape = &'static [u64];

struct Operator {
    name: &'static str,
    problem: &'static str,
    /// The fact that each of the problem's axes is.
    facts: &'static [&'static str],
    grid: &'static [Shape],
}

#[rustfmt::skip]
const ROWS: &[Shape] = &[
    &[1, 1 << 28], &[1, 1 << 24], &[1, 1 << 20], &[1, 1 << 16], &[1, 4096], &[4, 1 << 22], &[8, 1_000_003],
    &[16, 1 << 20], &[16, 50_257], &[32, 1 << 18], &[32, 8192], &[64, 1 << 20], &[64, 1 << 16], &[100, 200_000],
    &[128, 1 << 19], &[128, 32768], &[200, 12_000], &[256, 1 << 17], &[256, 16384], &[512, 4096], &[1024, 1 << 16],
    &[1024, 1024], &[2048, 8200], &[4096, 16384], &[4096, 4100], &[4096, 128], &[8192, 2048], &[16384, 1024],
    &[32768, 300], &[65536, 512], &[65536, 64], &[65536, 8], &[1 << 18, 128], &[1 << 18, 25], &[1 << 19, 49],
    &[1 << 20, 32], &[1 << 20, 13], &[1 << 20, 3], &[1 << 22, 16], &[1 << 22, 8],
];
const OF_ROWS: &[&str] = &["instances", "elements"];
const OF_PRODUCTS: &[&str] = &["m", "n", "k"];

#[rustfmt::skip]
const OPERATORS: [Operator; 10] = [
    Operator { name: "reduction", problem: "reduce_sum_f32", facts: OF_ROWS, grid: ROWS },
    Operator { name: "scan", problem: "scan_sum_f32", facts: OF_ROWS, grid: ROWS },
    Operator { name: "linear", problem: "gemm_bf16_nt", facts: OF_PRODUCTS, grid: &[
        &[1, 6144, 4096], &[48, 5120, 5120], &[300, 4096, 4096], &[1024, 4096, 4096], &[2048, 4096, 4096],
        &[700, 14336, 4096], &[2500, 3584, 3584], &[3000, 5120, 2048], &[4096, 6144, 4096], &[6000, 7168, 2048],
    ] },
    Operator { name: "w4a16", problem: "gemm_w4a16_nt", facts: OF_PRODUCTS, grid: &[
        &[1, 4096, 4096], &[4, 5120, 13824], &[12, 8192, 8192], &[32, 11008, 4096],
    ] },
    Operator { name: "moe", problem: "gemm_grouped_bf16_nt", facts: &["groups", "m", "n", "k"], grid: &[
        &[8, 64, 4096, 4096], &[16, 4096, 2048, 5120], &[64, 2000, 2816, 2048], &[60, 16384, 2048, 1408],
    ] },
    Operator { name: "prefill", problem: "attention_bf16", facts: &["batch", "seq", "heads", "kv_heads", "dim"], grid: &[
        &[1, 512, 32, 8, 128], &[32, 197, 12, 12, 64], &[8, 777, 28, 4, 128], &[2, 2048, 16, 16, 64], &[1, 5000, 16, 2, 128],
    ] },
    Operator { name: "cross_entropy", problem: "cross_entropy_bf16", facts: OF_ROWS, grid: &[
        &[65536, 1000], &[4096, 32000], &[1024, 151936], &[512, 262144],
    ] },
    Operator { name: "rmsnorm_backward", problem: "rmsnorm_backward_bf16", facts: OF_ROWS, grid: &[
        &[65536, 768], &[32768, 2048], &[16384, 5120], &[8192, 16384],
    ] },
    Operator { name: "topk", problem: "topk_f32", facts: &["instances", "elements", "k"], grid: &[
        &[8192, 64, 2], &[4096, 1000, 100], &[1, 151936, 20], &[256, 32000, 256], &[32, 65536, 2048],
    ] },
    Operator { name: "rope", problem: "rope_bf16", facts: &["instances", "elements", "dim"], grid: &[
        &[2048, 5120, 128], &[8192, 9216, 128], &[65536, 1152, 64], &[16384, 4096, 256],
    ] },
];
/// The choice is to be this near the fastest on nine shapes in ten, and that near on all. Where
/// there is no choice, only the second applies.
const NEAR: f64 = 1.10;
const WORST: f64 = 1.30;
const HEADING: &str = "| Operator | Lanes | Shapes | Within 10% of the fastest | Furthest from it |\n|---|--:|--:|--:|---|\n";

fn main() -> ExitCode {
    let home = tempfile::tempdir().unwrap();
    let (mut client, specs) = support::on_hopper(&home);
    let [id, card] = ["id", "name"].map(|key| specs[key].as_str().unwrap());
    let (section, wanted) = (format!("routing {id}"), support::wanted());
    let mut met = true;
    for operator in &OPERATORS {
        if !wanted.is_empty() && !wanted.iter().any(|name| name == operator.name) {
            continue;
        }
        let (cells, is_near) = measure(operator, &mut client, &home);
        met &= is_near;
        let row = format!("| {} | {cells} |", operator.name);
        println!("{row}");
        let known = format!("{row}\n{}", support::read_section(&section));
        let rows = OPERATORS.iter().filter_map(|operator| {
            let start = format!("| {} |", operator.name);
            known.lines().find(|row| row.starts_with(&start))
        });
        let rows = rows.collect::<Vec<_>>().join("\n");
        support::replace_section(&section, &format!("On an {card}:\n\n{HEADING}{rows}\n"));
    }
    ExitCode::from(u8::from(!met))
}

/// The cells of the operator's row, and whether routing chose well enough.
fn measure(operator: &Operator, client: &mut Client, home: &tempfile::TempDir) -> (String, bool) {
    let listed = client.json("list_kernels", json!({"problem": operator.problem}));
    let lanes: Vec<String> =
        serde_json::from_value(listed["problems"][0]["lanes"].clone()).unwrap();
    let calls = lanes.iter().map(|lane| {
        let shapes: Vec<String> = shapes_for(lane, operator).map(written).collect();
        let call = json!({"name": lane, "shapes": shapes, "timeout_s": 600});
        ("evaluate_kernel", call)
    });
    let replies = support::side_by_side(home, &calls.collect::<Vec<_>>());
    let time = |at: usize, shape, key: &str| {
        assert_eq!(replies[at]["verdict"], "passed", "{}", replies[at]);
        let row = shapes_for(&lanes[at], operator).position(|tried| tried == shape)?;
        replies[at]["workloads"][row][key].as_f64()
    };
    // A lane with no rival is held to its baseline instead.
    let rival = replies[0]["baseline"].as_str().filter(|_| lanes.len() == 1);

    let mut excesses = Vec::new();
    for &shape in operator.grid {
        let sizes = operator.facts.iter().zip(shape);
        let facts: Map<String, Value> = sizes
            .map(|(fact, size)| ((*fact).to_owned(), json!(size)))
            .collect();
        let call = json!({"operator": operator.name, "facts": facts});
        let chosen = client.json("routing_decision", call)["lane"].take();
        let mut times: Vec<_> = (0..lanes.len())
            .map(|at| time(at, shape, "time_us").unwrap_or(f64::INFINITY))
            .collect();
        times.extend(rival.and_then(|_| time(0, shape, "baseline_us")));
        let at = lanes.iter().position(|lane| chosen == *lane).unwrap();
        let excess = times[at] / times.iter().copied().fold(f64::INFINITY, f64::min);
        println!("{} {} {excess:.3} {times:.1?}", written(shape), lanes[at]);
        excesses.push((excess, shape));
    }
    let near = excesses
        .iter()
        .filter(|(excess, _)| *excess <= NEAR)
        .count();
    let (worst, shape) = excesses
        .into_iter()
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .unwrap();
    let furthest = match worst > 1.0 {
        true => format!(
            "{:.1}% slower, at {}",
            100.0 * (worst - 1.0),
            written(shape)
        ),
        false => "Always the fastest".to_owned(),
    };
    let compared = rival.map_or(lanes.len().to_string(), |rival| format!("1, and {rival}"));
    let shapes = operator.grid.len();
    (
        format!("{compared} | {shapes} | {near} | {furthest}"),
        (rival.is_some() || 10 * near >= 9 * shapes) && worst <= WORST,
    )
}

fn written(shape: Shape) -> String {
    Vec::from_iter(shape.iter().map(u64::to_string)).join("x")
}

/// A lane that gives a row to one warp or block is not tried where that takes many milliseconds.
fn shapes_for(lane: &str, operator: &Operator) -> impl Iterator<Item = Shape> + use<> {
    let longest = match lane.rsplit_once('_') {
        Some((_, "warp" | "subwarp")) => 1 << 17,
        Some((family, "block")) if !family.ends_with("last") => 1 << 22,
        _ => u64::MAX,
    };
    (operator.grid.iter().copied()).filter(move |shape| shape[1] <= longest)
}
