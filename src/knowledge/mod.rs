//! Pages, the corpora that hold them, and search over them and their diffs.

mod aliases;
mod bridge;
pub mod bundles;
mod commit_message;
mod corpus;
pub mod diffs;
mod entry;
pub mod evidence;
mod filters;
mod hunks;
pub mod import;
pub mod ledger;
mod library;
pub mod measurements;
mod page;
mod postings;
#[cfg(test)]
mod properties;
mod question;
mod rank;
mod search;
mod shard;
mod shelf;
mod snippet;
mod source_ref;
mod spelling;
mod tokens;
mod watch;
pub mod yaml;

pub use aliases::{FILE as ALIASES, groups_of as alias_groups};
pub use corpus::{Corpus, without_page_ending};
pub use entry::{Class, Entry};
pub use filters::Filters;
pub use library::{Library, Located};
pub use page::{Heading, Page, split_frontmatter};
pub use question::{Correction, significant_words};
pub use search::Search;
pub use shelf::{Shelf, forget_index};
pub use source_ref::SourceRef;
