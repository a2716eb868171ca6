//! Every corpus as it was at one moment.
//!
//! Pages are numbered from 0: by corpus, then articles first, then by path. Wherever two pages tie,
//! the lower number wins.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::aliases::Aliases;
use super::lookup::Lookup;
use super::store::CorpusIndex;
use crate::error::{Error, Result};
use crate::knowledge::corpus::entry::Entry;
use crate::knowledge::corpus::page::{Page, without_page_ending};
use crate::knowledge::corpus::reader::Corpus;
use crate::{files, text};

pub struct Library {
    /// The bundled one first, so that its pages keep their plain ids.
    pub corpora: Vec<Corpus>,
    /// What could not be read, each with its reason.
    pub skipped: Vec<String>,
    pub(in crate::knowledge) aliases: Aliases,
    pub(in crate::knowledge) lookup: Lookup,
    /// For each bundled page, how like it each mounted page is. Queries fill this in.
    pub(in crate::knowledge) likeness: Vec<OnceLock<FxHashMap<usize, f32>>>,
    /// One for each corpus.
    pub(super) indexes: Vec<Arc<CorpusIndex>>,
    /// Each page's corpus, and its place in that corpus's index.
    places: Vec<(usize, usize)>,
    /// The first page that has each id.
    owners: FxHashMap<String, usize>,
}

/// A page, not yet read.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub entry: &'a Entry,
    pub corpus: &'a Corpus,
    pub number: usize,
    library: &'a Library,
}

impl Library {
    pub(super) fn new(
        corpora: Vec<Corpus>,
        indexes: Vec<Arc<CorpusIndex>>,
        mut skipped: Vec<String>,
    ) -> Self {
        let (mut places, mut owners) = (Vec::new(), FxHashMap::default());
        for (number, (corpus, index)) in corpora.iter().zip(&indexes).enumerate() {
            skipped.extend((index.skipped.iter()).map(|why| format!("{}:{why}", corpus.name)));
            for (at, (_, entry)) in index.pages.iter().enumerate() {
                if entry.section.is_none() {
                    owners.entry(entry.id.clone()).or_insert(places.len());
                }
                places.push((number, at));
            }
        }
        let aliases = Aliases::read(&corpora, &mut skipped);
        skipped.sort();
        Self {
            corpora,
            skipped: skipped.iter().map(|why| why.replace('\n', " ")).collect(),
            aliases,
            lookup: Lookup::new(&indexes),
            likeness: vec![OnceLock::new(); indexes[0].pages.len()],
            indexes,
            places,
            owners,
        }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn pages(&self) -> impl Iterator<Item = Located<'_>> {
        (0..self.len()).map(|number| self.at(number))
    }

    pub fn at(&self, number: usize) -> Located<'_> {
        let (corpus, at) = self.places[number];
        Located {
            entry: &self.indexes[corpus].pages[at].1,
            corpus: &self.corpora[corpus],
            number,
            library: self,
        }
    }

    /// Finds a page by `id`, `corpus:id`, a path in a corpus, or a relative link to its file.
    pub fn find(&self, wanted: &str) -> Result<Located<'_>> {
        if let Some(owner) = self.owners.get(wanted) {
            return Ok(self.at(*owner));
        }
        let is_corpus = |name| self.corpora.iter().any(|known| known.name == name);
        let (corpus, name) = match wanted.split_once(':') {
            Some((corpus, name)) if is_corpus(corpus) => (Some(corpus), name),
            _ => (None, wanted),
        };
        let pages = || (self.pages()).filter(|page| corpus.is_none_or(|c| page.corpus.name == c));
        let first = |test: &dyn Fn(&Entry) -> bool| pages().find(|page| test(page.entry));
        let path = files::relative_path(name, "the corpus");
        let is_path = |own: Option<&str>| own.is_some() && own == path.as_deref().ok();
        // Pages link to each other as ../skills/skill-ilp.md.
        let link = format!("/{}", name.trim_start_matches("../"));
        let found = first(&|entry| entry.id == name)
            .or_else(|| first(&|entry| entry.id.eq_ignore_ascii_case(name)))
            .or_else(|| first(&|e| is_path(Some(&e.path)) || is_path(without_page_ending(&e.path))))
            .or_else(|| first(&|entry| entry.path.ends_with(&link)))
            .or_else(|| first(&|entry| entry.id_of_file() == Some(name)))
            .or_else(|| first(&|e| e.section.iter().any(|s| s.file_id.as_deref() == Some(name))));
        if let Some(found) = found {
            return Ok(found);
        }
        path?;
        if let Some(why) = (self.skipped.iter()).find(|why| why.contains(&format!(":{name}: "))) {
            return Err(Error::bad_input(format!("this page was skipped: {why}")));
        }
        let hint = text::suggest(name, pages().map(|page| page.handle()));
        let mut message = format!("unknown page {}. {hint}", text::quote(wanted));
        message += " Use `query` to search by subject.";
        // A skipped page has no id, so one that is asked for by id cannot be told from a typo.
        if let Some(why) = self.skipped.first() {
            let (count, why) = (self.skipped.len(), text::clip(why, 300));
            message += &format!(" It may be among the skipped pages ({count}), such as {why}");
        }
        Err(Error::bad_input(message))
    }
}

impl<'a> Located<'a> {
    pub fn read(&self) -> Result<Arc<Page>> {
        self.read_at(self.entry.anchor())
    }

    /// In a manual, the section of its file that has this anchor, or with none the whole file.
    pub fn read_at(&self, anchor: Option<&str>) -> Result<Arc<Page>> {
        let (corpus, path) = (self.corpus, &self.entry.path);
        let page = match corpus.is_manual {
            true => (corpus.document(path)).and_then(|file| file.page(anchor).map(Arc::new)),
            false => corpus.page(path),
        };
        page.map_err(|error| error.context(format!("{}:{path}", corpus.name)))
    }

    /// The text that a search sees, which for a section leaves out its subsections.
    pub fn searched(&self) -> Result<Arc<Page>> {
        match self.entry.anchor() {
            Some(anchor) => {
                (self.corpus.document(&self.entry.path)?.searched(anchor)).map(Arc::new)
            }
            None => self.read(),
        }
    }

    /// What `get_page` needs to find this page: its id, unless an earlier page has that too. A
    /// section of a manual always has its corpus's name in front.
    pub fn handle(&self) -> String {
        let Entry { id, path, .. } = self.entry;
        let is_this = |number: Option<usize>| number == Some(self.number);
        if is_this(self.library.owners.get(id).copied()) {
            id.clone()
        } else if self.corpus.is_manual || is_this(self.resolve(id).map(|first| first.number)) {
            format!("{}:{id}", self.corpus.name)
        } else {
            format!("{}:{path}", self.corpus.name)
        }
    }

    /// A page that this one names by id: its own corpus's, if there is one.
    pub fn resolve(&self, id: &str) -> Option<Located<'a>> {
        let owner = self.library.at(*self.library.owners.get(id)?);
        let mut own = (self.library.pages()).filter(|other| other.corpus.name == self.corpus.name);
        Some(own.find(|other| other.entry.id == id).unwrap_or(owner))
    }
}
