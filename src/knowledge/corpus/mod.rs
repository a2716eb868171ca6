//! Reads a corpus: its pages, their bundles and its ledgers. Nothing here writes.

pub mod bundles;
pub mod entry;
pub mod ledger;
pub mod page;
pub mod reader;
pub mod yaml;
