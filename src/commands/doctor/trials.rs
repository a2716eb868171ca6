//! Proves that a tool works, by building a tiny program with it and running that on the card.

use crate::embedded;
use crate::error::{Error, Result};
use crate::language::{Code, Product};
use crate::profile::collect::{Collector, KernelFilter};
use crate::profile::diagnose::{self, Status};
use crate::profile::{Mode, Target};

pub const CUDA: &str = "trial.cu";
pub const PYTHON: &str = "trial.py";

pub struct Trials<'a> {
    pub collector: Collector<'a>,
    /// Whether there is a card that they may use. Without one they only build.
    pub may_run: bool,
}

impl Trials<'_> {
    /// Returns what to add to the tool's line.
    pub fn program(&self, file: &str, define: Option<&str>, args: &[String]) -> Result<&str> {
        let timeout = self.collector.programs.launcher.config.limits.run_s.0;
        let target = self.target(file, define, args)?;
        let built = self.collector.build(target, Product::Program, timeout)?;
        if !built.build.ok {
            let why = built.build.first_error();
            return Err(Error::unavailable(format!(
                "a test program does not build: {why}"
            )));
        }
        if !self.may_run {
            return Ok("not run");
        }
        match self
            .collector
            .run(&built, None)?
            .and_then(|run| run.failure())
        {
            Some(why) => Err(Error::bad_input(format!("a test program {why}"))),
            None => Ok("ran a test kernel"),
        }
    }

    /// The same for one of the profiler's tools. The sanitizer must find a planted fault.
    pub fn instrument(&self, mode: Mode) -> Result<&str> {
        let (define, expected, done) = match mode {
            Mode::Sass => (None, Status::Ok, "read a test kernel"),
            _ if !self.may_run => return Ok("not run"),
            Mode::Ncu => (None, Status::Ok, "counted a test kernel"),
            _ => (
                Some("WITH_FAULT=1"),
                Status::Errors,
                "found a planted fault",
            ),
        };
        let request = diagnose::Request {
            target: self.target(CUDA, define, &[])?,
            mode,
            filter: KernelFilter::default(),
            offset: 0,
            timeout: self.collector.programs.launcher.config.limits.run_s.0,
        };
        let found = diagnose::diagnose(request, &self.collector)?;
        let why = found
            .reason
            .as_deref()
            .unwrap_or("it missed a planted fault");
        match found.status {
            status if status == expected => Ok(done),
            Status::Unavailable => Err(Error::unavailable(why)),
            _ => Err(Error::bad_input(format!(
                "it failed on a test program: {why}"
            ))),
        }
    }

    fn target(&self, file: &str, define: Option<&str>, args: &[String]) -> Result<Target<'static>> {
        let programs = self.collector.programs;
        let root = embedded::unpack_kernels(&programs.launcher.config.cache)?;
        let path = root.join("kernels/harness/doctor").join(file);
        let mut code = programs
            .languages
            .read_file(file, &path, Some(&root), None)?;
        code.options.defines.extend(define.map(str::to_owned));
        Ok(Target::Program {
            code: Code::Candidate(code),
            args: args.to_vec(),
        })
    }
}
