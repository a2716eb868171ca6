//! The judge's CUDA library, as `kernels/harness/judge/judge.h` declares it. It runs in the loader.

use std::path::Path;

use bytemuck::{Pod, Zeroable};

use super::connection::Connection;
use super::values::{
    CallResult, Comparison, Distribution, Generator, Launch, Layout, Manner, Patch, Summary,
    Tolerance,
};
use crate::hardware::format_uuid;
use crate::judge::protocol::Argument::{self, Buffer, Word};
use crate::judge::protocol::{
    Answered, Called, Card, Cause, Complaint, Debrief, Fault, Loaded, LoaderRequest, Part, Phase,
    Role,
};
use crate::language::{LAUNCH_SYMBOL, demangle};
use crate::problem::{Operand, Workload};

pub struct Library {
    pub loader: Connection,
}

/// In the order of the `WS_` constants.
#[derive(Clone, Copy)]
enum Function {
    Open,
    FreeMemory,
    Load,
    Allocate,
    Fill,
    Plant,
    Prepare,
    Call,
    Observe,
    Reference,
    Summarize,
    FakeOutput,
    Compare,
    Paint,
    Repeat,
    Capture,
}

impl Library {
    /// Makes the context. Returns its card, and whether CUPTI will time the calls.
    pub fn open(&self, cupti: Option<&Path>) -> Answered<(Card, bool)> {
        let cupti = cupti.map_or(Word(0), |path| string(path.as_os_str().as_encoded_bytes()));
        let (uses_cupti, said) = self.ask::<u64>(Function::Open, [cupti])?;
        let (uuid, name) = said.split_once(' ').unwrap_or_default();
        let uuid = u128::from_str_radix(uuid, 16).unwrap_or_default();
        let card = Card {
            uuid: format_uuid(uuid.to_be_bytes(), name),
            name: name.to_owned(),
        };
        Ok((card, uses_cupti != 0))
    }

    /// The share of the card's memory that is free.
    pub fn free_share(&self) -> Answered<f64> {
        let ([free, total], _) = self.ask::<[u64; 2]>(Function::FreeMemory, [])?;
        Ok(free as f64 / total as f64)
    }

    /// For the present workload. Also returns what may explain wrong outputs.
    pub fn load(&self, part: &Part) -> Answered<(Launch, Option<String>)> {
        let Part::Script(spec) = part else {
            return Ok((self.load_symbol(part.path(), LAUNCH_SYMBOL)?, None));
        };
        let loaded: Loaded = self.loader.ask(&LoaderRequest::Load {
            role: &spec.role,
            spec,
        })?;
        let launch = Launch {
            address: loaded.launch.ok_or(Fault::LoaderGone)?,
            is_interpreted: true,
        };
        Ok((launch, loaded.doubt))
    }

    pub fn load_symbol(&self, library: &Path, symbol: &str) -> Answered<Launch> {
        let names = [library.as_os_str().as_encoded_bytes(), symbol.as_bytes()];
        let (address, _) = self.ask(Function::Load, names.map(string))?;
        Ok(Launch {
            address,
            is_interpreted: false,
        })
    }

    pub fn allocate(&self, workload: &Workload) -> Answered<()> {
        let layout = |tensor: &Operand| {
            let mut layout = Layout {
                dtype: tensor.dtype.code(),
                role: i32::from(tensor.is_written)
                    + i32::from(tensor.is_written && tensor.is_input),
                // An empty input gets a row that nothing fills, so that it has an address.
                count: tensor.count().max(tensor.row_length()) as i64,
                row_length: tensor.row_length() as i64,
                offset: tensor.offset,
                ..Layout::zeroed()
            };
            if !tensor.is_dense() {
                let axes = tensor.dims.len();
                layout.axes = axes as u64;
                layout.sizes[..axes].copy_from_slice(&tensor.dims);
                layout.strides[..axes].copy_from_slice(&tensor.strides);
            }
            layout
        };
        let layouts = Vec::from_iter(workload.tensors().map(layout));
        self.tell(
            Function::Allocate,
            [buffer(&layouts), number(layouts.len())],
        )
    }

