//! Whether a toolkit suits a card and its driver. A mismatch is no fault of any kernel.

use super::toolkit::{Toolkit, release};
use crate::error::{Error, Result};
use crate::hardware::Gpu;

/// The oldest release that the judge, the baselines, the lanes and the probes are built with.
pub const OLDEST: (u32, u32) = (12, 1);
/// The release that first builds for each capability that `OLDEST` does not know.
const FIRST_RELEASES: [(u32, &str); 5] = [
    (100, "12.8"),
    (103, "12.9"),
    (110, "13.0"),
    (120, "12.8"),
    (121, "12.9"),
];
const TURING: u32 = 75;

pub fn check_target(toolkit: &Toolkit, card: &Gpu) -> Result<()> {
    if toolkit.targets.contains(&format!("sm_{}", card.capability)) {
        return Ok(());
    }
    let first = FIRST_RELEASES
        .iter()
        .find(|(own, _)| *own == card.capability);
    let needed = match first {
        Some((_, first)) => format!("CUDA {first} or later"),
        None if card.capability < TURING => "CUDA 12".to_owned(),
        None => "a newer CUDA".to_owned(),
    };
    Err(Error::unavailable(format!(
        "nvcc {} cannot build for the {} ({}): install {needed}, and pass its --nvcc",
        toolkit.version, card.name, card.arch
    )))
}

/// Within a major version, machine code runs on an older driver.
pub fn check_driver(toolkit: &Toolkit, card: &Gpu) -> Result<()> {
    let (built, supported) = (toolkit.release().0, release(&card.driver_cuda).0);
    match built > supported {
        false => Ok(()),
        true => Err(Error::unavailable(format!(
            "the driver is for CUDA {}, too old for nvcc {}: upgrade the driver, or install CUDA \
             {supported} and pass its --nvcc",
            card.driver_cuda, toolkit.version
        ))),
    }
}
