//! Turns a range of a git repository's history into pages, bundles and a ledger.
//!
//! It follows first parents, so a merge stands for its whole branch. A change's page is written
//! last, which lets a run that was cut short be repeated.

mod commit_message;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use git2::{Commit, Diff, DiffFormat, DiffOptions, Repository};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::files::{self, Audience};
use crate::knowledge::Page;
use crate::knowledge::corpus::bundles::{self, DIFF_NAMES, ORIGIN_NAMES};
use crate::knowledge::corpus::ledger::{self, Ledger};
use crate::knowledge::corpus::yaml;
use crate::knowledge::import::commit_message::pull_request;
use crate::task::Task;
use crate::text;

/// A larger file is generated, and stays out of a bundle's snapshot.
const SNAPSHOT_BYTES: usize = 1 << 20;
/// The key by which a ledger is known to be ours to rewrite.
const MARK: &str = "imported_by";
const FILE_MODES: [git2::FileMode; 2] = [git2::FileMode::Blob, git2::FileMode::BlobExecutable];

pub struct Import<'a> {
    pub repository: &'a Repository,
    /// `A..B`, or one revision for all of its history.
    pub range: &'a str,
    /// `owner/name`, as the pages give it.
    pub repo: &'a str,
    /// The repository's web page, if it has one.
    pub web_url: Option<String>,
    /// With none, a change counts if it touches a source file.
    pub kernel_paths: Vec<String>,
    /// Whether the caller chose them. If not, an earlier import's choice holds.
    pub paths_were_given: bool,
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
}

/// How a change is named: by its pull request, or else by its commit.
struct Names {
    number: Option<u64>,
    title: String,
    id: String,
    page: String,
    bundle: String,
    url: Option<String>,
}

