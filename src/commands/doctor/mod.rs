//! `warpsmith doctor`: what works on this machine, and how to get the rest.

mod trials;

use serde::Serialize;

use self::trials::Trials;
use crate::build::Builder;
use crate::config::Config;
use crate::error::{Error, IoContext, Kind, Result};
use crate::exec::Launcher;
use crate::history::History;
use crate::instruments::Instrument;
use crate::knowledge::CurrentLibrary;
use crate::language::{Language, Product};
use crate::profile::Mode;
use crate::profile::collect::Collector;
use crate::registry::Registry;
use crate::run::Programs;
use crate::task::Task;
use crate::upstream;

const NO_CUBLAS: &str = "The GEMM problems and control lanes need it. The CUDA \
    toolkit has it; with pip, install 'cuda-toolkit[cublas]' at nvcc's version.";
const NO_CUPTI: &str = "Without it kernels are timed by CUDA events and not named. \
    The CUDA toolkit has it; with pip, install 'cuda-toolkit[cupti]' at nvcc's version.";

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// Not installed or not attached. Whatever does not need it works.
    Missing,
    /// Present, and wrong.
    Broken,
}

/// With `may_run`, each tool is also tried on the card.
pub fn checks(library: &CurrentLibrary, collector: Collector, may_run: bool) -> Vec<Check> {
    let Collector {
        programs,
        builder,
        task,
        ..
    } = collector;
    let (config, cuda) = (&*programs.launcher.config, &*programs.languages.cuda);
    let card = gpu(programs, task);
    let trials = Trials {
        collector,
        may_run: may_run && card.is_ok() && cuda.toolkit(task).is_ok(),
    };
    let card = card.and_then(|found| match trials.may_run {
        true => Ok(format!(
            "{found}; {}",
            trials.program(trials::CUDA, None, &[])?
        )),
        false => Ok(found),
    });
    // If no kernel runs at all, the card's line says so once.
    let trials = Trials {
        may_run: trials.may_run && card.is_ok(),
        ..trials
    };
    let instruments = |wanted: &[Instrument], mode| {
        let path = |which: &Instrument| Ok(which.find(cuda, task)?.program.display().to_string());
        let paths = wanted.iter().map(path).collect::<Result<Vec<_>>>()?;
        Ok(format!(
            "{}; {}",
            paths.join(", "),
            trials.instrument(mode)?
        ))
    };
    let library_or = |found: Option<std::path::PathBuf>, define, remedy: &str| {
        let path = found.ok_or_else(|| Error::unavailable(format!("not beside nvcc. {remedy}")))?;
        let path = path.display().to_string();
        match trials.program(trials::CUDA, Some(define), std::slice::from_ref(&path)) {
            Ok(done) => Ok(format!("{path}; {done}")),
            Err(error) => Err(Error {
                message: format!("{path}, but {error}. {remedy}"),
                ..error
            }),
        }
    };
    let mut all = vec![
        ("cache", cache(config)),
        (
            "workspace",
            config.workspace().map(|path| path.display().to_string()),
        ),
        ("pages", pages(library, config, task)),
        ("upstream", repositories(config)),
        ("lanes", lanes(programs, task)),
    ];
    let languages = programs.languages.all();
    all.extend(languages.map(|own| {
        let found = language(own, programs, builder, task).and_then(|found| {
            if own.about().is_interpreted && trials.may_run {
                trials
                    .program(trials::PYTHON, None, &[])
                    .map_err(|error| error.context(&found))?;
            }
            Ok(found)
        });
        (own.about().tool, found)
    }));
    let cublas = cuda
        .toolkit(task)
        .ok()
        .and_then(|own| own.library("cublasLt"));
    let cupti = match config.cupti {
        true => library_or(cuda.cupti(task).ok().flatten(), "WITH_CUPTI", NO_CUPTI),
        false => Err(Error::unavailable(
            "turned off, so kernels are timed by CUDA events and not named",
        )),
    };
    let disassemblers = [Instrument::Cuobjdump, Instrument::Nvdisasm];
    all.extend([
        ("cublaslt", library_or(cublas, "WITH_CUBLASLT", NO_CUBLAS)),
        ("cupti", cupti),
        ("ncu", instruments(&[Instrument::Ncu], Mode::Ncu)),
        (
            "sanitizer",
            instruments(&[Instrument::Sanitizer], Mode::Memcheck),
        ),
        ("sass", instruments(&disassemblers, Mode::Sass)),
        ("gpu", card),
        ("sandbox", sandbox(programs.launcher)),
        ("history", history(config)),
    ]);
    let check = |(name, result): (_, Result<String>)| {
        let (status, detail) = match result {
            Ok(detail) => (Status::Ok, detail),
            Err(error) if error.kind == Kind::Unavailable => (Status::Missing, error.message),
            Err(error) => (Status::Broken, error.message),
        };
        Check {
            name,
            status,
            detail,
        }
    };
    all.into_iter().map(check).collect()
}

