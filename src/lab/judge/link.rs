//! The way to the judge's library: loaded into this process, or served by a Python one.
//! `kernels/harness/judge/serve.cuh` has the other end.

use std::ffi::{CStr, c_char};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use bytemuck::Pod;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

use super::harness::{Fault, Outcome};

pub enum Link {
    Local(&'static Library),
    Socket(UnixStream),
}

/// In the order of the `WS_` constants in `judge.h`.
#[derive(Clone, Copy)]
pub enum Function {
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
    Impersonate,
    Compare,
    AskHost,
}

pub enum Argument<'a> {
    Word(u64),
    /// Passed by address, for the function to read or write.
    Buffer(&'a mut [u8]),
}

impl<'a> Argument<'a> {
    pub fn one(value: &'a mut impl Pod) -> Self {
        Self::Buffer(bytemuck::bytes_of_mut(value))
    }

    pub fn many(values: &'a mut [impl Pod]) -> Self {
        Self::Buffer(bytemuck::cast_slice_mut(values))
    }
}

impl Link {
    pub fn local(library: &Path) -> Outcome<Self> {
        // Global, so that a kernel can use the driver API without linking to it.
        load(Path::new(crate::hardware::DRIVER), RTLD_GLOBAL)?;
        load(library, RTLD_LOCAL).map(Self::Local)
    }

    /// Returns what the function had to say.
    pub fn call(&self, function: Function, arguments: &mut [Argument]) -> Outcome<String> {
        let (status, text) = match self {
            Self::Local(library) => dispatch(library, function, arguments)
                .map_err(|error| Fault::Machine(error.to_string()))?,
            Self::Socket(socket) => {
                exchange(socket, function, arguments).map_err(|_| Fault::HostGone)?
            }
        };
        match status {
            0 => Ok(text),
            1 => Err(Fault::Call(text)),
            2 => Err(Fault::OutOfMemory(text)),
            4 => Err(Fault::Load(text)),
            _ => Err(Fault::Machine(text)),
        }
    }
}

/// Makes a later `ws_load` quick. That will report any failure.
pub fn preload(library: &Path) {
    let _ = load(library, RTLD_LOCAL);
}

fn dispatch(
    library: &Library,
    function: Function,
    arguments: &mut [Argument],
) -> Result<(u64, String), libloading::Error> {
    let word = |argument: &mut Argument| match argument {
        Argument::Word(word) => *word,
        Argument::Buffer(bytes) => bytes.as_mut_ptr() as u64,
    };
    let words: Vec<u64> = arguments.iter_mut().map(word).collect();
    // SAFETY: the types mirror judge.h, as do the callers' arguments, whose buffers outlive the
    // call. The text lives until the library's next call.
    unsafe {
        let dispatch =
            library.get::<unsafe extern "C" fn(i32, *const u64) -> i32>("ws_dispatch")?;
        let text = library.get::<unsafe extern "C" fn() -> *const c_char>("ws_text")?;
        let status = dispatch(function as i32, words.as_ptr());
        Ok((
            status as u64,
            CStr::from_ptr(text()).to_string_lossy().into_owned(),
        ))
    }
}

fn exchange(
    mut socket: &UnixStream,
    function: Function,
    arguments: &mut [Argument],
) -> io::Result<(u64, String)> {
    let mut request: Vec<u8> =
        bytemuck::bytes_of(&[function as u64, arguments.len() as u64]).into();
    for argument in arguments.iter() {
        let (head, bytes): ([u64; 2], &[u8]) = match argument {
            Argument::Word(word) => ([0, *word], &[]),
            Argument::Buffer(bytes) => ([1, bytes.len() as u64], bytes),
        };
        request.extend([bytemuck::bytes_of(&head), bytes].concat());
    }
    socket.write_all(&request)?;

    let (mut status, mut length, mut text) = (0u64, 0u64, Vec::new());
    socket.read_exact(bytemuck::bytes_of_mut(&mut status))?;
    for argument in arguments {
        if let Argument::Buffer(bytes) = argument {
            socket.read_exact(bytes)?;
        }
    }
    socket.read_exact(bytemuck::bytes_of_mut(&mut length))?;
    socket.take(length).read_to_end(&mut text)?;
    Ok((status, String::from_utf8_lossy(&text).into_owned()))
}

/// For good: CUPTI keeps callbacks into the library, and a kernel's may have threads running.
fn load(path: &Path, visibility: i32) -> Outcome<&'static Library> {
    // SAFETY: this process exists to run that code, inside the sandbox.
    match unsafe { Library::open(Some(path), RTLD_NOW | visibility) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        // The loader's own words are the error's source.
        Err(error) => Err(Fault::Machine(
            std::error::Error::source(&error)
                .unwrap_or(&error)
                .to_string(),
        )),
    }
}
