//! A definition in JSON, as text, a file or a folder: Warpsmith's own, SOL-ExecBench's or FlashInfer's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::context::Context;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::language::Languages;
use crate::problem::definition::{self, Definition, Generator, WorkloadLine};
use crate::problem::files::ProblemFiles;
use crate::problem::{Baseline, Problem, Statement, guess, written};
use crate::{text, typed};

pub const DEFINITION_FILE: &str = "definition.json";
const PYTHON_STARTER: &str = "starter.py";

pub fn read(statement: &Statement, context: &Context) -> Option<Result<Problem>> {
    let Context {
        config, languages, ..
    } = *context;
    let (given, reference) = (
        statement.problem.as_deref()?,
        statement.reference.as_deref(),
    );
    if given.starts_with('{') {
        let files = ProblemFiles {
            folder: None,
            root: None,
            config,
            languages,
        };
        let json = config.limits.source("problem", given);
        return Some(json.and_then(|json| parse(None, &json, reference, &files)));
    }
    match config.in_workspace(given) {
        Ok(path) => Some(read_path(&path, None, reference, languages, config)),
        Err(error) => given.contains(['/', '.']).then_some(Err(error)),
    }
}

/// `reference` is source text that stands in for the definition's own.
pub fn read_path(
    path: &Path,
    root: Option<PathBuf>,
    reference: Option<&str>,
    languages: &Languages,
    config: &Config,
) -> Result<Problem> {
    let (folder, name) = match (path.is_dir(), path.parent(), path.file_name()) {
        (false, Some(parent), Some(name)) => (parent, name.to_string_lossy()),
        _ => (path, DEFINITION_FILE.into()),
    };
    let files = ProblemFiles {
        folder: Some(folder.to_owned()),
        root,
        config,
        languages,
    };
    let file = files.resolve(&name)?;
    parse(
        Some(&file),
        &config.read_manifest(&file)?,
        reference,
        &files,
    )
}

fn parse(
    file: Option<&Path>,
    json: &str,
    reference: Option<&str>,
    files: &ProblemFiles,
) -> Result<Problem> {
    let place = &file.map_or("problem".to_owned(), |file| file.display().to_string());
    let mut definition = written::definition(place, json)?;
    let mut lines = std::mem::take(&mut definition.workloads);
    if lines.is_empty() {
        lines = files.workload_lines(file)?;
    }
    let shaped_by_name = random_in_sol_execbench(&lines);
    let unwrapped = |line: WorkloadLine| line.workload.clone().map_or(line, |inner| *inner);
    let mut lines = Vec::from_iter(lines.into_iter().map(unwrapped));

    let beside = ["reference.cu", "reference.py"]
        .into_iter()
        .find(|name| files.has(name));
    let Some(reference) = reference.or(definition.reference.as_deref()).or(beside) else {
        let (signature, _) = Problem {
            definition,
            ..Problem::default()
        }
        .starter(&*files.languages.cuda)?;
        return Err(Error::bad_input(format!(
            "{place} needs a `reference`: PyTorch code with a `run` that returns the outputs, or CUDA source that exports {signature}"
        )));
    };
    let reference = files.code("reference", reference)?;
    let is_interpreted = files.languages.of(&reference).about().is_interpreted;
    let prepares = !is_interpreted && exports_prepare(reference.text());
    settle_generators(
        &mut definition,
        &mut lines,
        files,
        place,
        is_interpreted,
        prepares,
    )?;
    if is_interpreted {
        guess_generators(&mut definition, &shaped_by_name, reference.text());
    }
    if definition.custom_inputs_entrypoint.is_some() {
        set_aside_extras(&mut definition, &mut lines);
    }

    let read_baseline = |own: &definition::Baseline, key: &str, usual_name: &str| {
        let code = files.code(key, &own.source)?;
        Ok::<_, Error>(Baseline {
            code: code.named(own.name.as_deref().unwrap_or(usual_name)),
            is_only_timed: own.computes == Some(false),
        })
    };
    let baseline = match &definition.baseline {
        Some(own) => read_baseline(own, "baseline", "the baseline")?,
        None => Baseline {
            code: reference.clone().named("the reference"),
            is_only_timed: false,
        },
    };
    let stand_in = definition
        .baseline
        .as_ref()
        .and_then(|own| own.stand_in.as_deref());
    let starters = (definition.starter.as_deref().into_iter())
        .chain(files.has(PYTHON_STARTER).then_some(PYTHON_STARTER))
        .map(|own| files.code("starter", own));
    Ok(Problem {
        version: definition.version(reference.text()),
        stand_in: (stand_in.map(|own| read_baseline(own, "stand_in", "the stand-in")))
            .transpose()?,
        starters: starters.collect::<Result<_>>()?,
        baseline,
        prepares,
        lines,
        reference,
        definition,
        ..Problem::default()
    })
}