/// It compiles for real where it can, since an nvcc that is present may still reject the host compiler.
fn language(
    language: &dyn Language,
    programs: Programs,
    builder: &Builder,
    task: &Task,
) -> Result<String> {
    let found = language.describe(task)?;
    let Some(text) = language.about().smoke_test else {
        return Ok(found);
    };
    let code = programs
        .languages
        .read_text("source", text, Some(language))?;
    match builder.compile(&code, Product::Object, task)? {
        build if build.ok => Ok(found),
        build => Err(Error::bad_input(format!(
            "{found} cannot compile: {}",
            build.first_error()
        ))),
    }
}

fn cache(config: &Config) -> Result<String> {
    let cache = &config.cache;
    let writable = std::fs::create_dir_all(cache).and_then(|()| tempfile::tempfile_in(cache));
    writable
        .at(cache)
        .map_err(|error| error.context("choose another folder with --home"))?;
    Ok(cache.display().to_string())
}

fn pages(library: &CurrentLibrary, config: &Config, task: &Task) -> Result<String> {
    let library = library.get(config, task)?;
    let count = format!("{} pages", library.len());
    match library.skipped.as_slice() {
        [] => Ok(count),
        skipped => Err(Error::bad_input(format!(
            "{count}; skipped:\n{}",
            skipped.join("\n")
        ))),
    }
}

fn repositories(config: &Config) -> Result<String> {
    let map = upstream::Map::load(config)?;
    if !map.skipped.is_empty() {
        return Err(Error::bad_input(map.skipped.join("\n")));
    }
    let count = map.repos.len();
    Ok(format!(
        "{count} repositories, each cloned on first use (the network was not tried)"
    ))
}

fn lanes(programs: Programs, task: &Task) -> Result<String> {
    let config = &programs.launcher.config;
    let registry = Registry::load(config)?;
    registry
        .lanes()
        .try_for_each(|lane| lane.root(config).map(drop))?;
    let runnable = registry
        .lanes()
        .filter(|lane| matches!(programs.obstacle(lane, task), Ok(None)));
    Ok(format!(
        "{} lanes, of which {} can run here",
        registry.lanes().count(),
        runnable.count()
    ))
}

fn gpu(programs: Programs, task: &Task) -> Result<String> {
    programs.get_ready(task)?;
    let (gpu, remark) = (
        programs.launcher.executor.card()?,
        programs.launcher.executor.remark(),
    );
    let place = remark
        .map(|remark| format!(", {remark}"))
        .unwrap_or_default();
    let found = format!(
        "{} ({}){place}, with a driver for CUDA {}",
        gpu.name, gpu.arch, gpu.driver_cuda
    );
    let cuda = &programs.languages.cuda;
    if cuda.toolkit(task).is_ok() {
        cuda.check_card(&gpu, task)?;
    }
    Ok(found)
}

fn sandbox(launcher: &Launcher) -> Result<String> {
    const CONFINED: &str = "compilers and kernels are confined by Landlock and seccomp";
    match launcher.sandbox_gaps().as_slice() {
        [] => (launcher.check_profiler())
            .map(|()| CONFINED.to_owned())
            .or_else(|refusal| Ok(format!("{CONFINED}; a profiler {refusal}"))),
        gaps => Err(Error::unavailable(gaps.join("; "))),
    }
}

fn history(config: &Config) -> Result<String> {
    let runs: usize = History::open(config)?
        .problems(None)?
        .iter()
        .map(|(_, runs)| runs)
        .sum();
    Ok(format!("{runs} runs, in {}", config.data.display()))
}
