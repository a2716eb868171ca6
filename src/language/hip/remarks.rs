//! Reads what clang says of each kernel's resources.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::language::cpp::demangle;
use crate::language::diagnostics::KernelResources;
use crate::text;

pub const FLAG: &str = "-Rpass-analysis=kernel-resource-usage";
const REGISTER_BYTES: u64 = 4;

/// The place comes before `remark:` or after it, and a name may end with its unit in brackets.
static REMARK: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?m)^(?:\S.*?: )?remark: (?:.*:\d+:\d+: )? *([A-Za-z ]+?)(?: \[[\w/]+\])?: (.+) \[-Rpass-analysis=kernel-resource-usage\]",
    )
});

/// The remarks name no target, but come for each of `targets` in turn.
pub fn kernels(output: &str, targets: &[String]) -> Vec<KernelResources> {
    let mut functions: Vec<(&str, HashMap<&str, &str>)> = Vec::new();
    for remark in REMARK.captures_iter(output) {
        match (remark.extract().1, functions.last_mut()) {
            (["Function Name", symbol], _) => functions.push((symbol, HashMap::new())),
            ([name, value], Some((_, figures))) => drop(figures.insert(name, value)),
            _ => {}
        }
    }
    // Some versions also describe functions that were not inlined, which have no LDS of their own.
    functions.retain(|(_, figures)| figures.contains_key("LDS Size"));

    let mut seen: HashMap<&str, usize> = HashMap::new();
    let describe = |(symbol, figures)| {
        let earlier = seen
            .entry(symbol)
            .and_modify(|count| *count += 1)
            .or_default();
        let arch = targets.get(*earlier).or(targets.last());
        resources(symbol, &figures, arch.cloned().unwrap_or_default())
    };
    functions.into_iter().map(describe).collect()
}

fn resources(symbol: &str, figures: &HashMap<&str, &str>, arch: String) -> KernelResources {
    let find = |name: &str| figures.get(name)?.parse::<u64>().ok();
    let figure = |name: &str| find(name).unwrap_or(0);
    let (vgprs, agprs, spills) = (figure("VGPRs"), figure("AGPRs"), figure("VGPRs Spill"));
    let (lds, scratch) = (figure("LDS Size"), figure("ScratchSize"));
    let own = [
        ("vgprs", "VGPRs", vgprs),
        // The accumulators of a matrix unit.
        ("agprs", "AGPRs", agprs),
        (
            "sgprs",
            "SGPRs",
            find("TotalSGPRs").unwrap_or(figure("SGPRs")),
        ),
        ("lds_bytes", "static LDS B", lds),
        ("vgpr_spills", "VGPR spills", spills),
        // These go to lanes of a VGPR, not to memory.
        ("sgpr_spills", "SGPR spills", figure("SGPRs Spill")),
        // For each lane: spills and local arrays.
        ("scratch_bytes", "scratch B", scratch),
        ("waves_per_simd", "waves/SIMD", figure("Occupancy")),
    ];
    KernelResources {
        name: demangle(symbol),
        symbol: symbol.to_owned(),
        arch,
        registers: vgprs.saturating_add(agprs),
        shared_bytes: lds,
        spill_bytes: spills.saturating_mul(REGISTER_BYTES),
        stack_bytes: scratch,
        more: own.map(|(key, _, value)| (key, value)).into(),
        columns: own.map(|(_, heading, value)| (heading, value)).into(),
        ..KernelResources::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Debian's format is tested against Debian's hipcc. These are the two of later versions.
    #[test]
    fn newer_remarks_are_read_and_plain_functions_left_out() {
        let remarks = [
            "Function Name: _Z6helperf",
            "    TotalSGPRs: 36",
            "    VGPRs: 2",
            "Function Name: _Z4tileILi8EEvPf",
            "    TotalSGPRs: 30",
            "    VGPRs: 128",
            "    AGPRs: 64",
            "    ScratchSize [bytes/lane]: 24",
            "    Dynamic Stack: False",
            "    Occupancy [waves/SIMD]: 2",
            "    SGPRs Spill: 1",
            "    VGPRs Spill: 5",
            "    LDS Size [bytes/block]: 4096",
        ];
        for start in ["a b/k.hip:9:1: remark: ", "remark: a b/k.hip:9:0: "] {
            let lines = remarks.map(|remark| format!("{start}{remark} [{FLAG}]\n    9 | {{\n"));
            let found = json!(kernels(&lines.concat(), &["gfx942".to_owned()]));
            let expected = json!([{
                "name": "tile<8>", "symbol": "_Z4tileILi8EEvPf", "arch": "gfx942",
                "registers": 192, "shared_bytes": 4096, "spill_bytes": 20, "stack_bytes": 24,
                "spill_store_bytes": 0, "spill_load_bytes": 0,
                "vgprs": 128, "agprs": 64, "sgprs": 30, "lds_bytes": 4096, "scratch_bytes": 24,
                "vgpr_spills": 5, "sgpr_spills": 1, "waves_per_simd": 2,
            }]);
            assert_eq!(found, expected, "{start}");
        }
    }
}
