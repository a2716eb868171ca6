//! `warpsmith doctor`: what works on this machine, and how to get the rest.

use serde::Serialize;

use super::App;
use crate::error::{Error, IoContext, Kind, Result};
use crate::lab::history::History;
use crate::lab::profile::Instrument;
use crate::lab::{Code, Options, Product, Source};
use crate::task::Task;
use crate::{hardware, upstream};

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

type Probe = fn(&App, &Task) -> Result<String>;

pub fn checks(app: &App, task: &Task) -> Vec<Check> {
    let checks: [(&str, Probe); 16] = [
        ("cache", cache),
        ("workspace", |app, _| {
            Ok(app.config.workspace()?.display().to_string())
        }),
        ("pages", pages),
        ("upstream", repositories),
        ("lanes", lanes),
        ("nvcc", nvcc),
        ("hipcc", hipcc),
        ("cublaslt", cublaslt),
        ("cupti", cupti),
        ("python", |app, task| {
            let python = app.lab.python(task)?;
            Ok(format!(
                "{} at {}",
                python.versions,
                python.program.display()
            ))
        }),
        ("ncu", |app, task| {
            instruments(app, &[Instrument::Ncu], task)
        }),
        ("sanitizer", |app, task| {
            instruments(app, &[Instrument::Sanitizer], task)
        }),
        ("sass", |app, task| {
            instruments(app, &[Instrument::Cuobjdump, Instrument::Nvdisasm], task)
        }),
        ("gpu", gpu),
        ("sandbox", sandbox),
        ("history", history),
    ];
    let run = |(name, check): (_, Probe)| {
        let (status, detail) = match check(app, task) {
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
    checks.map(run).into()
}

fn cache(app: &App, _: &Task) -> Result<String> {
    let cache = &app.config.cache;
    let writable = std::fs::create_dir_all(cache).and_then(|()| tempfile::tempfile_in(cache));
    writable
        .at(cache)
        .map_err(|error| error.context("choose another folder with --home"))?;
    Ok(cache.display().to_string())
}

fn pages(app: &App, task: &Task) -> Result<String> {
    let library = app.library(task)?;
    let count = format!("{} pages", library.len());
    match library.skipped.as_slice() {
        [] => Ok(count),
        skipped => Err(Error::bad_input(format!(
            "{count}; skipped:\n{}",
            skipped.join("\n")
        ))),
    }
}

fn repositories(app: &App, _: &Task) -> Result<String> {
    let map = upstream::Map::load(&app.config)?;
    if !map.skipped.is_empty() {
        return Err(Error::bad_input(map.skipped.join("\n")));
    }
    let count = map.repos.len();
    Ok(format!(
        "{count} repositories, each cloned on first use (the network was not tried)"
    ))
}

fn lanes(app: &App, _: &Task) -> Result<String> {
    let registry = app.lab.registry()?;
    registry
        .lanes()
        .try_for_each(|lane| lane.root(&app.config).map(drop))?;
    let runnable = registry
        .lanes()
        .filter(|lane| matches!(app.lab.obstacle(lane), Ok(None)));
    Ok(format!(
        "{} lanes, of which {} can run here",
        registry.lanes().count(),
        runnable.count()
    ))
}

/// Compiles for real, since an nvcc that is present may still reject the host compiler.
fn nvcc(app: &App, task: &Task) -> Result<String> {
    let toolchain = app.lab.toolchain(task)?;
    let found = format!("{} at {}", toolchain.version, toolchain.nvcc.display());
    let code = Code::Source(Source::from_text(
        "source",
        "__global__ void empty() {}",
        &app.config,
    )?);
    match app
        .lab
        .compile(&code, &Options::default(), Product::Object, task)?
    {
        build if build.ok => Ok(found),
        build => Err(Error::bad_input(format!(
            "{found} cannot compile: {}",
            build.first_error()
        ))),
    }
}

/// It compiles nothing: that takes seconds, and most who have hipcc installed are here for CUDA.
fn hipcc(app: &App, task: &Task) -> Result<String> {
    let hipcc = app.lab.hipcc(task)?;
    let found = format!("{} at {}", hipcc.version, hipcc.program().display());
    Ok(match app.lab.hip_card(task) {
        Ok(card) => format!("{found}; it runs on the {} ({})", card.name, card.target),
        Err(none) => format!("{found}; {none}"),
    })
}

fn cublaslt(app: &App, task: &Task) -> Result<String> {
    let library = app
        .lab
        .toolchain(task)
        .ok()
        .and_then(|toolchain| toolchain.library("cublasLt"));
    library.map(|path| path.display().to_string()).ok_or_else(|| {
        Error::unavailable(
            "not beside nvcc, and the GEMM problems and control lanes need it. The CUDA toolkit has it; with pip, \
             install 'cuda-toolkit[cublas]' at nvcc's version.",
        )
    })
}

fn gpu(app: &App, task: &Task) -> Result<String> {
    app.lab.meet_node(task)?;
    let gpu = hardware::attached()?;
    let place = match (&app.config.slurm, app.lab.width()) {
        (Some(_), _) => ", through Slurm".to_owned(),
        (None, 1) => String::new(),
        (None, count) => format!(", {count} cards"),
    };
    let found = format!(
        "{} ({}){place}, with a driver for CUDA {}",
        gpu.name, gpu.arch, gpu.driver_cuda
    );
    let major = |version: &str| version.split('.').next()?.parse::<u32>().ok();
    match app.lab.toolchain(task) {
        Ok(toolchain) if major(&toolchain.version) > major(&gpu.driver_cuda) => {
            Err(Error::bad_input(format!(
                "{found}, too old for nvcc {}: upgrade the driver, or pass an older --nvcc",
                toolchain.version
            )))
        }
        _ => Ok(found),
    }
}

fn cupti(app: &App, task: &Task) -> Result<String> {
    let library = app.lab.cupti(task).ok().flatten();
    library.map(|path| path.display().to_string()).ok_or_else(|| {
        Error::unavailable(
            "not beside nvcc, or turned off, so kernels are timed by CUDA events and not named. The \
             CUDA toolkit has it; with pip, install 'cuda-toolkit[cupti]' at nvcc's version.",
        )
    })
}

fn instruments(app: &App, wanted: &[Instrument], task: &Task) -> Result<String> {
    let path = |which: &Instrument| {
        Ok(app
            .lab
            .instrument(*which, task)?
            .program
            .display()
            .to_string())
    };
    Ok(wanted
        .iter()
        .map(path)
        .collect::<Result<Vec<_>>>()?
        .join(", "))
}

fn sandbox(app: &App, _: &Task) -> Result<String> {
    const CONFINED: &str = "compilers and kernels are confined by Landlock and seccomp";
    match app.lab.sandbox_gaps().as_slice() {
        [] => (app.lab.check_profiler())
            .map(|()| CONFINED.to_owned())
            .or_else(|refusal| Ok(format!("{CONFINED}; a profiler {refusal}"))),
        gaps => Err(Error::unavailable(gaps.join("; "))),
    }
}

fn history(app: &App, _: &Task) -> Result<String> {
    let runs: usize = History::open(&app.config)?
        .problems()?
        .iter()
        .map(|(_, runs)| runs)
        .sum();
    Ok(format!("{runs} runs, in {}", app.config.data.display()))
}
