//! A probe's figures on this card, beside the recorded ones.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::knowledge::measurements::{self, PROBE_PREFIX, with_unit};
use crate::tools::markdown;

#[derive(Default, Serialize)]
pub struct ProbeFigures {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    figures: Vec<Figure>,
    /// Where the recorded figures come from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    recordings: Vec<Recording>,
}

#[derive(Serialize)]
struct Figure {
    key: String,
    label: String,
    value: f64,
    /// By device id.
    recorded: IndexMap<&'static str, f64>,
}

#[derive(Serialize)]
struct Recording {
    id: &'static str,
    device: &'static str,
    toolkit: &'static str,
    command: &'static str,
}

impl ProbeFigures {
    /// A probe announces each figure with a line `# key: label`. Any other lane has none.
    pub fn of(lane: &str, stdout: &str, metrics: &Map<String, Value>) -> Self {
        let Some(probe) = lane.strip_prefix(PROBE_PREFIX) else {
            return Self::default();
        };
        let records = || measurements::bundled().iter();
        let labels = stdout
            .lines()
            .filter_map(|line| line.strip_prefix("# ")?.split_once(": "));
        let figures = labels.filter_map(|(key, label)| {
            let recorded = records()
                .filter_map(|record| Some((record.id.as_str(), record.value(probe, key)?)));
            Some(Figure {
                key: key.to_owned(),
                label: label.to_owned(),
                value: metrics.get(key)?.as_f64()?,
                recorded: recorded.collect(),
            })
        });
        let recordings = records().filter_map(|record| {
            Some(Recording {
                id: &record.id,
                device: &record.device,
                toolkit: &record.toolkit,
                command: &record.probes.get(probe)?.command,
            })
        });
        Self {
            figures: figures.collect(),
            recordings: recordings.collect(),
        }
    }

    pub fn markdown(&self) -> Option<String> {
        self.figures.first()?;
        let recorded: Vec<String> = (self.recordings.iter())
            .map(|recording| format!("recorded: {}, {}", recording.device, recording.toolkit))
            .collect();
        let columns = ["figure", "this card"]
            .into_iter()
            .chain(recorded.iter().map(String::as_str));
        let mut out = markdown::header(&columns.collect::<Vec<_>>());
        for figure in &self.figures {
            let recorded = self
                .recordings
                .iter()
                .map(|recording| figure.recorded.get(recording.id));
            let values = [Some(&figure.value)].into_iter().chain(recorded);
            let cells = values.map(|value| {
                value
                    .map(|value| with_unit(&figure.key, *value))
                    .unwrap_or_default()
            });
            out += &markdown::row(
                &[figure.label.clone()]
                    .into_iter()
                    .chain(cells)
                    .collect::<Vec<_>>(),
            );
        }
        Some(out)
    }
}
