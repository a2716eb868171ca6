//! Writes the corpus. A change's page is written last, so a run that was cut short can be repeated.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use git2::{Commit, Repository};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::changes::{self, Change};
use super::names::Names;
use crate::error::{Error, Result};
use crate::files::{self, Audience};
use crate::knowledge::corpus::bundles::{DIFF_NAMES, ORIGIN_NAMES};
use crate::knowledge::corpus::ledger::{self, Ledger};
use crate::knowledge::corpus::{reader, yaml};
use crate::task::Task;
use crate::upstream::Repo;
use crate::{made, markdown, text};

/// The key by which a ledger is known to be ours to rewrite.
const MARK: &str = "imported_by";
const LANGUAGES: [(&str, &[&str]); 3] = [
    ("cuda-cpp", &[".cu", ".cuh"]),
    ("hip", &[".hip"]),
    ("python", &[".py"]),
];
const SIGNS_OF_HIP: [&str; 3] = ["hip/hip_", "hipLaunchKernel", "__builtin_amdgcn"];

pub struct Import<'a> {
    /// Gives the pages their `owner/name` and their links, and has the default kernel paths.
    pub repo: Repo,
    /// Where these two are empty, an earlier import's choice holds.
    pub kernel_paths: Vec<String>,
    pub architectures: Vec<String>,
    pub into: &'a Path,
    pub audience: Audience,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub commits: usize,
    pub added: usize,
    pub already_there: usize,
    pub outside_kernel_paths: usize,
    /// Commits whose files this copy of the repository lacks.
    pub unreadable: Vec<String>,
    /// Where the ledger was saved as it stood, if someone had written in it by hand.
    pub earlier_ledger: Option<PathBuf>,
    /// The corpus.
    pub path: String,
}

