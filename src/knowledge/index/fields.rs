//! The schema of an index, and what each of its fields holds of a page.

use rustc_hash::FxHashSet;
use tantivy::TantivyDocument;
use tantivy::schema::IndexRecordOption::{Basic, WithFreqsAndPositions};
use tantivy::schema::{Field, STORED, STRING, Schema, TextFieldIndexing, TextOptions};

use self::Text::{Body, Headings, Labels, Lead, Signs, Title};
use super::tokens;
use crate::knowledge::corpus::bundles;
use crate::knowledge::corpus::entry::{Class, Entry};
use crate::knowledge::corpus::manual::names;
use crate::knowledge::corpus::page::Page;
use crate::knowledge::corpus::reader::Corpus;
use crate::text;

pub const PATH: Field = Field::from_field_id(0);
/// The one stored field: the page's stamp, and its entry or the reason why it has none.
pub const RECORD: Field = Field::from_field_id(1);
/// `FILTER:VALUE` for each value with which the page passes a filter.
pub const FACETS: Field = Field::from_field_id(2);
/// The page's words without stemming, for correcting those of a query.
pub const SPELLINGS: Field = Field::from_field_id(3);
pub const TOKENIZER: &str = "words";

/// The parts of a page that are searched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Text {
    Title,
    Labels,
    Signs,
    Lead,
    Headings,
    Body,
}

/// A pull request's page is far shorter than an article. Each group has text fields of its own, so
/// that BM25 compares a page's length only with those of its like.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// Articles and sources, which are few.
    Written,
    /// Pull requests and records.
    Bulk,
    /// The sections of manuals.
    Manual,
}

impl Text {
    pub const ALL: [Self; 6] = [Title, Labels, Signs, Lead, Headings, Body];

    pub fn field(self, group: Group) -> Field {
        let first = SPELLINGS.field_id() + 1;
        Field::from_field_id(first + group as u32 * Self::ALL.len() as u32 + self as u32)
    }
}

impl Group {
    pub const COUNT: usize = 3;
    pub const ALL: &[Self; Self::COUNT] = &[Self::Written, Self::Bulk, Self::Manual];

    pub fn of(entry: &Entry) -> Self {
        match entry.class {
            Class::Article | Class::Source => Self::Written,
            Class::PullRequest | Class::Record => Self::Bulk,
            Class::Manual => Self::Manual,
        }
    }
}

/// `format` goes into a field's name, so that an index of another format has another schema.
pub fn schema(format: &str) -> Schema {
    let indexed = |tokenizer, detail| {
        let indexing = TextFieldIndexing::default().set_tokenizer(tokenizer);
        TextOptions::default().set_indexing_options(indexing.set_index_option(detail))
    };
    let mut schema = Schema::builder();
    schema.add_text_field("path", STRING);
    schema.add_bytes_field(&format!("record_{format}"), STORED);
    schema.add_text_field("facets", STRING);
    schema.add_text_field("spellings", indexed("whitespace", Basic));
    for group in Group::ALL {
        for text in Text::ALL {
            let name = format!("{group:?}{text:?}");
            schema.add_text_field(&name, indexed(TOKENIZER, WithFreqsAndPositions));
        }
    }
    schema.build()
}

/// The fields by which a page is found.
pub fn document(page: &Page, entry: &Entry, corpus: &Corpus) -> TantivyDocument {
    document_of(texts(page, entry, corpus), page, entry)
}

/// The same for a section of a manual, with the titles above it.
pub fn section_document(page: &Page, entry: &Entry, trail: &[String]) -> TantivyDocument {
    const LEAD_BYTES: usize = 200;
    let texts = [
        names::without_number(&page.title).to_owned(),
        tags(page).join("\n"),
        String::new(),
        text::prefix(&page.body, LEAD_BYTES).to_owned(),
        trail.join("\n"),
        page.body.clone(),
    ];
    document_of(texts, page, entry)
}

