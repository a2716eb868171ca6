//! Lends the card of a program that is compiling to those who wait for it.
//!
//! The worker takes the card by renaming the program's pause signal to `NAME.aside`. When the compile
//! ends, the program fails to remove its signal, renames that file to `NAME.back`, and waits. The
//! worker removes the last file once it has the same card again. A program that is about to exit signals that too,
//! since it takes a tenth of a second to die.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::exec::lease::{self, Claim};

/// Most pauses are for an import or a cached build, and are over before another call could use the card.
const LEAST_COMPILE: Duration = Duration::from_millis(300);
/// The size of the signal once the program knows that a compiler is really running.
const CERTAIN_BYTES: u64 = 2;
/// Its size once the program has done with the card.
const ENDING_BYTES: u64 = 3;

pub struct Aside {
    signal: PathBuf,
    pub card: String,
    has_asked: bool,
    _notice: Option<File>,
}

pub fn is_ending(signal: &Path) -> bool {
    signal.metadata().is_ok_and(|own| own.len() == ENDING_BYTES)
}

impl Aside {
    /// The caller drops its lease if this gives one.
    pub fn take(signal: &Path, claim: &Claim, card: &str) -> Option<Self> {
        let found = signal.symlink_metadata().ok().filter(|own| own.len() > 0)?;
        let is_long =
            found.len() >= CERTAIN_BYTES || found.modified().ok()?.elapsed().ok()? >= LEAST_COMPILE;
        // One that has lent this card before waits for it alone, in a line of its own.
        let for_this_card = Claim {
            cards: vec![card.to_owned()],
            ..claim.clone()
        };
        (is_long && [claim, &for_this_card].into_iter().any(lease::is_wanted)).then_some(())?;
        fs::rename(signal, signal.with_extension("aside")).ok()?;
        Some(Self {
            signal: signal.to_owned(),
            card: card.to_owned(),
            has_asked: false,
            _notice: lease::set_aside(card).ok(),
        })
    }

    /// True once, when the compile has ended.
    pub fn wants_card_back(&mut self) -> bool {
        let wants = !self.has_asked && self.signal.with_extension("back").exists();
        self.has_asked |= wants;
        wants
    }

    pub fn give_back(self) {
        let _ = fs::remove_file(self.signal.with_extension("back"));
    }
}
