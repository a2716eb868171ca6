//! A lane's own commands, filled in.

use std::path::Path;

use crate::candidate::Options;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::exec::programs;
use crate::files;
use crate::language::{BUILD_DIR, Languages, Reads, Recipe, includes};
use crate::registry::{Filled, Lane, Template};
use crate::screen::real_path;
use crate::task::Task;

/// One of a lane's commands, for a build in `build_dir`.
pub fn fill(
    lane: &Lane,
    template: &Template,
    build_dir: &str,
    languages: &Languages,
    config: &Config,
    task: &Task,
) -> Result<Filled> {
    let root = lane.root(config)?;
    let shown = |path: &Path| path.to_string_lossy().into_owned();
    template.fill(|placeholder| {
        Ok(match placeholder {
            "name" => lane.name.clone(),
            "source" => shown(&root.join(&lane.source)),
            "source_rel" => lane.source.clone(),
            "root" => shown(&root),
            "build_dir" => build_dir.to_owned(),
            "gencode" => languages.of_lane(lane).target_flag(task)?,
            tool => shown(
                &languages
                    .find(|own| own.about().tool == tool)
                    .installed(task)?
                    .program,
            ),
        })
    })
}

pub(super) fn recipe(
    lane: &Lane,
    options: &Options,
    languages: &Languages,
    config: &Config,
    task: &Task,
) -> Result<Recipe> {
    let (language, root) = (languages.of_lane(lane), lane.root(config)?);
    let starts_compiler = lane
        .compile
        .iter()
        .any(|own| own.runs(language.about().tool));
    if !starts_compiler && (options.arch.is_some() || !options.flags.is_empty()) {
        return Err(Error::bad_input(format!(
            "`arch` and `flags` are for nvcc and hipcc, and lane {} is not compiled by {{nvcc}} or {{hipcc}}",
            lane.name
        )));
    }
    let mut recipe = Recipe {
        label: lane.name.clone(),
        renames: vec![(format!("{}/", root.display()), String::new())],
        root: Some(root.clone()),
        cwd: root,
        ..Recipe::default()
    };
    let Some(template) = &lane.compile else {
        return Ok(recipe);
    };
    recipe.command = fill(lane, template, BUILD_DIR, languages, config, task)?;
    recipe.reads = Reads::Unknown;
    let program = programs::on_path(&recipe.command.words[0]);
    recipe
        .compiler
        .extend(program.as_deref().map(programs::stamp));
    for used in languages
        .all()
        .filter(|own| template.uses(own.about().tool))
    {
        recipe.compiler += &used.installed(task)?.identity;
    }
    match starts_compiler {
        true => language.add_options(&mut recipe, options, task)?,
        false => options.apply(&mut recipe.command.words),
    }
    Ok(recipe)
}

/// A lane's source and the headers that it seems to include, relative to its root.
pub fn files(lane: &Lane, config: &Config) -> Result<Vec<String>> {
    let root = real_path(&lane.root(config)?);
    let file = real_path(&root.join(&lane.source));
    let code = files::read_code(&file, config.limits.manifest_bytes, "manifest_bytes");
    let beside = [file.with_file_name("")];
    let mut all = includes::headers(&code.unwrap_or_default(), &beside, Some(&root), config);
    all.insert(file, String::new());
    let inside = all.keys().filter_map(|file| file.strip_prefix(&root).ok());
    Ok(inside
        .map(|file| file.to_string_lossy().into_owned())
        .collect())
}
