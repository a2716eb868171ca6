//! The files that carry an order to the runner, and its events back.
//!
//! Events go to a file that the sandbox may write and not read. Each carries a secret from the
//! order, which is deleted before the candidate loads, so nothing that it prints or writes counts.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::event::Event;
use super::order::Order;
use crate::error::{Error, IoContext, Result};
use crate::{files, text};

/// The files of the judge's folder.
const ORDER: &str = "order.json";
/// Made by the runner as it loads the candidate.
pub const STARTED: &str = "started";
pub const ALGORITHMS: &str = "algorithms";

#[derive(Serialize, Deserialize)]
pub struct Channel {
    secret: String,
    events: PathBuf,
}

pub struct Reporter {
    file: File,
    secret: String,
}

impl Channel {
    /// Creates the file of events in `root`, or empties it.
    pub fn new(root: &Path) -> Result<Self> {
        let events = Self::events_in(root);
        fs::write(&events, "").at(&events)?;
        let secret = format!("{:x}", getrandom::u64().map_err(Error::internal)?);
        Ok(Self { secret, events })
    }

    pub fn events_in(root: &Path) -> PathBuf {
        root.join("events")
    }

    pub fn send(&self, order: &Order, folder: &Path) -> Result<()> {
        let json = serde_json::to_vec(&(self, order)).map_err(Error::internal)?;
        fs::write(folder.join(ORDER), json).at(folder)
    }

    pub fn receive(folder: &Path) -> Result<(Order, Reporter)> {
        let path = folder.join(ORDER);
        let (Self { secret, events }, order) =
            files::parse_json(ORDER, &fs::read_to_string(&path).at(&path)?)?;
        fs::remove_file(&path).at(&path)?;
        let file = File::options().append(true).open(&events).at(&events)?;
        Ok((order, Reporter { file, secret }))
    }

    pub fn read_events(&self) -> Result<Vec<Event>> {
        const MOST_BYTES: usize = 256 << 20;
        let written = files::read_code(&self.events, MOST_BYTES, "output_bytes");
        let written = written.map_err(|error| Error::machine(text::clip(&error.message, 300)))?;
        let genuine = written
            .lines()
            .filter_map(|line| line.strip_prefix(&self.secret));
        Ok(genuine
            .filter_map(|json| serde_json::from_str(json).ok())
            .collect())
    }
}

impl Reporter {
    /// An event that cannot be written is missed by the server, which then passes nothing.
    pub fn send(&self, event: &Event) {
        let json = serde_json::to_string(event).unwrap_or_default();
        // One write, which starts its own line whatever came before.
        let _ = (&self.file).write_all(format!("\n{}{json}\n", self.secret).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::protocol::{Ending, Script};

    #[test]
    fn only_events_with_the_secret_count() {
        let folder = tempfile::tempdir().unwrap();
        let channel = Channel::new(folder.path()).unwrap();
        let order = Order::Describe {
            program: Script::default(),
            shapes: Vec::new(),
            has_gpu: false,
        };
        channel.send(&order, folder.path()).unwrap();
        let (_, reporter) = Channel::receive(folder.path()).unwrap();
        assert!(!folder.path().join(ORDER).exists());

        let forged = serde_json::to_string(&Event::Ended(Ending::Observed)).unwrap();
        write!(&reporter.file, "{forged}\nguess{forged}\nhalf a line").unwrap();
        reporter.send(&Event::Ended(Ending::InvalidProblem(String::new())));
        assert!(matches!(
            channel.read_events().unwrap()[..],
            [Event::Ended(Ending::InvalidProblem(_))]
        ));
    }
}
