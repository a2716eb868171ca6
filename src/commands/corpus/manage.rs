//! Changes the list of remembered corpora, and the files that go with it.

use std::path::{Path, PathBuf};

use super::copies;
use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::files::{Audience, FileLock};
use crate::knowledge::import::{Import, Summary};
use crate::mounts::{self, Layout, List, Origin, Remembered};
use crate::task::Task;
use crate::upstream::{self, Map, Repo};
use crate::{knowledge, text};

#[derive(clap::Args)]
pub struct ImportRequest {
    /// What to call the corpus
    name: String,
    /// A folder, a git URL, an id from list-upstream, or owner/name
    repo: String,
    /// A..B, or one revision for all of its history
    range: String,
    /// A kernel path; repeatable. Default: the repository map's, else any source file
    #[arg(long)]
    path: Vec<String>,
    /// What the changes are for, such as gfx928; repeatable
    #[arg(long, value_name = "NAME")]
    architecture: Vec<String>,
    /// What the pages call the repository. Default: from its URL or folder
    #[arg(long, value_name = "OWNER/NAME")]
    repo_name: Option<String>,
    /// Where to write the corpus. Default: the data folder
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// It is your own source, which DCU work ranks first
    #[arg(long)]
    local: bool,
}

/// A git repository is copied, unless it is `local`; any other folder is read where it is.
pub fn add(config: &Config, name: &str, source: &str, local: bool, task: &Task) -> Result<()> {
    mounts::check_name(name)?;
    let (_lock, mut list) = edit(config, task)?;
    if list.corpora.iter().any(|known| known.name == name) {
        return Err(Error::bad_input(format!(
            "there is a corpus {name} already: `corpus update {name}` refreshes it, and `corpus remove {name}` frees the name"
        )));
    }
    let repo = locate(config, source)?;
    let mut corpus = Remembered::default();
    (corpus.name, corpus.local) = (name.to_owned(), local);
    match repo.local_folder() {
        Some(folder) if folder.is_dir() && (local || git2::Repository::open(folder).is_err()) => {
            Layout::of(folder)?;
            corpus.folder = folder.to_owned();
        }
        _ => {
            (corpus.origin, corpus.url) = (Origin::Clone, Some(repo.url));
            copies::refresh(&mut corpus, config, task)?;
        }
    }
    list.corpora.push(corpus);
    list.write(config)?;
    copies::discard(&list.corpora[list.corpora.len() - 1], &list, config).map(drop)
}

/// Fetches one copied corpus, or all, and says what became of each.
pub fn update(config: &Config, name: Option<&str>, task: &Task) -> Result<Vec<String>> {
    let (_lock, mut list) = edit(config, task)?;
    let wanted = match name {
        Some(name) => position(&list, name).map(|at| at..at + 1)?,
        None => 0..list.corpora.len(),
    };
    let (mut said, mut failures) = (Vec::new(), Vec::new());
    for at in wanted {
        let corpus = &mut list.corpora[at];
        let (name, before) = (corpus.name.clone(), corpus.clone());
        let outcome = match corpus.origin {
            Origin::Folder => "is read in place, so it is always current".to_owned(),
            Origin::Import => "was imported: run `corpus import` again for what is new".to_owned(),
            Origin::Clone => match copies::refresh(corpus, config, task) {
                Err(error) => {
                    failures.push(error.context(format!("{name} is unchanged")));
                    continue;
                }
                Ok(()) if corpus.commit == before.commit => "is up to date".to_owned(),
                Ok(()) => format!("is now at {}", corpus.commit.as_deref().unwrap_or_default()),
            },
        };
        list.write(config)?;
        let kept = copies::discard(&before, &list, config)?;
        said.push(format!("{name} {outcome}{}", kept_note(&kept)));
    }
    let Some(&Error { kind, .. }) = failures.first() else {
        return Ok(said);
    };
    let message = Vec::from_iter(failures.iter().map(Error::to_string).chain(said)).join("\n");
    Err(Error { kind, message })
}

