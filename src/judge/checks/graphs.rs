//! A call that can be captured in a CUDA graph must replay rightly. A replay repeats the device's work
//! with the same arguments, and nothing that the host did.

use super::interface::{Calls, Check};
use super::streams::Streams;
use crate::judge::protocol::{Cause, Step};
use crate::judge::trial::{Data, Delivery, Domain, Symptoms};

/// State that the host should have advanced is often still right in the first.
const REPLAYS: usize = 3;

pub struct Graphs;

impl Check for Graphs {
    fn name(&self) -> &'static str {
        "graphs"
    }

    fn exercise_last(&self, calls: &mut dyn Calls) -> Step<()> {
        // The usual warm-up, on the stream that will be captured.
        calls.capture(&Streams)?;
        (0..REPLAYS).try_for_each(|_| calls.run(self))
    }
}

impl Data for Graphs {
    fn name(&self) -> &'static str {
        "random"
    }

    fn description(&self) -> String {
        "new random data, in a replay of the call's CUDA graph".to_owned()
    }

    fn domain(&self) -> Domain {
        Domain::Usual
    }

    fn delivery(&self) -> Delivery {
        Delivery::Replayed
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some(
            "A replay runs none of the host's code: keep counters and flags on the device, clear them on the stream, and copy nothing from a buffer that the host changes or frees.",
        )
    }

    fn cause(&self, _: Symptoms) -> Option<Cause> {
        Some(Cause::Graph)
    }
}
