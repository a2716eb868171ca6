//! The metrics that triage needs, and the facts of the triage tree that they give.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::launches::DURATION;
use super::{Access, Instruction, Launch, Listing, Space};
use crate::problem::Workload;

/// The facts that are one metric each. Every card from Turing to Blackwell has these.
const DIRECT: [(&str, &str); 9] = [
    (
        "dram_percent",
        "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    ),
    (
        "l2_percent",
        "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    ),
    (
        "l1_percent",
        "l1tex__throughput.avg.pct_of_peak_sustained_elapsed",
    ),
    (
        "sm_percent",
        "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    ),
    (
        "tensor_percent",
        "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    ),
    (
        "fma_percent",
        "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed",
    ),
    (
        "atomic_percent",
        "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed",
    ),
    (
        "active_lanes",
        "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio",
    ),
    (
        "occupancy_percent",
        "sm__warps_active.avg.pct_of_peak_sustained_active",
    ),
];
const DRAM_RATE: &str = "dram__bytes.sum.per_second";
/// All that the SMs ask of L2, which unlike the source counters includes TMA and spills.
const L2_SECTORS: &str = "lts__t_sectors_srcunit_tex.sum";
const SECTORS: &str = "memory_l2_theoretical_sectors_global";
const WAVEFRONTS: &str = "memory_l1_wavefronts_shared";
const WAVES: &str = "launch__waves_per_multiprocessor";
const SECTOR_BYTES: f64 = 32.0;

/// The reasons that every such card has.
const STALLS: [&str; 15] = [
    "long_scoreboard",
    "short_scoreboard",
    "mio_throttle",
    "lg_throttle",
    "tex_throttle",
    "drain",
    "barrier",
    "membar",
    "sleeping",
    "wait",
    "branch_resolving",
    "math_pipe_throttle",
    "no_instruction",
    "dispatch_stall",
    "not_selected",
];

/// A matrix product loads each byte that it takes from memory at least this many times, and
/// multiplies with it as often. A norm or a matrix-vector product stays under three.
const PRODUCT_REUSE: f64 = 6.0;
/// The least share of its instructions that multiply. The naive loop has about one in ten.
const PRODUCT_MULTIPLIES: f64 = 0.05;
/// The share of a problem's bytes that its large operands have at least, beside scales and outputs.
const MOST_OF_THE_BYTES: f64 = 0.75;

/// Facts by name, each with the metrics that it was worked out from. None is a guess: a fact whose
/// metrics are missing is absent.
#[derive(Default)]
pub struct Figures(IndexMap<&'static str, (Value, String)>);

/// What a problem needs at the profiled shape, whatever the kernel does.
#[derive(Clone, Copy)]
pub struct Work {
    /// Absent if the problem does not declare them.
    pub flops: Option<f64>,
    pub bytes: f64,
}

impl Work {
    pub fn of(workload: &Workload) -> Self {
        let (flops, bytes) = (workload.flops, workload.bytes);
        Self { flops, bytes }
    }
}

/// What to ask ncu for, besides the sections LaunchStats and SourceCounters.
pub(super) fn metrics() -> String {
    let named = DIRECT
        .iter()
        .map(|(_, metric)| *metric)
        .chain([DURATION, DRAM_RATE, L2_SECTORS]);
    let all: Vec<String> = named
        .map(str::to_owned)
        .chain(STALLS.map(stall_metric))
        .collect();
    all.join(",")
}

impl Figures {
    /// `listing` may be empty.
    pub fn of(launch: &Launch, listing: &Listing) -> Self {
        let mut figures = Self::default();
        figures.add("duration_us", launch.time_us, DURATION.to_owned());
        for (fact, metric) in DIRECT.into_iter().chain([("waves", WAVES)]) {
            if let Some(value) = launch.metric(metric) {
                figures.add(fact, value, metric.to_owned());
            }
        }
        figures.add_grid(launch);
        figures.add_sectors(launch, listing);
        figures.add_wavefronts(launch, listing);
        figures.add_stall(launch);
        if !listing.is_empty() {
            figures.add_instructions(listing);
            figures.add_product(launch, listing);
        }
        figures
    }

    pub fn add(&mut self, fact: &'static str, value: f64, source: String) {
        let steps = if value < 10.0 { 100.0 } else { 10.0 };
        let rounded = (value * steps).round() / steps;
        if rounded.is_finite() && rounded >= 0.0 {
            self.0.insert(fact, (rounded.into(), source));
        }
    }

    pub fn add_work(&mut self, launch: &Launch, listing: &Listing, work: Work) {
        self.add_intensity(launch, listing, work);
        self.add_reloads(launch, listing, work.bytes);
    }

    pub fn number(&self, fact: &str) -> Option<f64> {
        self.0.get(fact)?.0.as_f64()
    }

    pub fn facts(&self) -> Map<String, Value> {
        let facts = self
            .0
            .iter()
            .map(|(fact, (value, _))| ((*fact).to_owned(), value.clone()));
        facts.collect()
    }

    /// Such as `dram_percent = 30.3 (gpu__dram_throughput...)`.
    pub fn evidence(&self, fact: &str) -> Option<String> {
        let (value, source) = self.0.get(fact)?;
        Some(format!("{fact} = {} ({source})", crate::text::plain(value)))
    }

    /// A problem that declares no operations needs at most those that this kernel did. The kernel
    /// may be one of several, so they are then set against the bytes that it moved, if fewer.
    fn add_intensity(&mut self, launch: &Launch, listing: &Listing, work: Work) -> Option<()> {
        let (whose, flops, bytes) = match work.flops {
            Some(flops) => ("problem's", flops, work.bytes),
            None if listing.is_empty() => return None,
            None => {
                let flops = listing.sum(|e| e.threads * e.instruction.flops());
                ("kernel's", flops, work.bytes.min(dram_bytes(launch)?))
            }
        };
        let source = format!("the {whose} {flops:.0} operations, for {bytes:.0} bytes");
        self.add("intensity", flops / bytes, source);
        Some(())
    }

    /// Absent unless well-coalesced accesses cover the problem's bytes, and those that memory
    /// moved. Until they do, the large operand is itself strided, which is the first thing to mend.
    fn add_reloads(&mut self, launch: &Launch, listing: &Listing, bytes: f64) -> Option<()> {
        let ideal = launch.metric(&format!("{SECTORS}_ideal"))?;
        let streamed = listing.sum(|e| {
            let fetched = e.ideal_sectors * SECTOR_BYTES;
            let is_broadcast = e.threads * e.instruction.width() as f64 >= 2.0 * fetched;
            let is_strided = 2.0 * e.excess_sectors > e.ideal_sectors;
            if is_broadcast || is_strided {
                0.0
            } else {
                fetched
            }
        });
        if streamed >= MOST_OF_THE_BYTES * bytes.max(dram_bytes(launch)?) {
            let source = format!("{SECTORS}_ideal {ideal}, for the problem's {bytes:.0} bytes");
            self.add("reloads", ideal * SECTOR_BYTES / bytes, source);
        }
        Some(())
    }

    fn add_grid(&mut self, launch: &Launch) -> Option<()> {
        let (blocks, sms) = (
            launch.metric("launch__grid_size")?,
            launch.metric("launch__sm_count")?,
        );
        let source = format!("launch__grid_size {blocks}, launch__sm_count {sms}");
        self.add("blocks_per_sm", blocks / sms, source);
        Some(())
    }

    /// The excess is weighed against all the traffic, so that a few stray accesses beside TMA are
    /// no fault. Scattered atomics are left to `atomic_percent`.
    fn add_sectors(&mut self, launch: &Launch, listing: &Listing) -> Option<()> {
        let (all, ideal) = (
            launch.metric(SECTORS)?,
            launch.metric(&format!("{SECTORS}_ideal"))?,
        );
        let of_atomics = listing.sum(|e| {
            if e.instruction.is(Access::Atomic) {
                e.excess_sectors
            } else {
                0.0
            }
        });
        let traffic = all.max(launch.metric(L2_SECTORS).unwrap_or(0.0));
        let source = format!("{SECTORS} {all}, ideal {ideal}");
        self.add(
            "excess_sectors_percent",
            100.0 * (all - ideal - of_atomics) / traffic,
            source,
        );
        let (moved, needed) = (dram_bytes(launch)?, ideal * SECTOR_BYTES);
        self.add(
            "overfetch",
            moved / needed,
            format!("dram__bytes {moved:.0}, for {needed} in ideal sectors"),
        );
        Some(())
    }

    fn add_wavefronts(&mut self, launch: &Launch, listing: &Listing) -> Option<()> {
        let (all, ideal) = (
            launch.metric(WAVEFRONTS)?,
            launch.metric(&format!("{WAVEFRONTS}_ideal"))?,
        );
        let of_atomics = listing.sum(|e| {
            if e.instruction.is(Access::Atomic) {
                e.excess_wavefronts
            } else {
                0.0
            }
        });
        let source = format!("{WAVEFRONTS} {all}, ideal {ideal}");
        self.add(
            "bank_conflict_percent",
            100.0 * (all - ideal - of_atomics) / all.max(1.0),
            source,
        );
        Some(())
    }

    fn add_stall(&mut self, launch: &Launch) -> Option<()> {
        let stalls = STALLS
            .iter()
            .filter_map(|reason| Some((*reason, launch.metric(&stall_metric(reason))?)));
        let (reason, cycles) = stalls.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let source = format!("{} {cycles:.1}", stall_metric(reason));
        self.0.insert("stall", (reason.into(), source));
        Some(())
    }

    fn add_instructions(&mut self, listing: &Listing) {
        let all = listing.count(|_| true);
        let shared_atomics = listing.count(|i| i.access() == Some((Space::Shared, Access::Atomic)));
        for (fact, count, opcodes) in [
            (
                "local_percent",
                listing.count(Instruction::is_local),
                "LDL and STL",
            ),
            ("shared_atomic_percent", shared_atomics, "ATOMS"),
        ] {
            self.add(
                fact,
                100.0 * count / all,
                format!("inst_executed {all}, of which {opcodes} {count}"),
            );
        }
        if listing.count(Instruction::is_tensor) == 0.0 {
            // What the counter has seen is 16-bit arithmetic that shares the pipe.
            self.0.shift_remove("tensor_percent");
        }
    }

    fn add_product(&mut self, launch: &Launch, listing: &Listing) -> Option<()> {
        let fetched = dram_bytes(launch)?.max(1.0);
        let of_threads =
            |weight: fn(&Instruction) -> f64| listing.sum(|e| e.threads * weight(&e.instruction));
        let loaded = of_threads(|i| {
            if i.is(Access::Load) && !i.is_local() {
                i.width() as f64
            } else {
                0.0
            }
        });
        let multiplied = of_threads(|i| f64::from(i.is_scalar_multiply()));
        let (all, multiplies) = (
            listing.count(|_| true),
            listing.count(Instruction::is_scalar_multiply),
        );
        if listing.count(Instruction::is_tensor) > 0.0
            || multiplies < PRODUCT_MULTIPLIES * all
            || loaded.min(multiplied) < PRODUCT_REUSE * fetched
        {
            return None;
        }
        let narrow_types = ["6__half", "7__half2", "__nv_bfloat16", "__nv_fp8"];
        let is_narrow = narrow_types.iter().any(|name| launch.symbol.contains(name))
            || listing.count(|i| i.is_half() || (i.is(Access::Load) && i.width() == 2)) > 0.0;
        let source = format!(
            "inst_executed {all}, of which scalar multiply-adds {multiplies} and MMA 0; each byte from memory is loaded {:.0} times",
            loaded / fetched
        );
        self.0.insert(
            "scalar_matmul",
            (if is_narrow { "narrow" } else { "fp32" }.into(), source),
        );
        Some(())
    }
}

fn dram_bytes(launch: &Launch) -> Option<f64> {
    Some(launch.metric(DRAM_RATE)? * launch.time_us / 1e6)
}

fn stall_metric(reason: &str) -> String {
    format!("smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_metric_asked_for_is_one_that_a_card_reported() {
        let launches = Launch::parse(include_str!("../../../tests/data/ncu/atomics.raw.csv"));
        for metric in metrics().split(',') {
            assert!(launches[0].metric(metric).is_some(), "{metric}");
        }
    }
}
