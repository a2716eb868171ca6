//! What a call gives back, in the format that it asked for.

use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, Kind, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Markdown,
    Json,
}

#[derive(Clone)]
pub struct Answer {
    pub text: String,
    /// Only when JSON was asked for: clients that see it drop the text.
    pub json: Option<Value>,
    /// Set when the call could not be served.
    pub error: Option<Kind>,
    /// The call was served, and the kernel failed.
    pub failed: bool,
}

impl Answer {
    pub(super) fn new(
        reply: &impl Serialize,
        format: Format,
        markdown: impl FnOnce() -> String,
    ) -> Result<Self> {
        let json = (format == Format::Json).then(|| serde_json::to_value(reply));
        let json = json.transpose().map_err(Error::internal)?;
        Ok(Self {
            text: json
                .as_ref()
                .map_or_else(|| markdown().trim_end().to_owned(), Value::to_string),
            json,
            error: None,
            failed: false,
        })
    }

    pub fn of_error(error: &Error, format: Format) -> Self {
        let retryable = error.kind == Kind::Machine;
        let json = (format == Format::Json).then(|| {
            json!({"error": {"kind": error.kind, "message": error.message, "retryable": retryable}})
        });
        let advice = if retryable {
            "\nThis is no fault of the call: it may work if repeated."
        } else {
            ""
        };
        Self {
            text: json
                .as_ref()
                .map_or_else(|| format!("{error}{advice}"), Value::to_string),
            json,
            error: Some(error.kind),
            failed: false,
        }
    }
}
