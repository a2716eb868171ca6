//! Draws a workload's inputs.

use super::data::{Data, Domain};
use super::stage::Stage;
use crate::judge::loader::{Distribution, Launch};
use crate::judge::protocol::{Answered, Drawn, LoaderRequest, Part, Role};
use crate::language::PREPARE_SYMBOL;
use crate::problem::{Fill, Operand, Origin, Workload};

pub struct Inputs<'a> {
    stage: Stage<'a>,
    /// The reference's `prepare`, if it has one.
    preparer: Option<Launch>,
    /// Of the present draw.
    pub scalars: Vec<u64>,
}

impl<'a> Inputs<'a> {
    pub fn new(stage: Stage<'a>) -> Answered<Self> {
        let reference = stage.plan.reference.path();
        let preparer =
            (stage.plan.prepares).then(|| stage.library.load_symbol(reference, PREPARE_SYMBOL));
        Ok(Self {
            stage,
            preparer: preparer.transpose()?,
            scalars: stage.workload().scalars.clone(),
        })
    }

    /// False if the workload has no such data.
    pub fn draw(&mut self, data: &dyn Data) -> Answered<bool> {
        let (library, workload, variation) =
            (self.stage.library, self.stage.workload(), data.variation());
        let is_drawn = |own: &Operand| {
            matches!(
                own.origin,
                Some(Origin::Plain | Origin::Drawn | Origin::Pattern(_))
            )
        };
        let reference_draws = workload.operands.iter().any(is_drawn);
        if (data.variant().is_some() && self.preparer.is_none())
            || (variation.is_some() && !reference_draws)
        {
            return Ok(false);
        }
        if self.preparer.is_some() || matches!(self.stage.plan.reference, Part::Script(_)) {
            self.stage.enter(Role::Reference);
        }
        if reference_draws {
            let drawn: Drawn = library.loader.ask(&LoaderRequest::Draw {
                variation,
                scalars: &self.scalars,
            })?;
            self.scalars = drawn.scalars;
            if !drawn.varied {
                return Ok(false);
            }
        }
        let varied = (data.varied_place()).or(first_varied(workload).map(|input| input.place));
        let mut is_as_asked = data.domain() != Domain::Unknown || variation.is_some();
        for (input, fill) in workload.tensors().filter_map(|own| Some((own, own.fill?))) {
            let is_varied = varied == Some(input.place);
            let unusual = data.distribution(input, is_varied);
            if let Some(distribution) = unusual.or(usual_distribution(fill)) {
                library.fill(input, distribution)?;
            }
            is_as_asked |= data.alter(input, is_varied, library)? || unusual.is_some();
        }
        if let Some(preparer) = self.preparer {
            library.prepare(preparer, &self.scalars, data.variant().unwrap_or(0))?;
        }
        Ok(is_as_asked)
    }
}

/// The input that odd values go to: the first free one, else the first with a range.
pub fn first_varied(workload: &Workload) -> Option<&Operand> {
    let has_range = |own: &&Operand| {
        own.is_float() && matches!(own.fill, Some(Fill::Uniform(low, high)) if low < high)
    };
    let free = workload.tensors().find(|own| own.is_free());
    free.or_else(|| workload.tensors().find(has_range))
}

/// `None` for an input that the reference fills.
fn usual_distribution(fill: Fill) -> Option<Distribution> {
    Some(match fill {
        Fill::Python { .. } | Fill::Constant => return None,
        Fill::Prepared => Distribution::Uniform {
            low: 0.0,
            high: 0.0,
        },
        Fill::Free => Distribution::Normal {
            mean: 0.0,
            deviation: 1.0,
        },
        Fill::Normal(deviation) => Distribution::Normal {
            mean: 0.0,
            deviation,
        },
        Fill::Uniform(low, high) => Distribution::Uniform { low, high },
        Fill::Bernoulli(p) => Distribution::Bernoulli(p),
        Fill::Offsets(total) => Distribution::Offsets(total),
    })
}
