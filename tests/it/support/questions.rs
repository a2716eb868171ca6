//! Scores `query` on a file of questions.
//!
//! A line has a kind, a question and its right answers, parted by tabs; one that starts with `#` is
//! a comment. The answers are page ids with spaces between them, and an off-topic question has none.
//!
//! For a manual, each answer has a column of its own, and is `PATH # HEADING`. PATH is any part of
//! the file's path. HEADING is the section's whole heading or, in an API reference, the function's
//! name. Its number, letter case and punctuation do not matter.

use std::fmt;
use std::path::Path;

use serde_json::{Value, json};

use super::client::Client;

pub struct Question {
    pub text: String,
    answers: Vec<String>,
}

#[derive(Default)]
pub struct Scored {
    pub questions: usize,
    /// Those whose first hit is right.
    pub first: usize,
    /// The mean of one over the first right hit's rank, or of 0 where none is in the first ten.
    pub mrr: f64,
    pub off_topic: usize,
    pub off_topic_answered: usize,
    misses: Vec<String>,
}

pub fn read(file: &Path) -> Vec<Question> {
    let text = std::fs::read_to_string(file).unwrap_or_else(|why| panic!("{file:?}: {why}"));
    let lines = text.trim_start_matches('\u{feff}').lines();
    let lines = lines.filter(|line| !line.starts_with('#') && !line.trim().is_empty());
    let question = |line: &str| {
        let mut fields = line.split('\t').skip(1).map(str::trim);
        let text = fields.next().unwrap_or_else(|| panic!("no tab in: {line}"));
        let answers = fields.flat_map(|field| match field.contains('#') {
            true => vec![field],
            false => field.split_whitespace().collect(),
        });
        Question {
            text: text.to_owned(),
            answers: answers.map(str::to_owned).collect(),
        }
    };
    lines.map(question).collect()
}

/// A section of a manual must beat the bundled pages too, so `corpus` does not filter for those.
pub fn ask(client: &mut Client, file: &Path, corpus: Option<&str>) -> Scored {
    let mut scored = Scored::default();
    for Question { text, answers } in read(file) {
        let corpus = corpus.filter(|_| !answers.iter().any(|answer| answer.contains('#')));
        let reply = client.json("query", json!({"query": text, "corpus": corpus}));
        let hits = reply["hits"].as_array().unwrap();
        if answers.is_empty() {
            scored.off_topic += 1;
            scored.off_topic_answered += usize::from(!hits.is_empty());
            continue;
        }
        let rank = (hits.iter()).position(|hit| answers.iter().any(|answer| is(hit, answer)));
        scored.questions += 1;
        scored.first += usize::from(rank == Some(0));
        scored.mrr += rank.map_or(0.0, |rank| 1.0 / (rank + 1) as f64);
        let miss = format!("{text}: {} came first", reply["hits"][0]["id"]);
        scored.misses.extend((rank != Some(0)).then_some(miss));
    }
    scored.mrr /= scored.questions as f64;
    scored
}

fn is(hit: &Value, answer: &str) -> bool {
    let id = hit["id"].as_str().unwrap();
    let Some((path, heading)) = answer.split_once('#') else {
        return id.rsplit(':').next() == Some(answer);
    };
    let letters = |title: &str| {
        let title = title.trim_start_matches(|c: char| c.is_ascii_digit() || " .#".contains(c));
        title
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    // A short heading is shown after the one above it.
    let title = hit["title"].as_str().unwrap();
    let titles = [title, title.rsplit(" > ").next().unwrap()];
    let copies = hit["also_in"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(Value::as_str);
    let mut files = copies
        .chain([id])
        .filter_map(|id| Some(id.rsplit_once('#')?.0));
    titles.map(letters).contains(&letters(heading)) && files.any(|file| file.contains(path.trim()))
}

impl fmt::Display for Scored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.misses
            .iter()
            .try_for_each(|miss| writeln!(f, "{miss}"))?;
        let Self {
            mrr,
            questions,
            first,
            off_topic,
            off_topic_answered,
            ..
        } = self;
        write!(
            f,
            "MRR@10 {mrr:.3} over {questions} questions, {first} of them right at first; \
             {off_topic_answered} of {off_topic} off-topic ones got hits"
        )
    }
}
