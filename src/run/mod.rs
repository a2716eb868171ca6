//! Runs a built lane or program, with a deadline and the GPU to itself.

mod metrics;

use std::time::Duration;

use serde::Serialize;

pub use self::metrics::Metrics;

use crate::build::{self, Build};
use crate::error::{Error, Result};
use crate::exec::sandbox::Policy;
use crate::exec::worker::Series;
use crate::exec::{Command, End, Launcher, Observer, Outcome};
use crate::language::{Code, Languages};
use crate::registry::Lane;
use crate::task::Task;
use crate::text;

pub struct Run {
    pub outcome: Outcome,
    pub metrics: Metrics,
    pub command: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    #[default]
    Failed,
    Timeout,
    CompileError,
    Skipped,
}

/// A program to run, once it is built.
pub struct Program<'a> {
    pub code: &'a Code<'a>,
    pub build: &'a Build,
    /// In place of a lane's own, unless empty.
    pub args: &'a [String],
    pub timeout: Duration,
    pub observer: Option<&'a Observer>,
}

#[derive(Clone, Copy)]
pub struct Programs<'a> {
    pub launcher: &'a Launcher,
    pub languages: &'a Languages,
}

impl Programs<'_> {
    /// Lets the executor learn which card it has. This must come before any GPU work.
    pub fn get_ready(&self, task: &Task) -> Result<()> {
        let toolkit = || Some(self.languages.cuda.toolkit(task).ok()?.root.clone());
        self.launcher.executor.get_ready(&toolkit, task)
    }

    /// Why a lane cannot run here, if it cannot.
    pub fn obstacle(&self, lane: &Lane, task: &Task) -> Result<Option<String>> {
        match lane.is_runnable() {
            true if lane.is_script() => {
                // Triton compiles for whatever card there is, so only a target of one card binds.
                let card = self.launcher.executor.card()?;
                let needed =
                    (lane.arch.iter()).find(|own| own.ends_with('a') && **own != card.arch);
                let (name, arch) = (&card.name, &card.arch);
                Ok(needed.map(|own| format!("it is written for {own}, and the {name} is {arch}")))
            }
            true => self.languages.of_lane(lane).obstacle(lane, task),
            false => Ok(Some("it is compile-only: its run_cmd is empty".to_owned())),
        }
    }

    pub fn run(&self, program: &Program, series: &mut Series, task: &Task) -> Result<Run> {
        let command = self.command(program, task)?;
        let words = command.words.clone();
        let outcome = series.run(command, &self.launcher.config.cache, task)?;
        Ok(Run {
            metrics: metrics::parse(&outcome.stdout),
            outcome,
            command: words,
        })
    }

    fn command(&self, program: &Program, task: &Task) -> Result<Command> {
        let Program {
            code, build, args, ..
        } = *program;
        let (config, language) = (&self.launcher.config, self.languages.of_code(code));
        if !matches!(code, Code::Lane(lane, _) if !lane.is_built_with(language.about().tool)) {
            language.check_runs_here(task)?;
        }
        let shown = |path: std::path::PathBuf| path.to_string_lossy().into_owned();
        let (mut words, mut env, mut root) = (Vec::new(), Vec::new(), None);
        let mut modules = None;
        match code {
            Code::Lane(lane, options) if lane.is_script() => {
                let script = (self.languages).candidate(Code::Lane(lane, options.clone()), task)?;
                let entry = build.folder().join(&script.entry.file);
                words.extend([language.installed(task)?.program, entry].map(shown));
                // The build has the script with its defines, but not the modules beside it.
                (modules, root) = (script.folder, Some(lane.root(config)?));
            }
            Code::Lane(lane, _) => {
                let missing = || Error::bad_input(format!("lane {} is compile-only", lane.name));
                let (template, folder) = (
                    lane.run.as_ref().ok_or_else(missing)?,
                    shown(build.folder().into()),
                );
                let filled =
                    build::lane::fill(lane, template, &folder, self.languages, config, task)?;
                (words, env, root) = (filled.words, filled.env, Some(lane.root(config)?));
                if !args.is_empty() {
                    words.truncate(template.program_words());
                }
            }
            Code::Candidate(candidate) if language.about().is_interpreted => {
                let entry = build.folder().join(&candidate.entry.file);
                words.extend([language.installed(task)?.program, entry].map(shown));
            }
            Code::Candidate(_) => words.push(shown(build.product())),
        }
        words.extend_from_slice(args);
        let policy = Policy {
            read: vec![build.folder().to_owned()],
            gpu: true,
            ..Policy::default()
        };
        let label = format!("running {}", text::clip(code.name(), 80));
        let mut command = self
            .launcher
            .command_in(root.as_deref(), label, words, policy);
        language.equip_to_run(&mut command, task)?;
        if modules.is_some() {
            command.search_first("PYTHONPATH", modules);
        }
        command.env.extend(env);
        (command.cwd, command.timeout) = (root, program.timeout);
        if let Some(observer) = program.observer {
            observer.wrap(&mut command);
        }
        Ok(command)
    }
}

/// Refuses arguments that no program can be given.
pub fn check_args(args: &[String]) -> Result<()> {
    match args.iter().any(|argument| argument.contains('\0')) {
        true => Err(Error::bad_input("`args` cannot hold a NUL character")),
        false => Ok(()),
    }
}

impl Run {
    pub fn status(&self) -> Status {
        match (self.outcome.end, self.failure()) {
            (End::TimedOut, _) => Status::Timeout,
            (_, Some(_)) => Status::Failed,
            (_, None) => Status::Ok,
        }
    }

    /// Why the run counts as failed, if it does.
    pub fn failure(&self) -> Option<String> {
        let complaint = complaint_in(&self.outcome.stderr);
        let complaint = complaint.map(|line| format!(": {}", text::clip(line, 300)));
        let complaint = complaint.unwrap_or_default();
        let difference = self.metrics.get("max_abs_diff");
        if !self.outcome.succeeded() {
            Some(format!("{}{complaint}", self.outcome.ending()))
        } else if self
            .metrics
            .get("correct")
            .is_some_and(|said| *said == false || *said == 0)
        {
            Some(format!("printed correct=false{complaint}"))
        } else {
            // Other registries' lanes can exit with 0 on NaN output.
            let nan = difference.filter(|difference| !difference.is_number());
            nan.map(|difference| format!("printed max_abs_diff={difference}"))
        }
    }
}

/// The last exception of a Python program, or else the first line.
fn complaint_in(stderr: &str) -> Option<&str> {
    let traceback = stderr.rsplit_once("Traceback (most recent call last):");
    let is_flush = |line: &&str| line.starts_with(|first: char| !first.is_whitespace());
    traceback
        .and_then(|(_, frames)| frames.lines().find(is_flush))
        .or_else(|| stderr.lines().find(|line| !line.trim().is_empty()))
}
