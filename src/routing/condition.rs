//! A `when`: tests on facts, all of which must hold.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::facts::Given;
use crate::text;

pub type Condition = IndexMap<String, Test>;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Test {
    // Ahead of `Range`, which serde would also read from a list.
    OneOf(Vec<Value>),
    Range(Range),
    Is(Value),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range {
    /// With this, a fact that is absent is never asked for.
    pub given: Option<bool>,
    /// A number, or the name of a fact such as `wave_size`.
    pub above: Option<Value>,
    pub at_most: Option<Value>,
    pub multiple_of: Option<u64>,
}

/// Fails with the name of the first fact that is needed and missing.
pub fn test<'c>(condition: &'c Condition, facts: &Given) -> Result<bool, &'c str> {
    for (name, test) in condition {
        let holds = match (test, facts.get(name)) {
            (Test::Range(range), None) if range.given.is_some() => range.given == Some(false),
            (_, None) => return Err(name),
            (Test::Is(wanted), Some(value)) => wanted == value,
            (Test::OneOf(wanted), Some(value)) => wanted.contains(value),
            (Test::Range(range), Some(value)) => range.holds(value, facts),
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The condition in words, or `empty` if it has no test.
pub fn describe(condition: &Condition, empty: &str) -> String {
    let tests = condition.iter().flat_map(|(name, test)| match test {
        Test::Is(value) => vec![format!("{name} = {}", text::plain(value))],
        Test::OneOf(values) => {
            let values: Vec<String> = values.iter().map(text::plain).collect();
            vec![format!("{name} = {}", values.join("/"))]
        }
        Test::Range(range) => range.describe(name),
    });
    (tests.reduce(|all, test| format!("{all}, {test}"))).unwrap_or_else(|| empty.to_owned())
}

impl Range {
    pub fn bounds(&self) -> impl Iterator<Item = &Value> {
        self.above.iter().chain(&self.at_most)
    }

    fn holds(&self, value: &Value, facts: &Given) -> bool {
        let number = |bound: &Value| match bound {
            Value::String(name) => facts.get(name).and_then(Value::as_f64),
            number => number.as_f64(),
        };
        self.given != Some(false)
            && (self.above.as_ref()).is_none_or(|bound| value.as_f64() > number(bound))
            && (self.at_most.as_ref()).is_none_or(|bound| value.as_f64() <= number(bound))
            && (self.multiple_of)
                .is_none_or(|of| value.as_u64().is_some_and(|count| count.is_multiple_of(of)))
    }

    fn describe(&self, name: &str) -> Vec<String> {
        let [above, at_most] =
            [&self.above, &self.at_most].map(|bound| bound.as_ref().map(text::plain));
        let span = match (above, at_most, self.given) {
            (Some(low), Some(high), _) => Some(format!("{low} < {name} <= {high}")),
            (Some(low), None, _) => Some(format!("{name} > {low}")),
            (None, Some(high), _) => Some(format!("{name} <= {high}")),
            (None, None, Some(true)) => Some(format!("{name} is given")),
            (None, None, Some(false)) => Some(format!("{name} is not given")),
            (None, None, None) => None,
        };
        let multiple = (self.multiple_of).map(|of| format!("{name} is a multiple of {of}"));
        span.into_iter().chain(multiple).collect()
    }
}
