//! Searches repositories line by line, and orders the hits so that no file crowds out the others.

use std::cmp::Reverse;
use std::ops::Range;

use regex::Regex;

use super::snapshot::File;
use super::{Repo, Snapshot};
use crate::error::{Error, Result};
use crate::task::Task;
use crate::{files, text};

/// The matches in one repository.
pub struct Found {
    pub repo: Repo,
    pub snapshot: Snapshot,
    /// What was searched; empty for the whole repository.
    pub paths: Vec<String>,
    /// Each matching file's place in the snapshot, and its matching lines from 0. Most lines first.
    files: Vec<(usize, Vec<u32>)>,
}

pub struct Line<'a> {
    pub found: &'a Found,
    pub path: &'a str,
    /// From 1.
    pub number: usize,
    pub text: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

/// Searches `path` (a file, a folder or a glob) or else the kernel paths that exist.
pub fn search(
    repo: &Repo,
    snapshot: Snapshot,
    pattern: &Regex,
    path: Option<&str>,
    task: &Task,
) -> Result<Found> {
    task.report(format!("searching {}", repo.id));
    let (paths, chosen) = select(repo, &snapshot, path)?;
    let mut files = Vec::new();
    let count = task.count(chosen.len(), "files");
    for at in chosen {
        task.check()?;
        count.add(1);
        let content = snapshot.text(&snapshot.files[at])?.unwrap_or_default();
        if pattern.is_match(&content) {
            let matching = content
                .lines()
                .zip(0..)
                .filter(|(line, _)| pattern.is_match(line));
            files.push((at, matching.map(|(_, number)| number).collect::<Vec<u32>>()));
        }
    }
    files.retain(|(_, lines)| !lines.is_empty());
    files.sort_by_key(|(_, lines)| Reverse(lines.len()));
    Ok(Found {
        repo: repo.clone(),
        snapshot,
        paths,
        files,
    })
}

/// A file that holds most of a query's words.
pub struct About {
    /// Its place in the snapshot.
    pub file: usize,
    pub score: f32,
    /// The line that holds the most of them, from 1.
    pub line: usize,
    pub text: String,
}

/// Those of the kernel paths' files whose text or path has over half of the words, best first.
pub fn files_about(
    repo: &Repo,
    snapshot: &Snapshot,
    words: &[&str],
    task: &Task,
) -> Result<Vec<About>> {
    let words: Vec<String> = words.iter().map(|word| word.to_lowercase()).collect();
    let held = |text: &str| words.iter().filter(|word| text.contains(*word)).count();
    let mut found = Vec::new();
    for at in select(repo, snapshot, None)?.1 {
        task.check()?;
        let file = &snapshot.files[at];
        let Some(content) = snapshot.text(file)? else {
            continue;
        };
        let (lower, path) = (content.to_lowercase(), file.path.to_lowercase());
        let in_file = words
            .iter()
            .filter(|word| lower.contains(*word) || path.contains(*word))
            .count();
        let best = || {
            lower
                .lines()
                .zip(content.lines())
                .zip(1..)
                .min_by_key(|((lower, _), _)| Reverse(held(lower)))
        };
        if let Some(((lower, text), line)) = (2 * in_file > words.len()).then(best).flatten() {
            let score =
                in_file as f32 + (held(lower) + held(&path)) as f32 / (2 * words.len() + 1) as f32;
            found.push(About {
                file: at,
                score,
                line,
                text: text::clip(text.trim(), 260),
            });
        }
    }
    let is_settled = |about: &About| !snapshot.files[about.file].uncommitted;
    found.sort_by(|a, b| {
        b.score
            .total_cmp(&a.score)
            .then(is_settled(a).cmp(&is_settled(b)))
    });
    Ok(found)
}

/// The hits whose rank is in `window`, by `tier` first. Within one, every file's first hit ranks
/// before any file's second, and repositories take turns.
pub fn spread<'a, T: Ord + Copy>(
    results: &'a [Found],
    pattern: &Regex,
    window: Range<usize>,
    context: usize,
    tier: impl Fn(&Repo, &str) -> T,
) -> Result<Vec<Line<'a>>> {
    let mut files = Vec::new();
    for found in results {
        let tier_of =
            |(at, _): &(usize, Vec<u32>)| tier(&found.repo, &found.snapshot.files[*at].path);
        files.extend(
            (0..)
                .zip(&found.files)
                .map(|(rank, file)| ((tier_of(file), rank), found, file)),
        );
    }
    files.sort_by_key(|(key, ..): &((T, usize), _, _)| *key);
    let in_order = files.chunk_by(|a, b| a.0.0 == b.0.0).flat_map(|files| {
        let rounds = files
            .iter()
            .map(|(.., file)| file.1.len())
            .max()
            .unwrap_or(0);
        (0..rounds).flat_map(move |round| {
            (files.iter())
                .filter_map(move |(_, found, (at, lines))| Some((*found, *at, *lines.get(round)?)))
        })
    });
    in_order
        .skip(window.start)
        .take(window.len())
        .map(|(found, at, line)| {
            let (file, line) = (&found.snapshot.files[at], line as usize);
            let content = found.snapshot.text(file)?.unwrap_or_default();
            let lines = |range: Range<usize>| -> Vec<String> {
                let wanted = content.lines().skip(range.start).take(range.len());
                wanted.map(|line| excerpt(line, pattern)).collect()
            };
            Ok(Line {
                found,
                path: &file.path,
                number: line + 1,
                text: lines(line..line + 1).concat(),
                before: lines(line.saturating_sub(context)..line),
                after: lines(line + 1..line + 1 + context),
            })
        })
        .collect()
}

impl Found {
    pub fn lines(&self) -> usize {
        self.files.iter().map(|(_, lines)| lines.len()).sum()
    }

    pub fn files(&self) -> usize {
        self.files.len()
    }
}

fn select(
    repo: &Repo,
    snapshot: &Snapshot,
    path: Option<&str>,
) -> Result<(Vec<String>, Vec<usize>)> {
    let matching = |test: &dyn Fn(&File) -> bool| -> Vec<usize> {
        (0..snapshot.files.len())
            .filter(|&at| test(&snapshot.files[at]))
            .collect()
    };
    let Some(path) = path else {
        let listed = repo
            .kernel_paths
            .iter()
            .flat_map(|path| files::relative_path(path, ""));
        let mut paths: Vec<String> = listed
            .filter(|path| snapshot.files.iter().any(|file| file.is_within(path)))
            .collect();
        if paths.iter().any(String::is_empty) {
            paths.clear();
        }
        let chosen = matching(&|file| paths.is_empty() || paths.iter().any(|p| file.is_within(p)));
        return Ok((paths, chosen));
    };

    let path = files::relative_path(path, "the repository")?;
    let mut chosen = matching(&|file| file.is_within(&path));
    if chosen.is_empty() {
        let globs = globs(&path).map_err(|error| error.context(text::quote(&path)))?;
        chosen = matching(&|file| globs.iter().any(|glob| glob.matches(&file.path)));
    }
    if chosen.is_empty() {
        return Err(Error::bad_input(format!(
            "no file of {} matches the path {}. At its top level: {}",
            repo.id,
            text::quote(&path),
            text::suggest(&path, snapshot.entries(""))
        )));
    }
    Ok((Vec::from_iter((!path.is_empty()).then_some(path)), chosen))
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

/// A long line is cut to the part that holds its match.
fn excerpt(line: &str, pattern: &Regex) -> String {
    text::around(
        line,
        pattern.find(line).map_or(0..0, |found| found.range()),
        300,
    )
}
