//! What a call gives back, in the format that it asked for.

use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, Kind, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Markdown,
    Json,
}

#[derive(Clone, Default)]
pub struct Answer {
    pub text: String,
    /// Only when JSON was asked for: clients that see it drop the text.
    pub json: Option<Value>,
    /// Set when the call could not be served.
    pub error: Option<Kind>,
    /// The call was served, and the kernel failed.
    pub failed: bool,
    /// The call was served only in part, for lack of a GPU or a tool.
    pub unavailable: bool,
}

impl Answer {
    pub(super) fn new(
        reply: &impl Serialize,
        format: Format,
        markdown: impl FnOnce() -> String,
    ) -> Result<Self> {
        let (text, json) = match format {
            Format::Markdown => (markdown().trim_end().to_owned(), None),
            Format::Json => {
                let json = serde_json::to_value(reply).map_err(Error::internal)?;
                (json.to_string(), Some(json))
            }
        };
        Ok(Self {
            text,
            json,
            ..Self::default()
        })
    }

    pub fn of_error(error: &Error, format: Format) -> Self {
        let Error { kind, message } = error;
        let retryable = *kind == Kind::Machine;
        let reply = json!({"error": {"kind": kind, "message": message, "retryable": retryable}});
        let answer = Self::new(&reply, format, || match retryable {
            true => format!("{message}\nThis is no fault of the call: it may work if repeated."),
            false => message.clone(),
        });
        Self {
            error: Some(*kind),
            ..answer.unwrap_or_default()
        }
    }
}
