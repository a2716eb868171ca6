//! Pages, the corpora that hold them, and search over them and their diffs.

mod corpus;
pub mod diffs;
pub mod evidence;
pub mod import;
mod index;
pub mod measurements;
#[cfg(test)]
mod properties;
mod query;

pub use corpus::entry::{Class, Entry};
pub use corpus::page::{Heading, Page, split_frontmatter};
pub use corpus::reader::{Corpus, without_page_ending};
pub use corpus::source_ref::SourceRef;
pub use corpus::{bundles, ledger, yaml};
pub use index::aliases::{FILE as ALIASES, groups_of as alias_groups};
pub use index::current::{CurrentLibrary, forget_index};
pub use index::library::{Library, Located};
pub use query::filters::Filters;
pub use query::question::{Correction, significant_words};
pub use query::search::Search;
