//! Work on the default stream, or on a side stream that never joins. It is right when the whole
//! device is awaited, and wrong for a caller that relies on its own stream's order.

use super::interface::{Calls, Check};
use crate::judge::protocol::{Cause, Step};
use crate::judge::trial::{Data, Delivery, Domain, Symptoms};

pub const REMEDY: &str = "Put every launch, copy and memset on the caller's stream: \
    `<<<grid, block, bytes, stream>>>`, with `at::cuda::getCurrentCUDAStream()` in an extension. \
    A side stream must first wait for it, and be waited for before the call returns.";

pub struct Streams;

impl Check for Streams {
    fn name(&self) -> &'static str {
        "streams"
    }

    /// The first call on a stream may allocate, and so wait for the device by chance.
    fn exercise(&self, calls: &mut dyn Calls) -> Step<()> {
        calls.run(self).and_then(|()| calls.run(self))
    }
}

impl Data for Streams {
    fn name(&self) -> &'static str {
        "random"
    }

    fn description(&self) -> String {
        "random data that arrives and is read in the order of a non-blocking stream".to_owned()
    }

    fn domain(&self) -> Domain {
        Domain::Usual
    }

    fn delivery(&self) -> Delivery {
        Delivery::InOrder
    }

    fn hint(&self, _: Symptoms) -> Option<&'static str> {
        Some(REMEDY)
    }

    fn cause(&self, _: Symptoms) -> Option<Cause> {
        Some(Cause::Stream)
    }
}
