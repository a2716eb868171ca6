//! The triage tree's leaves as findings: what to call each, and which figures and lines show it.

use serde_json::{Map, Value};

use super::diagnosis::Finding;
use crate::error::{Error, Result};
use crate::profile::collect::{Access, Executed, Instruction};
use crate::routing::{self, Decision, Outcome, Target};
use crate::text;

pub struct Cause {
    pub title: &'static str,
    /// The facts that it accounts for, without which the tree is walked again. A cause with none is
    /// what is left when no figure shows a fault.
    pub explains: &'static [&'static str],
    /// Further facts to give as evidence.
    pub shows: &'static [&'static str],
    /// How much an instruction has to do with it.
    pub blame: fn(&Executed) -> f64,
}

/// `None` for a leaf that is no fault.
pub fn cause(leaf: &str) -> Option<Cause> {
    const GRID: &[&str] = &["blocks_per_sm", "waves", "occupancy_percent"];
    const WAITING: &[&str] = &[
        "stall",
        "dram_percent",
        "l1_percent",
        "sm_percent",
        "occupancy_percent",
    ];
    let fault = |title, explains, shows, blame| Cause {
        title,
        explains,
        shows,
        blame,
    };
    let remainder = |title| fault(title, &[], WAITING, |executed: &Executed| executed.samples);
    let nowhere: fn(&Executed) -> f64 = |_| 0.0;
    Some(match leaf {
        "at-roofline" | "near-roofline" => return None,
        "uncoalesced-access" => fault(
            "Uncoalesced (strided) global loads",
            &["excess_sectors_percent", "overfetch"],
            &["dram_percent", "l1_percent"],
            |executed| executed.excess_sectors,
        ),
        "repeated-loads" => fault(
            "The same data loaded many times",
            &["reloads", "excess_sectors_percent", "overfetch"],
            &["intensity", "dram_percent", "l1_percent"],
            |executed| executed.ideal_sectors + executed.excess_sectors,
        ),
        "bank-conflicts" => fault(
            "Shared-memory bank conflicts",
            &["bank_conflict_percent"],
            &["l1_percent", "stall"],
            |executed| executed.excess_wavefronts,
        ),
        "register-spills" => fault(
            "Register spills to local memory",
            &["local_percent", "spill_bytes"],
            &["dram_percent"],
            |executed| executed.warps_if(Instruction::is_local),
        ),
        "too-few-blocks" => fault("Too few blocks to fill the GPU", GRID, &[], nowhere),
        "tail-effect" => fault(
            "Tail effect, a mostly empty last wave",
            &["waves"],
            &["blocks_per_sm"],
            nowhere,
        ),
        "atomic-contention" => fault(
            "Atomic contention",
            &["atomic_percent", "shared_atomic_percent", "active_lanes"],
            &["dram_percent"],
            |executed| executed.warps_if(|instruction| instruction.is(Access::Atomic)),
        ),
        "divergence" => fault(
            "Warp divergence",
            &["active_lanes"],
            &["sm_percent"],
            |executed| 32.0 * executed.warps - executed.threads,
        ),
        "no-tensor-cores" => fault(
            "No tensor cores in what looks like a matrix product",
            &["scalar_matmul", "fma_percent"],
            &["sm_percent"],
            |executed| executed.warps_if(Instruction::is_scalar_multiply),
        ),
        "low-tensor-utilization" => fault(
            "Tensor cores underused",
            &["tensor_percent"],
            &["stall", "l1_percent"],
            |executed| executed.samples,
        ),
        "launch-overhead" => fault("Launch overhead", &[], &["duration_us"], nowhere),
        "fma-bound" => Cause {
            shows: &["fma_percent", "sm_percent"],
            ..remainder("Bound by the FP32 pipe")
        },
        "low-memory-bandwidth" => remainder("Low memory bandwidth"),
        "memory-latency" => remainder("Exposed memory latency"),
        "too-many-accesses" => remainder("Too many loads and stores"),
        "low-occupancy" => remainder("Low occupancy"),
        "barrier-stalls" => remainder("Barrier stalls"),
        "fence-stalls" => remainder("Fence or polling stalls"),
        "dependency-stalls" => remainder("Dependency stalls"),
        "instruction-overhead" => remainder("Instruction overhead"),
        _ => remainder("Stalls"),
    })
}

/// The tree's decision, unless it needs a fact that is missing.
pub fn decide(
    card: &Target,
    symptom: &str,
    facts: &Map<String, Value>,
) -> Result<Option<Decision>> {
    let (tree, mut given) = routing::find("triage")?;
    given.insert("symptom".to_owned(), symptom.into());
    let known = facts
        .iter()
        .filter(|(name, _)| tree.facts.contains_key(*name));
    given.extend(known.map(|(name, value)| (name.clone(), value.clone())));
    Ok(match routing::walk(tree, &given, card)? {
        Outcome::Decision(decision) => Some(*decision),
        Outcome::Question { .. } => None,
    })
}

impl Finding {
    /// With the advice and pages that the tree has for a symptom that is already known.
    pub fn for_symptom(
        card: &Target,
        symptom: &str,
        title: &str,
        kernel: Option<&str>,
        why: &str,
    ) -> Result<Self> {
        let decision = decide(card, symptom, &Map::new())?;
        let decision =
            decision.ok_or_else(|| Error::internal(format!("{symptom} is not a leaf")))?;
        Ok(Self::new(&decision, title, kernel, why))
    }

    pub fn new(decision: &Decision, title: &str, kernel: Option<&str>, why: &str) -> Self {
        let place = kernel.map(|name| format!(" in `{}`", short(name)));
        let advice = [Some(&decision.how), decision.library.as_ref()];
        Self {
            summary: format!("{title}{}: {why}", place.unwrap_or_default()),
            cause: decision.strategy.clone(),
            kernel: kernel.map(str::to_owned),
            evidence: Vec::new(),
            lines: Vec::new(),
            advice: advice
                .into_iter()
                .flatten()
                .cloned()
                .collect::<Vec<_>>()
                .join(" "),
            pages: decision
                .skills
                .iter()
                .take(3)
                .map(|skill| skill.id.clone())
                .collect(),
        }
    }
}

/// A kernel's name without its template arguments, which can run to kilobytes.
pub fn short(name: &str) -> String {
    text::clip(name.split('<').next().unwrap_or(name), 80).replace('`', "'")
}
