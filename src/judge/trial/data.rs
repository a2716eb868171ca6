//! A kind of data that a kernel is tried on. Apart from random data, each is a file of `checks/`.

use crate::judge::loader::{Distribution, Library};
use crate::judge::protocol::{Answered, Cause, Guide, Variation};
use crate::problem::Operand;

/// Whatever a method does not change is as in random data.
pub trait Data {
    /// A reference's own error is measured once for each name.
    fn name(&self) -> &'static str;

    /// To follow "on" in a verdict.
    fn description(&self) -> String;

    fn domain(&self) -> Domain {
        Domain::Unknown
    }

    /// The place of the input that gets the odd values, if it is not that of `first_varied`.
    fn varied_place(&self) -> Option<usize> {
        None
    }

    /// How an input is drawn, if not in its usual way. One with a generator of its own must stay
    /// within it, since that may state its domain.
    fn distribution(&self, _input: &Operand, _is_varied: bool) -> Option<Distribution> {
        None
    }

    /// Changes an input after it has been drawn, and says whether it did.
    fn alter(&self, _input: &Operand, _is_varied: bool, _library: &Library) -> Answered<bool> {
        Ok(false)
    }

    fn delivery(&self) -> Delivery {
        Delivery::Timed
    }

    /// For data that exists only where the reference draws its own inputs.
    fn variation(&self) -> Option<Variation> {
        None
    }

    /// For data that exists only where the reference exports `prepare`, which is given this number.
    fn variant(&self) -> Option<u32> {
        None
    }

    fn leeway(&self) -> Leeway {
        Leeway::default()
    }

    /// What to look for in a kernel that is wrong on this data.
    fn hint(&self, _symptoms: Symptoms) -> Option<&'static str> {
        None
    }

    /// What a failure on this data points to.
    fn cause(&self, _symptoms: Symptoms) -> Option<Cause> {
        None
    }

    /// Where to read about a failure on this data, if it has no `cause`.
    fn guide(&self, _symptoms: Symptoms) -> Option<Guide> {
        None
    }
}

/// Whether the operator is defined on some data.
#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    /// It is the data that kernels are timed on.
    Usual,
    /// The problem makes it, so NaN from the reference is the problem's fault.
    Declared,
    /// Where the reference fails, or gives NaN or infinity, the kernel is not called.
    Unknown,
}

/// How the call is made.
#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    Timed,
    /// The inputs arrive, and the outputs are read, in the order of a non-blocking stream.
    InOrder,
    /// The same, by the graph that was last captured.
    Replayed,
}

/// How some data changes the tolerance.
#[derive(Clone, Copy, Default)]
pub struct Leeway {
    /// How many times larger than usual the inputs are, if they are.
    pub amplitude: Option<f64>,
    /// How many times the data may magnify an error of the arithmetic. Unlike `amplitude`, it does
    /// not multiply a reference's own error, which is measured on that very data.
    pub magnification: Option<f64>,
    /// All inputs are whole numbers, so a sum of them is exact.
    pub is_whole: bool,
    /// The terms of a sum share a sign, so their rounding errors add up.
    pub has_one_sign: bool,
    /// Terms cancel that usually do not, so the usual size of an output says nothing.
    pub cancels: bool,
}

#[derive(Clone, Copy)]
pub struct Symptoms {
    pub has_nans: bool,
    /// The wrong output holds integers, such as indices.
    pub is_whole: bool,
    /// It holds quantized numbers, of 8 bits or fewer.
    pub is_quantized: bool,
    /// They look like lost precision, and not like a wrong index.
    pub errors_are_small: bool,
}

pub struct Random;

impl Data for Random {
    fn name(&self) -> &'static str {
        "random"
    }

    fn description(&self) -> String {
        "random data".to_owned()
    }

    fn domain(&self) -> Domain {
        Domain::Usual
    }

    fn hint(&self, symptoms: Symptoms) -> Option<&'static str> {
        if symptoms.has_nans {
            return Some(
                "Outputs, shared memory and the memory round each tensor start as NaN: look for a sum into an uncleared output, shared memory that is read before it is written, or a read out of bounds.",
            );
        }
        symptoms.errors_are_small.then_some("The errors are small: look for a narrower type than the problem's (TF32, a 16-bit accumulator), or a term or constant that is slightly off.")
    }

    fn guide(&self, symptoms: Symptoms) -> Option<Guide> {
        if symptoms.is_quantized {
            Some(Guide::new(
                "reasoning-ties-and-rounding",
                "Quantization rounding",
            ))
        } else if symptoms.has_nans {
            Some(Guide::new("reasoning-memory-faults", "Stale shared memory"))
        } else {
            symptoms
                .errors_are_small
                .then(|| Guide::new("skill-floating-point-accuracy", "Symptoms"))
        }
    }
}
