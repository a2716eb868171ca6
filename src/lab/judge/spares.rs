//! Python processes for the judge, started ahead of time because importing PyTorch takes seconds.
//! Each serves one call, and has no CUDA context until then.
//!
//! A sandbox is fixed when it starts. Spares cannot read the workspace until a call has needed that,
//! and from then on one is dropped if the workspace has outgrown its sandbox.

use std::cell::LazyCell;
use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::channel::{Channel, Ending, Event, Order, Role};
use super::harness::Fault;
use super::host::Program;
use super::session;
use crate::error::{Error, IoContext, Result};
use crate::exec::standby::Standby;
use crate::exec::{self, Job, Outcome};
use crate::lab::problem::Sizes;
use crate::lab::{Lab, Observer, Options, Product, Source};
use crate::screen::Grants;
use crate::task::{self, Task};
use crate::{hardware, text};

/// In the cache, once Python has been used.
const MARKER: &str = "uses-python";
/// Well before its folder would be taken for abandoned.
const LIFETIME: Duration = Duration::from_secs(86_400);

pub struct Spares {
    wanted: usize,
    /// The oldest first, which is the likeliest to be ready.
    ready: Mutex<VecDeque<Spare>>,
    read_workspace: AtomicBool,
}

/// How the workspace stands, found only if it is asked for.
type Survey<F> = LazyCell<Arc<Grants>, F>;

pub struct Spare {
    job: Job,
    channel: Channel,
    started: Instant,
    /// How the workspace stood just before, if it may read that.
    granted: Option<Arc<Grants>>,
    /// What its sandbox may read and write.
    pub folder: PathBuf,
}

impl Spares {
    pub fn new(wanted: usize) -> Self {
        Self {
            wanted,
            ready: Mutex::default(),
            read_workspace: AtomicBool::new(false),
        }
    }
}

impl Spare {
    /// It must not reach a file hidden since, and may need one that has been saved since.
    fn suits(&self, now: &Survey<impl FnOnce() -> Arc<Grants>>, opens_files: bool) -> bool {
        self.granted.as_ref().map_or(!opens_files, |then| {
            now.withheld.is_subset(&then.withheld) && (!opens_files || now.split == then.split)
        })
    }

    pub(super) fn carry_out(
        &mut self,
        order: &Order,
        label: String,
        timeout: Duration,
        task: &Task,
    ) -> Result<(Vec<Event>, Outcome)> {
        self.channel.send(order, &self.folder)?;
        self.job.assign(label, timeout, task)?;
        let outcome = self.job.finish(task)?;
        Ok((self.channel.read_events()?, outcome))
    }
}

impl Lab {
    /// Starts the spares of a server that is likely to need them.
    pub fn warm_python(&self, task: &Task) -> Result<()> {
        let likely = self.config.python.is_some() || self.config.cache.join(MARKER).exists();
        match likely && hardware::attached().is_ok() {
            true => self.keep_spares(0, self.imports_from_workspace(task)?, task),
            false => Ok(()),
        }
    }

    /// Returns when their processes have ended.
    pub fn dismiss_spares(&self) {
        task::lock(&self.spares.ready).clear();
    }

    /// Runs a problem that is only code, to find its operands at each of `shapes`.
    pub(in crate::lab) fn describe(
        &self,
        source: &Source,
        shapes: &[Sizes],
        task: &Task,
    ) -> Result<serde_json::Value> {
        let fail = |why: String| Error::bad_input(format!("{}: {why}", source.name));
        let build = self.compile_source(source, &Options::default(), Product::Object, task)?;
        let Some(script) = source.python.as_ref().filter(|_| build.ok) else {
            return Err(Error::bad_input(build.first_error()));
        };
        // That is not worth a wait in a cluster's queue.
        let on_gpu = self.config.slurm.is_none();
        let mut python = self.take_spare(
            None,
            on_gpu,
            self.may_open_files(source, &Options::default()),
            task,
        )?;
        let program = Program::of(Role::Reference, script, python.folder.join("reference"));
        session::copy_build(&build, source, &program.folder)?;
        let order = Order::Describe {
            program,
            shapes: shapes.to_vec(),
            has_gpu: on_gpu && hardware::attached().is_ok(),
        };
        let label = format!("reading {}", text::clip(&source.name, 80));
        let (mut events, outcome) =
            python.carry_out(&order, label, self.config.limits.run_s.0, task)?;
        match events.pop() {
            Some(Event::Ended(Ending::Described(description))) => Ok(description),
            Some(Event::Ended(Ending::Fault(Fault::Python(complaint)))) => {
                Err(fail(complaint.to_string()))
            }
            _ => Err(fail(format!(
                "Python {} while running it: {}",
                outcome.ending(),
                text::head_and_tail(outcome.stderr.trim(), 600)
            ))),
        }
    }

