//! The parts of pages that come from data, each between two lines `<!-- generated: KIND NAME -->`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Document, Report, STALE, World};
use crate::knowledge::measurements::{Record, with_unit};
use crate::markdown::{header, row};
use crate::routing::{Tree, describe};
use crate::text;

static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)<!-- generated: ([^>]*?) -->\n(.*?)(?:<!-- generated: ([^>]*?) -->|\z)")
        .expect("a fixed pattern")
});

/// The page's text with every block as it should be.
pub fn refresh(document: &Document, world: &World, report: &mut Report) -> String {
    let current = BLOCK.replace_all(&document.text, |found: &Captures| {
        let (before, name) = (&document.text[..found.get_match().start()], &found[1]);
        let is_closed = found.get(3).is_some_and(|end| end.as_str() == name);
        let Some(content) = generate(name, world).filter(|_| is_closed) else {
            let why = if is_closed { "names no tree or probe" } else { "is not closed by the same line" };
            report.fault_after(document, before, "generated", format!("the block `{name}` {why}"));
            return found[0].to_owned();
        };
        // A table runs on to the next blank line.
        let content = format!("{}\n\n", content.trim_end());
        if content != found[2] {
            let message = format!("the block `{name}` disagrees with its data; `warpsmith validate --fix DIR` rewrites it");
            report.fault_after(document, before, STALE, message);
        }
        format!("<!-- generated: {name} -->\n{content}<!-- generated: {name} -->")
    });
    current.into_owned()
}

/// What a tree's pages fail to show of it.
pub fn lacking(tree: &Tree, documents: &[Document]) -> Vec<String> {
    let pages = documents
        .iter()
        .filter(|document| tree.pages.contains(&document.page.id));
    let text: String = pages.map(|document| document.text.as_str()).collect();
    let blocks =
        ["tree", "packets"].map(|kind| format!("<!-- generated: {kind} {} -->", tree.operator));
    let mut faults: Vec<String> = (blocks.iter().filter(|block| !text.contains(*block)))
        .map(|block| format!("none of its pages has the block {block}"))
        .collect();
    let leaves = tree.leaves.keys().map(|leaf| format!("`{leaf}`"));
    let skills = tree.skills.iter().map(|rule| format!("[{}]", rule.id));
    let is_generated =
        |kind: &str| text.contains(&format!("<!-- generated: {kind} {} -->", tree.operator));
    let named = (leaves.filter(|_| !is_generated("strategies")))
        .chain(skills.filter(|_| !is_generated("skills")));
    faults.extend(
        named
            .filter(|name| !text.contains(name))
            .map(|name| format!("none of its pages names {name}")),
    );
    faults
}

fn generate(name: &str, world: &World) -> Option<String> {
    let mut words = name.split(' ');
    let (kind, subject) = (words.next()?, words.next()?);
    let tree = || world.trees.iter().find(|tree| tree.operator == subject);
    match kind {
        "probe" => probe(subject, &words.collect::<Vec<_>>(), &world.records),
        "tree" => tree().map(branches),
        "strategies" => tree().map(strategies),
        "skills" => tree().map(skills),
        "packets" => tree().map(packets),
        _ => None,
    }
}

/// A table of the figures whose keys match any of `globs`, or of all.
fn probe(name: &str, globs: &[&str], records: &[Record]) -> Option<String> {
    let recorded = records.first()?.probes.get(name)?;
    let globs: Vec<glob::Pattern> = globs
        .iter()
        .map(|glob| glob::Pattern::new(glob).ok())
        .collect::<Option<_>>()?;
    let devices = records
        .iter()
        .map(|record| record.device.trim_start_matches("NVIDIA "));
    let mut out = header(&["Figure"].into_iter().chain(devices).collect::<Vec<_>>());
    for (key, figure) in &recorded.figures {
        if globs.is_empty() || globs.iter().any(|glob| glob.matches(key)) {
            let values = records
                .iter()
                .map(|record| record.value(name, key).map(|value| with_unit(key, value)));
            out += &row(&[figure.label.clone()]
                .into_iter()
                .chain(values.map(Option::unwrap_or_default))
                .collect::<Vec<_>>());
        }
    }
    let mut set_ups: Vec<String> = records
        .iter()
        .map(|record| format!("{} and a driver {}", record.toolkit, record.driver))
        .collect();
    set_ups.dedup();
    Some(format!(
        "{out}\nRecorded by `{}`, with {}.",
        recorded.command,
        set_ups.join("; ")
    ))
}

fn branches(tree: &Tree) -> String {
    let mut out = header(&["Fact", "Question", "Default"]);
    for (name, fact) in &tree.facts {
        let values = match fact.values.as_slice() {
            [] => String::new(),
            values => format!(" One of {}.", values.join(", ")),
        };
        let default = fact.default.as_ref().map(text::plain).unwrap_or_default();
        out += &row(&[
            format!("`{name}`"),
            format!("{}{values}", fact.question),
            default,
        ]);
    }
    out += "\n```text\n";
    for (name, factors) in &tree.derived {
        out += &format!("{name} = {}\n", factors.join(" * "));
    }
    for (name, branches) in &tree.nodes {
        out += &format!("{name}:\n");
        for branch in branches {
            let next = match tree.leaves.contains_key(&branch.next) {
                true => format!("[{}]", branch.next),
                false => branch.next.clone(),
            };
            out += &format!("  {} -> {next}\n", describe(&branch.when, "otherwise"));
        }
    }
    out + "```\n\nThe walk starts at the top, and ends at a strategy, in brackets."
}

fn strategies(tree: &Tree) -> String {
    let leaves = tree.leaves.iter().map(|(name, leaf)| {
        let lanes: Vec<String> = leaf
            .lanes
            .iter()
            .map(|rule| format!("`{}`", rule.name))
            .collect();
        format!(
            "- **`{name}`** ({}). {} Lanes: {}.\n",
            text::word(leaf.scope),
            placeholders(&leaf.how),
            lanes.join(", ")
        )
    });
    leaves.collect()
}

fn skills(tree: &Tree) -> String {
    let rows = (tree.skills.iter()).map(|rule| {
        row(&[
            format!("`{}`", rule.id),
            describe(&rule.when, "always"),
            placeholders(&rule.why),
        ])
    });
    header(&["Page", "When", "Why"]) + &rows.collect::<String>()
}

fn packets(tree: &Tree) -> String {
    let mut out = String::new();
    for rule in &tree.packets {
        let rest = if tree.packets.len() == 1 {
            "always"
        } else {
            "otherwise"
        };
        out += &format!("**Applies:** {}\n\n", describe(&rule.when, rest));
        out.extend(
            rule.problem
                .iter()
                .map(|problem| format!("- Problem: `{problem}`\n")),
        );
        out.extend(
            rule.shape
                .iter()
                .map(|shape| format!("- Shape: `{}`\n", placeholders(shape))),
        );
        out += &format!("- Baseline: {}\n", placeholders(&rule.baseline));
        out.extend(
            rule.success
                .iter()
                .map(|line| format!("- Success: {}\n", placeholders(line))),
        );
        out.push('\n');
    }
    out
}

/// `{fact}` as `FACT`.
fn placeholders(template: &str) -> String {
    static FACT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("a fixed pattern"));
    FACT.replace_all(template, |found: &Captures| found[1].to_uppercase())
        .into_owned()
}
