//! `warpsmith corpus`: adds, lists, updates, removes and imports corpora.

mod copies;

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Error, IoContext, Result};
use crate::files::{self, Audience, FileLock};
use crate::knowledge::import::{Import, Summary};
use crate::knowledge::{self, Class};
use crate::mounts::{self, List, Origin, Remembered};
use crate::task::Task;
use crate::text;
use crate::tools::App;
use crate::upstream::{self, Map, Repo};

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    /// Absent for the bundled corpus, and for one that the settings mount.
    pub origin: Option<Origin>,
    pub path: Option<PathBuf>,
    pub url: Option<String>,
    pub commit: Option<String>,
    pub local: bool,
    pub pages: usize,
    pub pull_requests: usize,
    /// What could not be read, each with its reason.
    pub skipped: Vec<String>,
}

pub struct ImportRequest<'a> {
    pub name: &'a str,
    pub repo: &'a str,
    pub range: &'a str,
    pub paths: Vec<String>,
    pub architectures: Vec<String>,
    pub repo_name: Option<&'a str>,
    pub into: Option<&'a Path>,
    pub local: bool,
}

/// Every corpus, indexed if it was not.
pub fn list(app: &App, task: &Task) -> Result<Vec<Listed>> {
    let (library, list) = (app.library(task)?, List::read(app.config())?);
    let names = mounts::all(app.config())?
        .into_iter()
        .map(|mount| (mount.name, mount.remembered));
    let listed = [(mounts::BUNDLED.to_owned(), false)]
        .into_iter()
        .chain(names)
        .map(|(name, is_remembered)| {
            let corpus = library.corpora.iter().find(|corpus| corpus.name == name);
            let remembered = list
                .corpora
                .iter()
                .find(|known| is_remembered && known.name == name);
            let pages = || library.pages().filter(|page| page.corpus.name == name);
            let is_its = |why: &&String| {
                why.trim_start_matches("corpus ")
                    .starts_with(&format!("{name}:"))
            };
            Listed {
                origin: remembered.map(|known| known.origin),
                path: corpus.and_then(|corpus| corpus.root.clone()),
                url: remembered
                    .and_then(|known| known.url.as_deref())
                    .map(upstream::without_password),
                commit: remembered.and_then(|known| known.commit.clone()),
                local: corpus.is_some_and(|corpus| corpus.local),
                pages: pages().count(),
                pull_requests: pages()
                    .filter(|page| page.entry.class == Class::PullRequest)
                    .count(),
                skipped: library.skipped.iter().filter(is_its).cloned().collect(),
                name,
            }
        });
    Ok(listed.collect())
}

/// A git repository is copied, unless it is `local`; any other folder is read where it is.
pub fn add(app: &App, name: &str, source: &str, local: bool, task: &Task) -> Result<()> {
    mounts::check_name(name)?;
    let (_lock, mut list) = edit(app, task)?;
    if list.corpora.iter().any(|known| known.name == name) {
        return Err(Error::bad_input(format!(
            "there is a corpus {name} already: `corpus update {name}` refreshes it, and `corpus remove {name}` frees the name"
        )));
    }
    let repo = locate(app, source)?;
    let in_place = repo
        .local_folder()
        .filter(|folder| folder.is_dir() && (local || git2::Repository::open(folder).is_err()));
    let corpus = match in_place {
        Some(folder) => {
            mounts::root_of(folder)?;
            Remembered {
                name: name.to_owned(),
                origin: Origin::Folder,
                folder: folder.to_owned(),
                url: None,
                commit: None,
                local,
            }
        }
        None => {
            let mut corpus = Remembered {
                name: name.to_owned(),
                origin: Origin::Clone,
                folder: PathBuf::new(),
                url: Some(repo.url),
                commit: None,
                local,
            };
            copies::refresh(&mut corpus, app.config(), task)?;
            corpus
        }
    };
    list.corpora.push(corpus);
    list.write(app.config())?;
    copies::discard(&list.corpora[list.corpora.len() - 1], &list, app.config()).map(drop)
}

/// Fetches one copied corpus, or all, and says what became of each.
pub fn update(app: &App, name: Option<&str>, task: &Task) -> Result<Vec<String>> {
    let (_lock, mut list) = edit(app, task)?;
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
            Origin::Clone => match copies::refresh(corpus, app.config(), task) {
                Err(error) => {
                    failures.push(error.context(format!("{name} is unchanged")));
                    continue;
                }
                Ok(()) if corpus.commit == before.commit => "is up to date".to_owned(),
                Ok(()) => format!("is now at {}", corpus.commit.as_deref().unwrap_or_default()),
            },
        };
        list.write(app.config())?;
        let kept = copies::discard(&before, &list, app.config())?;
        said.push(format!("{name} {outcome}{}", kept_note(&kept)));
    }
    match failures.first() {
        None => Ok(said),
        Some(first) => {
            let lines = failures.iter().map(Error::to_string).chain(said);
            Err(Error {
                kind: first.kind,
                message: lines.collect::<Vec<_>>().join("\n"),
            })
        }
    }
}

