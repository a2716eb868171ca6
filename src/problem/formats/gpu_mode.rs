//! A task of GPU MODE: a `task.yml` that lists its files and its cases. Each case is the arguments of
//! `generate_input`, and the operands are found by running that and `ref_kernel`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::context::Context;
use super::python_code;
use crate::candidate::{Candidate, Entry};
use crate::error::{Error, Result};
use crate::problem::definition::{Arguments, Case, WorkloadLine};
use crate::problem::{Baseline, Problem, Statement};
use crate::{files, text, typed};

const TASK_FILE: &str = "task.yml";
const REFERENCE: &str = "reference.py";
const SUBMISSION: &str = "submission.py";
/// `kernels/harness/warpsmith_loader/gpu_mode/describe.py` reads this.
const CASES_FILE: &str = "warpsmith-cases.json";
const SEED: &str = "seed";
const STARTER: &str =
    "from reference import ref_kernel\n\n\ndef custom_kernel(data):\n    return ref_kernel(data)\n";

#[derive(Deserialize)]
struct Written {
    files: Vec<Listed>,
    description: Option<String>,
    #[serde(default)]
    multi_gpu: bool,
    #[serde(default)]
    tests: Vec<Arguments>,
    #[serde(default)]
    benchmarks: Vec<Arguments>,
}

#[derive(Deserialize)]
struct Listed {
    /// What the others import it as.
    name: String,
    /// From the task's folder.
    source: String,
}

pub fn read(statement: &Statement, context: &Context) -> Option<Result<Problem>> {
    let given = statement.problem.as_deref()?;
    let path = context.config.in_workspace(given).ok()?;
    let file = match path.is_dir() {
        true => path.join(TASK_FILE),
        false => path,
    };
    (file.ends_with(TASK_FILE) && file.is_file())
        .then(|| problem(&file, statement, context).map_err(|error| error.context(given)))
}

/// A submission as its task calls it: by `custom_kernel`, with the task's modules beside it.
/// Code for any other problem stays as it is.
pub fn as_submitted(mut code: Candidate, task: &Problem) -> Result<Candidate> {
    if !task.is_task() {
        return Ok(code);
    }
    if code.language != task.reference.language {
        return Err(Error::bad_input(format!(
            "{} is a task of GPU MODE, which takes Python with a `custom_kernel(data)`, and {} is not Python. Call CUDA from there with `load_inline`",
            task.name(),
            code.name
        )));
    }
    for (name, text) in &task.reference.files {
        (code.files.entry(name.clone())).or_insert_with(|| text.clone());
    }
    (code.entry.function).get_or_insert_with(|| "custom_kernel".to_owned());
    code.entry.returns = Some(true);
    Ok(code)
}

fn problem(file: &Path, statement: &Statement, context: &Context) -> Result<Problem> {
    let refuse = |why: &str| Err(Error::bad_input(why));
    let (config, folder) = (context.config, file.parent().unwrap_or(file));
    let yaml = config.read_manifest(&config.in_workspace(&file.to_string_lossy())?)?;
    let written: Written = serde_saphyr::from_str(&yaml)
        .map_err(|error| Error::bad_input(text::first_line(&error.to_string())))?;
    if written.multi_gpu {
        return refuse("it is a task for several GPUs (`multi_gpu`), and the judge uses one");
    }
    if statement.reference.is_some() || statement.backward {
        return refuse("a task of GPU MODE takes neither `reference` nor `backward`");
    }
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let reference = reference(&written.files, folder, context)?;
    let cases = cases(&written, &statement.shapes)?;

    let mut with_cases = reference.clone();
    let listed = serde_json::to_string(&cases).map_err(Error::internal)?;
    with_cases.files.insert(CASES_FILE.into(), listed);
    let found = python_code::described(&with_cases, &[], context.describer, context.task)?;
    // The operands may differ from case to case, as the number of a mixture's experts does.
    let line = |(arguments, found): (Arguments, _)| {
        let definition = python_code::definition_of(&name, found)?;
        let line = python_code::line(&definition, found, REFERENCE)?;
        let case = Some(Arc::new(Case {
            label: label(&arguments),
            arguments,
            definition,
        }));
        Ok(WorkloadLine { case, ..line })
    };
    let lines = cases.into_iter().zip(&found).map(line);
    let lines = lines.collect::<Result<Vec<_>>>()?;
    let mut definition = python_code::definition_of(&name, &found[found.len() - 1])?;
    definition.description = written.description;

    let starter = match folder.join(SUBMISSION).exists() {
        true => read_beside(folder, SUBMISSION, context)?,
        false => STARTER.to_owned(),
    };
    let starter = Candidate::of_one_file(SUBMISSION, &reference.language, SUBMISSION, starter);
    Ok(Problem {
        version: text::digest(reference.files.values())[..8].to_owned(),
        baseline: Baseline {
            code: reference.clone().named("the reference"),
            is_only_timed: false,
        },
        starters: vec![starter],
        is_only_code: true,
        definition,
        reference,
        lines,
        ..Problem::default()
    })
}

