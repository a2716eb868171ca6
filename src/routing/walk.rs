//! The walk from facts to a question or a decision. It keeps nothing between calls.

use serde::Serialize;

use super::condition::{self, Condition};
use super::facts::{Given, Kind};
use super::target::Target;
use super::tree::{Leaf, Scope, Tree};
use crate::error::{Error, Result};
use crate::text;

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Question {
        question: Question,
        path: Vec<String>,
        caveats: Vec<String>,
    },
    Decision(Box<Decision>),
}

#[derive(Serialize)]
pub struct Question {
    pub fact: String,
    pub text: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub values: Vec<String>,
}

#[derive(Serialize)]
pub struct Decision {
    pub scope: Scope,
    pub strategy: String,
    pub how: String,
    pub path: Vec<String>,
    pub skills: Vec<Skill>,
    pub lane: Option<String>,
    /// Whether a library call is the right answer, and which.
    pub library: Option<String>,
    pub task: Option<Packet>,
    /// The other strategies of this scope, which other facts would choose.
    pub alternatives: Vec<String>,
    /// The defaults that stood in for facts not given.
    pub assumed: Given,
    pub caveats: Vec<String>,
}

/// What to hand to whoever writes the kernel.
#[derive(Serialize)]
pub struct Packet {
    pub problem: Option<String>,
    /// Absent unless every size was given.
    pub shape: Option<String>,
    pub baseline: String,
    pub success: Vec<String>,
}

#[derive(Serialize)]
pub struct Skill {
    pub id: String,
    pub why: String,
}

pub fn walk(tree: &Tree, given: &Given, target: &Target) -> Result<Outcome> {
    let mut walk = Walk::start(tree, given, target)?;
    let mut at = tree.nodes.keys().next().map_or("", String::as_str);
    for _ in 0..tree.nodes.len() {
        let Some(branches) = tree.nodes.get(at) else {
            break;
        };
        let mut tested =
            (branches.iter()).map(|own| (own, condition::test(&own.when, &walk.facts)));
        let branch = match tested.find(|(_, holds)| *holds != Ok(false)) {
            Some((branch, Ok(_))) => branch,
            Some((_, Err(missing))) => return walk.ask(missing),
            None => return Err(broken(tree, at)),
        };
        let reason = branch.because.as_ref().map(|because| walk.fill(because));
        walk.path.extend(reason);
        at = &branch.next;
    }
    let leaf = tree.leaves.get(at).ok_or_else(|| broken(tree, at))?;
    Ok(Outcome::Decision(walk.decide(at, leaf, target).into()))
}

struct Walk<'a> {
    tree: &'a Tree,
    facts: Given,
    assumed: Given,
    path: Vec<String>,
    caveats: Vec<String>,
}

impl<'a> Walk<'a> {
    fn start(tree: &'a Tree, given: &Given, target: &Target) -> Result<Self> {
        let (mut facts, mut assumed, mut caveats) = (Given::new(), Given::new(), Vec::new());
        for (name, value) in given {
            match tree.facts.get(name) {
                Some(fact) => drop(facts.insert(name.clone(), fact.read(name, value)?)),
                None => {
                    let known = tree.facts.keys().map(String::as_str).chain(["device"]);
                    let (hint, name) = (text::suggest(name, known), text::quote(name));
                    let why = format!("the {} tree has no such fact", tree.operator);
                    caveats.push(format!("{name} was ignored: {why}. {hint}"));
                }
            }
        }
        for (name, fact) in &tree.facts {
            if let (Some(default), false) = (&fact.default, facts.contains_key(name)) {
                assumed.insert(name.clone(), default.clone());
            }
        }
        facts.extend(assumed.clone());
        facts.extend(target.facts());
        for (name, factors) in &tree.derived {
            let mut factors = factors.iter().map(|factor| facts.get(factor)?.as_u64());
            let product =
                factors.try_fold(1, |product: u64, next| Some(product.saturating_mul(next?)));
            facts.extend(product.map(|product| (name.clone(), product.into())));
        }
        Ok(Self {
            tree,
            facts,
            assumed,
            path: Vec::new(),
            caveats,
        })
    }

    fn holds(&self, condition: &Condition) -> bool {
        condition::test(condition, &self.facts) == Ok(true)
    }

    fn ask(self, name: &str) -> Result<Outcome> {
        let mut factors = self.tree.derived.get(name).into_iter().flatten();
        let missing = factors.find(|factor| !self.facts.contains_key(*factor));
        let name = missing.map_or(name, String::as_str);
        let fact = (self.tree.facts.get(name)).ok_or_else(|| broken(self.tree, name))?;
        Ok(Outcome::Question {
            question: Question {
                fact: name.to_owned(),
                text: fact.question.clone(),
                kind: fact.kind,
                values: fact.values.clone(),
            },
            path: self.path,
            caveats: self.caveats,
        })
    }

    fn decide(mut self, strategy: &str, leaf: &Leaf, target: &Target) -> Decision {
        (self.facts).insert("scope".to_owned(), text::word(leaf.scope).into());
        self.facts.insert("strategy".to_owned(), strategy.into());

        let lane = leaf.lanes.iter().find(|rule| self.holds(&rule.when));
        let lane = lane.map(|rule| rule.name.clone());
        self.facts.insert("lane".to_owned(), lane.clone().into());

        let mut skills: Vec<Skill> = Vec::new();
        for rule in &self.tree.skills {
            if !self.holds(&rule.when) || skills.iter().any(|s| s.id == rule.id) {
                continue;
            }
            match &rule.needs {
                Some(feature) if target.features.get(feature.as_str()) != Some(&true) => {
                    let why = format!("the {} lacks {feature}", target.name);
                    (self.caveats).push(format!("{} is ruled out: {why}.", rule.id));
                }
                _ => skills.push(Skill {
                    id: rule.id.clone(),
                    why: self.fill(&rule.why),
                }),
            }
        }
        for rule in &self.tree.caveats {
            if self.holds(&rule.when) {
                self.caveats.push(self.fill(&rule.text));
            }
        }
        let library = self.tree.library.iter().find(|rule| self.holds(&rule.when));
        let packet = self.tree.packets.iter().find(|rule| self.holds(&rule.when));
        let task = packet.map(|rule| Packet {
            problem: rule.problem.clone(),
            shape: (rule.shape.as_ref().map(|shape| self.fill(shape)))
                .filter(|shape| !shape.contains('{')),
            baseline: self.fill(&rule.baseline),
            success: rule.success.iter().map(|line| self.fill(line)).collect(),
        });
        let others = (self.tree.leaves.iter())
            .filter(|(name, other)| other.scope == leaf.scope && *name != strategy);
        Decision {
            scope: leaf.scope,
            strategy: strategy.to_owned(),
            how: self.fill(&leaf.how),
            skills,
            lane,
            library: library.map(|rule| self.fill(&rule.text)),
            task,
            alternatives: others.map(|(name, _)| name.clone()).collect(),
            path: self.path,
            assumed: self.assumed,
            caveats: self.caveats,
        }
    }

    /// Replaces each `{fact}` with its value.
    fn fill(&self, template: &str) -> String {
        (self.facts.iter()).fold(template.to_owned(), |text, (name, value)| {
            text.replace(&format!("{{{name}}}"), &text::plain(value))
        })
    }
}

fn broken(Tree { operator, .. }: &Tree, name: &str) -> Error {
    Error::internal(format!("the {operator} tree has no way on from `{name}`"))
}
