//! The index of one corpus: a tantivy index in the cache, with a document for each page, or
//! for each section of a manual.
//!
//! Servers share it. One at a time indexes the pages that changed, in a single commit, so a server
//! that dies leaves the older index whole. One that is damaged, or of another format, is built anew.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tantivy::directory::{Directory, RamDirectory};
use tantivy::schema::{Schema, Value};
use tantivy::{DocAddress, Index, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, Term};

use super::fields::{self, PATH, RECORD};
use super::scan::{Stamp, Stamps};
use super::tokens::Analyzer;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::files::{self, FileLock};
use crate::knowledge::corpus::entry::Entry;
use crate::knowledge::corpus::manual::{self, Document};
use crate::knowledge::corpus::reader::Corpus;
use crate::task::{self, Task};
use crate::text;

/// The code that decides what an index holds. A change to it makes older indexes stale.
const FORMAT: [&str; 9] = [
    include_str!("store.rs"),
    include_str!("fields.rs"),
    include_str!("tokens.rs"),
    include_str!("../corpus/bundles.rs"),
    include_str!("../corpus/entry.rs"),
    include_str!("../corpus/page.rs"),
    include_str!("../corpus/reader.rs"),
    include_str!("../corpus/yaml.rs"),
    include_str!("../../provenance.rs"),
];

pub struct CorpusIndex {
    pub searcher: Searcher,
    /// The files that it was made from.
    pub stamps: Stamps,
    /// Articles first, then by path.
    pub pages: Vec<(DocAddress, Entry)>,
    /// The pages that could not be read, each as `PATH: REASON`.
    pub skipped: Vec<String>,
}

/// A file with nothing in it to find has no entry.
type Record = (Stamp, std::result::Result<Option<Entry>, String>);
type Fallible<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The index of the pages that `stamps` lists.
pub fn open(corpus: &Corpus, stamps: &Stamps, config: &Config, task: &Task) -> Result<CorpusIndex> {
    let folder = folder_of(corpus.root.as_deref(), config);
    let settings = format!("{} {}", config.limits.page_bytes, corpus.is_manual);
    let format = FORMAT.into_iter().chain(manual::SOURCES);
    let schema = fields::schema(&text::digest(format.chain([&*settings])));
    let (pages, name) = (stamps.len(), &corpus.name);
    match load(&folder, &schema) {
        Ok(index) if index.stamps == *stamps => return Ok(index),
        _ => task.report(format!("indexing {pages} pages of {name}")),
    }
    let on_disk = || -> Fallible<CorpusIndex> {
        let _only_writer = FileLock::exclusive(&folder.with_extension("lock"), task)?;
        let old = match load(&folder, &schema) {
            Ok(index) if index.stamps == *stamps => return Ok(index),
            Ok(older) => older.stamps,
            Err(_) => {
                files::remove_folder(&folder)?;
                fs::create_dir_all(&folder)?;
                Index::create_in_dir(&folder, schema.clone()).map(|_| Stamps::default())?
            }
        };
        // tantivy clears away the segments that a killed writer left, but not its temporary files.
        for file in folder.read_dir()?.flatten() {
            if file.file_name().as_encoded_bytes().starts_with(b".tmp") {
                fs::remove_file(file.path())?;
            }
        }
        update(&Index::open_in_dir(&folder)?, corpus, &old, stamps, task)?;
        load(&folder, &schema)
    };
    let index = on_disk().or_else(|error| {
        task.check()?;
        tracing::warn!("the index is kept in memory only: {error}");
        let index = Index::create_in_ram(schema.clone());
        update(&index, corpus, &Stamps::default(), stamps, task)?;
        read(&index)
    });
    task.check().and(index.map_err(Error::internal))
}

/// Deletes the stored index of the corpus at `root`.
pub fn forget(root: &Path, config: &Config) -> Result<()> {
    files::remove_folder(&folder_of(Some(root), config))
}

fn folder_of(root: Option<&Path>, config: &Config) -> PathBuf {
    let identity = root.unwrap_or(Path::new(env!("CARGO_PKG_VERSION")));
    let name = text::digest([identity.as_os_str().as_encoded_bytes()]);
    config.cache.join("index").join(name)
}