    /// With values that nobody can predict.
    pub fn fill(&self, tensor: &Operand, distribution: Distribution) -> Answered<()> {
        let (kind, a, b) = match distribution {
            Distribution::Normal { mean, deviation } => (0, mean, deviation),
            Distribution::Uniform { low, high } => (1, low, high),
            Distribution::SmallIntegers => (2, 0.0, 0.0),
            Distribution::Bernoulli(p) => (3, p, 0.0),
            Distribution::Offsets(total) => (4, total, 0.0),
        };
        let generator = Generator {
            kind,
            padding: 0,
            seed: secret()?,
            a,
            b,
        };
        self.tell(Function::Fill, [number(tensor.place), buffer(&[generator])])
    }

    /// Sets one element of each row: in row r, that of `columns[(r + rotation) % columns.len()]`.
    pub fn plant(
        &self,
        tensor: &Operand,
        rows: u64,
        columns: &[i64],
        rotation: u64,
        value: f64,
    ) -> Answered<()> {
        let (place, list, count) = (number(tensor.place), buffer(columns), number(columns.len()));
        self.tell(
            Function::Plant,
            [
                place,
                Word(rows),
                list,
                count,
                Word(rotation),
                Word(value.to_bits()),
            ],
        )
    }

    pub fn paint(&self, tensor: &Operand, patch: Patch) -> Answered<()> {
        self.tell(Function::Paint, [number(tensor.place), buffer(&[patch])])
    }

    /// Calls a reference's `prepare`, with a seed that nobody can predict.
    pub fn prepare(&self, launch: Launch, scalars: &[u64], variant: u32) -> Answered<()> {
        let scalars = [scalars, &[secret()?, variant.into()]].concat();
        self.tell(Function::Prepare, [Word(launch.address), buffer(&scalars)])
    }

    /// Also returns the symbol of each kernel, copy and fill that ran.
    pub fn call(
        &self,
        launch: Launch,
        scalars: &[u64],
        manner: Manner,
    ) -> Answered<(CallResult, Vec<String>)> {
        let (result, ran) = self.ask(Function::Call, call_of(launch, scalars, manner)?)?;
        let symbols = ran.lines().filter_map(|line| line.split('\t').next());
        Ok((result, symbols.map(str::to_owned).collect()))
    }

    /// Makes unchecked calls back to back, and returns the wall time of one in microseconds.
    pub fn repeat(
        &self,
        role: Role,
        launch: Launch,
        scalars: &[u64],
        manner: Manner,
        mut count: u64,
    ) -> Answered<f64> {
        // An interpreter loops by itself, or the judge's way into it would be timed too.
        if launch.is_interpreted {
            self.loader.tell(&LoaderRequest::Repeat { role, count })?;
            count = 1;
        }
        let arguments = call_of(launch, scalars, manner)?.into_iter();
        let called = self.ask::<f64>(Function::Repeat, arguments.chain([Word(count)]));
        let ((call_us, _), debrief) = self.debrief(role, launch, called)?;
        Ok(debrief.call_us.unwrap_or(call_us))
    }

    /// Captures a call of the candidate in a CUDA graph, and returns what replays it.
    pub fn capture(&self, launch: Launch, scalars: &[u64], manner: Manner) -> Answered<Launch> {
        let arguments = call_of(launch, scalars, manner)?.into_iter();
        if !launch.is_interpreted {
            let (address, _) = self.ask(Function::Capture, arguments)?;
            return Ok(Launch { address, ..launch });
        }
        // PyTorch makes the graph, since its allocator must know of it.
        self.loader.tell(&LoaderRequest::Capture {})?;
        let called = self.tell(Function::Repeat, arguments.chain([Word(1)]));
        self.debrief(Role::Candidate, launch, called)
            .map(|_| launch)
    }

    pub fn observe(&self, launch: Launch, scalars: &[u64], marked: bool) -> Answered<()> {
        let [marked, dense] = [marked, !launch.is_interpreted].map(|holds| Word(holds.into()));
        self.tell(
            Function::Observe,
            [Word(launch.address), buffer(scalars), marked, dense],
        )
    }

    pub fn reference(&self, launch: Launch, scalars: &[u64]) -> Answered<()> {
        self.tell(Function::Reference, [Word(launch.address), buffer(scalars)])
    }

    pub fn summarize_expected(&self, tensor: &Operand) -> Answered<Summary> {
        Ok(self.ask(Function::Summarize, [number(tensor.place)])?.0)
    }