fn document_of(texts: [String; Text::ALL.len()], page: &Page, entry: &Entry) -> TantivyDocument {
    let mut document = TantivyDocument::new();
    for (text, content) in Text::ALL.iter().zip(&texts) {
        document.add_text(text.field(Group::of(entry)), content);
    }
    let lower = texts.join("\n").to_ascii_lowercase();
    let names = tokens::split_words(&lower).flat_map(|word| word.split(['.', ':']));
    let names: FxHashSet<&str> = names.filter(|name| tokens::is_correctable(name)).collect();
    document.add_text(SPELLINGS, Vec::from_iter(names).join(" "));
    for (filter, values) in facets(page, entry) {
        for value in values {
            document.add_text(FACETS, format!("{filter}:{}", text::prefix(&value, 200)));
        }
    }
    document
}

fn texts(page: &Page, entry: &Entry, corpus: &Corpus) -> [String; Text::ALL.len()] {
    /// Sections that say, in a reader's words, when a page is wanted.
    const LEAD_SECTIONS: &str =
        "symptom,when to use,overview,likely cause,summary,description,diagnos";
    /// Beyond this, a pull request's description is mostly logs and check-lists.
    const DESCRIPTION_BYTES: usize = 1000;
    let is_article = entry.class == Class::Article;
    let mut labels = [page.all(&["aliases", "symptoms"]), tags(page)].concat();
    labels.extend(entry.repo.clone());
    let (mut lead, mut headings) = (vec![page.summary()], Vec::new());
    for (at, heading) in page.outline.iter().enumerate().filter(|(_, h)| h.level > 1) {
        let title = heading.title.to_lowercase();
        if is_article && LEAD_SECTIONS.split(',').any(|name| title.starts_with(name)) {
            lead.push(page.body[page.span(at)].to_owned());
        }
        headings.push(heading.title.as_str());
    }
    let description = bundles::description(entry, corpus).unwrap_or_default();
    let description = text::prefix(&description, DESCRIPTION_BYTES);
    let mut body = format!("{}\n{description}\n", page.body);
    // An article's own architectures are worth a mention; a pull request's are often a default.
    body.extend(is_article.then(|| page.all(&["architectures", "languages"]).join(" ")));
    [
        format!("{}\n{}", page.title, page.id),
        labels.join("\n"),
        page.strings("signs").join("\n"),
        lead.join("\n"),
        headings.join("\n"),
        body,
    ]
}

/// The front-matter lists that say what a page is about.
fn tags(page: &Page) -> Vec<String> {
    let kinds = page.all(&["hardware_features", "kernel_types", "operator"]);
    [page.all(&["tags", "techniques"]), kinds].concat()
}

/// Each filter with the values for which this page passes it.
fn facets(page: &Page, entry: &Entry) -> [(&'static str, Vec<String>); 8] {
    let (top, _) = page.path.split_once('/').unwrap_or_default();
    let mut types = page.all(&["type", "source_type", "source_category"]);
    types.push(entry.kind.clone());
    if entry.class != Class::Manual {
        types.push(format!("{}-{}", top.trim_end_matches('s'), entry.kind));
        types.extend(page.folder().map(str::to_owned));
    }
    types.extend((entry.class == Class::Article).then(|| "wiki".to_owned()));
    types.extend((entry.kind == "source-reference").then(|| "ref".to_owned()));
    let mut tags = [tags(page), page.all(&["languages", "symptoms"])].concat();
    tags.extend((page.frontmatter.get("operator_recipe")).map(|_| "has-recipe".to_owned()));
    // `NVIDIA/cutlass` also answers to `cutlass`, and a pull request to its folder's name.
    let mut repos = Vec::from_iter(entry.repo.as_deref());
    repos.extend(entry.repo.iter().flat_map(|repo| repo.rsplit('/').next()));
    let below = page.path.strip_prefix("sources/prs/").unwrap_or_default();
    repos.extend(below.split_once('/').map(|(folder, _)| folder));
    [
        ("type", types),
        ("tag", tags),
        ("repo", repos.into_iter().map(str::to_owned).collect()),
        ("language", page.strings("languages")),
        ("architecture", page.strings("architectures")),
        ("symptom", page.strings("symptoms")),
        ("confidence", page.strings("confidence")),
        ("vendor", page.strings("vendor")),
    ]
}
