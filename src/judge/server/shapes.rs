//! Shapes that the judge adds to those that it was given.

use crate::problem::{Describer, Operand, Problem, Sizes, Workload, sizes_of, workload_at};
use crate::task::Task;

/// A size keeps its remainder by this, so that a kernel takes the same paths as at the full size.
const TILE: u64 = 128;
/// The same for the number of rows of an operator that works row by row.
const ROW_TILE: u64 = 16;

/// The most that a slow tool is given.
#[derive(Clone, Copy)]
pub struct Affordable {
    /// Of the largest tensor.
    pub elements: f64,
    pub flops: f64,
}

impl Affordable {
    /// How many times too large a workload is.
    pub fn excess(self, workload: &Workload) -> f64 {
        let largest = workload.tensors().map(Operand::count).max().unwrap_or(1);
        (largest as f64 / self.elements).max(workload.flops.unwrap_or(0.0) / self.flops)
    }
}

/// A shape without the axes of 1 at which many operators are a copy.
pub fn telling(
    problem: &Problem,
    given: &[Workload],
    describer: &dyn Describer,
    task: &Task,
) -> Option<Workload> {
    let sizes = sizes_of(problem, given.last()?);
    sizes.values().find(|size| **size == 1)?;
    // The larger ones are for a problem that constrains its axes.
    [3, 16, TILE].into_iter().find_map(|instead| {
        let mut sizes = sizes.clone();
        (sizes.values_mut().filter(|size| **size == 1)).for_each(|size| *size = instead);
        workload_at(problem, sizes, describer, task).ok()
    })
}

/// The workload itself if it is affordable, else a smaller one like it, if the problem allows one.
pub fn shrunk(
    problem: &Problem,
    workload: &Workload,
    most: Affordable,
    describer: &dyn Describer,
    task: &Task,
) -> Option<Workload> {
    let mut workload = workload.clone();
    while most.excess(&workload) > 1.0 {
        let mut sizes = sizes_of(problem, &workload);
        let is_by_rows = workload.flops.is_none();
        let halvings = most.excess(&workload).log2().ceil() as usize;
        if (0..halvings)
            .filter(|_| halve(&mut sizes, is_by_rows))
            .count()
            == 0
        {
            // A few times too large is only slow.
            return (most.excess(&workload) <= 4.0).then_some(workload);
        }
        workload = workload_at(problem, sizes, describer, task).ok()?;
    }
    Some(workload)
}

/// Takes rows away before it shortens them, so that a block still loops. False if no size can be halved.
fn halve(sizes: &mut Sizes, is_by_rows: bool) -> bool {
    let has_spare_rows = is_by_rows && sizes.len() > 1 && sizes[0] >= 2 * ROW_TILE;
    let (size, tile) = match has_spare_rows {
        true => (sizes.values_mut().next(), ROW_TILE),
        false => (sizes.values_mut().max(), TILE),
    };
    let Some(size) = size.filter(|size| **size >= 2 * tile) else {
        return false;
    };
    *size = *size / tile / 2 * tile + *size % tile;
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_halved_shape_keeps_its_long_rows_and_its_ragged_edges() {
        let halved = |given: &[u64], is_by_rows, times| {
            let mut sizes =
                Sizes::from_iter((0..).map(|at| format!("a{at}")).zip(given.iter().copied()));
            let done = (0..times).filter(|_| halve(&mut sizes, is_by_rows)).count();
            (Vec::from_iter(sizes.into_values()), done)
        };
        assert_eq!(halved(&[16384, 4096], true, 8), (vec![64, 4096], 8));
        assert_eq!(halved(&[259, 4099], true, 5), (vec![19, 2051], 5));
        assert_eq!(halved(&[257, 385, 131], false, 9), (vec![129, 129, 131], 2));
        assert_eq!(halved(&[], true, 1), (vec![], 0));
    }
}
