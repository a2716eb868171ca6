//! Finds a query's words in the user's own repositories, which DCU work ranks above all pages.

use std::cmp::Reverse;

use super::hit::Hit;
use super::question;
use crate::config::Config;
use crate::error::Result;
use crate::task::Task;
use crate::text;
use crate::upstream::{self, Map, Repo};

/// The most files of each repository that a query lists; `grep_upstream` has the rest.
const MOST_FILES: usize = 5;

/// The hits, and a sentence for each repository that has more or could not be searched.
pub fn search(query: &str, config: &Config, task: &Task) -> Result<(Vec<Hit>, Vec<String>)> {
    let (words, mut hits, mut notes) = (question::significant_words(query), Vec::new(), Vec::new());
    let is_local = |repo: &&Repo| repo.local && repo.local_folder().is_some() && !words.is_empty();
    for repo @ Repo { id, .. } in Map::load(config)?.repos.iter().filter(is_local) {
        match files_about(repo, &words, config, task) {
            Err(error) => notes.push(format!("The local source {id} was not searched: {error}")),
            Ok(files) => {
                let more = files.len().saturating_sub(MOST_FILES);
                let note = format!("{more} more files of {id} match: grep_upstream lists them.");
                notes.extend((more > 0).then_some(note));
                hits.extend(files.into_iter().take(MOST_FILES));
            }
        }
    }
    task.check().map(|()| (hits, notes))
}

/// Those of the kernel paths' files whose text or path has over half of the words. The best come
/// first, and of equal ones those that are being edited.
fn files_about(repo: &Repo, words: &[String], config: &Config, task: &Task) -> Result<Vec<Hit>> {
    let snapshot = upstream::open(repo, false, config, task)?;
    let held = |text: &str| words.iter().filter(|word| text.contains(*word)).count();
    let mut hits = Vec::new();
    for file in snapshot.files_within(&snapshot.kernel_paths()) {
        task.check()?;
        let content = snapshot.text(file)?.unwrap_or_default();
        let (lower, path) = (content.to_lowercase(), file.path.to_lowercase());
        let in_file = held(&format!("{path}\n{lower}"));
        let lines = lower.lines().map(held).zip(content.lines()).zip(1..);
        let best = (2 * in_file > words.len()).then(|| lines.min_by_key(|((n, _), _)| Reverse(*n)));
        let Some(((in_line, text), line)) = best.flatten() else {
            continue;
        };
        hits.push(Hit {
            id: format!("{}:{}", repo.id, file.path),
            corpus: repo.id.clone(),
            path: file.path.clone(),
            title: format!("line {line}"),
            kind: "local-source".to_owned(),
            score: in_file as f32 + (in_line + held(&path)) as f32 / (2 * words.len() + 1) as f32,
            snippet: text::clip(text.trim(), 260),
            section: None,
            also_in: Vec::new(),
            line: Some(line),
            provenance: snapshot.provenance(&file.path, line, true),
        });
    }
    hits.sort_by_key(|hit| !snapshot.is_uncommitted(&hit.path));
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    Ok(hits)
}
