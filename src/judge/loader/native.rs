//! `warpsmith load`: the loader for parts that are all libraries. Its standard input is the socket.

use std::ffi::c_char;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};
use serde::Deserialize;
use serde_json::json;

use crate::hardware;
use crate::judge::protocol::{Complaint, Phase};

/// The requests that come before the judge's library takes the socket over.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Select {
        card: String,
    },
    Wake {},
    Serve {
        library: PathBuf,
        preload: Vec<PathBuf>,
    },
}

/// With this variable set, the loader starts the driver at once, and with it any tool that watches.
/// That makes no context, and so needs no lease.
pub const WAKES_DRIVER: &str = "WARPSMITH_WAKES_DRIVER";

/// Set where no card will have to be selected, which a driver that has started no longer allows.
pub const SEES_ONE_CARD: &str = "WARPSMITH_SEES_ONE_CARD";

type Serve = unsafe extern "C" fn(i32, extern "C" fn(*const c_char) -> *const c_char);

pub fn main() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // A kernel that reads its input must not take a request.
    let nothing = std::fs::File::open("/dev/null")?;
    // SAFETY: both descriptors are open, and nothing here reads standard input again.
    unsafe { libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) };
    if [WAKES_DRIVER, SEES_ONE_CARD]
        .iter()
        .all(|own| std::env::var_os(own).is_some())
    {
        // The judge's library will report any failure.
        let _ = hardware::read_cards();
    }
    for line in BufReader::new(socket.try_clone()?).lines() {
        match serde_json::from_str(&line?)? {
            // SAFETY: there is no other thread yet.
            Request::Select { card } => unsafe { std::env::set_var("CUDA_VISIBLE_DEVICES", card) },
            Request::Wake {} => drop(hardware::read_cards()),
            Request::Serve { library, preload } => match open(&library) {
                Ok(serve) => {
                    // This overlaps the making of the context. The real load will report any failure.
                    for path in preload {
                        std::thread::spawn(move || load(&path, RTLD_LOCAL));
                    }
                    socket.write_all(b"{}\n")?;
                    // SAFETY: the type is that of judge.h, and the socket outlives the call.
                    unsafe { serve(socket.as_raw_fd(), nothing_to_say) };
                    leave()
                }
                Err(message) => {
                    let complaint = Complaint {
                        phase: Phase::Runtime,
                        message,
                        line: None,
                        cause: None,
                    };
                    // It stays until the runner has gone, since the worker ends both when this one exits.
                    writeln!(socket, "{}", json!({"complaint": complaint}))?;
                    continue;
                }
            },
        }
        socket.write_all(b"{}\n")?;
    }
    Ok(())
}

fn open(library: &Path) -> Result<Serve, String> {
    // Global, so that a kernel can use the driver API without linking to it.
    load(Path::new(hardware::DRIVER), RTLD_GLOBAL)?;
    // SAFETY: the type is that of judge.h.
    let serve = unsafe { load(library, RTLD_LOCAL)?.get::<Serve>("ws_serve") };
    serve.map(|found| *found).map_err(|error| error.to_string())
}

/// For good: CUPTI keeps callbacks into the judge's library, and a kernel's may have threads running.
fn load(path: &Path, visibility: i32) -> Result<&'static Library, String> {
    // SAFETY: this process exists to run that code, inside the sandbox.
    match unsafe { Library::open(Some(path), RTLD_NOW | visibility) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        // The dynamic linker's own words are the error's source.
        Err(error) => Err(std::error::Error::source(&error)
            .unwrap_or(&error)
            .to_string()),
    }
}

/// The library passes on every request that is not a call, and those concern interpreted code.
extern "C" fn nothing_to_say(_: *const c_char) -> *const c_char {
    c"{}".as_ptr()
}

/// What the candidate printed is kept; its destructors and stray threads get no say.
fn leave() -> ! {
    // SAFETY: flushing C's streams and leaving at once touches none of our memory.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(0)
    }
}
