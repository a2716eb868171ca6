//! A tool that runs a program in order to watch it, such as a profiler.

use std::path::PathBuf;

use super::command::Command;
use super::sandbox::Counters;

#[derive(Default)]
pub struct Observer {
    /// The tool and its options. The program and its arguments follow.
    pub words: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Folders that the tool needs, beyond the program's.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Whether a candidate is called once before the call that is marked for a profiler, so that
    /// what it does only the first time is left out.
    pub warms_up: bool,
    /// Whether it may hold a card together with others of its kind.
    pub shares_card: bool,
    pub counters: Counters,
}

impl Observer {
    pub fn wrap(&self, command: &mut Command) {
        command.words.splice(..0, self.words.iter().cloned());
        command.env.extend(self.env.iter().cloned());
        if let Some(claim) = &mut command.lease {
            claim.is_shared = self.shares_card;
        }
        if let Some(policy) = &mut command.sandbox {
            policy.read.extend(self.read.iter().cloned());
            policy.write.extend(self.write.iter().cloned());
            (policy.profiler, policy.counters) = (true, self.counters);
        }
    }
}
