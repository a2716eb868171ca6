//! The index of a share of one corpus's pages: a tantivy segment and the pages' entries.
//!
//! A shard never changes. It is stored as one file, named after the state of its pages and ending
//! in a checksum, so servers can share it, a damaged one is seen to be, and an edit costs one shard.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tantivy::directory::{Directory, RamDirectory};
use tantivy::fieldnorm::FieldNormReader;
use tantivy::schema::{Field, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, InvertedIndexReader, SegmentReader, TantivyDocument};

use crate::error::{Error, Result};
use crate::knowledge::Corpus;
use crate::knowledge::corpus::entry::{Entry, FIELDS};
use crate::knowledge::corpus::reader::Stamp;
use crate::knowledge::index::tokens::{self, Analyzer};
use crate::task::{Count, Task};
use crate::{files, text};

/// Changes with the code that decides what is stored, so that no older file is misread.
const FORMAT: [&str; 7] = [
    include_str!("shard.rs"),
    include_str!("../corpus/entry.rs"),
    include_str!("tokens.rs"),
    include_str!("../corpus/page.rs"),
    include_str!("../corpus/yaml.rs"),
    include_str!("../evidence.rs"),
    include_str!("../corpus/reader.rs"),
];
pub const FACETS: Field = Field::from_field_id(FIELDS.len() as u32);
/// Parts a facet's term: the filter, the value as it is compared, and the value as it was written.
pub const FACET_SEPARATOR: char = '\u{1f}';
const TOKENIZER: &str = "words";
const WRITER_MEMORY: usize = 1 << 30;

pub struct Shard {
    pub key: String,
    /// In the order of their document numbers.
    pub entries: Vec<Entry>,
    /// The pages that could not be read: a path and a reason each.
    pub skipped: Vec<(String, String)>,
    /// Words as written, in lower case, each followed by a space and its count of pages.
    pub spellings: String,
    /// By field, the facets last. Empty when there are no entries.
    pub postings: Vec<Arc<InvertedIndexReader>>,
    pub lengths: Vec<FieldNormReader>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    entries: Vec<Entry>,
    skipped: Vec<(String, String)>,
    spellings: String,
    #[serde(borrow)]
    files: Vec<(String, Bytes<'a>)>,
}

/// Written in one piece, not byte by byte.
#[derive(Deserialize)]
struct Bytes<'a>(&'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.serialize_bytes(self.0)
    }
}

/// Names the shard that these pages make.
pub fn key(pages: &[&Stamp], page_bytes: usize) -> String {
    let mut state: Vec<u8> = FORMAT
        .iter()
        .flat_map(|source| crc32fast::hash(source.as_bytes()).to_le_bytes())
        .collect();
    state.extend(
        tantivy::version_string()
            .bytes()
            .chain(page_bytes.to_le_bytes()),
    );
    for page in pages {
        state.extend(page.path.as_bytes());
        state.extend(page.state.map(u64::to_le_bytes).as_flattened());
    }
    text::digest([state])
}

impl Shard {
    /// `None` if the file is absent or damaged.
    pub fn load(folder: &Path, key: &str) -> Option<Self> {
        let bytes = std::fs::read(folder.join(key)).ok()?;
        let (content, checksum) = bytes.split_last_chunk()?;
        (checksum_of(key, content) == *checksum).then(|| Self::open(key, content).ok())?
    }

    /// Indexes the pages, and stores the result if the folder can be written to.
    pub fn build(
        folder: &Path,
        key: &str,
        corpus: &Corpus,
        pages: &[&Stamp],
        count: &Count,
        task: &Task,
    ) -> Result<Self> {
        let mut bytes = encode(corpus, pages, count, task)?;
        let shard = Self::open(key, &bytes).map_err(Error::internal)?;
        bytes.extend(checksum_of(key, &bytes));
        if let Err(error) = files::write_atomically(&folder.join(key), &bytes) {
            tracing::warn!("the index is kept in memory only: {error}");
        }
        Ok(shard)
    }

