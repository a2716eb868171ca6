//! What the probes measured on each card: `data/measurements/DEVICE.json`, written by
//! `cargo bench --bench probes`. The pages' own figures are checked against these.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::error::Result;
use crate::{embedded, files, text};

pub const FOLDER: &str = "data/measurements";
/// The lane of the probe `ilp` is `probe_ilp`.
pub const PROBE_PREFIX: &str = "probe_";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// In `manifests/hardware.json`.
    pub id: String,
    pub device: String,
    pub toolkit: String,
    pub driver: String,
    pub probes: IndexMap<String, Probe>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub command: String,
    pub figures: IndexMap<String, Figure>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Figure {
    pub label: String,
    pub value: f64,
}

pub fn bundled() -> &'static [Record] {
    static RECORDS: LazyLock<Vec<Record>> = LazyLock::new(|| {
        let files = embedded::files(&embedded::KNOWLEDGE, FOLDER).into_iter();
        let parsed =
            files.map(|(path, json)| Record::parse(&path.to_string_lossy(), &text::decode(json)));
        parsed
            .collect::<Result<_>>()
            .expect("validation reads them")
    });
    &RECORDS
}

impl Record {
    pub fn parse(name: &str, json: &str) -> Result<Self> {
        files::parse_json(name, json)
    }

    pub fn value(&self, probe: &str, key: &str) -> Option<f64> {
        Some(self.probes.get(probe)?.figures.get(key)?.value)
    }

    /// "h100" for "h100-sxm": how a page names the card.
    pub fn short_name(&self) -> &str {
        self.id.split('-').next().unwrap_or_default()
    }
}

/// A figure with the unit that its key ends in, to three digits or more.
pub fn with_unit(key: &str, value: f64) -> String {
    let unit = match key.rsplit('_').next().unwrap_or_default() {
        "x" => "x",
        "percent" => "%",
        "gbps" => " GB/s",
        "tflops" => " TFLOP/s",
        "kib" => " KiB",
        "us" => " us",
        "ns" => " ns",
        "cycles" => " cycles",
        "ulp" => " ulp",
        "count" => return format!("{value:.0}"),
        _ => "",
    };
    let magnitude = value.abs().log10().floor();
    match value.abs() {
        0.0 => format!("0{unit}"),
        ..0.01 => format!("{value:.1e}{unit}"),
        _ => format!("{value:.*}{unit}", (2.0 - magnitude).max(0.0) as usize),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_figure_gets_its_unit_and_three_digits() {
        let shown = [
            ("a_x", 2.0344),
            ("a_gbps", 3172.1),
            ("a_error", 2.14e-6),
            ("a_count", 0.0),
        ];
        assert_eq!(
            shown.map(|(key, value)| super::with_unit(key, value)),
            ["2.03x", "3172 GB/s", "2.1e-6", "0"]
        );
    }
}
