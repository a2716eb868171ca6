//! The prompts under `prompts/`: their arguments, their text, and what an argument can be.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::App;
use crate::error::{Error, Result};
use crate::task::Task;
use crate::{embedded, hardware, knowledge, lab, routing, text};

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
    complete: Option<Choices>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Choices {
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

/// Those that start with what was typed, then those that hold it.
pub fn matching(choices: Vec<String>, typed: &str) -> Vec<String> {
    let typed = typed.to_lowercase();
    let (mut first, rest): (Vec<_>, Vec<_>) = choices
        .into_iter()
        .partition(|choice| choice.to_lowercase().starts_with(&typed));
    first.extend(
        rest.into_iter()
            .filter(|choice| choice.to_lowercase().contains(&typed)),
    );
    first
}

pub fn page_ids(app: &App) -> Result<Vec<String>> {
    let library = app.library(&Task::default())?;
    Ok(library.pages().map(|page| page.handle()).collect())
}

impl Prompt {
    /// In one pass, so that a value is never read as a placeholder.
    pub fn fill(&self, given: &Map<String, Value>) -> Result<String> {
        given
            .keys()
            .try_for_each(|name| self.argument(name).map(drop))?;
        let value_of = |argument: &Argument| {
            let value = given
                .get(&argument.name)
                .filter(|value| !value.is_null())
                .map(text::plain);
            (value
                .filter(|value| !value.trim().is_empty())
                .or(argument.default.clone()))
            .ok_or_else(|| {
                Error::bad_input(format!(
                    "{} needs `{}`: {}",
                    self.name, argument.name, argument.description
                ))
            })
        };
        let mut pieces = self.body.split('{');
        let mut out = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            out += &match piece
                .split_once('}')
                .and_then(|(name, rest)| Some((self.argument(name).ok()?, rest)))
            {
                Some((argument, rest)) => value_of(argument)? + rest,
                None => format!("{{{piece}"),
            };
        }
        Ok(out)
    }

    pub fn choices(&self, argument: &str, app: &App) -> Result<Vec<String>> {
        let catalog = hardware::catalog();
        let Some(choices) = self.argument(argument)?.complete else {
            return Ok(Vec::new());
        };
        Ok(match choices {
            Choices::Problem => lab::problem::bundled_names()
                .into_iter()
                .map(str::to_owned)
                .collect(),
            Choices::Lane => app
                .lab
                .registry()?
                .lanes()
                .map(|lane| lane.name.clone())
                .collect(),
            Choices::Operator => {
                let aliases = routing::trees().iter().flat_map(|tree| tree.aliases.keys());
                routing::trees()
                    .iter()
                    .map(|tree| &tree.operator)
                    .chain(aliases)
                    .cloned()
                    .collect()
            }
            Choices::Device => catalog.ids().map(str::to_owned).collect(),
            Choices::Symptom => routing::find("triage")?
                .0
                .facts
                .get("symptom")
                .map(|fact| fact.values.clone())
                .unwrap_or_default(),
            Choices::Gfx => catalog
                .architectures
                .keys()
                .filter(|name| name.starts_with("gfx"))
                .cloned()
                .collect(),
            Choices::GemmShape => {
                lab::problem::Problem::load("gemm_bf16", None, &app.config)?.own_shapes()?
            }
        })
    }

    fn argument(&self, name: &str) -> Result<&Argument> {
        let found = self.arguments.iter().find(|argument| argument.name == name);
        found.ok_or_else(|| {
            Error::unknown(
                "argument",
                name,
                self.arguments.iter().map(|argument| &argument.name),
            )
            .context(&self.name)
        })
    }
}
