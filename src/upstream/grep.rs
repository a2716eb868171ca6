//! Searches repositories line by line, and orders the hits so that no file crowds out the others.

use std::cmp::Reverse;
use std::ops::Range;

use regex::Regex;
use serde::Serialize;

use super::cache;
use super::repo::Repo;
use super::snapshot::{File, Snapshot};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::provenance::Provenance;
use crate::task::{self, Task};
use crate::{files, text};

pub struct Grep<'a> {
    pub pattern: Regex,
    /// A file, a folder or a glob. With none, the kernel paths are searched.
    pub path: Option<&'a str>,
    pub update: bool,
    /// How many lines to show before and after each hit.
    pub context: usize,
    pub for_amd: bool,
}

#[derive(Default, Serialize)]
pub struct Results {
    pub hits: Vec<Hit>,
    pub searched: Vec<Searched>,
    /// Repositories that could not be searched, or not updated.
    pub errors: Vec<Failure>,
}

#[derive(Serialize)]
pub struct Hit {
    pub repo: String,
    commit: Option<String>,
    pub path: String,
    pub line: usize,
    pub text: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub url: String,
    #[serde(flatten)]
    pub provenance: Provenance,
}

#[derive(Serialize)]
pub struct Searched {
    pub repo: String,
    pub commit: Option<String>,
    /// Empty for the whole repository.
    pub paths: Vec<String>,
    pub lines: usize,
    pub files: usize,
}

#[derive(Serialize)]
pub struct Failure {
    repo: String,
    pub message: String,
}

/// Each matching file's path, and its matching lines from 0. Most lines first.
type Matches = Vec<(String, Vec<usize>)>;

impl Grep<'_> {
    /// Gives the hits whose rank is in `window`. It fails only if every repository does.
    pub fn run(
        &self,
        repos: &[Repo],
        window: Range<usize>,
        config: &Config,
        task: &Task,
    ) -> Result<Results> {
        let each = task::in_parallel(repos, |repo| {
            let snapshot = cache::open(repo, self.update, config, task)?;
            self.search(&snapshot, task).map(|found| (snapshot, found))
        });
        task.check()?;
        let (mut results, mut found, mut failures) = (Results::default(), Vec::new(), Vec::new());
        for (repo, result) in repos.iter().zip(each) {
            let message = match result {
                Ok((snapshot, (searched, matches))) => {
                    let stale = |why| format!("{why}; the cached commit was searched instead");
                    let message = snapshot.failed_update.as_ref().map(stale);
                    results.searched.push(searched);
                    found.push((snapshot, matches));
                    message
                }
                Err(error) => Some(failures.push_mut(error).to_string()),
            };
            let repo = repo.id.clone();
            (results.errors).extend(message.map(|message| Failure { repo, message }));
        }
        if let ([], &[Error { kind, .. }, ..]) = (&found[..], &failures[..]) {
            let message = Vec::from_iter(failures.iter().map(Error::to_string)).join("\n");
            return Err(Error { kind, message });
        }

        // Within a tier, every file's first hit comes before any file's second, and repositories
        // take turns.
        let mut hits = Vec::new();
        for (snapshot, matches) in &found {
            for (rank, (path, lines)) in matches.iter().enumerate() {
                let tier = self.for_amd.then(|| snapshot.tier(path));
                let numbered = lines.iter().take(window.end).enumerate();
                hits.extend(numbered.map(|(round, at)| ((tier, round, rank), snapshot, path, *at)));
            }
        }
        hits.sort_by_key(|(key, ..)| *key);
        for (_, snapshot, path, at) in hits.into_iter().take(window.end).skip(window.start) {
            results.hits.push(self.hit(snapshot, path, at)?);
        }
        Ok(results)
    }

    fn search(&self, snapshot: &Snapshot, task: &Task) -> Result<(Searched, Matches)> {
        task.report(format!("searching {}", snapshot.repo.id));
        let (paths, chosen) = select(snapshot, self.path)?;
        let (count, mut matches) = (task.count(chosen.len(), "files"), Matches::new());
        for file in chosen {
            task.check()?;
            let content = count.step(|| snapshot.text(file))?.unwrap_or_default();
            if self.pattern.is_match(&content) {
                let lines = (content.lines().enumerate()).filter(|(_, l)| self.pattern.is_match(l));
                matches.push((file.path.clone(), lines.map(|(at, _)| at).collect()));
            }
        }
        matches.retain(|(_, lines)| !lines.is_empty());
        matches.sort_by_key(|(_, lines)| Reverse(lines.len()));
        let searched = Searched {
            repo: snapshot.repo.id.clone(),
            commit: snapshot.commit.clone(),
            paths,
            lines: matches.iter().map(|(_, lines)| lines.len()).sum(),
            files: matches.len(),
        };
        Ok((searched, matches))
    }

    fn hit(&self, snapshot: &Snapshot, path: &str, at: usize) -> Result<Hit> {
        let (content, line) = (snapshot.read(path)?, at + 1);
        // A long line is cut to the part that holds its match.
        let place = |text| self.pattern.find(text).map_or(0..0, |found| found.range());
        let cut = |text| text::around(text, place(text), 300);
        let lines = |start, end| Vec::from_iter(content.lines().take(end).skip(start).map(cut));
        Ok(Hit {
            repo: snapshot.repo.id.clone(),
            commit: snapshot.commit.clone(),
            path: path.to_owned(),
            line,
            text: lines(at, line).concat(),
            before: lines(at.saturating_sub(self.context), at),
            after: lines(line, line + self.context),
            url: snapshot.permalink(path, line),
            provenance: snapshot.provenance(path, line, self.for_amd),
        })
    }
}

/// What is to be searched, as paths and as files.
fn select<'a>(snapshot: &'a Snapshot, path: Option<&str>) -> Result<(Vec<String>, Vec<&'a File>)> {
    let Some(path) = path else {
        let paths = snapshot.kernel_paths();
        return Ok((paths.clone(), snapshot.files_within(&paths)));
    };
    let path = files::relative_path(path, "the repository")?;
    let paths = Vec::from_iter((!path.is_empty()).then(|| path.clone()));
    let mut chosen = snapshot.files_within(&paths);
    if chosen.is_empty() {
        let globs = globs(&path).map_err(|error| error.context(text::quote(&path)))?;
        let is_matched = |file: &&File| globs.iter().any(|glob| glob.matches(&file.path));
        chosen.extend(snapshot.files.iter().filter(is_matched));
    }
    if chosen.is_empty() {
        let (id, hint) = (
            &snapshot.repo.id,
            text::suggest(&path, snapshot.entries("")),
        );
        let why = format!("no file of {id} matches the path {}", text::quote(&path));
        return Err(Error::bad_input(format!("{why}. At its top level: {hint}")));
    }
    Ok((paths, chosen))
}

/// One glob for each choice that a path such as `*.{cu,cuh}` offers.
fn globs(path: &str) -> Result<Vec<glob::Pattern>> {
    const MOST: usize = 64;
    let mut globs = vec![String::new()];
    for (piece, in_braces) in path.split(['{', '}']).zip([false, true].iter().cycle()) {
        let choices = || piece.split(|c| *in_braces && c == ',');
        if globs.len() * choices().count() > MOST {
            return Err(Error::bad_input(format!("it has over {MOST} choices")));
        }
        let longer = |start| choices().map(move |choice| format!("{start}{choice}"));
        globs = globs.iter().flat_map(longer).collect();
    }
    let compile = |glob: &String| glob::Pattern::new(glob).map_err(|e| Error::bad_input(e.msg));
    globs.iter().map(compile).collect()
}
