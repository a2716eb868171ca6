//! From the runner to the loader, and the answers. Any request may be answered by
//! `{"complaint": Complaint}` instead. `kernels/harness/judge/serve.cuh` answers `Call`.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::event::Operations;
use super::order::{Role, Script, Study};
use crate::problem::{Sizes, Workload};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LoaderRequest<'a> {
    /// Run the compilers that a program starts when it is loaded, before any card is held.
    Prebuild {
        spec: &'a Script,
    },
    /// Hide every other card, before CUDA has started.
    Select {
        card: &'a str,
    },
    /// Start the driver, which makes no context and so needs no lease.
    Wake {},
    Describe {
        spec: &'a Script,
        shapes: &'a [Sizes],
        device: &'a str,
    },
    Study {
        spec: &'a Script,
        study: &'a Study,
    },
    /// Load the judge's library, which reads the socket from then on. `preload` will be wanted soon.
    Serve {
        library: &'a Path,
        preload: Vec<&'a Path>,
    },
    /// A function of that library by its number, and then its arguments: `Called`.
    Call(Vec<Argument>),
    /// Start on a workload that has been allocated: `Loaded`, with an interpreted reference.
    Begin {
        workload: &'a Workload,
        reference: Option<&'a Script>,
        maker: Option<&'a str>,
    },
    /// Make a candidate or a baseline ready for that workload: `Loaded`.
    Load {
        role: &'a str,
        spec: &'a Script,
    },
    /// Fill the inputs that the reference draws: `Drawn`.
    Draw {
        variation: Option<Variation>,
        scalars: &'a [u64],
    },
    /// What came of a program's last call: `Debrief`.
    Debrief {
        role: Role,
    },
    /// Run the reference in FP64, on the inputs that the expected values came from: `ReferenceErrors`.
    Calibrate {
        scalars: &'a [u64],
        is_usual: bool,
        /// An error that TF32 could cause counts only up to this.
        most_error: f64,
    },
    /// Replace the last call's outputs with the reference's FP64 results.
    AnswerExactly {
        scalars: &'a [u64],
    },
    /// Make the last call's choices the expected ones, wherever they are as right as the
    /// reference's: `Excused`.
    Reconsider {
        scalars: &'a [u64],
    },
    /// Ask the reference's `check` about the last call's outputs, or about its own: `Objection`.
    Check {
        scalars: &'a [u64],
        of_expected: bool,
    },
    /// Have a program's next call be this many, which it times itself.
    Repeat {
        role: Role,
        count: u64,
    },
    /// Have the candidate's next call capture a CUDA graph, and each later one replay it.
    Capture {},
    /// The files that a program has read since it was last asked: their texts, by path.
    Files {
        role: Role,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Argument {
    Word(u64),
    /// Passed by address, for the function to read or write.
    Buffer(Vec<u64>),
}

/// A change to a reference's own draws, which also gives signs to the inputs that have none.
#[derive(Clone, Copy, Serialize)]
pub struct Variation {
    pub scale: f64,
}

#[derive(Deserialize)]
pub struct Called {
    pub status: u64,
    /// As the function left them.
    pub buffers: Vec<Vec<u64>>,
    pub text: String,
}

#[derive(Deserialize)]
pub struct Loaded {
    /// The address of the function that calls it.
    pub launch: Option<u64>,
    /// It is a reference with a `check`.
    #[serde(default)]
    pub has_check: bool,
    /// What may explain wrong outputs.
    pub doubt: Option<String>,
}

#[derive(Deserialize)]
pub struct Drawn {
    /// False if the variation changed nothing.
    pub varied: bool,
    pub scalars: Vec<u64>,
}

#[derive(Default, Deserialize)]
pub struct Debrief {
    /// An autotuner ran its trials during the call.
    pub tuned: bool,
    pub operations: Option<Operations>,
    /// After `Repeat`.
    pub call_us: Option<f64>,
    #[serde(default)]
    pub returns_outputs: bool,
}

#[derive(Deserialize)]
pub struct Excused {
    /// The outputs hang on ties that the reference may break as it likes, and does not show.
    pub is_ambiguous: bool,
}

#[derive(Deserialize)]
pub struct Objection {
    pub objection: Option<String>,
}

/// A reference's error for each written tensor, or why there are none.
#[derive(Deserialize)]
pub struct ReferenceErrors {
    pub errors: Vec<f64>,
    pub obstacle: Option<String>,
}
