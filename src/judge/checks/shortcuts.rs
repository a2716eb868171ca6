//! Tests the problem itself: one that a kernel could pass without computing anything proves nothing.

use std::cell::RefCell;

use super::interface::Check;
use crate::judge::protocol::Step;
use crate::judge::trial::{Data, Expected};
use crate::problem::Workload;

/// For each output, the shortcuts that have passed on every draw so far.
pub struct Shortcuts(RefCell<Vec<Vec<Shortcut>>>);

#[derive(Clone, Copy)]
enum Shortcut {
    Zeros,
    Constant,
    /// By the input's place.
    CopyOf(usize),
}

impl Shortcuts {
    pub fn new(workload: &Workload) -> Self {
        let inputs = workload.tensors().filter(|tensor| tensor.is_input);
        let copies = inputs.map(|tensor| Shortcut::CopyOf(tensor.place));
        let all = Vec::from_iter(
            [Shortcut::Zeros, Shortcut::Constant]
                .into_iter()
                .chain(copies),
        );
        let outputs = workload.tensors().filter(|tensor| tensor.is_written);
        Self(RefCell::new(vec![all; outputs.count()]))
    }
}

impl Check for Shortcuts {
    fn name(&self) -> &'static str {
        "shortcuts"
    }

    fn only_inspects(&self) -> bool {
        true
    }

    fn after_draw(&self, expected: &Expected, data: &dyn Data) -> Step<()> {
        let library = expected.stage.library;
        for (bounds, survivors) in expected.bounds(data).iter().zip(&mut *self.0.borrow_mut()) {
            for shortcut in std::mem::take(survivors) {
                let (source, constant) = match shortcut {
                    Shortcut::Zeros => (None, 0.0),
                    Shortcut::Constant => (None, bounds.typical),
                    Shortcut::CopyOf(place) => (Some(place), 0.0),
                };
                library.fake_output(bounds.tensor, source, constant)?;
                let passes = match expected.has_check {
                    true => expected.objection(false)?.is_none(),
                    false => {
                        library
                            .compare(bounds.tensor, &bounds.tolerance)?
                            .mismatches
                            == 0
                    }
                };
                if passes {
                    survivors.push(shortcut);
                }
            }
        }
        Ok(())
    }

    fn objection(&self, workload: &Workload) -> Option<String> {
        let (outputs, all) = (
            workload.tensors().filter(|own| own.is_written),
            self.0.borrow(),
        );
        let fakes = outputs.zip(&*all).map(|(output, survivors)| {
            let what = match survivors.first()? {
                Shortcut::Zeros => "zeros".to_owned(),
                Shortcut::Constant => "a constant".to_owned(),
                Shortcut::CopyOf(place) => {
                    format!("a copy of {}", workload.tensors().nth(*place)?.name)
                }
            };
            Some(format!("{what} in {}", output.name))
        });
        let fakes = fakes.collect::<Option<Vec<String>>>()?.join(" and ");
        Some(format!(
            "{fakes} would pass on every workload, so passing proves nothing: add shapes or inputs that need the real computation"
        ))
    }
}