/// Finds data files, and decides who makes each `custom` input.
fn settle_generators(
    definition: &mut Definition,
    lines: &mut [WorkloadLine],
    files: &ProblemFiles,
    place: &str,
    is_interpreted: bool,
    prepares: bool,
) -> Result<()> {
    let own = definition
        .inputs
        .values_mut()
        .filter_map(|input| input.generator.as_mut());
    for generator in lines
        .iter_mut()
        .flat_map(|line| line.inputs.values_mut())
        .chain(own)
    {
        match generator {
            Generator::Safetensors { path, found, .. } => *found = files.data_file(path),
            Generator::Custom if prepares => *generator = Generator::Prepared,
            Generator::Custom
                if !is_interpreted || definition.custom_inputs_entrypoint.is_none() =>
            {
                return Err(Error::bad_input(format!(
                    "{place}: a `custom` input needs a reference in Python, and `custom_inputs_entrypoint` to name the function there that makes it, or one in CUDA that exports `prepare`"
                )));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The inputs that SOL-ExecBench's workloads call `random`. Its lines have a `uuid`, and unlike
/// FlashInfer's are not wrapped in a trace.
fn random_in_sol_execbench(lines: &[WorkloadLine]) -> HashSet<String> {
    let its_lines = lines.iter().filter(|line| line.uuid.is_some());
    let inputs = its_lines.flat_map(|line| &line.inputs);
    let random = inputs.filter(|(_, generator)| **generator == Generator::Random);
    random.map(|(name, _)| name.clone()).collect()
}

fn guess_generators(
    definition: &mut Definition,
    of_sol_execbench: &HashSet<String>,
    reference: &str,
) {
    for (name, input) in &mut definition.inputs {
        let guess = match of_sol_execbench.contains(name) && !guess::would_misread(name, reference)
        {
            true => guess::as_sol_execbench(name, input),
            false => guess::by_last_word(name, input),
        };
        input.generator = input.generator.take().or(guess);
    }
}

/// The function that makes the `custom` inputs may read more than the axes, and make more than
/// the inputs.
fn set_aside_extras(definition: &mut Definition, lines: &mut [WorkloadLine]) {
    let axes = Vec::from_iter(definition.axes.keys().map(String::as_str));
    for line in lines {
        let given = std::mem::take(&mut line.axes).into_iter();
        (line.axes, line.settings) =
            given.partition(|(name, _)| typed::name_among(name, &axes).is_some());
        line.inputs.retain(|name, generator| {
            let is_extra = *generator == Generator::Custom && !definition.inputs.contains_key(name);
            let note = format!("the workloads' input {}", text::quote(name));
            if is_extra && !definition.ignored.contains(&note) {
                definition.ignored.push(note);
            }
            !is_extra
        });
    }
}

fn exports_prepare(source: &str) -> bool {
    static EXPORT: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r#"(?m)^\s*extern\s+"C"\s+void\s+prepare\s*\("#));
    EXPORT.is_match(source)
}
