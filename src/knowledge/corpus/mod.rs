//! Reads a corpus: its pages, their bundles and its ledgers.

pub mod bundles;
pub mod entry;
pub mod ledger;
pub mod page;
pub mod reader;
pub mod source_ref;
pub mod yaml;
