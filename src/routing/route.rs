//! Finds an operator's tree among the bundled ones, and walks it with the facts that a caller gave.

use std::sync::LazyLock;

use serde::Serialize;

use super::facts::Given;
use super::target::Target;
use super::tree::Tree;
use super::walk::{Outcome, walk};
use crate::error::{Error, Result};
use crate::hardware::{Device, Gpu};
use crate::{embedded, text, typed};

#[derive(Serialize)]
pub struct Route {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub operator: &'static str,
    pub device: Option<String>,
    wave_size: u64,
    pub pages: &'static [String],
}

impl Route {
    /// What is `given` overrides what is `implied`, and may name a `device`. A problem's axis
    /// stands for its fact.
    pub fn of(
        tree: &'static Tree,
        implied: Given,
        given: Given,
        card: Option<&Gpu>,
    ) -> Result<Self> {
        let axes = tree.axes();
        let mut known = Vec::from_iter(tree.facts.keys().map(String::as_str).chain(["device"]));
        known.extend(axes.keys());
        let mut facts = Given::new();
        for (name, value) in (given.into_iter()).filter(|(_, own)| !own.is_null() && own != "") {
            let own = typed::name_among(&name, &known).unwrap_or(&name);
            let name = axes.get(own).map_or(own, |fact| fact).to_owned();
            if facts.insert(name.clone(), value).is_some() {
                return Err(Error::bad_input(format!("fact `{name}` is given twice")));
            }
        }
        let mut facts: Given = implied.into_iter().chain(facts).collect();
        let named = facts.shift_remove("device").as_ref().map(text::plain);
        let device = Device::choose(named.as_deref(), card)?;
        let target = Target::of(device);
        Ok(Self {
            outcome: walk(tree, &facts, &target)?,
            operator: &tree.operator,
            device: device.map(|device| device.name.to_owned()),
            wave_size: target.wave_size,
            pages: &tree.pages,
        })
    }
}

/// The tree for an operator, and the facts that its name implies: `argmax` sets `op`.
pub fn find(operator: &str) -> Result<(&'static Tree, Given)> {
    let wanted = text::squash(operator.trim_start_matches("torch."));
    let names = |tree: &'static Tree| tree.aliases.keys().chain([&tree.operator]);
    for tree in trees() {
        if let Some(name) = names(tree).find(|name| text::squash(name) == wanted) {
            return Ok((tree, tree.aliases.get(name).cloned().unwrap_or_default()));
        }
    }
    Err(Error::bad_input(format!(
        "unknown operator {}: there are trees for {}. {}",
        text::quote(operator),
        Vec::from_iter(trees().iter().map(|tree| &*tree.operator)).join(", "),
        text::suggest(operator, trees().iter().flat_map(names))
    )))
}

pub fn trees() -> &'static [Tree] {
    static TREES: LazyLock<Vec<Tree>> = LazyLock::new(|| {
        let files = embedded::files(&embedded::KNOWLEDGE, "routing").into_iter();
        let parsed = files.map(|(_, yaml)| Tree::parse(&text::decode(yaml)));
        (parsed.map(|tree| tree.expect("validation reads them"))).collect()
    });
    &TREES
}
