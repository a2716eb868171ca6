//! The format of a tree file. `docs/extending.md` describes it for authors.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::condition::Condition;
use super::facts::{Fact, Given};
use crate::text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tree {
    pub operator: String,
    /// Other names for the operator, each with the facts that it implies.
    pub aliases: IndexMap<String, Given>,
    pub pages: Vec<String>,
    pub facts: IndexMap<String, Fact>,
    /// Each is the product of some facts.
    #[serde(default)]
    pub derived: IndexMap<String, Vec<String>>,
    /// The walk starts at the first. Of a node's branches, exactly one holds for any facts.
    pub nodes: IndexMap<String, Vec<Branch>>,
    pub leaves: IndexMap<String, Leaf>,
    /// In the order in which to apply them. Of the rules for one id, the first that holds counts.
    pub skills: Vec<SkillRule>,
    #[serde(default)]
    pub caveats: Vec<TextRule>,
    /// Whether a library call is the right answer. The first that holds counts.
    #[serde(default)]
    pub library: Vec<TextRule>,
    /// The first that holds counts.
    pub packets: Vec<PacketRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    #[serde(default)]
    pub when: Condition,
    pub because: Option<String>,
    /// A node or a leaf.
    pub next: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Leaf {
    pub scope: Scope,
    pub how: String,
    /// The first that holds is the one to start from.
    #[serde(default)]
    pub lanes: Vec<LaneRule>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Thread,
    Warp,
    Block,
    Cluster,
    Grid,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaneRule {
    pub name: String,
    #[serde(default)]
    pub when: Condition,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillRule {
    pub id: String,
    #[serde(default)]
    pub when: Condition,
    /// A feature in `manifests/hardware.json` without which the skill is ruled out.
    pub needs: Option<String>,
    pub why: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextRule {
    #[serde(default)]
    pub when: Condition,
    pub text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PacketRule {
    #[serde(default)]
    pub when: Condition,
    pub problem: Option<String>,
    pub shape: Option<String>,
    pub baseline: String,
    pub success: Vec<String>,
}

impl Tree {
    pub fn parse(yaml: &str) -> Result<Self, String> {
        serde_saphyr::from_str(yaml).map_err(|error| text::first_line(&error.to_string()))
    }

    /// The axes of the packets' problems, each with the fact that a `shape` sets it to.
    pub fn axes(&self) -> IndexMap<&str, &str> {
        let shapes = self.packets.iter().flat_map(|rule| &rule.shape);
        let pairs = shapes.flat_map(|shape| shape.split(','));
        (pairs.filter_map(|pair| pair.trim().strip_suffix('}')?.split_once("={")))
            .filter(|(axis, fact)| {
                !self.facts.contains_key(*axis) && self.facts.contains_key(*fact)
            })
            .collect()
    }

    /// Every condition, with the place that holds it.
    pub fn conditions(&self) -> Vec<(String, &Condition)> {
        let mut all = Vec::new();
        for (name, branches) in &self.nodes {
            all.extend(branches.iter().map(|b| (format!("node {name}"), &b.when)));
        }
        for (name, leaf) in &self.leaves {
            all.extend(leaf.lanes.iter().map(|l| (format!("leaf {name}"), &l.when)));
        }
        all.extend(self.skills.iter().map(|rule| (rule.id.clone(), &rule.when)));
        all.extend(self.caveats.iter().map(|r| ("caveats".into(), &r.when)));
        all.extend(self.library.iter().map(|r| ("library".into(), &r.when)));
        all.extend(self.packets.iter().map(|r| ("packets".into(), &r.when)));
        all
    }
}
