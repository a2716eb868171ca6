//! A loader and its runner, in one sandbox under one worker. They start before their order is known,
//! serve that one order, and have no GPU until the runner asks for one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::extensions;
use crate::build::{Build, Builder};
use crate::candidate::Candidate;
use crate::config::Config;
use crate::error::{IoContext, Result};
use crate::exec::sandbox::Policy;
use crate::exec::worker::{self, Assignment, Worker};
use crate::exec::{Command, Launcher, Observer, Outcome, Standby, programs};
use crate::judge::loader::SEES_ONE_CARD;
use crate::judge::protocol::{ALGORITHMS, Channel, Event, Order, Role, STARTED, Script};
use crate::language::{Language, extension};
use crate::screen::real_path;
use crate::task::{self, Task};
use crate::{files, text};

pub struct Process {
    worker: Worker,
    channel: Channel,
    /// What its sandbox may read and write. The sandbox is fixed at the start, so every part is copied here.
    pub folder: PathBuf,
    /// For an interpreter, whose code may ask for C++ extensions.
    builder: Option<Arc<Builder>>,
    /// Those that the candidate asked for, once the order has been carried out.
    pub extensions: Vec<Build>,
}

#[derive(Clone, Copy)]
pub struct Needs<'a> {
    /// Whose loader it has. Any loader can load libraries.
    pub language: &'a dyn Language,
    pub observer: Option<&'a Observer>,
    pub reads_workspace: bool,
    /// It is worth a wait in a scheduler's queue.
    pub may_queue: bool,
}

impl Process {
    pub fn start(
        needs: Needs,
        launcher: &Launcher,
        builder: &Arc<Builder>,
        task: &Task,
    ) -> Result<Self> {
        Self::start_with(needs, |_| {}, launcher, builder, task)
    }

    /// `equip` gives its command whatever else it needs.
    pub fn start_with(
        needs: Needs,
        equip: impl FnOnce(&mut Command),
        launcher: &Launcher,
        builder: &Arc<Builder>,
        task: &Task,
    ) -> Result<Self> {
        let Needs {
            language, observer, ..
        } = needs;
        let root = worker::new_folder(&launcher.config.cache)?;
        let folder = root.path().join("judge");
        fs::create_dir(&folder).at(&folder)?;
        let channel = Channel::new(root.path())?;
        let shown = |path: &Path| path.to_string_lossy().into_owned();
        let pause_signal = folder.join("compiling");
        let (program, arguments) = match (language.about().is_interpreted, observer) {
            (true, _) => (
                language.installed(task)?.program,
                language.loader_arguments(),
            ),
            // A profiler starts the program, and for it /proc/self/exe is the profiler.
            (false, Some(_)) => (launcher.executor.program()?, &["load"][..]),
            (false, None) => (programs::own_program(), &["load"][..]),
        };
        let mut words = vec![shown(&program)];
        words.extend(
            arguments
                .iter()
                .map(|&word| word.to_owned())
                .chain([shown(&pause_signal)]),
        );
        let policy = Policy {
            read: vec![program],
            // A profiler reads the sources.
            only: (!needs.reads_workspace && observer.is_none()).then(Vec::new),
            write: vec![folder.clone(), Channel::events_in(root.path())],
            gpu: true,
            ..Policy::default()
        };
        let mut command = launcher.command(String::new(), words, policy);
        language.equip_to_run(&mut command, task)?;
        command.set("WARPSMITH_ALGORITHM_CACHE", folder.join(ALGORITHMS));
        if command.lease.as_ref().is_some_and(|claim| !claim.selects) {
            command.set(SEES_ONE_CARD, "1");
        }
        command.queue.take_if(|_| !needs.may_queue);
        command.standby = Some(Standby {
            companion: vec!["judge".to_owned(), shown(&folder)],
            ready_signal: folder.join(STARTED),
            pause_signal,
        });
        equip(&mut command);
        if let Some(observer) = observer {
            observer.wrap(&mut command);
        }
        Ok(Self {
            worker: Worker::start(&command, root)?,
            channel,
            folder,
            builder: (language.about().is_interpreted).then(|| Arc::clone(builder)),
            extensions: Vec::new(),
        })
    }

