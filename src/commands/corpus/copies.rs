//! Our copies of git repositories, each in `corpora/NAME/COMMIT` under the data folder. The user may
//! keep things of their own there too, which are left alone.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::mounts::{Format, Layout, List, NO_DOCUMENTS, Origin, PAGE_FOLDERS, Remembered};
use crate::task::Task;
use crate::upstream::{self, Repo};
use crate::{files, knowledge, made, text};

const FOLDER: &str = "corpora";
const COMMIT_DIGITS: usize = 12;

/// Copies the files at a repository's head, if they are new, into a folder named after the commit.
/// Writing the list then changes the files and the commit that they are cited by in one step.
pub fn refresh(corpus: &mut Remembered, config: &Config, task: &Task) -> Result<()> {
    let repo = Repo::at(&corpus.name, corpus.url.as_deref().unwrap_or_default());
    let snapshot = upstream::open(&repo, true, config, task)?;
    if let Some(error) = snapshot.failed_update {
        return Err(Error::machine(error.message));
    }
    let current = config.data.join(&corpus.folder);
    if snapshot.commit == corpus.commit && current.is_dir() {
        return Ok(());
    }
    // Names cannot start with a dot, and the list's lock keeps other writers out.
    let all = config.data.join(FOLDER);
    let staging = made::free_name(&all.join(".staging"), made::is_marked);
    made::remove(&staging)?;
    made::folder(&staging)?;
    // A knowledge base needs its bundles and data too, but a manual needs none of the code.
    let may_hold_pages = snapshot.paths().any(|path| {
        let top = path.trim_start_matches("knowledge/").split('/').next();
        PAGE_FOLDERS.contains(&top.unwrap_or_default())
    });
    let is_wanted = |path: &str| may_hold_pages || Format::of(path).is_some();
    let written = snapshot.write_to(&staging, is_wanted, task).and_then(|()| {
        let why = format!(
            "{} has no wiki/ or sources/ folder, and {NO_DOCUMENTS}",
            repo.shown_url()
        );
        Layout::of(&staging).map_err(|_| Error::bad_input(why))
    });
    if let Err(error) = written.and_then(|_| made::seal(&staging)) {
        return made::remove(&staging).and(Err(error));
    }

    let is_ours = |parent: &Path| {
        current.parent() == Some(parent)
            || (parent.is_dir() && children(parent).iter().all(|copy| made::is_marked(copy)))
    };
    let parent = made::free_name(&all.join(&corpus.name), is_ours);
    let version = text::prefix(snapshot.commit.as_deref().unwrap_or("files"), COMMIT_DIGITS);
    let folder = made::free_name(&parent.join(version), |_| false);
    std::fs::create_dir_all(&parent).at(&parent)?;
    std::fs::rename(&staging, &folder).at(&folder)?;
    let place = folder.strip_prefix(&config.data).unwrap_or(&folder);
    (corpus.folder, corpus.commit) = (place.to_owned(), snapshot.commit.clone());
    Ok(())
}

/// Deletes the copy that `former` names and those that crashes left beside it, unless `list` still
/// needs them. Returns the copies that stay because they hold, or may hold, someone's own work.
pub fn discard(former: &Remembered, list: &List, config: &Config) -> Result<Vec<PathBuf>> {
    let place = files::relative_path(&former.folder.to_string_lossy(), "").map(PathBuf::from);
    let Some(place) = place.ok().filter(|place| {
        former.origin == Origin::Clone && place.starts_with(FOLDER) && place != Path::new(FOLDER)
    }) else {
        return Ok(Vec::new());
    };
    let (named, depth) = (config.data.join(&place), place.components().count());
    let parent = named.parent().filter(|_| depth > 2);
    let is_needed = |copy: &Path| {
        let real = copy.canonicalize().unwrap_or_else(|_| copy.to_owned());
        let folders = list.corpora.iter().map(|own| config.data.join(&own.folder));
        (folders.filter_map(|folder| folder.canonicalize().ok())).any(|own| own.starts_with(&real))
    };
    let mut kept = Vec::new();
    for copy in parent.map_or_else(|| vec![named.clone()], children) {
        let is_marked = made::is_marked(&copy);
        // A crash between the last two steps of a removal leaves an empty folder with no mark.
        if !is_marked && is_named_after_a_commit(&copy) && std::fs::remove_dir(&copy).is_ok() {
            continue;
        }
        if !(is_marked || copy == named) || is_needed(&copy) {
            continue;
        }
        if let Ok(Layout { root, .. }) = Layout::of(&copy) {
            knowledge::forget_index(&root, config)?;
        }
        if is_marked {
            made::remove_sealed(&copy)?;
        }
        kept.extend(copy.exists().then_some(copy));
    }
    // This fails unless it is empty.
    let _ = parent.map(std::fs::remove_dir);
    Ok(kept)
}

fn is_named_after_a_commit(copy: &Path) -> bool {
    let name = copy.file_name().unwrap_or_default().to_string_lossy();
    name.chars().take_while(char::is_ascii_hexdigit).count() == COMMIT_DIGITS
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}