/// Only a copy that can be fetched again is deleted.
pub fn remove(app: &App, name: &str, task: &Task) -> Result<String> {
    let (_lock, mut list) = edit(app, task)?;
    let corpus = list.corpora.remove(position(&list, name)?);
    list.write(app.config())?;
    let folder = app.config().data.join(&corpus.folder);
    if let Ok(root) = mounts::root_of(&folder) {
        knowledge::forget_index(&root, app.config())?;
    }
    if corpus.origin != Origin::Clone {
        return Ok(format!(
            "removed {name}; its files stay in {}",
            folder.display()
        ));
    }
    let kept = copies::discard(&corpus, &list, app.config())?;
    Ok(format!("removed {name}{}", kept_note(&kept)))
}

/// The summary, and the corpus's folder.
pub fn import(app: &App, request: &ImportRequest, task: &Task) -> Result<(Summary, PathBuf)> {
    let (config, name) = (app.config(), request.name);
    mounts::check_name(name)?;
    let (_lock, mut list) = edit(app, task)?;
    let known = list.corpora.iter().position(|known| known.name == name);
    if known.is_some_and(|at| list.corpora[at].origin != Origin::Import) {
        return Err(Error::bad_input(format!(
            "{name} is a mounted corpus, which is never written to: import under another name"
        )));
    }
    let asked = request
        .into
        .map(|folder| std::path::absolute(folder).at(folder))
        .transpose()?;
    let folder = asked
        .or(known.map(|at| list.corpora[at].folder.clone()))
        .unwrap_or_else(|| Path::new("imports").join(name));

    let into = config.data.join(&folder);
    let real = into
        .ancestors()
        .find_map(|above| above.canonicalize().ok())
        .unwrap_or_default();
    let mut others = mounts::all(config)?
        .into_iter()
        .filter(|mount| request.into.is_some() && !(mount.remembered && mount.name == name));
    if let Some(other) = others.find(|mount| mount.root().is_ok_and(|root| real.starts_with(root)))
    {
        return Err(Error::bad_input(format!(
            "{} is in the corpus {}, which is never written to",
            into.display(),
            other.name
        )));
    }

    let source = locate(app, request.repo)?;
    let repository = upstream::open_history(&source, config, task)?;
    let origin = repository
        .find_remote("origin")
        .ok()
        .and_then(|remote| Some(remote.url().ok()?.to_owned()));
    let repo = Map::load(config)?.identify(source, origin.as_deref(), request.repo_name);
    let paths = if request.paths.is_empty() {
        &repo.kernel_paths
    } else {
        &request.paths
    };
    let paths: Vec<String> = paths
        .iter()
        .map(|path| files::relative_path(path, "the repository"))
        .collect::<Result<_>>()?;
    let import = Import {
        repository: &repository,
        range: request.range,
        repo: &repo.repo,
        web_url: repo.web_url(),
        kernel_paths: paths,
        paths_were_given: !request.paths.is_empty(),
        architectures: request.architectures.clone(),
        into: &into,
        audience: match folder.is_absolute() {
            true => Audience::Anyone,
            false => Audience::Owner,
        },
    };
    let summary = import.run(task)?;

    let local = request.local || known.is_some_and(|at| list.corpora[at].local);
    let corpus = Remembered {
        name: name.to_owned(),
        origin: Origin::Import,
        folder,
        url: None,
        commit: None,
        local,
    };
    match known {
        Some(at) => list.corpora[at] = corpus,
        None => list.corpora.push(corpus),
    }
    list.write(config)?;
    Ok((summary, into))
}

/// The list, locked against other writers.
fn edit(app: &App, task: &Task) -> Result<(FileLock, List)> {
    let lock = FileLock::exclusive(
        &mounts::list_file(app.config()).with_extension("lock"),
        task,
    )?;
    Ok((lock, List::read(app.config())?))
}

fn position(list: &List, name: &str) -> Result<usize> {
    let names = || list.corpora.iter().map(|known| &known.name);
    names()
        .position(|known| known == name)
        .ok_or_else(|| Error::unknown("remembered corpus", name, names()))
}

/// The operator may name any folder or URL, a repository of the map, or `owner/name`.
fn locate(app: &App, source: &str) -> Result<Repo> {
    let at = |url: String| Repo {
        id: text::clip(&upstream::without_password(source), 200),
        url,
        ..Repo::default()
    };
    match Path::new(source).canonicalize() {
        Ok(folder) => Ok(at(folder.to_string_lossy().into_owned())),
        Err(_) if source.contains("://") => Ok(at(source.to_owned())),
        Err(error) if source.starts_with(['/', '.', '~']) => {
            Err(Error::bad_input(format!("{source}: {error}")))
        }
        Err(_) if source.contains('@') => Err(Error::bad_input(
            "SSH is not supported: clone it with git, and name that folder",
        )),
        Err(_) => Map::load(app.config())?.repo(source, &app.config().upstream_hosts),
    }
}

/// The end of a sentence that says where someone's edits to a copy have stayed.
fn kept_note(kept: &[PathBuf]) -> String {
    let note = |copy: &PathBuf| {
        format!(
            "; what may have been added or edited in {} stays",
            copy.display()
        )
    };
    kept.iter().map(note).collect()
}
