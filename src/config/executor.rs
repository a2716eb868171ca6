//! The settings that say where GPU work runs. `docs/deployment.md` explains them.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::Seconds;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slurm {
    partition: String,
    account: String,
    gres: String,
    #[serde(alias = "time_limit", deserialize_with = "word")]
    time: String,
    /// Any other options of `srun`.
    options: Vec<String>,
    /// How many allocations one sweep or benchmark may have.
    pub jobs: usize,
    pub queue_s: Seconds,
}

/// People write these with and without quotes.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a number or a string")]
enum Word {
    Number(u64),
    Text(String),
}

impl Default for Slurm {
    fn default() -> Self {
        Self {
            partition: String::new(),
            account: String::new(),
            gres: "gpu:1".to_owned(),
            time: "15".to_owned(),
            options: Vec::new(),
            jobs: 4,
            queue_s: Seconds(Duration::from_secs(3600)),
        }
    }
}

impl Slurm {
    pub fn srun_options(&self) -> Vec<String> {
        let named = [
            ("partition", &self.partition),
            ("account", &self.account),
            ("gres", &self.gres),
            ("time", &self.time),
        ];
        let given = named.into_iter().filter(|(_, value)| !value.is_empty());
        given
            .map(|(name, value)| format!("--{name}={value}"))
            .chain(self.options.clone())
            .collect()
    }

    pub(super) fn if_chosen(self, executor: Option<&str>, gpus: &[String]) -> Result<Option<Self>> {
        let fail = |why: &str| Err(Error::bad_input(why));
        match executor {
            None | Some("local") => Ok(None),
            Some("slurm") if !gpus.is_empty() => {
                fail("--gpus picks cards of this machine; with --executor slurm, slurm.gres does")
            }
            Some("slurm") if self.jobs == 0 => fail("slurm.jobs must be at least 1"),
            Some("slurm") if self.options.iter().any(|option| !option.starts_with('-')) => {
                fail("each of slurm.options must be one whole option, such as \"--mem=32G\"")
            }
            Some("slurm") => Ok(Some(self)),
            Some(other) => Err(Error::unknown("executor", other, ["local", "slurm"])),
        }
    }
}

/// From `"0,2"`, `1` or a list of those.
pub fn card_names<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a card's number or UUID, or a list of them")]
    enum Cards {
        One(Word),
        Several(Vec<Word>),
    }
    Ok(match Cards::deserialize(from)? {
        Cards::One(card) => vec![card.into()],
        Cards::Several(cards) => cards.into_iter().map(String::from).collect(),
    })
}

fn word<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<String, D::Error> {
    Word::deserialize(from).map(String::from)
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        match word {
            Word::Number(number) => number.to_string(),
            Word::Text(text) => text,
        }
    }
}
