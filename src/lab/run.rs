//! Runs a built lane or program, with a deadline and the GPU to itself.

use std::time::Duration;

use super::template::Placeholder;
use super::{Build, Code, Lab, Lane, Metrics, Source, metrics, target};
use crate::error::{Error, Result};
use crate::exec::sandbox::Policy;
use crate::exec::{Command, Outcome, Seat};
use crate::hardware;
use crate::task::Task;

pub struct Run {
    pub outcome: Outcome,
    pub metrics: Metrics,
    pub command: Vec<String>,
}

impl Lab {
    /// Why this machine's card cannot run the lane, if it cannot. Having no card at all, for a
    /// lane that nvcc builds for one, is an error.
    pub fn obstacle(&self, lane: &Lane) -> Result<Option<String>> {
        if !lane.is_runnable() {
            return Ok(Some("it is compile-only: its run_cmd is empty".to_owned()));
        }
        self.wrong_card(lane)
    }

    pub(super) fn wrong_card(&self, lane: &Lane) -> Result<Option<String>> {
        if lane.is_hip() {
            return self.hip_obstacle(lane);
        }
        let Some(compile) = lane.compile.as_ref().filter(|c| c.uses(Placeholder::Nvcc)) else {
            return Ok(None);
        };
        let targets = target::remove_flags(&mut compile.fill(|_| Ok(String::new()))?.words);
        if targets.is_empty() && !compile.uses(Placeholder::Gencode) {
            return Ok(None);
        }
        let gpu = hardware::attached()?;
        let needed = lane.arch.clone().unwrap_or_else(|| targets.join(" "));
        Ok((!target::runs_on(&targets, gpu.capability)).then(|| {
            format!(
                "it is built for {needed}, and the {} is {}",
                gpu.name, gpu.arch
            )
        }))
    }

    /// `edit` may change the arguments that follow the program.
    pub fn run(
        &self,
        code: &Code,
        build: &Build,
        edit: impl FnOnce(&mut Vec<String>),
        timeout: Duration,
        task: &Task,
    ) -> Result<Run> {
        let command = self.run_command(code, build, edit, timeout, task)?;
        self.run_in(&mut Seat::default(), command, task)
    }

    pub(super) fn run_in(&self, seat: &mut Seat, command: Command, task: &Task) -> Result<Run> {
        let words = command.words.clone();
        let outcome = seat.run(command, &self.config.cache, task)?;
        Ok(Run {
            metrics: metrics::parse(&outcome.stdout),
            outcome,
            command: words,
        })
    }

    pub(super) fn run_command(
        &self,
        code: &Code,
        build: &Build,
        edit: impl FnOnce(&mut Vec<String>),
        timeout: Duration,
        task: &Task,
    ) -> Result<Command> {
        let (mut words, mut arguments, env, root) = match code {
            Code::Lane(lane) => {
                let template = (lane.run.as_ref()).ok_or_else(|| {
                    Error::bad_input(format!("lane {} is compile-only", lane.name))
                })?;
                let mut filled =
                    self.fill(lane, template, &build.folder().to_string_lossy(), task)?;
                let arguments = filled.words.split_off(template.program_words());
                (
                    filled.words,
                    arguments,
                    filled.env,
                    Some(lane.root(&self.config)?),
                )
            }
            Code::Source(Source {
                python: Some(script),
                ..
            }) => {
                let words = [
                    self.python(task)?.program.clone(),
                    build.folder().join(&script.main),
                ];
                (
                    words.map(|word| word.display().to_string()).into(),
                    Vec::new(),
                    Vec::new(),
                    None,
                )
            }
            Code::Source(_) => (
                vec![build.product().to_string_lossy().into_owned()],
                Vec::new(),
                Vec::new(),
                None,
            ),
        };
        edit(&mut arguments);
        words.extend(arguments);

        let policy = Policy {
            read: vec![build.folder().to_owned()],
            gpu: true,
            ..Policy::default()
        };
        let mut command = self.command_in(
            root.as_deref(),
            format!("running {}", crate::text::clip(code.name(), 80)),
            words,
            policy,
        );
        if matches!(code, Code::Source(source) if source.is_python()) {
            self.prepare_for_python(&mut command, task)?;
            self.offer_bytecode(&mut command, task)?;
        }
        if code.is_hip() {
            self.prepare_for_hip(&mut command, task)?;
        }
        command.env.extend(env);
        (command.cwd, command.timeout) = (root, timeout);
        Ok(command)
    }
}

impl Run {
    /// Why the run counts as failed, if it does.
    pub fn failure(&self) -> Option<String> {
        let complaint = complaint_in(&self.outcome.stderr);
        let complaint = complaint.map(|line| format!(": {}", crate::text::clip(line, 300)));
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
