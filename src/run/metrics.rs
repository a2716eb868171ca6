//! The `key=value` lines that a lane prints.

use serde_json::{Map, Number, Value};

pub type Metrics = Map<String, Value>;

/// A line is split at its first `=`, so one that holds several pairs gives a single string.
pub fn parse(stdout: &str) -> Metrics {
    let pairs = stdout
        .lines()
        .filter_map(|line| line.trim().split_once('='));
    pairs
        .filter(|(key, _)| !key.is_empty() && !key.contains(char::is_whitespace))
        .map(|(key, value)| (key.to_owned(), typed(value.trim())))
        .collect()
}

/// JSON has no NaN or infinity, so those stay text.
fn typed(value: &str) -> Value {
    let flag = value
        .to_ascii_lowercase()
        .parse::<bool>()
        .ok()
        .map(Value::from);
    flag.or_else(|| value.parse::<i64>().ok().map(Value::from))
        .or_else(|| value.parse::<u64>().ok().map(Value::from))
        .or_else(|| {
            value
                .parse()
                .ok()
                .and_then(Number::from_f64)
                .map(Value::from)
        })
        .unwrap_or_else(|| Value::from(value))
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_get_their_types() {
        let metrics = super::parse("a=1\r\nb=-2.5\nc=True\nd=nan\nt=64x64 w=8\nno key=1\n=3\na=7");
        let expected =
            serde_json::json!({"a": 7, "b": -2.5, "c": true, "d": "nan", "t": "64x64 w=8"});
        assert_eq!(serde_json::Value::from(metrics), expected);
    }
}
