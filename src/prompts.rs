//! The prompts under `prompts/`: their arguments, and their text with those filled in.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::{embedded, knowledge, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    pub name: String,
    pub title: String,
    pub description: String,
    pub arguments: Vec<Argument>,
    #[serde(skip)]
    body: &'static str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    pub name: String,
    pub description: String,
    pub required: bool,
    default: Option<String>,
    pub complete: Option<Choices>,
}

/// What a client may offer as the values of an argument.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choices {
    Problem,
    Lane,
    Operator,
    Device,
    Symptom,
    Gfx,
    GemmShape,
}

pub fn all() -> &'static [Prompt] {
    static PROMPTS: LazyLock<Vec<Prompt>> = LazyLock::new(|| {
        // The skill and the server's instructions lie beside them, and take no arguments.
        let files = embedded::files(&embedded::PROMPTS, "").into_iter();
        let parts = files.filter_map(|(_, bytes)| {
            knowledge::split_frontmatter(std::str::from_utf8(bytes).ok()?)
        });
        let prompts = parts.filter(|(yaml, _)| yaml.contains("\narguments:"));
        prompts
            .map(|(yaml, body)| Prompt {
                body,
                ..serde_saphyr::from_str(yaml).expect("the tests read every prompt")
            })
            .collect()
    });
    &PROMPTS
}

pub fn find(name: &str) -> Result<&'static Prompt> {
    let found = all()
        .iter()
        .find(|prompt| text::squash(&prompt.name) == text::squash(name));
    found.ok_or_else(|| Error::unknown("prompt", name, all().iter().map(|prompt| &prompt.name)))
}

impl Prompt {
    /// Replaces the placeholders in one pass, so that a value is never read as one.
    pub fn fill(&self, given: &Map<String, Value>) -> Result<String> {
        (given.keys()).try_for_each(|name| self.argument(name).map(drop))?;
        let mut pieces = self.body.split('{');
        let mut out = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or_default();
            let Ok(argument) = self.argument(name) else {
                out += &format!("{{{piece}");
                continue;
            };
            let value = given.get(name).filter(|value| !value.is_null());
            let value = value.map(text::plain).filter(|it| !it.trim().is_empty());
            let missing = format!("{} needs `{name}`: {}", self.name, argument.description);
            out += &(value.or(argument.default.clone())).ok_or(Error::bad_input(missing))?;
            out += rest;
        }
        Ok(out)
    }

    pub fn argument(&self, name: &str) -> Result<&Argument> {
        let found = self.arguments.iter().find(|argument| argument.name == name);
        let valid = self.arguments.iter().map(|argument| &argument.name);
        found.ok_or_else(|| Error::unknown("argument", name, valid).context(&self.name))
    }
}
