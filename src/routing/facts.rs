//! What a tree can be told, and how a caller's spelling becomes a value that it can test.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::{dtype, text, typed};

pub type Given = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    #[serde(rename = "type")]
    pub kind: Kind,
    pub question: String,
    #[serde(default)]
    pub values: Vec<String>,
    /// Without one, a branch that tests the fact asks for it.
    pub default: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Count,
    Number,
    Boolean,
    Choice,
}

impl Fact {
    pub fn read(&self, name: &str, value: &Value) -> Result<Value> {
        let written = text::plain(value);
        let expected = |what: &str| {
            let given = text::quote(&written);
            Error::bad_input(format!("fact `{name}` must be {what}, not {given}"))
        };
        let because = |what: &'static str| {
            move |why: String| Error::bad_input(format!("{}: {why}", expected(what)))
        };
        match self.kind {
            Kind::Count => (typed::size(&written).map(Value::from))
                .map_err(because("a whole number from 1, such as 4096 or 2^24")),
            Kind::Number => typed::number(written.trim().trim_end_matches('%'))
                .map(|number| match number.fract() {
                    0.0 => Value::from(number as u64),
                    _ => Value::from(number),
                })
                .map_err(because("a number from 0")),
            Kind::Boolean => typed::flag(&written)
                .map(Value::from)
                .ok_or_else(|| expected("true or false")),
            Kind::Choice => (self.values.iter())
                .find(|choice| text::squash(choice) == text::squash(&written))
                .or_else(|| (self.values.iter()).find(|own| *own == dtype::names::family(&written)))
                .map(|choice| Value::from(choice.as_str()))
                .ok_or_else(|| Error::unknown(name, &written, &self.values)),
        }
    }
}
