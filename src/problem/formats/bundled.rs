//! A problem of `kernels/problems/`, by its name.

use super::context::Context;
use super::definition::{self, DEFINITION_FILE};
use crate::config::Config;
use crate::embedded;
use crate::error::{Error, Result};
use crate::language::Languages;
use crate::problem::{Problem, Statement};

pub fn read(statement: &Statement, context: &Context) -> Option<Result<Problem>> {
    let name = statement
        .problem
        .as_deref()
        .filter(|name| bundled_names().contains(name))?;
    Some(match statement.reference {
        None => bundled(name, context.languages, context.config),
        Some(_) => Err(Error::bad_input(format!(
            "{name} has its own reference, which cannot be replaced: `reference` goes with a problem of your own"
        ))),
    })
}

/// `name` is one of `bundled_names`.
pub fn bundled(name: &str, languages: &Languages, config: &Config) -> Result<Problem> {
    let root = embedded::unpack_kernels(&config.cache)?;
    let folder = root.join("kernels/problems").join(name);
    let mut problem = definition::read_path(&folder, Some(root), None, languages, config)?;
    (problem.statement.problem, problem.version) = (Some(name.to_owned()), String::new());
    problem.is_bundled = true;
    Ok(problem)
}

pub fn bundled_names() -> Vec<&'static str> {
    let files = embedded::files(&embedded::KERNELS, "problems").into_iter();
    let definitions = files.filter(|(path, _)| path.ends_with(DEFINITION_FILE));
    definitions
        .filter_map(|(path, _)| path.parent()?.file_name()?.to_str())
        .collect()
}
