//! The judge's CUDA library, as `kernels/harness/judge/judge.h` declares it.

use std::path::Path;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::host::Complaint;
use super::link::Argument::{self, Buffer, Word};
use super::link::{Function, Link};
use super::tolerance::Tolerance;
use crate::hardware::format_uuid;
use crate::lab::problem::Tensor;

pub type Outcome<T> = Result<T, Fault>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Fault {
    /// The code that was called raised a CUDA error.
    Call(String),
    /// It could not be loaded: a function that it uses is defined nowhere.
    Load(String),
    OutOfMemory(String),
    Machine(String),
    Python(Complaint),
    /// The Python process has died, and how it did will tell why.
    HostGone,
}

pub struct Harness {
    pub(super) link: Link,
    pub uses_cupti: bool,
    pub card: Card,
}

/// The one that the process was given.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Card {
    pub uuid: String,
    pub name: String,
}

/// A candidate's, baseline's or reference's launcher.
#[derive(Clone, Copy)]
pub struct Launch {
    /// In the process that has the library.
    pub address: u64,
    pub is_python: bool,
}

#[derive(Clone, Copy)]
pub enum Distribution {
    Normal,
    Uniform,
    SmallIntegers,
    Bernoulli,
    Offsets,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Generator {
    kind: i32,
    padding: i32,
    seed: u64,
    a: f64,
    b: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Layout {
    dtype: i32,
    role: i32,
    count: i64,
    row_length: i64,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Call {
    pub time_us: f64,
    pub stray_tensor: i32,
    padding: i32,
    pub stray_offset: i64,
    pub changed_tensor: i32,
    more_padding: i32,
    pub changed_index: i64,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    pub sum: f64,
    pub sum_of_squares: f64,
    pub largest_magnitude: f64,
    pub non_integers: i64,
    pub nans: i64,
    pub infinities: i64,
}

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Comparison {
    pub mismatches: i64,
    pub unwritten: i64,
    pub nans: i64,
    pub zeros: i64,
    pub first_index: i64,
    pub first_expected: f64,
    pub first_actual: f64,
    pub first_allowed: f64,
    pub first_row: i64,
    pub last_row: i64,
    pub first_column: i64,
    pub last_column: i64,
    pub most_used: f64,
    pub sum_of_squares_used: f64,
}

impl Harness {
    pub fn open(link: Link, cupti: Option<&Path>) -> Outcome<Self> {
        let mut cupti = cupti.map(|path| c_string(path.as_os_str().as_encoded_bytes()));
        let (path, mut uses_cupti) = (cupti.as_deref_mut().map_or(Word(0), Buffer), 0i32);
        let said = link.call(Function::Open, &mut [path, Argument::one(&mut uses_cupti)])?;
        let (uuid, name) = said.split_once(' ').unwrap_or_default();
        let uuid = format_uuid(
            u128::from_str_radix(uuid, 16)
                .unwrap_or_default()
                .to_be_bytes(),
        );
        Ok(Self {
            link,
            uses_cupti: uses_cupti != 0,
            card: Card {
                uuid,
                name: name.to_owned(),
            },
        })
    }

    /// The share of the card's memory that is free.
    pub fn free_share(&self) -> Outcome<f64> {
        let (mut free, mut total) = (0u64, 0u64);
        self.link.call(
            Function::FreeMemory,
            &mut [Argument::one(&mut free), Argument::one(&mut total)],
        )?;
        Ok(free as f64 / total as f64)
    }

    pub fn load(&self, library: &Path, symbol: &str) -> Outcome<Launch> {
        let mut path = c_string(library.as_os_str().as_encoded_bytes());
        let (mut symbol, mut address) = (c_string(symbol.as_bytes()), 0);
        self.link.call(
            Function::Load,
            &mut [
                Buffer(&mut path),
                Buffer(&mut symbol),
                Argument::one(&mut address),
            ],
        )?;
        Ok(Launch {
            address,
            is_python: false,
        })
    }

    pub fn allocate(&self, tensors: &[Tensor]) -> Outcome<()> {
        let layout = |tensor: &Tensor| Layout {
            dtype: tensor.dtype as i32,
            role: i32::from(tensor.written) + i32::from(tensor.written && tensor.fill.is_some()),
            count: tensor.count() as i64,
            row_length: tensor.row_length() as i64,
        };
        let mut layouts: Vec<Layout> = tensors.iter().map(layout).collect();
        self.order(
            Function::Allocate,
            [Argument::many(&mut layouts), number(tensors.len())],
        )
    }

    /// With values that nobody can predict.
    pub fn fill(&self, tensor: usize, (kind, a, b): (Distribution, f64, f64)) -> Outcome<()> {
        let mut generator = Generator {
            kind: kind as i32,
            padding: 0,
            seed: secret()?,
            a,
            b,
        };
        self.order(
            Function::Fill,
            [number(tensor), Argument::one(&mut generator)],
        )
    }

    pub fn plant(
        &self,
        tensor: usize,
        rows: u64,
        columns: &[i64],
        rotation: u64,
        value: f64,
    ) -> Outcome<()> {
        let (mut list, count) = (columns.to_vec(), number(columns.len()));
        let (list, value) = (Argument::many(&mut list), Word(value.to_bits()));
        self.order(
            Function::Plant,
            [
                number(tensor),
                Word(rows),
                list,
                count,
                Word(rotation),
                value,
            ],
        )
    }

    /// Calls a reference's `prepare`, with a seed that nobody can predict.
    pub fn prepare(&self, launch: Launch, scalars: &[u64], variant: u32) -> Outcome<()> {
        let mut scalars = [scalars, &[secret()?, variant.into()]].concat();
        self.order(
            Function::Prepare,
            [Word(launch.address), Argument::many(&mut scalars)],
        )
    }

    /// Also returns the symbol of each kernel, copy and fill that ran.
    pub fn call(
        &self,
        launch: Launch,
        scalars: &[u64],
        side: usize,
        poison: u8,
    ) -> Outcome<(Call, Vec<String>)> {
        // A copy, so that a kernel that scribbles on the host cannot change the next call's.
        let (mut scalars, placement, mut result) = (scalars.to_vec(), secret()?, Call::default());
        let ran = self.link.call(
            Function::Call,
            &mut [
                Word(launch.address),
                Argument::many(&mut scalars),
                number(side),
                Word(placement),
                Word(poison.into()),
                Argument::one(&mut result),
            ],
        )?;
        let symbols = ran.lines().filter_map(|line| line.split('\t').next());
        Ok((result, symbols.map(str::to_owned).collect()))
    }

    pub fn observe(&self, launch: Launch, scalars: &[u64], marked: bool) -> Outcome<()> {
        let mut scalars = scalars.to_vec();
        self.order(
            Function::Observe,
            [
                Word(launch.address),
                Argument::many(&mut scalars),
                Word(marked.into()),
            ],
        )
    }

    pub fn reference(&self, launch: Launch, scalars: &[u64]) -> Outcome<()> {
        let mut scalars = scalars.to_vec();
        self.order(
            Function::Reference,
            [Word(launch.address), Argument::many(&mut scalars)],
        )
    }

    pub fn summarize(&self, tensor: usize) -> Outcome<Summary> {
        let mut summary = Summary::default();
        self.order(
            Function::Summarize,
            [number(tensor), Argument::one(&mut summary)],
        )?;
        Ok(summary)
    }

    pub fn impersonate(&self, tensor: usize, source: Option<usize>, constant: f64) -> Outcome<()> {
        let source = source.map_or(Word(-1i64 as u64), number);
        self.order(
            Function::Impersonate,
            [number(tensor), source, Word(constant.to_bits())],
        )
    }

    pub fn compare(&self, tensor: usize, tolerance: &Tolerance) -> Outcome<Comparison> {
        let (mut tolerance, mut comparison) = (*tolerance, Comparison::default());
        self.order(
            Function::Compare,
            [
                number(tensor),
                Argument::one(&mut tolerance),
                Argument::one(&mut comparison),
            ],
        )?;
        Ok(comparison)
    }

    fn order<const N: usize>(
        &self,
        function: Function,
        mut arguments: [Argument; N],
    ) -> Outcome<()> {
        self.link.call(function, &mut arguments).map(drop)
    }
}

pub fn c_string(bytes: &[u8]) -> Vec<u8> {
    [bytes, &[0]].concat()
}

fn number(value: usize) -> Argument<'static> {
    Word(value as u64)
}

fn secret() -> Outcome<u64> {
    getrandom::u64().map_err(|error| Fault::Machine(format!("no random numbers: {error}")))
}
