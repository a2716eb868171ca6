//! What the probes measured on each card: `data/measurements/DEVICE.json`, written by
//! `cargo bench --bench probes`. The pages' own figures are checked against these.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::Result;
use crate::{embedded, files, text};

pub const FOLDER: &str = "data/measurements";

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
    /// Each where it is not the record's: for a probe in Python, or one that was recorded alone.
    toolkit: Option<String>,
    driver: Option<String>,
    pub figures: IndexMap<String, Figure>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Figure {
    pub label: String,
    pub value: f64,
}

/// What a probe measured on this card, beside the recorded figures.
#[derive(Default, Serialize)]
pub struct ProbeFigures {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub figures: Vec<Compared>,
    /// Where the recorded figures come from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recordings: Vec<Recording>,
}

#[derive(Serialize)]
pub struct Compared {
    pub key: String,
    pub label: String,
    pub value: f64,
    /// By device id.
    pub recorded: IndexMap<&'static str, f64>,
}

#[derive(Serialize)]
pub struct Recording {
    pub id: &'static str,
    pub device: &'static str,
    pub toolkit: &'static str,
    command: &'static str,
}

fn bundled() -> &'static [Record] {
    static RECORDS: LazyLock<Vec<Record>> = LazyLock::new(|| {
        let files = embedded::files(&embedded::KNOWLEDGE, FOLDER).into_iter();
        let parsed = files.map(|(_, json)| files::parse_json(FOLDER, &text::decode(json)));
        (parsed.collect::<Result<_>>()).expect("validation reads them")
    });
    &RECORDS
}

impl Record {
    pub fn value(&self, probe: &str, key: &str) -> Option<f64> {
        Some(self.probes.get(probe)?.figures.get(key)?.value)
    }

    /// The toolkit and the driver with which one of its probes ran.
    pub fn software<'a>(&'a self, probe: &'a Probe) -> (&'a str, &'a str) {
        (
            probe.toolkit.as_ref().unwrap_or(&self.toolkit),
            probe.driver.as_ref().unwrap_or(&self.driver),
        )
    }

    /// "h100" for "h100-sxm": how a page names the card.
    pub fn short_name(&self) -> &str {
        self.id.split('-').next().unwrap_or_default()
    }
}

impl ProbeFigures {
    /// A probe announces each figure with a line `# key: label`. Any other lane has none.
    pub fn of(lane: &str, stdout: &str, metrics: &Map<String, Value>) -> Self {
        let Some(probe) = lane.strip_prefix(embedded::PROBE_PREFIX) else {
            return Self::default();
        };
        let figures = stdout.lines().filter_map(|line| {
            let (key, label) = line.strip_prefix("# ")?.split_once(": ")?;
            let recorded = |record: &'static Record| Some((&*record.id, record.value(probe, key)?));
            Some(Compared {
                key: key.to_owned(),
                label: label.to_owned(),
                value: metrics.get(key)?.as_f64()?,
                recorded: bundled().iter().filter_map(recorded).collect(),
            })
        });
        let recordings = bundled().iter().filter_map(|record| {
            let recorded = record.probes.get(probe)?;
            Some(Recording {
                id: &record.id,
                device: &record.device,
                toolkit: record.software(recorded).0,
                command: &recorded.command,
            })
        });
        let (figures, recordings) = (figures.collect(), recordings.collect());
        Self {
            figures,
            recordings,
        }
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
        "ms" => " ms",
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
    use super::with_unit;

    #[test]
    fn a_figure_gets_its_unit_and_three_digits() {
        assert_eq!(with_unit("a_x", 2.0344), "2.03x");
        assert_eq!(with_unit("a_gbps", 3172.1), "3172 GB/s");
        assert_eq!(with_unit("a_error", 2.14e-6), "2.1e-6");
        assert_eq!(with_unit("a_count", 0.0), "0");
    }
}
