//! Hands out processes. Python's are started ahead of time, because importing PyTorch takes seconds.
//! So are those that will run under the sanitizer.
//!
//! A sandbox is fixed when it starts. So those that stand by cannot read the workspace until a call
//! has needed that, and from then on one is dropped if the workspace has changed too much.

use std::cell::LazyCell;
use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::process::{Needs, Process};
use super::reach;
use crate::build::Builder;
use crate::candidate::Candidate;
use crate::error::Result;
use crate::exec::{Command, Launcher, Observer};
use crate::judge::loader::WAKES_DRIVER;
use crate::language::Language;
use crate::screen::Grants;
use crate::task::{self, Task, lock};

/// In the cache, once Python has been used.
const MARKER: &str = "uses-python";
/// Well before its folder would be taken for abandoned.
const LIFETIME: Duration = Duration::from_secs(86_400);
/// A start takes about four times as long as a small verdict.
const MOST_FOR_SWEEPS: usize = 4;

pub struct Processes {
    launcher: Arc<Launcher>,
    python: Arc<dyn Language>,
    builder: Arc<Builder>,
    wanted: usize,
    /// How many sweeps are under way.
    sweeps: AtomicUsize,
    /// The oldest first, which is the likeliest to be ready.
    waiting: Mutex<VecDeque<Waiting>>,
    has_needed_workspace: AtomicBool,
    /// By the words of the tool that each runs under, which name a log of its own.
    reserved: Mutex<HashMap<Vec<String>, Process>>,
}

/// Keeps a process waiting under a tool until it is taken, or this is dropped.
pub struct Reserved<'a> {
    processes: &'a Processes,
    words: Vec<String>,
}

struct Waiting {
    process: Process,
    started: Instant,
    /// How the workspace stood just before, if it may read that.
    granted: Option<Arc<Grants>>,
}

/// How the workspace stands, found only if it is asked for.
type Survey<F> = LazyCell<Arc<Grants>, F>;

impl Processes {
    /// Only a server has later calls to get ready for.
    pub fn new(
        launcher: Arc<Launcher>,
        python: Arc<dyn Language>,
        builder: Arc<Builder>,
        is_server: bool,
    ) -> Self {
        let keeps_any = is_server && !launcher.executor.has_queue();
        let wanted = if keeps_any {
            launcher.config.limits.spare_pythons
        } else {
            0
        };
        Self {
            launcher,
            python,
            builder,
            wanted,
            sweeps: AtomicUsize::new(0),
            waiting: Mutex::default(),
            has_needed_workspace: AtomicBool::new(false),
            reserved: Mutex::default(),
        }
    }

    /// Starts those of a server that is likely to need them.
    pub fn warm(&self, task: &Task) -> Result<()> {
        let config = &self.launcher.config;
        let likely = config.python.is_some() || config.cache.join(MARKER).exists();
        if !likely || self.launcher.executor.card().is_err() {
            return Ok(());
        }
        self.python.installed(task)?;
        let reads = reach::opens_files(&Candidate::default(), &*self.python, config);
        self.refill(0, reads, &LazyCell::new(|| self.survey()), task)
    }

    /// Keeps more ready while `sweep` runs, whose verdicts follow each other faster than Python starts.
    pub fn during_sweep<T>(&self, sweep: impl FnOnce() -> T) -> T {
        self.sweeps.fetch_add(1, Relaxed);
        let result = sweep();
        if self.sweeps.fetch_sub(1, Relaxed) == 1 {
            lock(&self.waiting).truncate(self.wanted);
        }
        result
    }

    /// Returns when their processes have ended.
    pub fn dismiss(&self) {
        lock(&self.waiting).clear();
    }

    /// Has one start now, if it is of the kind that is worth that.
    pub fn start_ahead(&self, needs: Needs, task: &Task) -> Result<()> {
        match self.can_stand_by(needs) && !self.launcher.executor.has_queue() {
            true => self.refill(
                1,
                needs.reads_workspace,
                &LazyCell::new(|| self.survey()),
                task,
            ),
            false => Ok(()),
        }
    }