/// The files are copied into memory. If they were mapped, a server on another machine that
/// replaced them on a network disk would crash this one.
fn load(folder: &Path, schema: &Schema) -> Fallible<CorpusIndex> {
    let copy = RamDirectory::create();
    for file in folder.read_dir()? {
        let name = PathBuf::from(file?.file_name());
        if name.extension().is_none_or(|extension| extension != "lock") {
            copy.atomic_write(&name, &fs::read(folder.join(&name))?)?;
        }
    }
    let index = Index::open(copy)?;
    if index.schema() != *schema || !index.validate_checksum()?.is_empty() {
        return Err("it is damaged, or of another format".into());
    }
    read(&index)
}

fn read(index: &Index) -> Fallible<CorpusIndex> {
    let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual);
    let searcher = reader.try_into()?.searcher();
    let (mut stamps, mut pages, mut skipped) = (Stamps::default(), Vec::new(), Vec::new());
    for (number, segment) in (0..).zip(searcher.segment_readers()) {
        let store = segment.get_store_reader(1)?;
        let documents = store.iter::<TantivyDocument>(segment.alive_bitset());
        // `meta.json`, which gives the count, has no checksum.
        if segment.get_fieldnorms_reader(PATH)?.num_docs() != segment.max_doc() {
            return Err("it is damaged".into());
        }
        for (id, document) in segment.doc_ids_alive().zip(documents) {
            let document = document?;
            let bytes = document.get_first(RECORD).and_then(|own| own.as_bytes());
            let (stamp, entry): Record = postcard::from_bytes(bytes.unwrap_or_default())?;
            match entry {
                Ok(entry) => pages.extend(entry.map(|entry| (DocAddress::new(number, id), entry))),
                Err(why) => skipped.push(format!("{}: {why}", stamp.0)),
            }
            stamps.insert(stamp);
        }
    }
    pages.sort_by_cached_key(|(_, entry)| {
        let place = entry.section.as_ref().map(|section| section.number);
        (!entry.path.starts_with("wiki/"), entry.path.clone(), place)
    });
    Ok(CorpusIndex {
        searcher,
        stamps,
        pages,
        skipped,
    })
}

fn update(index: &Index, corpus: &Corpus, old: &Stamps, new: &Stamps, task: &Task) -> Fallible<()> {
    /// Each thread makes a segment of its own, and a query looks each word up in every segment.
    const MOST_THREADS: usize = 4;
    const THREAD_PAGES: usize = 1000;
    const THREAD_BYTES: usize = 40 << 20;
    let added: Vec<&Stamp> = new.difference(old).collect();
    let threads = (added.len() / THREAD_PAGES).clamp(1, task::cores().min(MOST_THREADS));
    (index.tokenizers()).register(fields::TOKENIZER, Analyzer::new());
    let mut writer: IndexWriter = index.writer_with_num_threads(threads, threads * THREAD_BYTES)?;
    // A killed writer may have left a file under a name that this one needs.
    writer.garbage_collect_files().wait()?;
    for (path, _) in old.difference(new) {
        writer.delete_term(Term::from_field_text(PATH, path));
    }
    let count = task.count(added.len(), "pages");
    added.par_iter().try_for_each(|&stamp| -> Fallible<()> {
        task.check()?;
        let add = |mut document: TantivyDocument, entry| -> Fallible<()> {
            let record: Record = (stamp.clone(), entry);
            document.add_text(PATH, &stamp.0);
            document.add_bytes(RECORD, &postcard::to_stdvec(&record)?);
            Ok(writer.add_document(document).map(drop)?)
        };
        match count.step(|| documents(corpus, &stamp.0)) {
            Ok(found) if found.is_empty() => add(TantivyDocument::new(), Ok(None)),
            Ok(found) => (found.into_iter()).try_for_each(|(own, entry)| add(own, Ok(Some(entry)))),
            Err(error) => add(TantivyDocument::new(), Err(error.message)),
        }
    })?;
    writer.commit()?;
    Ok(writer.wait_merging_threads()?)
}

fn documents(corpus: &Corpus, path: &str) -> Result<Vec<(TantivyDocument, Entry)>> {
    if !corpus.is_manual {
        let page = corpus.page(path)?;
        let entry = Entry::of(&page);
        return Ok(vec![(fields::document(&page, &entry, corpus), entry)]);
    }
    let file = Document::parse(path, &corpus.text(path)?)?;
    let sections = file.sections().map(|(section, page, trail)| {
        let entry = Entry::of_section(section, &page, &trail);
        (fields::section_document(&page, &entry, &trail), entry)
    });
    Ok(sections.collect())
}