impl Import<'_> {
    pub fn run(mut self, task: &Task) -> Result<Summary> {
        let ledger_file = self
            .into
            .join(format!("{}/{}.yaml", ledger::FOLDER, self.slug()));
        let Ledger { mut head, mut rows } = self.resume(&ledger_file)?;
        let commits = self.commits().map_err(|error| {
            Error::bad_input(format!(
                "the range {}: {}",
                text::quote(self.range),
                error.message()
            ))
        })?;
        let listed: HashSet<String> = rows
            .iter()
            .filter_map(|row| ledger::field(row, &["commit"]))
            .collect();
        let (mut summary, before) = (
            Summary {
                commits: commits.len(),
                ..Summary::default()
            },
            rows.len(),
        );
        files::make_folders(&self.into.join("sources/prs"), self.audience)?;
        let count = task.count(commits.len(), "commits");
        for (at, commit) in commits.iter().enumerate() {
            task.check()?;
            count.set(at);
            task.report(format!("importing commit {} of {}", at + 1, commits.len()));
            let (names, is_there) = self.names(commit);
            let changed = self.diff(commit, &[]).map(|diff| self.kernel_files(&diff));
            match changed {
                _ if is_there => summary.already_there += 1,
                Ok(changed) if changed.is_empty() => {
                    summary.outside_kernel_paths += 1;
                    continue;
                }
                changed => match changed
                    .and_then(|changed| Ok((self.contents(commit, &changed)?, changed)))
                {
                    Ok((contents, changed)) => {
                        self.write(commit, &names, &changed, contents)?;
                        summary.added += 1;
                    }
                    Err(error) => {
                        summary
                            .unreadable
                            .push(format!("{}: {}", commit.id(), error.message()));
                        continue;
                    }
                },
            }
            if !listed.contains(&commit.id().to_string()) {
                rows.push(json!({
                    "number": names.number, "commit": commit.id().to_string(), "title": names.title, "date": date(commit),
                    "decision": "include", "reason": "it touches the kernel paths", "artifact_dir": names.bundle,
                }));
            }
        }
        if rows.len() > before {
            let count = |decision: &str| {
                rows.iter()
                    .filter(|row| row["decision"] == decision)
                    .count()
            };
            let own = json!({
                "repo": self.repo, MARK: env!("CARGO_PKG_NAME"), "kernel_paths": self.kernel_paths, "architectures": self.architectures,
                "total_candidates": rows.len(), "included": count("include"), "excluded": count("exclude"), "deferred": count("defer"), "prs": rows,
            });
            head.extend(
                own.as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, value)| (key.clone(), value.clone())),
            );
            summary.earlier_ledger = self.keep_if_edited(&ledger_file)?;
            files::publish(&ledger_file, yaml::write(&head).as_bytes(), self.audience)?;
        }
        Ok(summary)
    }

    /// The ledger of an earlier import, whose settings this one takes over, or an empty one.
    fn resume(&mut self, file: &Path) -> Result<Ledger> {
        if !file.exists() {
            return Ok(Ledger {
                head: Map::new(),
                rows: Vec::new(),
            });
        }
        let content = files::read_text(
            file,
            crate::knowledge::corpus::reader::LARGE_FILE_BYTES,
            "page_bytes",
        )?;
        let ledger = Ledger::parse(&content).map_err(|error| error.context(file.display()))?;
        let [repo, paths, architectures] = ["repo", "kernel_paths", "architectures"]
            .map(|key| yaml::strings(ledger.head.get(key)));
        let conflict = if !ledger.head.contains_key(MARK) {
            "was not written by an import".to_owned()
        } else if repo != [self.repo] {
            format!(
                "is of the repository {}, not {} (see --repo-name)",
                repo.concat(),
                self.repo
            )
        } else if self.paths_were_given && paths != self.kernel_paths {
            format!("was imported with the kernel paths {paths:?}")
        } else if !self.architectures.is_empty() && architectures != self.architectures {
            format!("was imported with the architectures {architectures:?}")
        } else {
            (self.kernel_paths, self.architectures) = (paths, architectures);
            return Ok(ledger);
        };
        Err(Error::bad_input(format!(
            "{} {conflict}. Import into another corpus, or with the same options.",
            file.display()
        )))
    }

    /// Oldest first.
    fn commits(&self) -> std::result::Result<Vec<Commit<'_>>, git2::Error> {
        let mut walk = self.repository.revwalk()?;
        let commit = |name: &str| {
            self.repository
                .revparse_single(if name.is_empty() { "HEAD" } else { name })?
                .peel_to_commit()
        };
        let (from, to) = self.range.split_once("..").unwrap_or(("", self.range));
        walk.push(commit(to)?.id())?;
        if !from.is_empty() {
            walk.hide(commit(from)?.id())?;
        }
        walk.simplify_first_parent()?;
        walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
        walk.map(|id| self.repository.find_commit(id?)).collect()
    }

    fn diff(&self, commit: &Commit, only: &[String]) -> std::result::Result<Diff<'_>, git2::Error> {
        if commit.parent_count() == 0 && commit.header_field_bytes("parent").is_ok() {
            return Err(git2::Error::from_str("this shallow copy lacks its parent"));
        }
        let parent = (commit.parent_count() > 0)
            .then(|| commit.parent(0)?.tree())
            .transpose()?;
        let mut options = DiffOptions::new();
        options.disable_pathspec_match(true);
        for path in only {
            options.pathspec(path);
        }
        self.repository.diff_tree_to_tree(
            parent.as_ref(),
            Some(&commit.tree()?),
            Some(&mut options),
        )
    }

    fn kernel_files(&self, diff: &Diff) -> Vec<String> {
        let paths = diff
            .deltas()
            .filter_map(|delta| delta.new_file().path()?.to_str().map(str::to_owned));
        let is_kernel = |path: &String| match self.kernel_paths.as_slice() {
            [] => bundles::is_code(path),
            listed => listed.iter().any(|top| Path::new(path).starts_with(top)),
        };
        paths.filter(is_kernel).collect()
    }

    /// The bundle's diff and its snapshot of the changed files, by their paths in it.
    fn contents(
        &self,
        commit: &Commit,
        changed: &[String],
    ) -> std::result::Result<Vec<(String, Vec<u8>)>, git2::Error> {
        let (mut diff, mut patch) = (self.diff(commit, changed)?, Vec::new());
        diff.find_similar(None)?;
        diff.print(DiffFormat::Patch, |_, _, line| {
            patch.extend(Some(line.origin() as u8).filter(|sign| b"+- ".contains(sign)));
            patch.extend(line.content());
            true
        })?;
        let mut contents = vec![(DIFF_NAMES[0].to_owned(), patch)];
        for file in diff
            .deltas()
            .map(|delta| delta.new_file())
            .filter(|file| FILE_MODES.contains(&file.mode()))
        {
            let blob = self.repository.find_blob(file.id())?;
            let path = file
                .path()
                .and_then(Path::to_str)
                .filter(|path| files::is_plain_path(path));
            if let Some(path) = path.filter(|_| blob.size() <= SNAPSHOT_BYTES && !blob.is_binary())
            {
                contents.push((format!("source-snapshot/{path}"), blob.content().to_vec()));
            }
        }
        Ok(contents)
    }

    /// Also whether the change has its page already.
    fn names(&self, commit: &Commit) -> (Names, bool) {
        let (slug, sha) = (self.slug(), commit.id().to_string());
        let (request, title) = pull_request(&String::from_utf8_lossy(commit.message_bytes()));
        let named = |key: String, stem: String, bundle: String, tail: String, number| Names {
            number,
            title: title.clone(),
            id: format!("pr-{slug}-{key}"),
            page: format!("sources/prs/{slug}/{stem}.md"),
            bundle: format!("evidence/pull-bundles/{slug}/{bundle}"),
            url: self.web_url.as_ref().map(|web| format!("{web}/{tail}")),
        };
        let owner = |names: &Names| {
            let content = std::fs::read(self.into.join(&names.page)).ok()?;
            Some(
                Page::parse("", &text::decode(&content))
                    .ok()
                    .and_then(|page| page.first(&["merge_sha"]))
                    .unwrap_or_default(),
            )
        };
        let by_number = request.map(|(number, is_gitlab)| {
            let (prefix, tail) = if is_gitlab {
                ("mr", "-/merge_requests")
            } else {
                ("gh", "pull")
            };
            named(
                number.to_string(),
                format!("PR-{number}"),
                format!("{prefix}-{number}"),
                format!("{tail}/{number}"),
                Some(number),
            )
        });
        // A revert or a cherry-pick can repeat a number that is taken.
        let names = by_number
            .filter(|names| owner(names).is_none_or(|owner| owner == sha))
            .unwrap_or_else(|| {
                let stem = format!("commit-{}", &sha[..12]);
                named(
                    sha[..12].to_owned(),
                    stem.clone(),
                    stem,
                    format!("commit/{sha}"),
                    None,
                )
            });
        let is_there = owner(&names).is_some();
        (names, is_there)
    }

    fn write(
        &self,
        commit: &Commit,
        names: &Names,
        changed: &[String],
        contents: Vec<(String, Vec<u8>)>,
    ) -> Result<()> {
        let (bundle, sha) = (self.into.join(&names.bundle), commit.id().to_string());
        let message = String::from_utf8_lossy(commit.message_bytes());
        let snapshot: Vec<Value> = (contents.iter())
            .filter_map(|(path, _)| Some(json!({"source_path": path.strip_prefix("source-snapshot/")?, "local_path": path, "ref": sha})))
            .collect();
        let origin = json!({
            "schema_version": 1, "repo": self.repo, "pr_number": names.number, "title": names.title, "url": names.url,
            "merged_at": date(commit), "base_ref_oid": commit.parent_id(0).ok().map(|id| id.to_string()), "head_ref_oid": sha,
            "source_page": names.page, "bundle": {"diff": DIFF_NAMES[0], "source_snapshot": snapshot},
        });

        let languages = [
            ("cuda-cpp", &[".cu", ".cuh"][..]),
            ("hip", &[".hip"]),
            ("python", &[".py"]),
        ];
        let used = languages.iter().filter(|(_, ends)| {
            changed
                .iter()
                .any(|path| ends.iter().any(|end| path.ends_with(end)))
        });
        let patch = String::from_utf8_lossy(&contents[0].1);
        let is_hip = ["hip/hip_", "hipLaunchKernel", "__builtin_amdgcn"]
            .iter()
            .any(|sign| patch.contains(sign));
        let front = json!({
            "id": names.id, "repo": self.repo, "pr": names.number, "title": names.title,
            "author": String::from_utf8_lossy(commit.author().name_bytes()), "date": date(commit), "url": names.url,
            "source_category": "upstream-code", "architectures": self.architectures,
            "languages": used.map(|(name, _)| name).collect::<Vec<_>>(), "status": "merged", "merge_sha": sha,
            "tags": is_hip.then_some(["hip"]), "changed_paths": changed, "artifact_dir": names.bundle,
        });
        let page = format!(
            "---\n{}---\n## Message\n\n{}\n## Changed paths\n\n{}",
            as_yaml(front),
            text::fence("text", message.trim()),
            text::fence("text", &changed.join("\n"))
        );
        let origin = (ORIGIN_NAMES[0].to_owned(), as_yaml(origin).into_bytes());
        let bundled = contents.into_iter().chain([origin]);
        let mut new: Vec<_> = bundled
            .map(|(path, bytes)| (bundle.join(path), bytes))
            .collect();
        new.push((self.into.join(&names.page), page.into_bytes()));
        self.add_files(new)
    }

    /// Writing a ledger again keeps its values, but not its comments or its layout.
    fn keep_if_edited(&self, ledger: &Path) -> Result<Option<PathBuf>> {
        let Ok(old) = std::fs::read(ledger) else {
            return Ok(None);
        };
        let parsed = yaml::parse(&text::decode(&old)).unwrap_or_default();
        if parsed
            .as_object()
            .is_some_and(|map| yaml::write(map).as_bytes() == old)
        {
            return Ok(None);
        }
        let copy = crate::made::free_name(&ledger.with_extension("yaml.edited"), |_| false);
        files::publish(&copy, &old, self.audience).map(|()| Some(copy))
    }

    /// A file that is there already must be the same, as after a run that was cut short.
    fn add_files(&self, mut new: Vec<(PathBuf, Vec<u8>)>) -> Result<()> {
        new.retain(|(path, bytes)| !std::fs::read(path).is_ok_and(|old| old == *bytes));
        if let Some((path, _)) = new.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
            return Err(Error::bad_input(format!(
                "{} is not what this import would write, and is never replaced: move it away, or import into another folder",
                path.display()
            )));
        }
        (new.iter()).try_for_each(|(path, bytes)| files::publish(path, bytes, self.audience))
    }

    fn slug(&self) -> String {
        let name = self
            .repo
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_lowercase();
        name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-")
    }
}

fn date(commit: &Commit) -> String {
    let time = jiff::Timestamp::from_second(commit.time().seconds()).unwrap_or_default();
    time.strftime("%F").to_string()
}

/// Without its nulls.
fn as_yaml(map: Value) -> String {
    let entries = map
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null());
    yaml::write(
        &entries
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect::<Map<_, _>>(),
    )
}
