//! The tests of `crate::prepared` again, on a real card.

use crate::prepared::{check_prepare, check_stand_in, check_weighted_rows};
use crate::support::{Project, need};

#[test]
#[ignore = "needs a GPU and nvcc"]
fn prepare_makes_every_draw_and_its_variants_spring_traps_without_python() {
    need(&["gpu", "nvcc"]);
    check_prepare(Project::new());
}

#[test]
#[ignore = "needs a GPU, nvcc and PyTorch"]
fn python_sees_prepared_inputs_and_a_baseline_that_raises_gives_way_to_its_stand_in() {
    need(&["gpu", "nvcc", "python"]);
    check_stand_in(Project::new());
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn weighted_rows_are_each_held_to_their_own_size() {
    need(&["gpu", "nvcc"]);
    check_weighted_rows(Project::new());
}
