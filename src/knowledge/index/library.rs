//! Every corpus as it was at one moment, with its pages numbered from 0.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::knowledge::Corpus;
use crate::knowledge::Page;
use crate::knowledge::corpus::entry::Entry;
use crate::knowledge::index::aliases::Aliases;
use crate::knowledge::index::postings::Recent;
use crate::knowledge::index::shard::Shard;
use crate::knowledge::query::rank::Statistics;
use crate::knowledge::query::spelling::Vocabulary;
use crate::{files, text};

pub struct Library {
    /// The bundled one first, so that its pages keep their plain ids.
    pub corpora: Vec<Corpus>,
    /// What could not be read, each with its reason.
    pub skipped: Vec<String>,
    pub(in crate::knowledge) shards: Vec<Placed>,
    pub(in crate::knowledge) aliases: Aliases,
    pub(in crate::knowledge) recent: Recent,
    /// The page that answers to each id.
    owners: OnceLock<FxHashMap<String, usize>>,
    statistics: OnceLock<Statistics>,
    vocabulary: OnceLock<Vocabulary>,
}

pub(in crate::knowledge) struct Placed {
    pub shard: Arc<Shard>,
    pub corpus: usize,
    /// The number of its first page.
    pub first: usize,
    pub has_written: bool,
}

/// A page, not yet read.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub entry: &'a Entry,
    pub corpus: &'a Corpus,
    pub(in crate::knowledge) number: usize,
    library: &'a Library,
}

impl Library {
    pub(in crate::knowledge) fn new(
        corpora: Vec<Corpus>,
        shards_by_corpus: Vec<Vec<Arc<Shard>>>,
        mut skipped: Vec<String>,
    ) -> Self {
        let (mut shards, mut first) = (Vec::new(), 0);
        for (corpus, of_corpus) in shards_by_corpus.into_iter().enumerate() {
            for shard in of_corpus {
                skipped.extend(
                    shard
                        .skipped
                        .iter()
                        .map(|(path, why)| format!("{}:{path}: {why}", corpora[corpus].name)),
                );
                let (pages, has_written) = (
                    shard.entries.len(),
                    shard.entries.iter().any(|entry| entry.class.is_written()),
                );
                shards.extend((pages > 0).then_some(Placed {
                    shard,
                    corpus,
                    first,
                    has_written,
                }));
                first += pages;
            }
        }
        let aliases = Aliases::read(&corpora, &mut skipped);
        let mut skipped: Vec<String> = skipped.iter().map(|why| why.replace('\n', " ")).collect();
        skipped.sort();
        Self {
            corpora,
            skipped,
            shards,
            aliases,
            recent: Recent::default(),
            owners: OnceLock::new(),
            statistics: OnceLock::new(),
            vocabulary: OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.shards
            .last()
            .map_or(0, |last| last.first + last.shard.entries.len())
    }

    /// By number.
    pub fn pages(&self) -> impl Iterator<Item = Located<'_>> {
        self.shards.iter().flat_map(move |placed| {
            (0..placed.shard.entries.len()).map(move |at| self.locate(placed, at))
        })
    }

