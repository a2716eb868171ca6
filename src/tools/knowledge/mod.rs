//! The tools that answer from pages, diffs and decision trees.

pub mod get_page;
pub mod probe_figures;
pub mod query;
pub mod routing_decision;
pub mod search_pr_diffs;
