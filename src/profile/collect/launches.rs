//! Reads ncu's raw page, which has a row for each launch, and adds up the time by kernel.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;
use serde::Serialize;

use crate::language::demangle;

pub const DURATION: &str = "gpu__time_duration.sum";

#[derive(Debug, Clone)]
pub struct Launch {
    /// Its place in the report.
    pub id: usize,
    pub symbol: String,
    pub time_us: f64,
    /// In base units. One that the card lacks is absent.
    pub(super) metrics: HashMap<String, f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct KernelTime {
    pub name: String,
    #[serde(skip)]
    pub symbol: String,
    pub launches: usize,
    /// Of all its launches together.
    pub time_us: f64,
    /// Of all kernels' time.
    pub share: f64,
}

impl Launch {
    /// `log` may hold ncu's messages too. A launch that has no time did not finish, and is left out.
    pub fn parse(log: &str) -> Vec<Self> {
        let table: Vec<&str> = log.lines().filter(|line| line.starts_with('"')).collect();
        let table = table.join("\n");
        let mut reader = csv::ReaderBuilder::new()
            .flexible(true)
            .from_reader(table.as_bytes());
        let names = reader.headers().cloned().unwrap_or_default();
        let mut rows = reader.records().flatten();
        let units = rows.next().unwrap_or_default();
        let launch = |row: csv::StringRecord| {
            let cell = |name| row.get(names.iter().position(|known| known == name)?);
            let cells = names.iter().zip(&units).zip(&row);
            let metrics: HashMap<String, f64> = cells
                .filter_map(|((name, unit), value)| {
                    Some((name.to_owned(), number(value)? * scale(unit)))
                })
                .collect();
            Some(Self {
                id: number(cell("ID")?)? as usize,
                symbol: cell("Kernel Name")?.to_owned(),
                time_us: metrics.get(DURATION)? / 1e3,
                metrics,
            })
        };
        rows.filter_map(launch).collect()
    }

    pub fn metric(&self, name: &str) -> Option<f64> {
        self.metrics.get(name).copied()
    }
}

impl KernelTime {
    /// The longest first.
    pub fn of(launches: &[Launch]) -> Vec<Self> {
        let mut sums: IndexMap<&str, (usize, f64)> = IndexMap::new();
        for launch in launches {
            let (count, time_us) = sums.entry(&launch.symbol).or_default();
            *count += 1;
            *time_us += launch.time_us;
        }
        let total: f64 = launches.iter().map(|launch| launch.time_us).sum();
        let kernel = |(symbol, (launches, time_us)): (&str, (usize, f64))| Self {
            name: demangle(symbol),
            symbol: symbol.to_owned(),
            launches,
            time_us,
            share: time_us / total.max(f64::MIN_POSITIVE),
        };
        let mut kernels: Vec<Self> = sums.into_iter().map(kernel).collect();
        kernels.sort_by(|a, b| b.time_us.total_cmp(&a.time_us));
        kernels
    }
}

/// Counting only the launches of `wanted`, the shortest run of at most `most` that has a typical
/// launch of the first of them and then of as much of the others' time as can be.
pub(super) fn best_window(launches: &[Launch], wanted: &[KernelTime], most: usize) -> Range<usize> {
    let rank = |launch: &Launch| {
        wanted
            .iter()
            .position(|kernel| kernel.symbol == launch.symbol)
    };
    // A warm-up on a small input is not typical.
    let typical: Vec<Option<usize>> = (launches.iter())
        .filter_map(|launch| {
            let rank = rank(launch)?;
            let mean = wanted[rank].time_us / wanted[rank].launches as f64;
            Some((launch.time_us >= 0.8 * mean).then_some(rank))
        })
        .collect();
    let windows = (0..typical.len())
        .flat_map(|start| (start + 1..=typical.len().min(start + most)).map(move |end| start..end));
    let best = windows.min_by_key(|window| {
        let missing = (0..wanted.len()).map(|rank| !typical[window.clone()].contains(&Some(rank)));
        (missing.collect::<Vec<_>>(), window.len())
    });
    best.unwrap_or(0..1)
}

/// ncu groups thousands with commas, and writes `n/a` or `nan` for what it lacks.
pub(super) fn number(cell: &str) -> Option<f64> {
    let value = cell.replace(',', "").parse::<f64>().ok();
    value.filter(|value| value.is_finite())
}

/// To nanoseconds or bytes. Older versions spell out `usecond`.
fn scale(unit: &str) -> f64 {
    match unit.split('/').next().unwrap_or_default() {
        "us" | "usecond" | "Kbyte" => 1e3,
        "ms" | "msecond" | "Mbyte" => 1e6,
        "s" | "second" | "Gbyte" => 1e9,
        "Tbyte" => 1e12,
        _ => 1.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launches(rows: &[(&str, &str)]) -> Vec<Launch> {
        let rows = rows.iter().zip(0..);
        let rows = rows.map(|((name, time), id)| format!("\"{id}\",\"{name}\",\"{time}\"\n"));
        Launch::parse(&format!(
            "==PROF== Connected\n\"ID\",\"Kernel Name\",\"{DURATION}\"\n\"\",\"\",\"msecond\"\n{}",
            rows.collect::<String>()
        ))
    }

    #[test]
    fn units_separators_and_failed_launches_are_read() {
        let kernels = KernelTime::of(&launches(&[
            ("a", "0.5"),
            ("b", "1,000"),
            ("c", "nan"),
            ("a", "1"),
        ]));
        let times: Vec<_> = kernels
            .iter()
            .map(|k| (&*k.name, k.launches, k.time_us))
            .collect();
        assert_eq!(times, [("b", 1, 1e6), ("a", 2, 1500.0)]);
    }

    #[test]
    fn the_window_holds_the_heaviest_kernels_and_skips_warm_ups() {
        let mut rows = vec![("a", "1"); 3];
        rows.extend([("a", "50"); 20]);
        rows.extend([("tiny", "0.1"), ("b", "40"), ("b", "40")]);
        let launches = launches(&rows);
        let kernels = KernelTime::of(&launches);
        assert_eq!(best_window(&launches, &kernels[..1], 8), 3..4);
        assert_eq!(best_window(&launches, &kernels[..2], 8), 22..24);
    }
}
