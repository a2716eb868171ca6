//! The bearer token: where it comes from, and keeping it from the code that the server runs.

use std::ffi::{CString, OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hyper::header::HeaderValue;
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tempfile::NamedTempFile;

use super::exposure::open_folder_above;
use crate::error::{Error, IoContext, Result};
use crate::tools::App;
use crate::{random, text};

const VARIABLE: &str = "WARPSMITH_TOKEN";
const FILE: &str = "token";
const SHORT: usize = 16;
const LONGEST: usize = 1024;

/// Only its hash is kept, so there is nothing to log, and its length does not show in timings.
pub struct Token {
    hash: [u8; 32],
    place: String,
    /// Removed when the server stops.
    _temporary: Option<NamedTempFile>,
}

/// Takes the variable out of the environment, so that no child inherits it, and blanks its first
/// copy, which `/proc/PID/environ` shows whatever is unset later.
///
/// # Safety
///
/// The process must have one thread.
pub unsafe fn take_variable() -> Option<OsString> {
    let value = std::env::var_os(VARIABLE)?;
    let name = CString::new(VARIABLE).ok()?;
    // SAFETY: `getenv` points at the bytes that `value` was copied from, on the process's first
    // stack, which is writable. No other thread reads them.
    unsafe {
        libc::getenv(name.as_ptr()).write_bytes(0, value.len());
        std::env::remove_var(VARIABLE);
    }
    (!value.is_empty()).then_some(value)
}

impl Token {
    pub fn from_variable(value: &OsStr) -> Result<Self> {
        Self::new(&value.to_string_lossy(), VARIABLE.to_owned())
    }

    /// The token in the data folder, which is made on first use. If callers can read that folder,
    /// a new one in a temporary file.
    pub fn from_file(app: &App) -> Result<Self> {
        let data = &app.config.data;
        fs::create_dir_all(data).at(data)?;
        let Some(open) = open_folder_above(&data.canonicalize().at(data)?, &app.config) else {
            let path = data.join(FILE);
            if path.symlink_metadata().is_err() {
                // If another server wins the race, its token is ours too.
                match generate(data)?.persist_noclobber(&path) {
                    Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => {
                        return Err(lost.error).at(&path);
                    }
                    _ => {}
                }
            }
            return Self::new(&read_private(&path)?, path.display().to_string());
        };

        let why = format!(
            "clients can read {}, which holds the data folder",
            open.display()
        );
        let folder = std::env::temp_dir();
        if open_folder_above(&folder.canonicalize().at(&folder)?, &app.config).is_some() {
            return Err(Error::bad_input(format!(
                "there is no safe place for a token: {why}, and they can read {} too. \
                 Set {VARIABLE}, or pass a --home elsewhere.",
                folder.display()
            )));
        }
        let file = generate(&folder)?;
        let place = format!(
            "{}\nwarpsmith: it lasts until the server stops, because {why}",
            file.path().display()
        );
        let token = Self::new(&read_private(file.path())?, place)?;
        Ok(Self {
            _temporary: Some(file),
            ..token
        })
    }

    pub fn place(&self) -> &str {
        &self.place
    }

    pub fn is_in(&self, authorization: Option<&HeaderValue>) -> bool {
        let words = authorization.and_then(|value| value.to_str().ok()?.split_once(' '));
        words.is_some_and(|(scheme, offered)| {
            scheme.eq_ignore_ascii_case("bearer") && hash(offered).ct_eq(&self.hash).into()
        })
    }

    fn new(token: &str, place: String) -> Result<Self> {
        let token = token.trim();
        if !(1..=LONGEST).contains(&token.len()) || !token.bytes().all(|b| b.is_ascii_graphic()) {
            return Err(Error::bad_input(format!(
                "the token in {place} must be 1 to {LONGEST} ASCII characters, with no spaces"
            )));
        }
        if token.len() < SHORT {
            tracing::warn!("the token in {place} can be guessed: use {SHORT} characters or more");
        }
        Ok(Self {
            hash: hash(token),
            place,
            _temporary: None,
        })
    }
}

fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token.trim()).into()
}

/// tempfile creates it with mode 0600.
fn generate(folder: &Path) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::with_prefix_in("warpsmith-token-", folder).at(folder)?;
    writeln!(file, "{}", random::hex::<32>()?).at(folder)?;
    file.as_file().sync_all().at(folder)?;
    Ok(file)
}

fn read_private(path: &Path) -> Result<String> {
    let fail = |why: &str| {
        let path = path.display();
        Error::bad_input(format!(
            "the token file {path} {why}: delete it to get a new token"
        ))
    };
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Ok(file) => File::from(file),
        Err(rustix::io::Errno::LOOP) => return Err(fail("is a symlink")),
        Err(error) => return Err(fail(&format!("cannot be read ({error})"))),
    };
    let found = file.metadata().at(path)?;
    if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o077 != 0 {
        return Err(fail("is not yours alone (it needs your user and mode 600)"));
    }
    let mut bytes = Vec::new();
    file.take(2 * LONGEST as u64)
        .read_to_end(&mut bytes)
        .at(path)?;
    Ok(text::decode(&bytes))
}
