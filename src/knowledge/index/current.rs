//! Keeps the library current: it looks for changed files, and loads or builds the shards they need.
//!
//! A caller gets a whole library or waits for one, and never sees an index that is half built.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::config::Config;
use crate::error::Result;
use crate::files::{self, FileLock};
use crate::knowledge::Corpus;
use crate::knowledge::Library;
use crate::knowledge::corpus::reader::Stamp;
use crate::knowledge::index::shard::{self, Shard};
use crate::knowledge::index::watch::Watch;
use crate::task::{self, Task};
use crate::{mounts, text};

/// About what one core indexes in half a second.
const SHARD_PAGES: usize = 1024;
/// A query looks each word up in every shard.
const MOST_SHARDS: usize = 8;
const BULK_FOLDERS: [&str; 2] = ["sources/prs/", "sources/experience"];

pub struct CurrentLibrary {
    lives_long: bool,
    current: Mutex<Option<(Arc<Library>, Watch)>>,
}

impl CurrentLibrary {
    pub fn new(lives_long: bool) -> Self {
        Self {
            lives_long,
            current: Mutex::default(),
        }
    }

    pub fn get(&self, config: &Config, task: &Task) -> Result<Arc<Library>> {
        let mut current = task::lock(&self.current);
        let older = match current.take() {
            Some((library, watch)) if !watch.has_news() => {
                return Ok(Arc::clone(&current.insert((library, watch)).0));
            }
            other => other.map(|(library, _)| library),
        };
        let mut watch = Watch::new(mounts::list_file(config), self.lives_long);
        let library = Arc::new(read(config, older, &mut watch, task)?);
        Ok(Arc::clone(&current.insert((library, watch)).0))
    }
}

fn read(
    config: &Config,
    older: Option<Arc<Library>>,
    watch: &mut Watch,
    task: &Task,
) -> Result<Library> {
    let (mounted, unlisted) = mounts::available(config)?;
    let (mut corpora, mut unmounted) = (vec![Corpus::bundled()], Vec::from_iter(unlisted));
    for mount in mounted {
        match Corpus::mounted(&mount, config) {
            Ok(corpus) => corpora.push(corpus),
            // One that was added long ago should not take the rest down when its disk is away.
            Err(error) if mount.remembered => unmounted.push(error.message),
            Err(error) => return Err(error),
        }
    }
    if !unmounted.is_empty() {
        watch.give_up();
    }
    let kept = older.iter().flat_map(|library| &library.shards);
    let kept: HashMap<&str, &Arc<Shard>> = kept
        .map(|placed| (placed.shard.key.as_str(), &placed.shard))
        .collect();
    let mut shards = Vec::new();
    for corpus in &corpora {
        let pages = corpus.scan(|folder| watch.add(folder));
        shards.push(shards_of(corpus, &pages, &kept, config, task)?);
    }
    Ok(Library::new(corpora, shards, unmounted))
}

fn shards_of(
    corpus: &Corpus,
    pages: &[Stamp],
    kept: &HashMap<&str, &Arc<Shard>>,
    config: &Config,
    task: &Task,
) -> Result<Vec<Arc<Shard>>> {
    let shares = divide(pages);
    let keys: Vec<String> = shares
        .iter()
        .map(|share| shard::key(share, config.limits.page_bytes))
        .collect();
    let folder = folder_of(corpus.root.as_deref(), config);
    let find = |key: &String| {
        kept.get(key.as_str())
            .map(|shard| Arc::clone(shard))
            .or_else(|| Shard::load(&folder, key).map(Arc::new))
    };
    let found: Vec<_> = task::on_every_core(&keys, find);
    if found.iter().all(Option::is_some) {
        return Ok(found.into_iter().flatten().collect());
    }

    task.report(format!("indexing {} pages of {}", pages.len(), corpus.name));
    // Only to spare two servers the same work, so a cache that cannot be written to is no obstacle.
    let _only_builder = FileLock::exclusive(&folder.with_extension("lock"), task);
    let _ = std::fs::create_dir_all(&folder);
    let missing = shares.iter().zip(&found).filter(|(_, f)| f.is_none());
    let count = task.count(missing.map(|(share, _)| share.len()).sum(), "pages");
    let work: Vec<_> = found.into_iter().zip(keys.iter().zip(&shares)).collect();
    let built = task::on_every_core(&work, |(found, (key, share))| {
        match found.clone().or_else(|| find(key)) {
            Some(shard) => Ok(shard),
            None => Shard::build(&folder, key, corpus, share, &count, task).map(Arc::new),
        }
    });
    remove_others(&folder, &keys);
    built.into_iter().collect()
}

/// By a hash of the path, so that a new page leaves the other shards as they are. The folders that
/// hold pages in bulk are kept apart from those that people edit.
fn divide(pages: &[Stamp]) -> Vec<Vec<&Stamp>> {
    let is_bulk = |page: &&Stamp| {
        BULK_FOLDERS
            .iter()
            .any(|folder| page.path.starts_with(folder))
    };
    let groups: [Vec<&Stamp>; 2] = pages.iter().partition(is_bulk).into();
    let shares = groups.into_iter().flat_map(|group| {
        let count = group
            .len()
            .div_ceil(SHARD_PAGES)
            .next_power_of_two()
            .min(MOST_SHARDS);
        let mut shares = vec![Vec::new(); count];
        group.into_iter().for_each(|page| {
            shares[crc32fast::hash(page.path.as_bytes()) as usize % count].push(page)
        });
        shares
    });
    shares.filter(|share| !share.is_empty()).collect()
}

/// Deletes the stored index of the corpus at `root`.
pub fn forget_index(root: &Path, config: &Config) -> Result<()> {
    files::remove_folder(&folder_of(Some(root), config))
}

fn folder_of(root: Option<&Path>, config: &Config) -> PathBuf {
    let identity = root.map_or(env!("CARGO_PKG_VERSION").as_bytes(), |root| {
        root.as_os_str().as_encoded_bytes()
    });
    config.cache.join("index").join(text::digest([identity]))
}

/// Older shards, and what a crash left half written. A server that uses one has read it whole.
fn remove_others(folder: &Path, keys: &[String]) {
    for file in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if !keys.iter().any(|key| file.file_name() == key.as_str()) {
            let _ = std::fs::remove_file(file.path());
        }
    }
}
