//! A tool with its types erased, as the table holds it.

use serde_json::{Map, Value};

use super::answer::{Answer, Format};
use super::app::App;
use super::tool::Effect;
use crate::error::Result;
use crate::task::Task;

pub struct Entry {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub effect: Effect,
    pub positional: &'static [&'static str],
    /// The JSON schema of the arguments.
    pub schema: Map<String, Value>,
    pub(super) run: fn(&App, Map<String, Value>, Format, &Task) -> Result<Answer>,
}

impl Entry {
    /// The schema of each argument, by name.
    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
    }

    pub fn requires(&self, argument: &str) -> bool {
        let required = self.schema.get("required").and_then(Value::as_array);
        required.is_some_and(|names| names.iter().any(|name| name == argument))
    }
}
