//! One run of compute-sanitizer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::find::Installed;
use super::output::{new_folder, read_output, shown, without_macros, words};
use crate::error::Result;
use crate::exec::programs::stamp;
use crate::exec::{Command, Launcher, Observer};
use crate::task::{Task, lock};

const LOG_FILE: &str = "sanitizer.log";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Check {
    Memory,
    Races,
}

impl Check {
    /// How many of a program's launches are checked. The rest run at their usual speed.
    pub fn most_launches(self) -> usize {
        match self {
            Self::Memory => 1000,
            Self::Races => 50,
        }
    }
}

pub struct Sanitizer {
    /// Further options may be added to its words.
    pub observer: Observer,
    dialect: Dialect,
    folder: PathBuf,
    _removal: tempfile::TempDir,
}

/// The options that differ between its releases.
#[derive(Clone, Copy)]
struct Dialect {
    /// Up to 12.2 it is `--kernel-regex`.
    filter: &'static str,
    /// Up to 12.6 it always prints whole paths, and has no option for that.
    strips_paths: bool,
}

impl Dialect {
    fn of(program: &Path, launcher: &Launcher, task: &Task) -> Result<Self> {
        static KNOWN: Mutex<BTreeMap<String, Dialect>> = Mutex::new(BTreeMap::new());
        if let Some(known) = lock(&KNOWN).get(&stamp(program)) {
            return Ok(*known);
        }
        let help = launcher
            .run(&Command::question(program, &["--help"]), task)?
            .output();
        let dialect = Self {
            filter: match help.contains("--kernel-name-exclude") {
                true => "--kernel-name",
                false => "--kernel-regex",
            },
            strips_paths: help.contains("--strip-paths"),
        };
        lock(&KNOWN).insert(stamp(program), dialect);
        Ok(dialect)
    }
}

impl Sanitizer {
    pub fn new(
        sanitizer: &Installed,
        check: Check,
        launcher: &Launcher,
        task: &Task,
    ) -> Result<Self> {
        let dialect = Dialect::of(&sanitizer.program, launcher, task)?;
        let (_removal, folder) = new_folder(&launcher.config)?;
        let mut command = words([
            &shown(&sanitizer.program),
            "--log-file",
            &without_macros(&folder.join(LOG_FILE)),
            "--show-backtrace",
            "device",
            "--print-limit",
            "1000",
            "--target-processes",
            "all",
            // It would give up on a program that waits a minute for the card.
            "--launch-timeout",
            "0",
        ]);
        if dialect.strips_paths {
            command.extend(words(["--strip-paths", "no"]));
        }
        command.extend(match check {
            // Without padding, a read past one tensor can land in the next.
            Check::Memory => words([
                "--tool",
                "memcheck",
                "--padding",
                "1024",
                "--report-api-errors",
                "explicit",
            ]),
            Check::Races => words(["--tool", "racecheck"]),
        });
        let observer = Observer {
            words: command,
            env: [
                ("NV_COMPUTE_SANITIZER_LOCAL_CONNECTION_OVERRIDE", "uds"),
                // PyTorch's pools would hide where one of its tensors ends.
                ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),
            ]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into(),
            read: sanitizer.read.clone(),
            write: vec![folder.clone()],
            ..Observer::default()
        };
        Ok(Self {
            observer,
            dialect,
            folder,
            _removal,
        })
    }

    /// Watches only the kernels whose mangled names hold this, or another such part.
    pub fn include(&mut self, part: &str) {
        (self.observer.words).extend([self.dialect.filter.to_owned(), format!("kns={part}")]);
    }

    pub fn exclude(&mut self, part: &str) {
        let option = format!("{}-exclude", self.dialect.filter);
        self.observer.words.extend([option, format!("kns={part}")]);
    }

    pub fn log(&self) -> String {
        read_output(&self.folder, LOG_FILE)
    }
}
