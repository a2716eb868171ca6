//! Keeps the library current. A caller gets a whole library or waits for one.

use std::sync::{Arc, Mutex};

use super::library::Library;
use super::watch::Watch;
use super::{scan, store};
use crate::config::Config;
use crate::error::Result;
use crate::knowledge::corpus::reader::Corpus;
use crate::mounts;
use crate::task::{self, Task};

pub struct CurrentLibrary {
    is_server: bool,
    last: Mutex<Option<(Arc<Library>, Watch)>>,
}

impl CurrentLibrary {
    pub fn new(is_server: bool) -> Self {
        let last = Mutex::default();
        Self { is_server, last }
    }

    pub fn get(&self, config: &Config, task: &Task) -> Result<Arc<Library>> {
        let mut last = task::lock(&self.last);
        let older = match &*last {
            Some((library, watch)) if !watch.has_news() => return Ok(Arc::clone(library)),
            Some((library, _)) => &library.indexes[..],
            None => &[],
        };
        let mut watch = Watch::new(mounts::list_file(config), self.is_server);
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
            watch.poll();
        }
        let mut indexes = Vec::new();
        for corpus in &corpora {
            let stamps = scan::pages(corpus, |folder| watch.add(folder));
            indexes.push(match older.iter().find(|old| old.stamps == stamps) {
                Some(unchanged) => Arc::clone(unchanged),
                None => Arc::new(store::open(corpus, &stamps, config, task)?),
            });
        }
        let library = Arc::new(Library::new(corpora, indexes, unmounted));
        Ok(Arc::clone(&last.insert((library, watch)).0))
    }
}
