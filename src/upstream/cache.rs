//! Clones on first use. A clone is bare, is made aside and renamed into place, and is replaced
//! only while nobody reads it.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Instant;

use git2::{AutotagOption, FetchOptions, ProxyOptions, RemoteCallbacks, Repository};

use super::repo::Repo;
use super::snapshot::{self, Snapshot};
use crate::config::{Config, Limits};
use crate::error::{Error, IoContext, Kind, Result};
use crate::files::{self, FileLock};
use crate::task::Task;
use crate::text;

/// The one ref of a cached clone: the remote's HEAD when it was fetched.
const TIP: &str = "refs/heads/upstream";
/// Lets a range name a branch with or without `origin/`, and a tag.
const ALL_REFS: [&str; 3] = [
    "+refs/heads/*:refs/remotes/origin/*",
    "+refs/heads/*:refs/*",
    "+refs/tags/*:refs/tags/*",
];
/// libgit2 calls back only when data arrives, so a silent server needs a time-out of its own.
const SILENCE_MS: u128 = 30_000;

/// Opens a repository, cloning it if need be. A failed update leaves the older clone in use, and
/// the snapshot says why.
pub fn open(repo: &Repo, update: bool, config: &Config, task: &Task) -> Result<Snapshot> {
    let mut snapshot = open_whole(repo, update, config, task)?;
    snapshot.repo = repo.clone();
    if let Some(folder) = repo.local_folder().map(crate::screen::real_path) {
        let screen = config.screen_around(&folder);
        (snapshot.files).retain(|file| !screen.hides(&folder.join(&file.path)));
    }
    Ok(snapshot)
}

fn open_whole(repo: &Repo, update: bool, config: &Config, task: &Task) -> Result<Snapshot> {
    repo.refusal.clone().map_or(Ok(()), Err)?;
    if let Some(folder) = repo.local_folder().filter(|folder| folder.is_dir()) {
        match Repository::open(folder) {
            Ok(bare) if bare.is_bare() => {}
            _ if repo.local => return Snapshot::of_working_tree(folder),
            Ok(_) => {}
            Err(_) => return Ok(Snapshot::of_folder(folder)),
        }
    }

    let folder = folder_of(repo, config);
    let (clone, readers) = (folder.join("clone.git"), folder.join("readers.lock"));
    let cached = || -> Result<Snapshot> {
        let lock = FileLock::shared(&readers, task)?;
        let objects = Repository::open_bare(&clone).map_err(snapshot::damaged)?;
        let mut snapshot = Snapshot::of_commit(objects, TIP)?;
        snapshot._reading = Some(lock);
        Ok(snapshot)
    };
    if !update && let Ok(snapshot) = cached() {
        return Ok(snapshot);
    }

    task.report(format!("cloning {}", repo.id));
    let _only_writer = FileLock::exclusive(&folder.join("writer.lock"), task)?;
    let (staging, old) = (folder.join("staging.git"), folder.join("old.git"));
    if !clone.exists() {
        // A server may have died between the two renames below.
        let _ = fs::rename(&old, &clone);
    }
    if !update && let Ok(snapshot) = cached() {
        return Ok(snapshot);
    }
    files::remove_folder(&staging)?;
    if let Err(error) = fetch(repo, &staging, false, &config.limits, task) {
        files::remove_folder(&staging)?;
        // libgit2 cannot copy a shallow or partial repository, but it can read one where it is.
        if let Some(Ok(local)) = repo.local_folder().map(Repository::open)
            && let Ok(snapshot) = Snapshot::of_commit(local, "HEAD")
        {
            return task.check().map(|()| snapshot);
        }
        let url = repo.shown_url();
        let error = error.context(format!("cannot clone {} from {url}", repo.id));
        return match cached() {
            Ok(mut older) if error.kind != Kind::Cancelled => {
                older.failed_update = Some(error);
                Ok(older)
            }
            _ => Err(error),
        };
    }
    {
        let _no_readers = FileLock::exclusive(&readers, task)?;
        files::remove_folder(&old)?;
        if clone.exists() {
            fs::rename(&clone, &old).at(&clone)?;
        }
        fs::rename(&staging, &clone).at(&clone)?;
        files::remove_folder(&old)?;
    }
    cached()
}

