//! Pages, the corpora that hold them, and search over them and their diffs.

mod corpus;
pub mod diffs;
pub mod import;
mod index;
pub mod measurements;
#[cfg(test)]
mod properties;
pub mod query;
pub mod reading;
mod sources;

pub use corpus::entry::{Class, Entry};
pub use corpus::page::{Heading, Page, split_frontmatter, without_page_ending};
pub use corpus::reader::Corpus;
pub use corpus::{bundles, ledger, yaml};
pub use index::aliases::{FILE as ALIASES, table as alias_table};
pub use index::current::CurrentLibrary;
pub use index::library::{Library, Located};
pub use index::store::forget as forget_index;
pub use sources::{Source, SourceRef};
