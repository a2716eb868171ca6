//! Seeded property tests of the readers of other people's files.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::diffs::hunks;
use super::ledger::Ledger;
use super::{Page, yaml};
use crate::{embedded, files, text, upstream};

const CASES: usize = 400;

/// Text made of what a reader is likeliest to take for syntax.
fn awkward(random: &mut Rng) -> String {
    const PIECES: [&str; 30] = [
        "---", "\n", "\r", "\t", " ", ": ", "- ", "#", "&a", "*a", "[", "}", "\"", "'", "\\", "|",
        "null", "true", "007", "1649e236", "1.50", "é", "共", "\u{85}", "\u{feff}", "\0", "@@",
        "++ x", "-- x", "word",
    ];
    (0..random.usize(..6))
        .map(|_| *random.choice(&PIECES).unwrap())
        .collect()
}

fn value(random: &mut Rng, depth: usize) -> Value {
    match random.usize(..if depth == 0 { 4 } else { 6 }) {
        0 => json!(random.i32(..)),
        1 => json!(random.bool().then(|| random.bool())),
        2 | 3 => json!(awkward(random)),
        4 => (0..random.usize(..3))
            .map(|_| value(random, depth - 1))
            .collect(),
        _ => (0..random.usize(..3))
            .map(|_| (awkward(random), value(random, depth - 1)))
            .collect(),
    }
}

fn damaged(random: &mut Rng, sound: &str) -> String {
    let start = text::prefix(sound, random.usize(..=sound.len())).len();
    let end = text::prefix(sound, start + random.usize(..40)).len();
    format!("{}{}{}", &sound[..start], awkward(random), &sound[end..])
}

#[test]
fn front_matter_reads_back_as_written_however_it_was_saved() {
    let mut random = Rng::with_seed(1);
    for _ in 0..CASES {
        let mut front: Map<String, Value> = (0..random.usize(..5))
            .map(|at| (format!("k{at}"), value(&mut random, 2)))
            .collect();
        front.insert("id".to_owned(), "p".into());
        let body = format!(
            "Text{}\n---\nid: no\n",
            awkward(&mut random).replace('\r', "")
        );
        let file = format!("---\n{}---\n{body}", yaml::write(&front));
        let saved = if random.bool() {
            format!("\u{feff}{}", file.replace('\n', "\r\n"))
        } else {
            file.clone()
        };
        let page = Page::parse("", &text::decode(saved.as_bytes())).unwrap();
        assert_eq!((&page.frontmatter, &page.body), (&front, &body), "{file}");

        let broken = damaged(&mut random, &file);
        match Page::parse("", &broken) {
            Ok(page) => assert!(broken.ends_with(&page.body) && !page.id.is_empty()),
            Err(error) => assert!(!error.message.is_empty()),
        }
    }
}

#[test]
fn a_bare_hash_keeps_its_text() {
    let mut random = Rng::with_seed(2);
    for _ in 0..CASES {
        let hash: String = (0..random.usize(1..42))
            .map(|_| char::from(random.choice(*b"00123456789e").unwrap()))
            .collect();
        let read = yaml::parse(&format!("sha: {hash}")).unwrap();
        assert_eq!(yaml::strings(read.get("sha")), [hash]);
    }
}

#[test]
fn yaml_that_would_expand_or_nest_without_end_is_refused() {
    let levels =
        (1..12).map(|at| format!("k{at}: &k{at} [{}]\n", format!("*k{},", at - 1).repeat(9)));
    assert!(yaml::parse(&format!("k0: &k0 [x]\n{}", levels.collect::<String>())).is_err());
    assert!(yaml::parse(&"- ".repeat(100_000)).is_err());
}

#[test]
fn a_manifest_is_read_whole_or_its_fault_is_named() {
    let mut random = Rng::with_seed(3);
    for _ in 0..CASES {
        let rows: Vec<Value> = (0..random.usize(..4))
            .map(|at| json!({"number": at, "reason": awkward(&mut random)}))
            .collect();
        let written = yaml::write(json!({"repo": "a/b", "prs": rows}).as_object().unwrap());
        assert_eq!(Ledger::parse(&written).unwrap().rows, rows);
        let broken = Ledger::parse(&damaged(&mut random, &written)).err();
        assert!(broken.is_none_or(|error| !error.message.is_empty()));

        let (id, path) = (awkward(&mut random), awkward(&mut random));
        let index = json!({"frameworks": [{"id": id, "url": "u", "kernel_paths": [path], "extra": value(&mut random, 2)}]});
        let map: upstream::Map = files::parse_json("index.json", &index.to_string()).unwrap();
        let repo = &map.repos[0];
        assert_eq!((&repo.id, &repo.kernel_paths[0]), (&id, &path));
        let broken = damaged(&mut random, embedded::UPSTREAM);
        if let Err(error) = files::parse_json::<upstream::Map>("index.json", &broken) {
            assert!(error.message.starts_with("index.json: ") && error.message.contains(" line "));
        }
    }
}

#[test]
fn each_line_of_a_diff_keeps_its_file_and_hunk_wherever_the_diff_is_cut() {
    let mut random = Rng::with_seed(4);
    for _ in 0..CASES {
        let (mut diff, mut expected) = (String::new(), Vec::new());
        let end = if random.bool() { "\r\n" } else { "\n" };
        for file in (0..random.usize(1..4)).map(|at| format!("src/é {at}.cu")) {
            let mut version = || {
                (0..random.usize(1..30))
                    .map(|_| awkward(&mut random).replace(['\n', '\r'], "") + "\n")
                    .collect::<String>()
            };
            let (old, new) = (version(), version());
            if random.bool() {
                diff += &format!("diff --git a/{file} b/{file}{end}");
            }
            diff += &format!("--- a/{file}{end}+++ b/{file}{end}");
            let changes = similar::TextDiff::from_lines(&old, &new);
            for hunk in changes.unified_diff().context_radius(1).iter_hunks() {
                for line in hunk.to_string().lines() {
                    expected.push((diff.len(), file.clone(), hunk.header().to_string()));
                    diff += &format!("{line}{end}");
                }
            }
        }
        let cut = text::whole_lines(&diff, random.usize(100..2 * diff.len() + 101));
        expected.retain(|(offset, ..)| *offset < cut.len());
        let read = hunks::lines(cut).filter(|line| !line.hunk.is_empty());
        let read = read.map(|line| (line.offset, line.file.to_owned(), line.hunk.to_owned()));
        assert_eq!(Vec::from_iter(read), expected, "{cut}");
        let broken = damaged(&mut random, &diff);
        assert!(hunks::lines(&broken).all(|line| broken[line.offset..].starts_with(line.text)));
    }
}
