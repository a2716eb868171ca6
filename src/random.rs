//! Ids and tokens that nobody can guess.

use crate::error::{Error, Result};
use crate::text;

/// `BYTES` bytes from the system's secure generator.
pub fn hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(text::hex(&bytes))
}
