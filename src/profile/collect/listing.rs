//! Reads ncu's source page: what each instruction of one launch did, and the line that it came from.

use indexmap::IndexMap;

use super::Instruction;
use super::launches::number;
use crate::instruments::{Places, SourceLine};

/// The metrics of the SourceCounters section behind the columns that are read.
pub const METRICS: &str = "inst_executed,thread_inst_executed_true,smsp__pcsamp_sample_count,\
    memory_l2_theoretical_sectors_global,memory_l2_theoretical_sectors_global_ideal,\
    memory_l1_wavefronts_shared,memory_l1_wavefronts_shared_ideal";

/// Of the largest line's weight, what another needs in order to be named beside it.
const WORTH_NAMING: f64 = 0.2;

#[derive(Default)]
pub struct Listing(Vec<Executed>);

#[derive(Default)]
pub struct Executed {
    pub instruction: Instruction,
    /// How many times a warp ran it, and how many times a thread did.
    pub warps: f64,
    pub threads: f64,
    /// How often the sampler found a warp waiting at it.
    pub samples: f64,
    pub ideal_sectors: f64,
    pub excess_sectors: f64,
    pub excess_wavefronts: f64,
    /// Several if it was inlined: the function's line, and that of each call.
    lines: Vec<SourceLine>,
}

impl Listing {
    /// Takes the view `cuda,sass` or `sass`. Instructions that never ran are left out.
    pub fn parse(page: &str, places: &Places) -> Self {
        let mut by_address: IndexMap<&str, Executed> = IndexMap::new();
        let (mut file, mut names, mut line) = ("", Vec::new(), None);
        for row in page.lines() {
            // This is not CSV: ncu does not escape the quotes in a line of source.
            let Some(row) = row
                .trim_end_matches(',')
                .strip_prefix('"')
                .and_then(|row| row.strip_suffix('"'))
            else {
                continue;
            };
            let cells: Vec<&str> = row.split("\",\"").collect();
            match cells[..] {
                ["File Path", path] => (file, line) = (path, None),
                ["Line No" | "Address", ..] => names = cells,
                [first, ..]
                    if cells.len() >= names.len()
                        && let Ok(at) = first.parse() =>
                {
                    let text = cells.get(1..2 + cells.len() - names.len());
                    line =
                        Some(places.line(file, at, text.map(|text| text.join("\",\"")).as_deref()));
                }
                _ => {
                    let column = |name| names.iter().position(|known| *known == name);
                    let Some([address, text, ..]) =
                        column("Address").and_then(|at| cells.get(at..))
                    else {
                        continue;
                    };
                    // A column is absent where no instruction has a value for it.
                    let count = |name| {
                        column(name)
                            .and_then(|at| number(cells.get(at)?))
                            .unwrap_or(0.0)
                    };
                    let excess = |all, ideal| (count(all) - count(ideal)).max(0.0);
                    let warps = count("Instructions Executed");
                    if warps == 0.0 {
                        continue;
                    }
                    let executed = by_address.entry(address).or_insert_with(|| Executed {
                        instruction: Instruction(text.trim().to_owned()),
                        warps,
                        threads: count("Predicated-On Thread Instructions Executed"),
                        // ncu 2023.1 has no label for it.
                        samples: count("# Samples").max(count("smsp__pcsamp_sample_count")),
                        ideal_sectors: count("L2 Theoretical Sectors Global Ideal"),
                        excess_sectors: excess(
                            "L2 Theoretical Sectors Global",
                            "L2 Theoretical Sectors Global Ideal",
                        ),
                        excess_wavefronts: excess(
                            "L1 Wavefronts Shared",
                            "L1 Wavefronts Shared Ideal",
                        ),
                        lines: Vec::new(),
                    });
                    executed
                        .lines
                        .extend(line.clone().filter(|line| !executed.lines.contains(line)));
                }
            }
        }
        Self(by_address.into_values().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn sum(&self, weight: impl Fn(&Executed) -> f64) -> f64 {
        self.0.iter().map(weight).sum::<f64>() + 0.0
    }

    /// How many times a warp ran an instruction of this kind.
    pub fn count(&self, kind: impl Fn(&Instruction) -> bool) -> f64 {
        self.sum(|executed| executed.warps_if(&kind))
    }

    /// The few lines with most of a weight. A library's are named only for want of the caller's.
    pub fn heaviest_lines(&self, weight: impl Fn(&Executed) -> f64) -> Vec<SourceLine> {
        let mut sums: IndexMap<&SourceLine, f64> = IndexMap::new();
        for executed in &self.0 {
            let has_own = executed.lines.iter().any(|line| !line.is_foreign);
            for line in (executed.lines.iter()).filter(|line| !(has_own && line.is_foreign)) {
                *sums.entry(line).or_default() += weight(executed);
            }
        }
        sums.sort_by(|_, a, _, b| b.total_cmp(a));
        let least = sums.first().map_or(0.0, |(_, most)| WORTH_NAMING * most);
        let heavy = sums.into_iter().filter(|(_, sum)| *sum > least);
        heavy.take(3).map(|(line, _)| line.clone()).collect()
    }
}

impl Executed {
    pub fn warps_if(&self, kind: impl Fn(&Instruction) -> bool) -> f64 {
        if kind(&self.instruction) {
            self.warps
        } else {
            0.0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_read_under_either_name() {
        for name in ["# Samples", "smsp__pcsamp_sample_count"] {
            let page = format!(
                "\"Address\",\"Source\",\"Instructions Executed\",\"{name}\"\n\"0x10\",\"EXIT\",\"4\",\"110\""
            );
            assert_eq!(
                Listing::parse(&page, &Places::default()).sum(|own| own.samples),
                110.0
            );
        }
    }
}
