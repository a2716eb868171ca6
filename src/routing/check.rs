//! Proves a tree sound: no gap, overlap or cycle, and no name that leads nowhere.
//!
//! A node's branches change only at the values that they mention, so trying those, their neighbours
//! and every combination of them covers all facts.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::Value;

use super::condition::{self, Condition, Test};
use super::facts::{Given, Kind};
use super::tree::{Branch, Tree};
use crate::text;

/// What a tree may refer to.
pub struct Names<'a> {
    pub pages: HashSet<&'a str>,
    pub lanes: HashSet<&'a str>,
    pub problems: HashSet<&'a str>,
    /// The facts of every known device.
    pub devices: Vec<Given>,
}

/// What is wrong, one line each.
pub fn check(tree: &Tree, names: &Names) -> Vec<String> {
    let mut faults = unknown_facts(tree, names);
    if faults.is_empty() {
        for (name, branches) in &tree.nodes {
            let found = coverage(tree, branches, names).into_iter();
            faults.extend(found.map(|fault| format!("node {name} {fault}")));
        }
    }
    let mut reached = HashSet::new();
    match tree.nodes.keys().next() {
        Some(first) => faults.extend(descend(tree, &[first], &mut reached)),
        None => faults.push("there are no nodes".to_owned()),
    }
    let places = tree.nodes.keys().chain(tree.leaves.keys());
    let unreached = places.filter(|name| !reached.contains(name.as_str()));
    faults.extend(unreached.map(|name| format!("no branch leads to {name}")));
    faults.extend(dangling(tree, names));
    faults
}

/// The values at which a test of `fact` in any of `conditions` can change; `Null` is its absence.
pub fn telling_values(
    tree: &Tree,
    fact: &str,
    conditions: &[&Condition],
    devices: &[Given],
) -> Vec<Value> {
    let (mut marks, mut values) = (vec![0.0, 1.0], IndexSet::new());
    for test in conditions.iter().filter_map(|when| when.get(fact)) {
        match test {
            Test::Is(value) => marks.extend(value.as_f64()),
            Test::OneOf(list) => marks.extend(list.iter().filter_map(Value::as_f64)),
            Test::Range(range) => {
                values.extend(range.given.map(|_| Value::Null));
                for bound in range.bounds() {
                    let named = devices.iter().filter_map(|own| own.get(bound.as_str()?));
                    marks.extend(named.chain([bound]).filter_map(Value::as_f64));
                }
                if let Some(of) = range.multiple_of.map(|of| of as f64) {
                    let next_multiple = |mark: f64| ((mark / of).floor() + 1.0) * of;
                    marks.extend(marks.clone().into_iter().map(next_multiple));
                }
            }
        }
    }
    let numbers = marks.iter().flat_map(|mark| [*mark, mark + 0.001]);
    let counts = (marks.iter()).flat_map(|mark| [*mark as u64, *mark as u64 + 1]);
    match tree.facts.get(fact).map(|fact| (fact.kind, &fact.values)) {
        Some((Kind::Boolean, _)) => values.extend([true, false].map(Value::from)),
        Some((Kind::Choice, choices)) => values.extend(choices.iter().cloned().map(Value::from)),
        Some((Kind::Number, _)) => values.extend(numbers.map(Value::from)),
        _ => values.extend(counts.filter(|count| *count > 0).map(Value::from)),
    }
    values.into_iter().collect()
}

fn coverage(tree: &Tree, branches: &[Branch], names: &Names) -> Vec<String> {
    let conditions: Vec<&Condition> = branches.iter().map(|branch| &branch.when).collect();
    let tested: IndexSet<&String> = conditions.iter().flat_map(|when| when.keys()).collect();
    let mut cases = names.devices.clone();
    for &fact in tested.iter().filter(|fact| !is_of_device(fact, names)) {
        let values = telling_values(tree, fact, &conditions, &names.devices);
        for case in std::mem::take(&mut cases) {
            for value in &values {
                let given = (!value.is_null()).then(|| (fact.clone(), value.clone()));
                cases.push(case.clone().into_iter().chain(given).collect());
            }
        }
    }

    let otherwise = conditions.last().is_some_and(|last| last.is_empty());
    let tests = &conditions[..conditions.len() - usize::from(otherwise)];
    let (mut gap, mut overlap, mut taken) = (None, None, HashSet::new());
    for case in &cases {
        let results = tests.iter().map(|when| condition::test(when, case));
        let Ok(results) = results.collect::<Result<Vec<bool>, _>>() else {
            continue; // The walk asks for the fact.
        };
        let shown = || {
            let value = |fact: &str| case.get(fact).map_or("absent".to_owned(), text::plain);
            Vec::from_iter(tested.iter().map(|fact| format!("{fact}={}", value(fact)))).join(", ")
        };
        let holding: Vec<usize> = (1..=tests.len()).filter(|at| results[at - 1]).collect();
        match holding[..] {
            [] if !otherwise && gap.is_none() => {
                gap = Some(format!("has a gap: no branch holds for {}", shown()));
            }
            [a, b, ..] if overlap.is_none() => {
                let why = format!("branches {a} and {b} both hold for {}", shown());
                overlap = Some(format!("has an overlap: {why}"));
            }
            _ => {}
        }
        taken.extend(holding);
    }
    let dead = (1..=tests.len()).filter(|number| !taken.contains(number));
    let dead = dead.map(|number| format!("has a branch that never holds: number {number}"));
    gap.into_iter().chain(overlap).chain(dead).collect()
}

