//! The parts of pages that come from data, each between two lines `<!-- generated: KIND NAME -->`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::contents::{Data, Document};
use super::findings::{Findings, Place, STALE};
use crate::knowledge::Page;
use crate::knowledge::measurements::{Record, with_unit};
use crate::markdown::{bullets, header, row};
use crate::routing::{Tree, describe};
use crate::text::{self, pattern};

static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s)<!-- generated: ([^>]*?) -->\n(.*?)(?:<!-- generated: ([^>]*?) -->|\z)")
});
static FACT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{(\w+)\}"));

/// The page's text with every block as it should be.
pub fn refresh(page: &Page, text: &str, data: &Data, found: &mut Findings) -> String {
    let current = BLOCK.replace_all(text, |block: &Captures| {
        let (place, name) = (
            Place::line(page, text, block.get_match().start()),
            &block[1],
        );
        let mut fault = |check, why| found.add(place, check, [format!("the block `{name}` {why}")]);
        let is_closed = block.get(3).is_some_and(|end| end.as_str() == name);
        match generate(name, data) {
            _ if !is_closed => fault("generated", "is not closed by the same line"),
            None => fault("generated", "names no tree or probe"),
            Some(content) => {
                // Without a blank line, Markdown would take the closing comment for a table's row.
                let content = format!("{}\n\n", content.trim_end());
                if content != block[2] {
                    fault(
                        STALE,
                        "disagrees with its data; `warpsmith validate --fix DIR` rewrites it",
                    );
                }
                return format!("<!-- generated: {name} -->\n{content}<!-- generated: {name} -->");
            }
        }
        block[0].to_owned()
    });
    current.into_owned()
}

/// What a tree's pages fail to show of it.
pub fn lacking(tree: &Tree, documents: &[Document]) -> Vec<String> {
    let pages = (documents.iter()).filter(|document| tree.pages.contains(&document.page.id));
    let text: String = pages.map(|document| document.text.as_str()).collect();
    let block = |kind: &str| format!("<!-- generated: {kind} {} -->", tree.operator);
    let mut wanted = Vec::from(["tree", "packets"].map(|kind| ("has the block", block(kind))));
    if !text.contains(&block("strategies")) {
        wanted.extend(tree.leaves.keys().map(|id| ("names", format!("`{id}`"))));
    }
    if !text.contains(&block("skills")) {
        wanted.extend(tree.skills.iter().map(|r| ("names", format!("[{}]", r.id))));
    }
    wanted.retain(|(_, part)| !text.contains(part));
    let fault = |(verb, part)| format!("none of its pages {verb} {part}");
    wanted.into_iter().map(fault).collect()
}

fn generate(name: &str, data: &Data) -> Option<String> {
    let mut words = name.split(' ');
    let (kind, subject) = (words.next()?, words.next()?);
    let mut trees = data.trees.iter().map(|(_, tree)| tree);
    let tree = trees.find(|tree| tree.operator == subject);
    match kind {
        "probe" => probe(subject, words, &data.records),
        "tree" => tree.map(branches),
        "strategies" => tree.map(strategies),
        "skills" => tree.map(skills),
        "packets" => tree.map(packets),
        _ => None,
    }
}

/// A table of the figures whose keys match any of `globs`, or of all, on each card that has them.
fn probe<'a>(
    name: &str,
    globs: impl Iterator<Item = &'a str>,
    records: &[Record],
) -> Option<String> {
    let records = Vec::from_iter(records.iter().filter(|own| own.probes.contains_key(name)));
    let recorded = &records.first()?.probes[name];
    let globs = Option::<Vec<_>>::from_iter(globs.map(|glob| glob::Pattern::new(glob).ok()))?;
    let (mut columns, mut set_ups) = (vec!["Figure"], Vec::new());
    for record in &records {
        columns.push(record.device.trim_start_matches("NVIDIA "));
        let (toolkit, driver) = record.software(&record.probes[name]);
        set_ups.push(format!("{toolkit} and a driver {driver}"));
    }
    let mut out = header(&columns);
    for (key, figure) in &recorded.figures {
        if globs.is_empty() || globs.iter().any(|glob| glob.matches(key)) {
            let mut cells = vec![figure.label.clone()];
            let values = records.iter().map(|record| record.value(name, key));
            cells.extend(values.map(|value| value.map_or(String::new(), |v| with_unit(key, v))));
            out += &row(&cells);
        }
    }
    set_ups.dedup();
    let (command, set_ups) = (&recorded.command, set_ups.join("; "));
    Some(format!("{out}\nRecorded by `{command}`, with {set_ups}."))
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
    bullets(tree.leaves.iter().map(|(name, leaf)| {
        let lanes = leaf.lanes.iter().map(|rule| format!("`{}`", rule.name));
        let lanes = Vec::from_iter(lanes).join(", ");
        let (scope, how) = (text::word(leaf.scope), placeholders(&leaf.how));
        format!("**`{name}`** ({scope}). {how} Lanes: {lanes}.")
    }))
}

fn skills(tree: &Tree) -> String {
    let mut out = header(&["Page", "When", "Why"]);
    for rule in &tree.skills {
        let when = describe(&rule.when, "always");
        out += &row(&[format!("`{}`", rule.id), when, placeholders(&rule.why)]);
    }
    out
}

fn packets(tree: &Tree) -> String {
    let rest = match tree.packets.len() {
        1 => "always",
        _ => "otherwise",
    };
    let packets = tree.packets.iter().map(|rule| {
        let mut lines = Vec::from_iter(rule.problem.iter().map(|it| format!("Problem: `{it}`")));
        lines.extend(rule.shape.iter().map(|it| format!("Shape: `{it}`")));
        lines.push(format!("Baseline: {}", rule.baseline));
        lines.extend(rule.success.iter().map(|it| format!("Success: {it}")));
        let (when, lines) = (describe(&rule.when, rest), placeholders(&bullets(lines)));
        format!("**Applies:** {when}\n\n{lines}\n")
    });
    packets.collect()
}

/// `{fact}` as `FACT`.
fn placeholders(template: &str) -> String {
    let upper = |fact: &Captures| fact[1].to_uppercase();
    FACT.replace_all(template, upper).into_owned()
}
