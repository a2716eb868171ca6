//! The values that a client may offer for a prompt's argument or a page's id.

use super::App;
use crate::error::Result;
use crate::problem;
use crate::prompts::Choices;
use crate::registry::Registry;
use crate::task::Task;
use crate::{hardware, routing};

pub fn of(choices: Choices, app: &App) -> Result<Vec<String>> {
    let catalog = hardware::catalog();
    Ok(match choices {
        Choices::Problem => owned(problem::bundled_names()),
        Choices::Lane => owned(Registry::load(&app.config)?.lanes().map(|lane| &lane.name)),
        Choices::Operator => {
            let operators = routing::trees().iter().map(|tree| &tree.operator);
            owned(operators.chain(routing::trees().iter().flat_map(|tree| tree.aliases.keys())))
        }
        Choices::Device => owned(catalog.ids()),
        Choices::Symptom => routing::find("triage")?.0.facts["symptom"].values.clone(),
        Choices::Gfx => owned((catalog.architectures.keys()).filter(|it| it.starts_with("gfx"))),
        Choices::GemmShape => {
            problem::bundled("gemm_bf16", &app.languages, &app.config)?.own_shapes()?
        }
    })
}

pub fn page_ids(app: &App) -> Result<Vec<String>> {
    let library = app.library(&Task::default())?;
    Ok(owned(library.pages().map(|page| page.handle())))
}

/// Those that start with what was typed, then those that hold it.
pub fn matching(mut values: Vec<String>, typed: &str) -> Vec<String> {
    let typed = typed.to_lowercase();
    values.retain(|value| value.to_lowercase().contains(&typed));
    values.sort_by_cached_key(|value| !value.to_lowercase().starts_with(&typed));
    values
}

fn owned(names: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}
