//! What a tool must provide.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::app::App;
use crate::error::Result;
use crate::task::Task;

pub trait Tool {
    const NAME: &str;
    /// What a client shows to a person.
    const TITLE: &str;
    /// What several tools share is said once: in evaluate_kernel's, or in the server's instructions.
    const DESCRIPTION: &str;
    const EFFECT: Effect = Effect::Reads;
    /// The arguments that the command line also takes without a flag, in order.
    const POSITIONAL: &[&str] = &[];
    type Request: DeserializeOwned + JsonSchema;
    type Reply: Serialize;

    fn run(app: &App, request: Self::Request, task: &Task) -> Result<Self::Reply>;

    /// Whether the call will run something on a GPU.
    fn needs_gpu(_request: &Self::Request) -> bool {
        Self::EFFECT == Effect::Executes
    }

    /// Leads with the answer, ends with the call worth making next, and fits in `budget` bytes.
    fn markdown(reply: &Self::Reply, budget: usize) -> String;

    /// Whether the reply is bad news about a kernel, which the command line's exit code shows.
    fn failed(_reply: &Self::Reply) -> bool {
        false
    }

    /// Whether the reply lacks what was asked for because a GPU or a tool is missing. The exit
    /// code shows this ahead of a failure.
    fn unavailable(_reply: &Self::Reply) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Answers at once, from what is on this machine.
    Reads,
    /// May clone from the network into the cache.
    Fetches,
    /// Runs a compiler, and fills only the cache.
    Compiles,
    /// Runs code on a GPU, and may add to the history at each call.
    Executes,
    /// Writes in the workspace, where it may replace an earlier export.
    Exports,
    /// Waits for or cancels other calls.
    Controls,
}