    fn open(key: &str, bytes: &[u8]) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let stored: Stored = postcard::from_bytes(bytes)?;
        let directory = RamDirectory::create();
        for (name, content) in &stored.files {
            directory.atomic_write(Path::new(name), content.0)?;
        }
        let (mut postings, mut lengths) = (Vec::new(), Vec::new());
        if !stored.entries.is_empty() {
            let segment = Index::open(directory)?
                .searchable_segments()?
                .pop()
                .ok_or("no segment")?;
            let reader = SegmentReader::open(&segment)?;
            for field in (0..FACETS.field_id()).map(Field::from_field_id) {
                postings.push(reader.inverted_index(field)?);
                lengths.push(reader.get_fieldnorms_reader(field)?);
            }
            postings.push(reader.inverted_index(FACETS)?);
        }
        Ok(Self {
            key: key.to_owned(),
            entries: stored.entries,
            skipped: stored.skipped,
            spellings: stored.spellings,
            postings,
            lengths,
        })
    }
}

fn checksum_of(key: &str, content: &[u8]) -> [u8; 4] {
    (crc32fast::hash(key.as_bytes()) ^ crc32fast::hash(content)).to_le_bytes()
}

fn encode(corpus: &Corpus, pages: &[&Stamp], count: &Count, task: &Task) -> Result<Vec<u8>> {
    let directory = RamDirectory::create();
    let mut writer = writer(&directory).map_err(Error::internal)?;
    let (mut entries, mut skipped) = (Vec::new(), Vec::new());
    // For each word, its count of pages and the last page that had it.
    let mut spellings: FxHashMap<String, (u32, usize)> = FxHashMap::default();
    for (number, stamp) in (1..).zip(pages) {
        task.check()?;
        count.add(1);
        let page = match corpus.page(&stamp.path) {
            Ok(page) => page,
            Err(error) => {
                skipped.push((stamp.path.clone(), error.message));
                continue;
            }
        };
        let (entry, mut document) = (Entry::of(&page), TantivyDocument::new());
        for (field, text) in (0..).zip(entry.texts(&page, corpus)) {
            let lower = text.to_ascii_lowercase();
            for word in tokens::split_words(&lower)
                .flat_map(|word| word.split(['.', ':']))
                .filter(|word| crate::knowledge::query::spelling::is_correctable(word))
            {
                match spellings.get_mut(word) {
                    Some(seen) => *seen = (seen.0 + u32::from(seen.1 != number), number),
                    None => drop(spellings.insert(word.to_owned(), (1, number))),
                }
            }
            document.add_text(Field::from_field_id(field), text);
        }
        for (filter, values) in entry.facets(&page) {
            for value in values.iter().map(|value| text::prefix(value, 200)) {
                document.add_text(
                    FACETS,
                    format!(
                        "{filter}{FACET_SEPARATOR}{}{FACET_SEPARATOR}{value}",
                        text::squash(value)
                    ),
                );
            }
        }
        writer.add_document(document).map_err(Error::internal)?;
        entries.push(entry);
    }

    let index = writer.finalize().map_err(Error::internal)?;
    let names = index
        .directory()
        .list_managed_files()
        .into_iter()
        .chain(["meta.json".into()]);
    let contents: Vec<_> = names
        .filter_map(|name| Some((directory.atomic_read(&name).ok()?, name)))
        .collect();
    let files = contents
        .iter()
        .map(|(content, name)| (name.to_string_lossy().into_owned(), Bytes(content)));
    let spellings = spellings
        .iter()
        .map(|(word, (count, _))| format!("{word} {count}\n"))
        .collect();
    postcard::to_stdvec(&Stored {
        entries,
        skipped,
        spellings,
        files: files.collect(),
    })
    .map_err(Error::internal)
}

fn writer(directory: &RamDirectory) -> tantivy::Result<tantivy::SingleSegmentIndexWriter> {
    let mut schema = Schema::builder();
    let indexing = TextFieldIndexing::default()
        .set_tokenizer(TOKENIZER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    for name in FIELDS {
        schema.add_text_field(
            name,
            TextOptions::default().set_indexing_options(indexing.clone()),
        );
    }
    schema.add_text_field("facets", STRING);
    let tokenizers = tantivy::tokenizer::TokenizerManager::default();
    tokenizers.register(TOKENIZER, Analyzer::new());
    let builder = Index::builder()
        .schema(schema.build())
        .tokenizers(tokenizers);
    builder.single_segment_index_writer(directory.clone(), WRITER_MEMORY)
}
