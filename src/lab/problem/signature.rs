//! The calling convention: what `run` looks like, and the code through which the judge calls it.

use std::sync::LazyLock;

use regex::Regex;

use super::definition::Definition;

pub const LAUNCH_SYMBOL: &str = "warpsmith_launch";
pub const PREPARE_SYMBOL: &str = "warpsmith_prepare";
/// How diagnostics name the code that follows a candidate's own.
const LAUNCHER_NAME: &str = "calling convention";

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Run,
    /// A reference's, which writes the inputs.
    Prepare,
}

struct Parameter {
    c_type: String,
    name: String,
    /// Where the launcher finds its value.
    value: String,
}

pub fn exports_prepare(source: &str) -> bool {
    static EXPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^\s*extern\s+"C"\s+void\s+prepare\s*\("#).expect("a fixed pattern")
    });
    EXPORT.is_match(source)
}

impl Function {
    fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Prepare => "prepare",
        }
    }
}

impl Definition {
    pub fn signature(&self) -> String {
        format!("extern \"C\" {}", self.declaration(Function::Run))
    }

    pub fn python_signature(&self) -> String {
        let names: Vec<&str> = self.operands().map(|(name, ..)| name.as_str()).collect();
        format!("def run({})", names.join(", "))
    }

    /// The includes that the signature needs.
    pub fn includes(&self) -> String {
        let mut headers: Vec<&str> = self
            .operands()
            .map(|(_, operand, _)| operand.dtype.header())
            .collect();
        headers.extend(["cuda_runtime.h", "stdint.h"]);
        headers.sort_unstable();
        headers.dedup();
        headers
            .iter()
            .map(|header| format!("#include <{header}>\n"))
            .collect()
    }

    /// Follows a source file: checks the type of its `run`, and calls it from an array of pointers.
    pub fn launcher(&self) -> String {
        let includes = self.includes();
        format!("{includes}#line 1 \"{LAUNCHER_NAME}\"\n")
            + &self.caller(Function::Run, LAUNCH_SYMBOL)
    }

    /// Follows a reference's launcher, and does the same for its `prepare`.
    pub fn preparer(&self) -> String {
        self.caller(Function::Prepare, PREPARE_SYMBOL)
    }

    fn declaration(&self, function: Function) -> String {
        let declared: Vec<String> = (self.parameters(function).iter())
            .map(|p| format!("{} {}", p.c_type, p.name))
            .collect();
        format!("void {}({})", function.name(), declared.join(", "))
    }

    fn caller(&self, function: Function, symbol: &str) -> String {
        let parameters = self.parameters(function);
        let types: Vec<&str> = parameters.iter().map(|p| p.c_type.as_str()).collect();
        let values: Vec<String> = parameters
            .iter()
            .map(|p| format!("({}){}", p.c_type, p.value))
            .collect();
        format!(
            "using warpsmith_{name}_type = void (*)({types});\n\
             template <class> struct warpsmith_{name}_fits {{ static constexpr bool ws_value = false; }};\n\
             template <> struct warpsmith_{name}_fits<warpsmith_{name}_type> {{ static constexpr bool ws_value = true; }};\n\
             static_assert(warpsmith_{name}_fits<decltype(&{name})>::ws_value, \"{name} must be exactly: {declaration}\");\n\
             extern \"C\" __attribute__((visibility(\"default\")))\n\
             int {symbol}(void* ws_scalars, void* const* ws_tensors, void* ws_stream) {{\n\
             ((warpsmith_{name}_type)&{name})({values});\n\
             return cudaGetLastError();\n\
             }}\n",
            name = function.name(),
            types = types.join(", "),
            declaration = self.declaration(function),
            values = values.join(", "),
        )
    }

    fn parameters(&self, function: Function) -> Vec<Parameter> {
        let is_run = function == Function::Run;
        let (mut tensors, mut scalars) = (0.., 0..);
        let mut scalar =
            |slot: &str| format!("(({slot}*)ws_scalars)[{}]", scalars.next().unwrap_or(0));
        let mut parameters = Vec::new();
        let mut add = |c_type: String, name: &str, value| {
            parameters.push(Parameter {
                c_type,
                name: name.to_owned(),
                value,
            })
        };
        for (name, operand, is_input) in self.operands().filter(|(.., input)| is_run || *input) {
            let element = operand.dtype.c_type();
            if operand.shape.is_none() {
                let slot = if operand.dtype.format().is_some() {
                    "double"
                } else {
                    "int64_t"
                };
                add(element.to_owned(), name, scalar(slot));
            } else {
                let constness = if is_run && is_input && !operand.in_place {
                    "const "
                } else {
                    ""
                };
                add(
                    format!("{constness}{element}*"),
                    name,
                    format!("ws_tensors[{}]", tensors.next().unwrap_or(0)),
                );
            }
        }
        for axis in self.variable_axes() {
            add("int64_t".to_owned(), axis, scalar("int64_t"));
        }
        if !is_run {
            add("uint64_t".to_owned(), "seed", scalar("int64_t"));
            add("int32_t".to_owned(), "variant", scalar("int64_t"));
        }
        add("cudaStream_t".to_owned(), "stream", "ws_stream".to_owned());
        parameters
    }
}
