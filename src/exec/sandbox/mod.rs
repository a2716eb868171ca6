//! What a compiler or a kernel may touch: a few folders, the GPU, and no network.
//!
//! It uses Landlock and seccomp, which need no privilege and no user namespace, and so also work
//! inside containers and on distributions that forbid those.

#[cfg(target_os = "linux")]
mod broker;
#[cfg(target_os = "linux")]
mod capabilities;
#[cfg(target_os = "linux")]
mod filters;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod procfs;
#[cfg(target_os = "linux")]
mod splits;
#[cfg(target_os = "linux")]
mod support;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::screen::Screen;

#[cfg(target_os = "linux")]
pub use broker::profiler_gap;
#[cfg(target_os = "linux")]
pub use capabilities::counters_need_admin;
#[cfg(target_os = "linux")]
pub use linux::{enter, gaps};
#[cfg(target_os = "linux")]
pub use support::{confines_files, refuses_moves};

/// The operator's way to use no more of Landlock than an older kernel has.
pub const ABI_VARIABLE: &str = "WARPSMITH_LANDLOCK_ABI";

/// Beyond these, a command may read the system's programs and libraries, and use its scratch folder.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub read: Vec<PathBuf>,
    /// Its roots may be read too, and it says what stays out of reach in every folder.
    pub screen: Screen,
    /// If set, only these files of the roots may be read, which saves walking a large workspace.
    pub only: Option<Vec<PathBuf>>,
    /// Folders to read and write, and files to write without reading.
    pub write: Vec<PathBuf>,
    /// Also the GPU's device files, and /proc and /sys to read.
    pub gpu: bool,
    /// It may run the caller's code, though it has no GPU.
    pub runs_code: bool,
    /// The command is a profiler: its children use the GPU too, and its processes may connect to
    /// each other's Unix sockets.
    pub profiler: bool,
    /// Where no broker can tell a profiler's own sockets from others, it may connect to any.
    pub any_socket: bool,
    pub counters: Counters,
}

/// What a command under root may keep of its rights, in order to read the GPU's counters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counters {
    #[default]
    Unused,
    /// `CAP_PERFMON`, if other processes can be hidden from it.
    IfSafe,
    /// `CAP_PERFMON` and `CAP_SYS_ADMIN`, by the operator's leave.
    AsAdmin,
}

impl Policy {
    #[cfg(target_os = "linux")]
    fn readable(&self) -> impl Iterator<Item = PathBuf> {
        let is_open = |file: &PathBuf| file.is_file() && !self.screen.hides(file);
        let screened = match &self.only {
            Some(files) => (files.iter().flat_map(std::fs::canonicalize).filter(is_open)).collect(),
            None => self.screen.roots().to_vec(),
        };
        self.read.iter().cloned().chain(screened)
    }
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_: &Policy, _: &std::path::Path) -> crate::error::Result<()> {
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn gaps() -> Vec<&'static str> {
    vec!["the sandbox needs Linux, so nothing is confined"]
}

#[cfg(not(target_os = "linux"))]
pub fn profiler_gap() -> Option<&'static str> {
    None
}

#[cfg(not(target_os = "linux"))]
pub fn confines_files() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub use {confines_files as counters_need_admin, confines_files as refuses_moves};
