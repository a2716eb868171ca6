//! A probe's figures as a table, beside the recorded ones.

pub use crate::knowledge::measurements::ProbeFigures;
use crate::knowledge::measurements::{Recording, with_unit};
use crate::tools::markdown;

impl ProbeFigures {
    pub fn markdown(&self) -> Option<String> {
        self.figures.first()?;
        let recordings = || self.recordings.iter();
        let heading = |own: &Recording| format!("recorded: {}, {}", own.device, own.toolkit);
        let recorded = Vec::from_iter(recordings().map(heading));
        let mut columns = vec!["figure", "this card"];
        columns.extend(recorded.iter().map(String::as_str));
        let mut out = markdown::header(&columns);
        for figure in &self.figures {
            let shown = |value: &f64| with_unit(&figure.key, *value);
            let recorded = recordings().map(|own| figure.recorded.get(own.id).map(shown));
            let mut cells = vec![figure.label.clone(), shown(&figure.value)];
            cells.extend(recorded.map(Option::unwrap_or_default));
            out += &markdown::row(&cells);
        }
        Some(out)
    }
}
