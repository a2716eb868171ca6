//! One draw of a workload's inputs.

use super::channel::{Part, Plan};
use super::harness::{Harness, Launch, Outcome};
use super::rounds::{self, Data};
use crate::lab::problem::{Origin, PREPARE_SYMBOL, Workload};

/// The reference's `prepare`, if it has one.
pub fn preparer(harness: &Harness, plan: &Plan) -> Outcome<Option<Launch>> {
    match &plan.reference {
        Part::Library(path) if plan.prepares => harness.load(path, PREPARE_SYMBOL).map(Some),
        _ => Ok(None),
    }
}

/// Fills the masters, and the scalars that Python draws. False if the workload has no such data.
pub fn fill(
    harness: &Harness,
    workload: &Workload,
    preparer: Option<Launch>,
    data: Data,
    scalars: &mut Vec<u64>,
) -> Outcome<bool> {
    let variant = match (data, preparer) {
        (Data::Variant(_), None) => return Ok(false),
        (Data::Variant(variant), _) => variant,
        _ => 0,
    };
    let mut origins = workload.arguments.iter().map(|argument| &argument.origin);
    let exists = match origins.any(|origin| matches!(origin, Some(Origin::Plain | Origin::Drawn))) {
        true => harness.draw(data, scalars)?,
        false => !matches!(data, Data::Signed | Data::Large),
    };
    if !exists {
        return Ok(false);
    }
    let first = rounds::first_varied(workload);
    for (at, tensor) in workload.tensors.iter().enumerate() {
        let Some(fill) = tensor.fill else { continue };
        if let Some(distribution) = data.distribution(fill, first == Some(at)) {
            harness.fill(at, distribution)?;
        }
        if let (Data::Extremes { rotation, value }, true) = (data, first == Some(at)) {
            let columns = rounds::edge_columns(tensor.row_length());
            harness.plant(
                at,
                tensor.rows(),
                &columns,
                rotation,
                rounds::within(fill, value),
            )?;
        }
    }
    if let Some(preparer) = preparer {
        harness.prepare(preparer, scalars, variant)?;
    }
    Ok(true)
}
