//! No modules of `src/` import each other, at any level: neither those at the top, nor the siblings
//! in a folder. What a folder's `mod.rs` defines counts as one more sibling.

mod imports;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use self::imports::Crate;

/// For each module, the siblings that it uses, each with an example.
type Graph = BTreeMap<String, BTreeMap<String, String>>;

#[test]
fn no_modules_import_each_other() {
    let sources = Crate::read(&|file| std::fs::read_to_string(format!("src/{file}")).ok());
    assert!(
        sources.uses().len() > 500,
        "the sources were not understood"
    );
    let circles = circles(&sources);
    assert!(circles.is_empty(), "\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let found = |edits: &[(&str, &str)]| {
        let mut files = BTreeMap::from([
            ("lib.rs", "mod a; mod b; mod c; pub use b::run;"),
            (
                "a/mod.rs",
                "mod x; mod y; pub use self::{x::X, y::Y}; struct Own;",
            ),
            ("a/x.rs", "pub struct X;"),
            ("a/y.rs", "use super::{Own, X}; pub struct Y; fn f(x: X) {}"),
            ("b.rs", "use crate::a; pub fn run(_: a::Y) {}"),
            ("c.rs", "pub fn c() { crate::b::run() } // crate::a::X"),
        ]);
        files.extend(edits.iter().copied());
        let sources = Crate::read(&|file| files.get(file).map(|text| (*text).to_owned()));
        let circles = circles(&sources);
        Vec::from_iter(circles.iter().map(|c| c.lines().next().unwrap().to_owned())).join("; ")
    };
    assert_eq!(found(&[]), "");
    let siblings = "a/x -> a/y -> a/x";
    for (x, circle) in [
        ("use super::y::Y;", siblings),
        ("use super::Y as Other;", siblings),
        ("use crate::a::{self}; fn f(_: a::Y) {}", siblings),
        ("use super::*; fn f(_: Y) {}", siblings),
        ("mod tests { use super::super::Y; }", siblings),
        ("use super::*; fn f(y: u8) { y.Y }", ""),
        ("fn f() { println!(\"{}\", crate::run()) }", "a -> b -> a"),
        ("use crate::c::c;", "a -> c -> b -> a"),
    ] {
        assert_eq!(found(&[("a/x.rs", &format!("pub struct X; {x}"))]), circle);
    }
    let parent = "mod x; mod y; pub use self::{x::X, y::Y}; struct Own(Y);";
    assert_eq!(
        found(&[("a/mod.rs", parent)]),
        "a/mod.rs -> a/y -> a/mod.rs"
    );
}

/// The shortest circle through each import that lies on one.
fn circles(sources: &Crate) -> Vec<String> {
    let mut graph = Graph::new();
    for ((user, used), path) in sources.uses() {
        let shared = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
        let [from, to] = [&user, &used].map(|file| match file.get(..=shared) {
            Some(sibling) => sibling.join("/"),
            None => format!("{}/mod.rs", file.join("/")),
        });
        let example = format!("{} uses {path}", user.join("/"));
        graph.entry(from).or_default().entry(to).or_insert(example);
    }
    let mut found = BTreeSet::new();
    for (from, used) in &graph {
        for mut circle in used.keys().filter_map(|to| way(&graph, to, from)) {
            let first = (0..circle.len()).min_by_key(|&at| circle[at]).unwrap();
            circle.rotate_left(first);
            circle.push(circle[0]);
            let steps = circle.windows(2).map(|pair| &graph[pair[0]][pair[1]]);
            let steps: String = steps.map(|step| format!("\n    {step}")).collect();
            found.insert(circle.join(" -> ") + &steps);
        }
    }
    found.into_iter().collect()
}

fn way<'a>(graph: &'a Graph, from: &'a str, to: &str) -> Option<Vec<&'a str>> {
    let (mut pending, mut seen) = (VecDeque::from([vec![from]]), BTreeSet::from([from]));
    while let Some(way) = pending.pop_front() {
        let end = way[way.len() - 1];
        if end == to {
            return Some(way);
        }
        let onward = graph.get(end).into_iter().flat_map(BTreeMap::keys);
        let new = onward.filter(|next| seen.insert(next));
        pending.extend(new.map(|next| [&way[..], &[next.as_str()]].concat()));
    }
    None
}