    /// Starts a loader of libraries under a tool, for a later `take` with that same tool.
    pub fn reserve(
        &self,
        language: &dyn Language,
        observer: &Observer,
        task: &Task,
    ) -> Result<Reserved<'_>> {
        let needs = Needs {
            language,
            observer: Some(observer),
            reads_workspace: true,
            may_queue: false,
        };
        let wake = |command: &mut Command| command.set(WAKES_DRIVER, "1");
        let process = Process::start_with(needs, wake, &self.launcher, &self.builder, task)?;
        let words = observer.words.clone();
        lock(&self.reserved).insert(words.clone(), process);
        Ok(Reserved {
            processes: self,
            words,
        })
    }

    pub fn take(&self, needs: Needs, task: &Task) -> Result<Process> {
        let start = || Process::start(needs, &self.launcher, &self.builder, task);
        let reserved = (needs.observer).and_then(|own| lock(&self.reserved).remove(&own.words));
        let suits = |own: &Process| own.is_standing_by() && !needs.language.about().is_interpreted;
        if let Some(process) = reserved.filter(suits) {
            return Ok(process);
        }
        if !self.can_stand_by(needs) {
            return start();
        }
        let _ = std::fs::File::create_new(self.launcher.config.cache.join(MARKER));
        let (now, reads) = (LazyCell::new(|| self.survey()), needs.reads_workspace);
        self.refill(0, reads, &now, task)?;
        let (oldest, has_more) = {
            let mut waiting = lock(&self.waiting);
            waiting.retain(|own| own.suits(&now, reads));
            (waiting.pop_front(), !waiting.is_empty())
        };
        let process = oldest.map_or_else(start, |own| Ok(own.process))?;
        // An import slows whoever has the card, so it waits for `top_up` if the next call can.
        if !has_more || self.sweeps.load(Relaxed) > 0 {
            self.refill(0, reads, &now, task)?;
        }
        Ok(process)
    }

    /// Replaces the one that a verdict has used.
    pub fn top_up(&self, needs: Needs, task: &Task) -> Result<()> {
        match self.can_stand_by(needs) {
            true => self.refill(
                0,
                needs.reads_workspace,
                &LazyCell::new(|| self.survey()),
                task,
            ),
            false => Ok(()),
        }
    }

    /// Whether any of the waiting Pythons would do.
    fn can_stand_by(&self, needs: Needs) -> bool {
        needs.observer.is_none() && needs.language.about().tool == self.python.about().tool
    }

    /// Starts as many as are wanted, or `at_least`.
    fn refill(
        &self,
        at_least: usize,
        reads: bool,
        now: &Survey<impl FnOnce() -> Arc<Grants>>,
        task: &Task,
    ) -> Result<()> {
        let reads_workspace = self.has_needed_workspace.fetch_or(reads, Relaxed) || reads;
        let needs = Needs {
            language: &*self.python,
            observer: None,
            reads_workspace,
            may_queue: true,
        };
        let may_keep =
            self.launcher.config.limits.spare_pythons > 0 && !self.launcher.executor.has_queue();
        let for_sweeps = match may_keep && self.sweeps.load(Relaxed) > 0 {
            true => (task::cores() / 4).min(MOST_FOR_SWEEPS),
            false => 0,
        };
        let wanted = self.wanted.max(at_least).max(for_sweeps);
        if wanted > 0 {
            // It can take seconds, and a wait for the lock below cannot be cancelled.
            self.python.warm(task)?;
        }
        let mut waiting = lock(&self.waiting);
        waiting.retain(|own| own.process.is_standing_by() && own.started.elapsed() < LIFETIME);
        waiting.retain(|own| own.granted.is_some() || !reads);
        while waiting.len() < wanted {
            let granted = reads_workspace.then(|| Arc::clone(now));
            let process = Process::start(needs, &self.launcher, &self.builder, task)?;
            waiting.push_back(Waiting {
                process,
                started: Instant::now(),
                granted,
            });
        }
        Ok(())
    }

    fn survey(&self) -> Arc<Grants> {
        let screen = self.launcher.config.screen();
        Arc::new(screen.grants(screen.roots()))
    }
}

impl Drop for Reserved<'_> {
    /// A verdict does not wait for a process that it did not need to end.
    fn drop(&mut self) {
        if let Some(process) = lock(&self.processes.reserved).remove(&self.words) {
            std::thread::spawn(|| drop(process));
        }
    }
}

impl Waiting {
    /// It must not reach a file hidden since, and may need one that has been saved since.
    fn suits(&self, now: &Survey<impl FnOnce() -> Arc<Grants>>, opens_files: bool) -> bool {
        self.granted.as_ref().map_or(!opens_files, |then| {
            now.withheld.is_subset(&then.withheld) && (!opens_files || now.split == then.split)
        })
    }
}