    /// Starts as many as are wanted, or `at_least`.
    pub(super) fn keep_spares(
        &self,
        at_least: usize,
        opens_files: bool,
        task: &Task,
    ) -> Result<()> {
        let now = LazyCell::new(|| self.workspace_grants());
        self.refill(at_least, opens_files, &now, task)
    }

    fn refill(
        &self,
        at_least: usize,
        opens_files: bool,
        now: &Survey<impl FnOnce() -> Arc<Grants>>,
        task: &Task,
    ) -> Result<()> {
        let reads = self.spares.read_workspace.fetch_or(opens_files, Relaxed) || opens_files;
        let wanted = self.spares.wanted.max(at_least);
        if wanted > 0 {
            // It can take seconds, and a wait for the lock below cannot be cancelled.
            self.bytecode(task)?;
        }
        let mut ready = task::lock(&self.spares.ready);
        ready.retain(|spare| spare.job.is_standing_by() && spare.started.elapsed() < LIFETIME);
        ready.retain(|spare| spare.granted.is_some() || !opens_files);
        while ready.len() < wanted {
            let granted = reads.then(|| Arc::clone(now));
            ready.push_back(self.start_python(None, true, granted, task)?);
        }
        Ok(())
    }

    fn imports_from_workspace(&self, task: &Task) -> Result<bool> {
        let python = self.python(task)?;
        Ok((self.config.in_workspace(".")).is_ok_and(|workspace| python.imports_from(&workspace)))
    }

    fn workspace_grants(&self) -> Arc<Grants> {
        let screen = self.config.screen();
        Arc::new(screen.grants(screen.roots()))
    }

    /// One that runs under a tool cannot have been started ahead.
    pub(super) fn take_spare(
        &self,
        observer: Option<&Observer>,
        on_gpu: bool,
        opens_files: bool,
        task: &Task,
    ) -> Result<Spare> {
        // A profiler reads the sources.
        let reads = opens_files || observer.is_some();
        let start = || self.start_python(observer, on_gpu, reads.then(Arc::default), task);
        if observer.is_some() {
            return start();
        }
        let _ = fs::File::create_new(self.config.cache.join(MARKER));
        let now = LazyCell::new(|| self.workspace_grants());
        self.refill(0, opens_files, &now, task)?;
        let spare = {
            let mut ready = task::lock(&self.spares.ready);
            ready.retain(|spare| spare.suits(&now, opens_files));
            ready.pop_front()
        };
        let spare = spare.map_or_else(start, Ok)?;
        self.refill(0, opens_files, &now, task).map(|()| spare)
    }

    fn start_python(
        &self,
        observer: Option<&Observer>,
        on_gpu: bool,
        granted: Option<Arc<Grants>>,
        task: &Task,
    ) -> Result<Spare> {
        let python = self.python(task)?;
        // The sandbox is made from what is known of the toolkit. A problem can be read without one.
        let _ = self.toolchain(task);
        let root = exec::job_folder(&self.config.cache)?;
        let folder = root.path().join("judge");
        fs::create_dir(&folder).at(&folder)?;
        let channel = Channel::new(root.path())?;

        let pause_signal = folder.join("compiling");
        let words = [
            &python.program.to_string_lossy(),
            "-m",
            "warpsmith_host",
            &pause_signal.to_string_lossy(),
        ];
        let mut policy = session::policy(root.path(), &folder);
        policy.only = granted.is_none().then(Vec::new);
        let mut command = self.command(String::new(), words.map(str::to_owned).into(), policy);
        self.prepare_for_python(&mut command, task)?;
        self.offer_bytecode(&mut command, task)?;
        command.slurm.take_if(|_| !on_gpu);
        session::prepare(
            &mut command,
            &folder,
            self.config.limits.compile_s.0,
            observer,
        );
        let companion = vec![
            "judge-python".to_owned(),
            folder.to_string_lossy().into_owned(),
        ];
        command.standby = Some(Standby {
            companion,
            pause_signal,
        });
        Ok(Spare {
            job: Job::start(&command, root)?,
            channel,
            started: Instant::now(),
            granted,
            folder,
        })
    }
}