/// Only a copy that can be fetched again is deleted.
pub fn remove(config: &Config, name: &str, task: &Task) -> Result<String> {
    let (_lock, mut list) = edit(config, task)?;
    let corpus = list.corpora.remove(position(&list, name)?);
    list.write(config)?;
    let folder = config.data.join(&corpus.folder);
    if let Ok(Layout { root, .. }) = Layout::of(&folder) {
        knowledge::forget_index(&root, config)?;
    }
    if corpus.origin != Origin::Clone {
        let folder = folder.display();
        return Ok(format!("removed {name}; its files stay in {folder}"));
    }
    let kept = copies::discard(&corpus, &list, config)?;
    Ok(format!("removed {name}{}", kept_note(&kept)))
}

pub fn import(config: &Config, request: ImportRequest, task: &Task) -> Result<Summary> {
    let name = &request.name;
    mounts::check_name(name)?;
    let (_lock, mut list) = edit(config, task)?;
    let at = position(&list, name).unwrap_or_else(|_| {
        let new = list.corpora.push_mut(Remembered::default());
        (new.name, new.origin) = (name.to_owned(), Origin::Import);
        new.folder = Path::new("imports").join(name);
        list.corpora.len() - 1
    });
    let corpus = &mut list.corpora[at];
    if corpus.origin != Origin::Import {
        return Err(Error::bad_input(format!(
            "{name} is a mounted corpus, which is never written to: import under another name"
        )));
    }
    corpus.local |= request.local;
    if let Some(into) = &request.into {
        corpus.folder = std::path::absolute(into).at(into)?;
        refuse_other_corpora(&corpus.folder, name, config)?;
    }

    let source = locate(config, &request.repo)?;
    let repository = upstream::open_history(&source, config, task)?;
    let remote = repository.find_remote("origin");
    let origin = remote.as_ref().ok().and_then(|remote| remote.url().ok());
    let import = Import {
        repo: Map::load(config)?.identify(source, origin, request.repo_name.as_deref()),
        kernel_paths: request.path,
        architectures: request.architecture,
        into: &config.data.join(&corpus.folder),
        audience: match corpus.folder.is_absolute() {
            true => Audience::Anyone,
            false => Audience::Owner,
        },
    };
    let summary = import.run(&repository, &request.range, task)?;
    list.write(config).map(|()| summary)
}

fn refuse_other_corpora(into: &Path, name: &str, config: &Config) -> Result<()> {
    let real = into.ancestors().find_map(|above| above.canonicalize().ok());
    for mount in mounts::available(config)?.0 {
        let holds_it =
            (mount.layout()).is_ok_and(|own| real.iter().any(|r| r.starts_with(&own.root)));
        if holds_it && !(mount.remembered && mount.name == name) {
            let (into, other) = (into.display(), mount.name);
            let why = format!("{into} is in the corpus {other}, which is never written to");
            return Err(Error::bad_input(why));
        }
    }
    Ok(())
}

/// The list, locked against other writers.
fn edit(config: &Config, task: &Task) -> Result<(FileLock, List)> {
    let lock = FileLock::exclusive(&mounts::list_file(config).with_extension("lock"), task)?;
    Ok((lock, List::read(config)?))
}

fn position(list: &List, name: &str) -> Result<usize> {
    let names = || list.corpora.iter().map(|known| &known.name);
    let at = names().position(|known| known == name);
    at.ok_or_else(|| Error::unknown("remembered corpus", name, names()))
}

/// The operator may name any folder or URL, a repository of the map, or `owner/name`.
fn locate(config: &Config, source: &str) -> Result<Repo> {
    let id = text::clip(&upstream::without_password(source), 200);
    match Path::new(source).canonicalize() {
        Ok(file) if file.is_file() => Err(Error::bad_input(format!(
            "{source} is a file: name the folder that holds it"
        ))),
        Ok(folder) => Ok(Repo::at(&id, &folder.to_string_lossy())),
        Err(_) if source.contains("://") => Ok(Repo::at(&id, source)),
        Err(error) if source.starts_with(['/', '.', '~']) => {
            Err(Error::bad_input(format!("{source}: {error}")))
        }
        Err(_) if source.contains('@') => Err(Error::bad_input(
            "SSH is not supported: clone it with git, and name that folder",
        )),
        Err(_) => Map::load(config)?.repo(source, &config.upstream_hosts),
    }
}

/// The end of a sentence that says where someone's edits to a copy have stayed.
fn kept_note(kept: &[PathBuf]) -> String {
    let note = |copy| format!("; what may have been added or edited in {copy} stays");
    kept.iter().map(|copy| note(copy.display())).collect()
}
