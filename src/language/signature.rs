//! The calling convention of a problem's kernels, in no language's words.

use crate::dtype::Dtype;

/// What a library exports for the judge to call.
pub const LAUNCH_SYMBOL: &str = "warpsmith_launch";
pub const PREPARE_SYMBOL: &str = "warpsmith_prepare";

pub struct Signature {
    /// The inputs, and then the outputs.
    pub operands: Vec<Parameter>,
    /// The sizes that vary.
    pub axes: Vec<String>,
    /// Lines on the operands' types and shapes, for a comment.
    pub notes: Vec<String>,
    /// The code is a reference that also makes its own inputs.
    pub prepares: bool,
}

pub struct Parameter {
    pub name: String,
    pub dtype: Dtype,
    pub is_tensor: bool,
    pub is_input: bool,
    pub is_written: bool,
}

impl Signature {
    pub fn comment(&self, marker: &str) -> String {
        // A formula is the user's text, and must not end the comment.
        let line = |note: &String| format!("{marker} {}\n", note.replace(['\n', '\r', '\\'], " "));
        self.notes.iter().map(line).collect()
    }
}
