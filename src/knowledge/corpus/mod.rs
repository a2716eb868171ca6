//! Reads a corpus: its pages, their bundles and its ledgers, or the sections of a manual. Nothing here writes.

pub mod bundles;
pub mod entry;
pub mod ledger;
pub mod manual;
pub mod page;
pub mod reader;
pub mod yaml;
