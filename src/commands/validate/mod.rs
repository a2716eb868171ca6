//! `warpsmith validate`: checks a corpus against itself, and ours against everything it speaks of.

mod contents;
mod examples;
mod figures;
mod files;
mod findings;
mod foreign;
mod front_matter;
mod generated;
mod links;
mod python;

use std::path::PathBuf;

use clap::Args;

use self::contents::{Data, Document};
use self::files::Files;
use self::findings::{Findings, Place, STALE};
use crate::build::Builder;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::exec::Launcher;
use crate::hardware::{self, Device};
use crate::language::Languages;
use crate::problem;
use crate::routing::{self, Names, Target};
use crate::task::Task;

#[derive(Args)]
pub struct Options {
    /// A corpus, or a checkout of Warpsmith. Default: the bundled corpus
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Rewrite figures and generated blocks that disagree with their data
    #[arg(long)]
    fix: bool,
    /// Leave out the examples, which need nvcc, PyTorch and Triton
    #[arg(long)]
    no_compile: bool,
    /// Compile the CUDA blocks of another family's corpus too
    #[arg(long, conflicts_with = "no_compile")]
    compile: bool,
}

pub fn run(
    launcher: &Launcher,
    builder: &Builder,
    languages: &Languages,
    options: &Options,
    task: &Task,
) -> Result<Findings> {
    let config: &Config = &launcher.config;
    let files = Files::open(options.folder.as_deref(), config)?;
    if options.fix && options.folder.is_none() {
        return Err(Error::bad_input(
            "--fix rewrites files, so it needs a folder",
        ));
    }
    let mut found = Findings::default();
    let documents = contents::read_pages(&files, &mut found);
    links::check(&documents, &files, &mut found);
    match files.foreign_root() {
        Some(root) => foreign::check(root, &documents, config, &mut found)?,
        None => check_own(&files, &documents, options.fix, &mut found)?,
    }
    if files.foreign_root().is_some() && !options.compile && !options.no_compile {
        let blocks = "its CUDA blocks, which such corpora leave as fragments; --compile tries them";
        found.not_checked.push(blocks.to_owned());
    } else {
        let examples = examples::check_excerpts(&documents, &files, &mut found);
        match options.no_compile {
            true => examples::leave_out(&examples, "--no-compile was given", &mut found),
            false => {
                let (scripts, cuda): (Vec<_>, Vec<_>) =
                    examples.into_iter().partition(|block| block.is_python);
                examples::compile(&cuda, builder, languages, task, &mut found)?;
                python::run(&scripts, launcher, &*languages.python, task, &mut found)?;
            }
        }
    }
    found.ok = found.errors.is_empty();
    Ok(found)
}

fn check_own(files: &Files, documents: &[Document], fix: bool, found: &mut Findings) -> Result<()> {
    let data = contents::read_data(files, found)?;
    check_trees(&data, documents, found);
    for Document { page, text } in documents {
        let current = generated::refresh(page, text, &data, found);
        let current = figures::refresh(page, &current, &data, found);
        if fix && current != *text {
            files.rewrite(&page.path, &current)?;
            found.fixed.push(page.path.clone());
        }
    }
    found.errors.retain(|fault| !fix || fault.check != STALE);
    front_matter::check(documents, files, found)
}

fn check_trees(data: &Data, documents: &[Document], found: &mut Findings) {
    let devices = hardware::catalog().devices.iter().map(Device::listed);
    let names = Names {
        pages: documents.iter().map(|one| one.page.id.as_str()).collect(),
        lanes: data.lanes.iter().map(String::as_str).collect(),
        problems: problem::bundled_names().into_iter().collect(),
        devices: devices.map(|one| Target::of(Some(one)).facts()).collect(),
    };
    for (path, tree) in &data.trees {
        let faults = [
            routing::check(tree, &names),
            generated::lacking(tree, documents),
        ];
        found.add(Place::file(path), "tree", faults.concat());
    }
}