    /// Overwrites what the last call wrote with a copy of `source`, or else with `constant`.
    pub fn fake_output(
        &self,
        tensor: &Operand,
        source: Option<usize>,
        constant: f64,
    ) -> Answered<()> {
        let source = source.map_or(Word(-1i64 as u64), number);
        self.tell(
            Function::FakeOutput,
            [number(tensor.place), source, Word(constant.to_bits())],
        )
    }

    pub fn compare(&self, tensor: &Operand, tolerance: &Tolerance) -> Answered<Comparison> {
        Ok(self
            .ask(
                Function::Compare,
                [number(tensor.place), buffer(&[*tolerance])],
            )?
            .0)
    }

    /// Completes what came of a call with what only an interpreter knows. Its exception says more
    /// than the CUDA error behind it.
    pub fn debrief<T>(
        &self,
        role: Role,
        launch: Launch,
        called: Answered<T>,
    ) -> Answered<(T, Debrief)> {
        let cause = match &called {
            Ok(_) if launch.is_interpreted => None,
            Err(Fault::Code(complaint)) if launch.is_interpreted => complaint.cause,
            _ => return Ok((called?, Debrief::default())),
        };
        match self.loader.ask(&LoaderRequest::Debrief { role }) {
            Err(Fault::Code(own)) => Err(Fault::Code(Complaint {
                cause: own.cause.or(cause),
                ..own
            })),
            debrief => debrief.and_then(|debrief| Ok((called?, debrief))),
        }
    }

    fn tell(
        &self,
        function: Function,
        arguments: impl IntoIterator<Item = Argument>,
    ) -> Answered<()> {
        self.ask::<u64>(function, arguments).map(drop)
    }

    /// Adds a last argument for the function to write its result to, and returns that with its text.
    fn ask<T: Pod>(
        &self,
        function: Function,
        arguments: impl IntoIterator<Item = Argument>,
    ) -> Answered<(T, String)> {
        let all = [Word(function as u64)]
            .into_iter()
            .chain(arguments)
            .chain([buffer(&[T::zeroed()])]);
        let Called {
            status,
            mut buffers,
            text,
        } = self.loader.ask(&LoaderRequest::Call(all.collect()))?;
        let failed = |cause| Complaint::fault(Phase::Runtime, text.clone(), cause);
        let written = buffers.pop().unwrap_or_default();
        match (
            status,
            bytemuck::try_pod_read_unaligned(bytemuck::cast_slice(&written)),
        ) {
            (0, Ok(result)) => Ok((result, text)),
            (1, _) => Err(failed(None)),
            (2, _) => Err(Fault::OutOfMemory(text)),
            (4, _) => Err(Complaint::fault(Phase::Compile, unresolved(&text), None)),
            (5, _) => Err(failed(Some(Cause::BadAddress))),
            (6, _) => Err(failed(Some(Cause::OutOfMemory))),
            (7, _) => Err(failed(Some(Cause::Stream))),
            _ => Err(Fault::Machine(text)),
        }
    }
}

/// The first arguments of each function that takes a `ws_manner`. Only an interpreter can be told
/// an input's strides.
fn call_of(launch: Launch, scalars: &[u64], manner: Manner) -> Answered<[Argument; 3]> {
    let fields = [
        if manner.moves { secret()? | 1 } else { 0 },
        manner.stream as u64,
        manner.poison.into(),
        (!launch.is_interpreted).into(),
    ];
    Ok([Word(launch.address), buffer(scalars), buffer(&fields)])
}

/// A shared library links with symbols missing; they show only when it is loaded.
fn unresolved(error: &str) -> String {
    match error.split_once("undefined symbol: ") {
        Some((_, symbol)) => format!("`{}` is used and never defined", demangle(symbol.trim())),
        None => format!("it cannot be loaded: {error}"),
    }
}

/// Padded with zeros to whole words.
fn buffer(values: &[impl Pod]) -> Argument {
    let bytes: &[u8] = bytemuck::cast_slice(values);
    let mut words = vec![0; bytes.len().div_ceil(8)];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    Buffer(words)
}

fn string(bytes: &[u8]) -> Argument {
    buffer(&[bytes, &[0]].concat())
}

fn number(value: usize) -> Argument {
    Word(value as u64)
}

fn secret() -> Answered<u64> {
    getrandom::u64().map_err(|error| Fault::Machine(format!("no random numbers: {error}")))
}