    pub fn is_standing_by(&self) -> bool {
        self.worker.is_standing_by()
    }

    pub fn carry_out(
        &mut self,
        order: &Order,
        work: Assignment,
        task: &Task,
    ) -> Result<(Vec<Event>, Outcome)> {
        self.channel.send(order, &self.folder)?;
        self.worker.assign(work, task)?;
        let (running, folder) = (task.child(), &self.folder);
        let serve = |builder| {
            extensions::serve(folder, builder, &running).inspect_err(|_| running.cancel())
        };
        let (outcome, served) = std::thread::scope(|scope| {
            let server =
                (self.builder.as_deref()).map(|builder| scope.spawn(move || serve(builder)));
            let outcome = self.worker.finish(&running);
            running.cancel();
            (outcome, server.map(task::join).transpose())
        });
        self.extensions = served?.unwrap_or_default();
        let outcome = outcome?;
        Ok((self.channel.read_events()?, outcome))
    }

    /// Where a part's compilers keep what they build.
    pub fn cache(&self, role: Role) -> PathBuf {
        self.folder.join(format!("{}-cache", text::word(role)))
    }

    /// Interpreted code, as it will lie here.
    pub fn program(&self, role: Role, code: &Candidate, config: &Config) -> Script {
        Script {
            role: text::word(role),
            folder: self.folder.join(text::word(role)),
            main: code.entry.file.clone(),
            origin: code.folder.clone(),
            workspace: config.workspace().ok().map(real_path),
            cache: self.cache(role),
            is_compiled: code.entry.is_compiled,
            entry: code.entry.function.clone(),
            is_extension: code.language == extension::ABOUT.name,
            returns: code.entry.returns,
            is_reference: role == Role::Reference,
            ..Script::default()
        }
    }
}

/// Makes `target` appear whole in a process's folder: a library, or a folder of interpreted code.
pub fn deliver(build: &Build, interpreted: Option<&Candidate>, target: &Path) -> Result<()> {
    let copy = |from: &Path, to: &Path| {
        let made = fs::create_dir_all(to.parent().unwrap_or(to));
        made.and_then(|()| fs::copy(from, to)).map(drop).at(to)
    };
    // Code may already be running, and could put a symlink at any name in its own folder. So the copy
    // is made in the folder above, which it cannot write, and a rename follows no symlink.
    let above = target.ancestors().nth(2).unwrap_or(target);
    let staged = above.join(target.file_name().unwrap_or_default());
    let Some(code) = interpreted else {
        copy(&build.product(), &staged)?;
        return fs::rename(&staged, target).at(target);
    };
    if let Some(callable) = &build.callable {
        let written = fs::create_dir_all(&staged)
            .and_then(|()| fs::write(staged.join("callable.json"), callable));
        return written
            .and_then(|()| fs::rename(&staged, target))
            .at(target);
    }
    // Each file lies under its whole original path, so that paths between them still hold.
    for (name, content) in &code.files {
        let original = code.folder.clone().unwrap_or_default().join(name);
        let place = staged.join(original.strip_prefix("/").unwrap_or(&original));
        match name.is_relative() {
            true => copy(&build.folder().join(name), &place)?,
            false => {
                let made = fs::create_dir_all(place.parent().unwrap_or(&place));
                made.and_then(|()| fs::write(&place, content)).at(&place)?;
            }
        }
    }
    fs::rename(&staged, target).at(target)
}

/// The files that a loader names will be written back under their paths, so a path must hold
/// nothing but names.
pub fn fit_to_keep(
    files: &BTreeMap<PathBuf, String>,
    config: &Config,
) -> BTreeMap<PathBuf, String> {
    let is_plain = |path: &Path| {
        let relative = path.strip_prefix("/").ok().and_then(Path::to_str);
        relative.is_some_and(files::is_plain_path)
    };
    let mut files = files.clone();
    files.retain(|path, content| is_plain(path) && content.len() <= config.limits.source_bytes);
    files
}
