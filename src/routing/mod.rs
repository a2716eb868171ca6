//! Decision trees, which are data under `knowledge/routing/`, and the one walk that serves them.

mod check;
mod condition;
mod facts;
mod target;
mod tree;
mod walk;

use std::sync::LazyLock;

pub use check::{Names, check};
pub use condition::describe;
pub use facts::renamed;
pub use target::Target;
pub use tree::Tree;
pub use walk::{Decision, Outcome, walk};

use crate::error::{Error, Result};
use crate::{embedded, text};

/// The tree for an operator, and the facts that its name implies: `argmax` sets `op`.
pub fn find(operator: &str) -> Result<(&'static Tree, facts::Given)> {
    let wanted = text::squash(operator.trim_start_matches("torch."));
    for tree in trees() {
        let mut aliases = tree.aliases.iter();
        if let Some((_, implied)) = aliases.find(|(name, _)| text::squash(name) == wanted) {
            return Ok((tree, implied.clone()));
        }
        if text::squash(&tree.operator) == wanted {
            return Ok((tree, facts::Given::new()));
        }
    }
    let operators: Vec<&str> = trees().iter().map(|tree| tree.operator.as_str()).collect();
    let names = trees()
        .iter()
        .flat_map(|t| t.aliases.keys().chain([&t.operator]));
    Err(Error::bad_input(format!(
        "unknown operator {}: there are trees for {}. {}",
        text::quote(operator),
        operators.join(", "),
        text::suggest(operator, names)
    )))
}

pub fn trees() -> &'static [Tree] {
    static TREES: LazyLock<Vec<Tree>> = LazyLock::new(|| {
        let files = embedded::files(&embedded::KNOWLEDGE, "routing").into_iter();
        files
            .map(|(path, yaml)| {
                Tree::parse(&text::decode(yaml))
                    .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
            })
            .collect()
    });
    &TREES
}

#[cfg(test)]
mod tests;