/// The task's modules, without the submission and the harness, whose place the judge takes.
fn reference(listed: &[Listed], folder: &Path, context: &Context) -> Result<Candidate> {
    let mut code = Candidate {
        name: REFERENCE.to_owned(),
        language: context.languages.python.about().name.to_owned(),
        folder: Some(folder.to_owned()),
        entry: Entry {
            file: REFERENCE.into(),
            function: Some("ref_kernel".to_owned()),
            returns: Some(true),
            ..Entry::default()
        },
        ..Candidate::default()
    };
    let is_needed = |own: &&Listed| own.source != "@SUBMISSION@" && own.name != "eval.py";
    for Listed { name, source } in listed.iter().filter(is_needed) {
        let name = PathBuf::from(files::relative_path(name, "the task")?);
        (code.files).insert(name, read_beside(folder, source, context)?);
    }
    match code.files.contains_key(Path::new(REFERENCE)) {
        true => Ok(code),
        false => Err(Error::bad_input(format!(
            "its `files` have no {REFERENCE}: only tasks in Python are read"
        ))),
    }
}

fn read_beside(folder: &Path, path: &str, context: &Context) -> Result<String> {
    let config = context.config;
    let file = config.in_workspace(&folder.join(path).to_string_lossy())?;
    files::read_code(&file, config.limits.source_bytes, "source_bytes")
}

/// Its tests and then its benchmarks, or else one case for each of `shapes`.
fn cases(written: &Written, shapes: &[String]) -> Result<Vec<Arguments>> {
    let mut own: Vec<Arguments> = Vec::new();
    // Every call has a seed of its own, so cases that differ only in that are one.
    for case in written.tests.iter().chain(&written.benchmarks) {
        own.retain(|earlier| label(earlier) != label(case));
        own.push(case.clone());
    }
    let Some(last) = own.last() else {
        return Err(Error::bad_input("it has no `tests` and no `benchmarks`"));
    };
    let names = own.iter().flat_map(Arguments::keys).map(String::as_str);
    let names = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(names));
    let at_shape = |shape: &String| match own.iter().find(|case| label(case) == *shape) {
        Some(case) => Ok(case.clone()),
        None => changed(last.clone(), shape, &names)
            .map_err(|error| error.context(format!("the shape {}", text::quote(shape)))),
    };
    match shapes {
        [] => Ok(own.clone()),
        given => given.iter().map(at_shape).collect(),
    }
}

/// A case with the values that a shape names.
fn changed(mut case: Arguments, shape: &str, names: &[&str]) -> Result<Arguments> {
    let unnamed = || format!("it must name some of {}", names.join(", "));
    let pairs = typed::pairs(shape).unwrap_or_else(|| Err(unnamed()));
    for (given, value) in pairs.map_err(Error::bad_input)? {
        let name = typed::name_among(given, names)
            .ok_or_else(|| Error::unknown("argument", given, names))?;
        let value = match (case.get(name), typed::count(value)) {
            (Some(Value::Number(_)) | None, Ok(count)) => count.into(),
            (Some(Value::String(_)) | None, _) => value.into(),
            (Some(like), _) => (serde_json::from_str(&value.to_lowercase()))
                .map_err(|_| Error::bad_input(format!("`{name}` takes a value such as {like}")))?,
        };
        case.insert(name.to_owned(), value);
    }
    Ok(case)
}

fn label(case: &Arguments) -> String {
    let named = case.iter().filter(|(name, _)| *name != SEED);
    Vec::from_iter(named.map(|(name, value)| format!("{name}={}", text::plain(value)))).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TASK: &str = "files: []
tests:
  - {n: 8, seed: 1, causal: True}
  - {n: 4, seed: 2, causal: False, kind: sparse}
  - {n: [1, 2], seed: 3}
benchmarks:
  - {n: 8, seed: 4, causal: True}";

    fn labels(shapes: &[&str]) -> Result<Vec<String>> {
        let shapes = Vec::from_iter(shapes.iter().map(ToString::to_string));
        let cases = cases(&serde_saphyr::from_str(TASK).unwrap(), &shapes)?;
        Ok(cases.iter().map(label).collect())
    }

    #[test]
    fn a_shape_is_one_of_the_cases_or_a_change_to_the_last() {
        let own = ["n=4,causal=false,kind=sparse", "n=[1,2]", "n=8,causal=true"];
        assert_eq!(labels(&[]).unwrap(), own);
        assert_eq!(labels(&own[..2]).unwrap(), own[..2]);
        assert_eq!(
            labels(&["N=1k", "causal=False,kind=banded"]).unwrap(),
            ["n=1024,causal=true", "n=8,causal=false,kind=banded"]
        );
        for (shape, cause) in [
            ("m=3", "unknown argument `m`"),
            ("n=many", "such as 8"),
            ("3x4", "must name some of n, seed"),
        ] {
            let said = labels(&[shape]).unwrap_err().message;
            assert!(said.contains(cause), "{said}");
        }
    }
}