/// A repository with all of its history: a local one where it is, else a clone that is brought up
/// to date. The caller keeps other writers out.
pub fn open_history(repo: &Repo, config: &Config, task: &Task) -> Result<Repository> {
    let fail = |why: &str| Error::bad_input(format!("{}: {why}", repo.shown_url()));
    repo.refusal.clone().map_or(Ok(()), Err)?;
    if let Some(folder) = repo.local_folder() {
        return Repository::open(folder).map_err(|error| fail(error.message()));
    }
    let clone = folder_of(repo, config).join("history.git");
    clear_after_crash(&clone)?;
    fetch(repo, &clone, true, &config.limits, task)
        .map_err(|error| error.context(format!("cannot clone {}", repo.shown_url())))?;
    let opened = Repository::open_bare(clone).and_then(|clone| clone.set_head(TIP).map(|()| clone));
    opened.map_err(|error| fail(error.message()))
}

/// A fetch that is killed leaves part of a pack, and lock files that would stop every later one.
fn clear_after_crash(clone: &Path) -> Result<()> {
    if !Repository::open_bare(clone).is_ok_and(|clone| clone.find_reference(TIP).is_ok()) {
        return files::remove_folder(clone);
    }
    for file in walkdir::WalkDir::new(clone).into_iter().flatten() {
        let (name, path) = (file.file_name().to_string_lossy(), file.path());
        let is_part = name.starts_with("pack_git2_") && path.starts_with(clone.join("objects"));
        if is_part || name.ends_with(".lock") {
            fs::remove_file(path).at(path)?;
        }
    }
    Ok(())
}

fn folder_of(repo: &Repo, config: &Config) -> PathBuf {
    let id = text::squash(&repo.id);
    let name = format!("{}-{}", text::prefix(&id, 40), text::digest([&repo.url]));
    config.cache.join("upstream").join(name)
}

fn fetch(repo: &Repo, into: &Path, with_history: bool, limits: &Limits, task: &Task) -> Result<()> {
    set_socket_timeouts(limits);
    let started = Instant::now();
    let too_large = Cell::new(false);
    let may_go_on = || !task.is_cancelled() && started.elapsed() < limits.clone_s.0;
    let mut objects = None;
    let mut callbacks = RemoteCallbacks::new();
    callbacks.sideband_progress(|_| may_go_on());
    callbacks.transfer_progress(|progress| {
        if progress.total_objects() > 0 {
            (objects.get_or_insert_with(|| task.count(progress.total_objects(), "objects")))
                .set(progress.indexed_objects());
        }
        let bytes = progress.received_bytes() as u64;
        task.report(format!("cloning {}: {} MiB", repo.id, bytes >> 20));
        too_large.set(bytes > limits.clone_bytes);
        may_go_on() && !too_large.get()
    });
    let (mut options, mut proxy) = (FetchOptions::new(), ProxyOptions::new());
    proxy.auto();
    options.remote_callbacks(callbacks).proxy_options(proxy);
    options.download_tags(AutotagOption::None);
    // libgit2's local transport cannot make a shallow copy.
    if repo.local_folder().is_none() && !with_history {
        options.depth(1);
    }

    let fetched = Repository::init_bare(into).and_then(|clone| {
        let mut wanted = vec![format!("+HEAD:{TIP}")];
        if with_history {
            wanted.extend(ALL_REFS.map(String::from));
        }
        (clone.remote_anonymous(&repo.url)?).fetch(&wanted, Some(&mut options), None)?;
        Ok(clone.find_reference(TIP).is_ok())
    });
    task.check()?;
    let (bytes, time) = (limits.clone_bytes, limits.clone_s.0);
    let too_big = format!("it is larger than the limit of {bytes} bytes (limits.clone_bytes)");
    let too_slow = format!("it took longer than the limit of {time:?} (limits.clone_s)");
    Err(match fetched {
        Ok(true) => return Ok(()),
        Ok(false) => Error::bad_input("its default branch has no commits"),
        Err(_) if too_large.get() => Error::bad_input(too_big),
        Err(_) if !may_go_on() => Error::machine(too_slow),
        Err(error) if error.code() == git2::ErrorCode::Auth => {
            Error::bad_input("it does not exist, or needs a login")
        }
        Err(error) => Error::machine(format!(
            "{} (without a network, name a local copy in an --upstream-index file)",
            error.message().trim_end()
        )),
    })
}

fn set_socket_timeouts(limits: &Limits) {
    static ONCE: Once = Once::new();
    let milliseconds = limits.clone_s.0.as_millis().clamp(1, SILENCE_MS) as i32;
    // SAFETY: libgit2 reads these globals only when it connects, which `Once` orders after this.
    ONCE.call_once(|| unsafe {
        let _ = git2::opts::set_server_connect_timeout_in_milliseconds(milliseconds);
        let _ = git2::opts::set_server_timeout_in_milliseconds(milliseconds);
    });
}