    /// By corpus, then articles first, then by path.
    pub fn in_order(&self) -> Vec<Located<'_>> {
        let mut pages: Vec<_> = self.pages().collect();
        pages.sort_by(|a, b| a.place().cmp(&b.place()));
        pages
    }

    pub(in crate::knowledge) fn at(&self, number: usize) -> Located<'_> {
        let placed = &self.shards[self.shards.partition_point(|placed| placed.first <= number) - 1];
        self.locate(placed, number - placed.first)
    }

    /// Finds a page by `id`, `corpus:id`, a path in a corpus, or a relative link to its file.
    pub fn find(&self, wanted: &str) -> Result<Located<'_>> {
        if let Some(owner) = self.owner(wanted) {
            return Ok(owner);
        }
        let (corpus, name) = match wanted.split_once(':') {
            Some((corpus, name)) if self.corpora.iter().any(|known| known.name == corpus) => {
                (Some(corpus), name)
            }
            _ => (None, wanted),
        };
        let pages = || {
            self.pages()
                .filter(|page| corpus.is_none_or(|name| page.corpus.name == name))
        };
        let first = |test: &dyn Fn(&Entry) -> bool| {
            pages()
                .filter(|page| test(page.entry))
                .min_by_key(Located::place)
        };
        let path = files::relative_path(name, "the corpus");
        // Pages link to each other as ../skills/skill-ilp.md. Nothing here reads the disk.
        let link = format!("/{}", name.trim_start_matches("../"));
        let found = first(&|entry| entry.id == name)
            .or_else(|| first(&|entry| entry.id.eq_ignore_ascii_case(name)))
            .or_else(|| {
                first(&|entry| {
                    path.as_ref().is_ok_and(|path| {
                        entry.path == *path
                            || crate::knowledge::corpus::reader::without_page_ending(&entry.path)
                                == Some(path)
                    })
                })
            })
            .or_else(|| first(&|entry| entry.path.ends_with(&link)));
        found.ok_or_else(|| {
            let broken = self
                .skipped
                .iter()
                .find(|why| why.contains(&format!(":{name}: ")));
            // A skipped page has no id, so one that is asked for by id cannot be told from a typo.
            let unread = self.skipped.first().map_or_else(String::new, |why| {
                let (count, why) = (self.skipped.len(), text::clip(why, 300));
                format!(" It may be among the skipped pages ({count}), such as {why}")
            });
            match (path, broken) {
                (Err(outside), _) => outside,
                (_, Some(why)) => Error::bad_input(format!("this page was skipped: {why}")),
                _ => Error::bad_input(format!(
                    "unknown page {}. {} Use `query` to search by subject.{unread}",
                    text::quote(wanted),
                    text::suggest(name, pages().map(|page| page.handle()))
                )),
            }
        })
    }

    /// Readies what the first query would otherwise wait for.
    pub fn warm(&self) {
        self.statistics();
        self.vocabulary();
        self.owner("");
    }

    pub(in crate::knowledge) fn statistics(&self) -> &Statistics {
        self.statistics.get_or_init(|| Statistics::of(self))
    }

    pub(in crate::knowledge) fn vocabulary(&self) -> &Vocabulary {
        self.vocabulary.get_or_init(|| {
            Vocabulary::of(
                self.shards
                    .iter()
                    .map(|placed| placed.shard.spellings.as_str()),
            )
        })
    }

    fn owner(&self, id: &str) -> Option<Located<'_>> {
        let owners = self.owners.get_or_init(|| {
            let mut owners = FxHashMap::with_capacity_and_hasher(self.len(), Default::default());
            for page in self.pages() {
                let owner = owners.entry(page.entry.id.clone()).or_insert(page.number);
                if *owner != page.number && page.place() < self.at(*owner).place() {
                    *owner = page.number;
                }
            }
            owners
        });
        owners.get(id).map(|number| self.at(*number))
    }

    fn locate<'a>(&'a self, placed: &'a Placed, at: usize) -> Located<'a> {
        Located {
            entry: &placed.shard.entries[at],
            corpus: &self.corpora[placed.corpus],
            number: placed.first + at,
            library: self,
        }
    }
}

impl<'a> Located<'a> {
    pub fn read(&self) -> Result<Arc<Page>> {
        (self.corpus.page(&self.entry.path))
            .map_err(|error| error.context(format!("{}:{}", self.corpus.name, self.entry.path)))
    }

    /// What `get_page` needs to find this page: its id, unless an earlier page has that too.
    pub fn handle(&self) -> String {
        let (library, id) = (self.library, &self.entry.id);
        if library
            .owner(id)
            .is_some_and(|owner| owner.number == self.number)
        {
            return id.clone();
        }
        let is_earlier_twin = |other: Located| {
            other.entry.id == *id
                && std::ptr::eq(other.corpus, self.corpus)
                && other.place() < self.place()
        };
        let name = if library.pages().any(is_earlier_twin) {
            &self.entry.path
        } else {
            id
        };
        format!("{}:{name}", self.corpus.name)
    }

    /// A page that this one names by id: its own corpus's, if there is one.
    pub fn resolve(&self, id: &str) -> Option<Located<'a>> {
        let own = self
            .library
            .pages()
            .find(|other| other.entry.id == id && std::ptr::eq(other.corpus, self.corpus));
        own.or_else(|| self.library.owner(id))
    }

    /// Orders pages the same way however they were sharded.
    pub(in crate::knowledge) fn place(&self) -> (*const Corpus, bool, &'a str) {
        (
            self.corpus,
            !self.entry.path.starts_with("wiki/"),
            &self.entry.path,
        )
    }
}