fn descend<'t>(tree: &'t Tree, path: &[&'t str], reached: &mut HashSet<&'t str>) -> Vec<String> {
    let (at, mut faults) = (path[path.len() - 1], Vec::new());
    reached.insert(at);
    for Branch { next, .. } in tree.nodes.get(at).into_iter().flatten() {
        let next = next.as_str();
        if path.contains(&next) {
            faults.push(format!("node {at} makes a cycle, back to {next}"));
        } else if tree.nodes.contains_key(next) == tree.leaves.contains_key(next) {
            faults.push(format!(
                "node {at} leads to {next}, which must be either a node or a leaf"
            ));
        } else if !reached.contains(next) {
            faults.extend(descend(tree, &[path, &[next]].concat(), reached));
        }
    }
    faults
}

fn is_of_device(fact: &str, names: &Names) -> bool {
    names.devices.iter().any(|device| device.contains_key(fact))
}

fn unknown_facts(tree: &Tree, names: &Names) -> Vec<String> {
    let is_valid = |name: &str, value: &Value| match (name, tree.facts.get(name)) {
        ("strategy", _) => (value.as_str()).is_some_and(|leaf| tree.leaves.contains_key(leaf)),
        ("lane", _) => (value.as_str()).is_some_and(|lane| names.lanes.contains(lane)),
        (_, fact) => fact.is_none_or(|fact| fact.read(name, value).is_ok_and(|own| own == *value)),
    };
    let is_known = |name: &str| {
        tree.facts.contains_key(name)
            || tree.derived.contains_key(name)
            || is_of_device(name, names)
    };
    let mut faults = Vec::new();
    for (place, condition) in tree.conditions() {
        for (name, test) in condition {
            let of_decision = !place.starts_with("node ")
                && ["scope", "strategy", "lane"].contains(&name.as_str());
            if !is_known(name) && !of_decision {
                faults.push(format!("{place} tests the unknown fact {name}"));
            }
            let is_bound =
                |bound: &Value| bound.is_number() || bound.as_str().is_some_and(is_known);
            let wrong = match test {
                Test::Is(value) => (value.is_object() || !is_valid(name, value)).then_some(value),
                Test::OneOf(values) => values.iter().find(|value| !is_valid(name, value)),
                Test::Range(range) => range.bounds().find(|bound| !is_bound(bound)),
            };
            let fault = |value| format!("{place} tests {name} against {value}, which it cannot be");
            faults.extend(wrong.map(fault));
        }
    }
    let defaults =
        (tree.facts.iter()).filter_map(|(name, own)| Some((name, own.default.as_ref()?)));
    for (name, value) in tree.aliases.values().flatten().chain(defaults) {
        if !tree.facts.contains_key(name) || !is_valid(name, value) {
            faults.push(format!(
                "an alias or default sets {name} to {value}, which it cannot be"
            ));
        }
    }
    let unknown = (tree.derived.values().flatten()).filter(|name| !tree.facts.contains_key(*name));
    faults.extend(unknown.map(|name| format!("derived uses the unknown fact {name}")));
    faults
}

fn dangling(tree: &Tree, names: &Names) -> Vec<String> {
    let mut faults = Vec::new();
    let mut expect = |what: &str, name: &str, known: &HashSet<&str>| {
        if !known.contains(name) {
            let hint = text::suggest(name, known);
            faults.push(format!("there is no {what} {name}. {hint}"));
        }
    };
    let skills = tree.skills.iter().map(|rule| &rule.id);
    for page in tree.pages.iter().chain(skills) {
        expect("page", page, &names.pages);
    }
    for rule in tree.leaves.values().flat_map(|leaf| &leaf.lanes) {
        expect("lane", &rule.name, &names.lanes);
    }
    for problem in tree.packets.iter().flat_map(|rule| &rule.problem) {
        expect("problem", problem, &names.problems);
    }
    for feature in tree.skills.iter().flat_map(|rule| &rule.needs) {
        if !is_of_device(&format!("has_{feature}"), names) {
            faults.push(format!("no device has the feature {feature}"));
        }
    }
    for (name, leaf) in &tree.leaves {
        if !leaf.lanes.last().is_some_and(|rule| rule.when.is_empty()) {
            let why = "its last lane must have no `when`";
            faults.push(format!("leaf {name} has a gap: {why}"));
        }
    }
    if !tree.packets.last().is_some_and(|rule| rule.when.is_empty()) {
        faults.push("packets has a gap: the last must have no `when`".to_owned());
    }
    faults
}
