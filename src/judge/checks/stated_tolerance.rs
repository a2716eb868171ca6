//! A workload's own `tolerance`. It holds beside the judge's, on the data that it was stated for.

use std::cell::Cell;

use super::interface::{Call, Check};
use crate::judge::loader::Tolerance;
use crate::judge::protocol::{Event, Failure, Guide, Role, Step};
use crate::judge::trial::{Domain, mismatch};

#[derive(Default)]
pub struct StatedTolerance {
    has_warned: Cell<bool>,
}

impl Check for StatedTolerance {
    fn name(&self) -> &'static str {
        "stated_tolerance"
    }

    fn only_inspects(&self) -> bool {
        true
    }

    fn inspect(&self, call: &mut Call) -> Step<Option<Failure>> {
        let stage = call.expected.stage;
        let Some(stated) = stage.workload().tolerance else {
            return Ok(None);
        };
        if call.data.domain() != Domain::Usual || call.expected.has_check {
            return Ok(None);
        }
        for bounds in call.expected.bounds(call.data) {
            let (tensor, ours, size) = (bounds.tensor, bounds.tolerance, bounds.size);
            let ours = ours.rounding * size + ours.accumulation * (size + ours.scale) + ours.floor;
            let theirs = stated.max_atol + stated.max_rtol * size;
            if ours < theirs && !self.has_warned.replace(true) {
                stage.reporter.send(&Event::Warning(format!(
                    "the judge's tolerance is stricter than the workload's own, and was applied: \
                     {ours:.1e} against {theirs:.1e} for a typical element of {}",
                    tensor.name
                )));
            }
            if call.role == Role::Baseline {
                continue;
            }
            let may_miss = (1.0 - stated.required_matched_ratio) * tensor.count() as f64;
            let capped = stated.max_error_cap.map(|cap| (0.0, cap, 0.0));
            for (rounding, floor, may_miss) in [(stated.max_rtol, stated.max_atol, may_miss)]
                .into_iter()
                .chain(capped)
            {
                let tolerance = Tolerance {
                    rounding,
                    floor,
                    ..Tolerance::default()
                };
                let found = stage.library.compare(tensor, &tolerance)?;
                if found.mismatches as f64 > may_miss {
                    return Ok(Some(Failure {
                        hint: Some("That is by the workload's own `tolerance`, which is stricter than the judge's.".to_owned()),
                        cause: None,
                        guide: Some(Guide::new("skill-floating-point-accuracy", "Tolerances")),
                        ..mismatch::explain(tensor, &found, call.data)
                    }));
                }
            }
        }
        Ok(None)
    }
}