impl Import<'_> {
    /// `range` is `A..B`, or one revision for all of its history.
    pub fn run(mut self, repository: &Repository, range: &str, task: &Task) -> Result<Summary> {
        let name = self.repo.repo.rsplit('/').next().unwrap_or_default();
        let slug = (name.to_lowercase()).replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let ledger_file = self.into.join(format!("{}/{slug}.yaml", ledger::FOLDER));
        let mut ledger = self.resume(&ledger_file)?;
        let commits = changes::commits(repository, range).map_err(|error| {
            Error::bad_input(error.message()).context(format!("the range {}", text::quote(range)))
        })?;
        let listed = (ledger.rows.iter()).filter_map(|row| ledger::field(row, &["commit"]));
        let (listed, rows_before) = (HashSet::<String>::from_iter(listed), ledger.rows.len());
        let mut summary = Summary {
            commits: commits.len(),
            path: self.into.display().to_string(),
            ..Summary::default()
        };
        files::make_folders(&self.into.join("sources/prs"), self.audience)?;
        let count = task.count(commits.len(), "commits");
        for (at, commit) in commits.iter().enumerate() {
            task.check()?;
            count.set(at);
            task.report(format!("importing commit {} of {}", at + 1, commits.len()));
            let sha = commit.id().to_string();
            let names = Names::of(&sha, &message(commit), &slug, self.into);
            let is_new = !self.into.join(&names.page).is_file();
            match is_new.then(|| changes::of(repository, commit, &self.kernel_paths)) {
                None => summary.already_there += 1,
                Some(Ok(Some(change))) => {
                    self.add_files(self.files(commit, &names, change))?;
                    summary.added += 1;
                }
                Some(Ok(None)) => {
                    summary.outside_kernel_paths += 1;
                    continue;
                }
                Some(Err(error)) => {
                    (summary.unreadable).push(format!("{sha}: {}", error.message()));
                    continue;
                }
            }
            if !listed.contains(&sha) {
                ledger.rows.push(json!({
                    "number": names.number, "commit": sha, "title": names.title, "date": date(commit),
                    "decision": "include", "reason": "it touches the kernel paths", "artifact_dir": names.bundle,
                }));
            }
        }
        if ledger.rows.len() > rows_before {
            summary.earlier_ledger = self.keep_if_edited(&ledger_file)?;
            self.write_ledger(ledger, &ledger_file)?;
        }
        Ok(summary)
    }

    /// The ledger of an earlier import, whose settings this one takes over, or an empty one.
    fn resume(&mut self, file: &Path) -> Result<Ledger> {
        let were_given = !self.kernel_paths.is_empty();
        let chosen = [&self.repo.kernel_paths, &self.kernel_paths][usize::from(were_given)].iter();
        let chosen = chosen.map(|path| files::relative_path(path, "the repository"));
        self.kernel_paths = chosen.collect::<Result<_>>()?;
        if !file.exists() {
            return Ok(Ledger::default());
        }
        let content = files::read_text(file, reader::LARGE_FILE_BYTES, "page_bytes")?;
        let ledger = Ledger::parse(&content).map_err(|error| error.context(file.display()))?;
        let [repo, paths, architectures] = ["repo", "kernel_paths", "architectures"]
            .map(|key| yaml::strings(ledger.head.get(key)));
        let (earlier, own) = (repo.concat(), &self.repo.repo);
        let conflict = if !ledger.head.contains_key(MARK) {
            "was not written by an import".to_owned()
        } else if earlier != *own {
            format!("is of the repository {earlier}, not {own} (see --repo-name)")
        } else if were_given && paths != self.kernel_paths {
            format!("was imported with the kernel paths {paths:?}")
        } else if !self.architectures.is_empty() && architectures != self.architectures {
            format!("was imported with the architectures {architectures:?}")
        } else {
            (self.kernel_paths, self.architectures) = (paths, architectures);
            return Ok(ledger);
        };
        let advice = "Import into another corpus, or with the same options.";
        let why = format!("{} {conflict}. {advice}", file.display());
        Err(Error::bad_input(why))
    }

    /// The bundle's files and then the page, by their paths in the corpus.
    fn files(&self, commit: &Commit, names: &Names, change: Change) -> Vec<(String, Vec<u8>)> {
        let (sha, repo, bundle) = (commit.id().to_string(), &self.repo.repo, &names.bundle);
        let url = (self.repo.web_url()).map(|web| format!("{web}/{}", names.url));
        let (mut files, mut snapshot) = (Vec::new(), Vec::new());
        for (path, content) in change.snapshot {
            let copy = format!("source-snapshot/{path}");
            snapshot.push(json!({"source_path": path, "local_path": copy, "ref": sha}));
            files.push((format!("{bundle}/{copy}"), content));
        }
        let origin = without_nulls(json!({
            "schema_version": 1, "repo": repo, "pr_number": names.number, "title": names.title, "url": url,
            "merged_at": date(commit), "base_ref_oid": commit.parent_id(0).ok().map(|id| id.to_string()), "head_ref_oid": sha,
            "source_page": names.page, "bundle": {"diff": DIFF_NAMES[0], "source_snapshot": snapshot},
        }));

        let is_changed = |ending: &&str| change.paths.iter().any(|path| path.ends_with(ending));
        let used = (LANGUAGES.iter()).filter(|(_, endings)| endings.iter().any(is_changed));
        let diff = String::from_utf8_lossy(&change.diff);
        let is_hip = SIGNS_OF_HIP.iter().any(|sign| diff.contains(sign));
        let front = without_nulls(json!({
            "id": names.id, "repo": repo, "pr": names.number, "title": names.title,
            "author": String::from_utf8_lossy(commit.author().name_bytes()), "date": date(commit), "url": url,
            "source_category": "upstream-code", "architectures": self.architectures,
            "languages": used.map(|(name, _)| name).collect::<Vec<_>>(), "status": "merged", "merge_sha": sha,
            "tags": is_hip.then_some(["hip"]), "changed_paths": change.paths, "artifact_dir": bundle,
        }));
        let [front, origin] = [front, origin].map(|map| yaml::write(&map));
        let message = markdown::fence("text", message(commit).trim());
        let paths = markdown::fence("text", &change.paths.join("\n"));
        let page = format!("---\n{front}---\n## Message\n\n{message}\n## Changed paths\n\n{paths}");
        files.push((format!("{bundle}/{}", DIFF_NAMES[0]), change.diff));
        files.push((format!("{bundle}/{}", ORIGIN_NAMES[0]), origin.into_bytes()));
        files.push((names.page.clone(), page.into_bytes()));
        files
    }

    /// A file that is there already must be the same, as after a run that was cut short.
    fn add_files(&self, new: Vec<(String, Vec<u8>)>) -> Result<()> {
        let mut new = Vec::from_iter(new.iter().map(|(path, new)| (self.into.join(path), new)));
        new.retain(|(path, bytes)| !std::fs::read(path).is_ok_and(|old| old == **bytes));
        if let Some((path, _)) = new.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
            return Err(Error::bad_input(format!(
                "{} is not what this import would write, and is never replaced: move it away, or import into another folder",
                path.display()
            )));
        }
        (new.iter()).try_for_each(|(path, bytes)| files::publish(path, bytes, self.audience))
    }

    /// Writing a ledger again keeps its values, but not its comments or its layout.
    fn keep_if_edited(&self, ledger: &Path) -> Result<Option<PathBuf>> {
        let Ok(old) = std::fs::read(ledger) else {
            return Ok(None);
        };
        let parsed = yaml::parse(&text::decode(&old)).unwrap_or_default();
        if (parsed.as_object()).is_some_and(|map| yaml::write(map).as_bytes() == old) {
            return Ok(None);
        }
        let copy = made::free_name(&ledger.with_extension("yaml.edited"), |_| false);
        files::publish(&copy, &old, self.audience).map(|()| Some(copy))
    }

    fn write_ledger(&self, Ledger { mut head, rows }: Ledger, file: &Path) -> Result<()> {
        let count = |kind: &str| rows.iter().filter(|row| row["decision"] == kind).count();
        head.extend(without_nulls(json!({
            "repo": self.repo.repo, MARK: env!("CARGO_PKG_NAME"), "kernel_paths": self.kernel_paths, "architectures": self.architectures,
            "total_candidates": rows.len(), "included": count("include"), "excluded": count("exclude"), "deferred": count("defer"), "prs": rows,
        })));
        files::publish(file, yaml::write(&head).as_bytes(), self.audience)
    }
}

fn message(commit: &Commit) -> String {
    String::from_utf8_lossy(commit.message_bytes()).into_owned()
}

fn date(commit: &Commit) -> String {
    let time = jiff::Timestamp::from_second(commit.time().seconds()).unwrap_or_default();
    time.strftime("%F").to_string()
}

fn without_nulls(map: Value) -> Map<String, Value> {
    let mut map = map.as_object().cloned().unwrap_or_default();
    map.retain(|_, value| !value.is_null());
    map
}
