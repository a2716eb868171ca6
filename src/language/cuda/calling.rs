//! What `run` looks like in CUDA, and the code through which the judge calls it.

use crate::language::signature::{LAUNCH_SYMBOL, PREPARE_SYMBOL, Signature};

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

impl Function {
    fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Prepare => "prepare",
        }
    }
}

pub fn declaration(signature: &Signature) -> String {
    format!("extern \"C\" {}", declaration_of(signature, Function::Run))
}

/// The includes that the declaration needs.
pub fn includes(signature: &Signature) -> String {
    let own = signature
        .operands
        .iter()
        .map(|operand| operand.dtype.header());
    let headers = std::collections::BTreeSet::from_iter(own.chain(["cuda_runtime.h", "stdint.h"]));
    headers
        .iter()
        .map(|header| format!("#include <{header}>\n"))
        .collect()
}

/// Follows a source file: checks the type of its `run`, and calls it from an array of pointers.
pub fn launcher(signature: &Signature) -> String {
    let mut code = format!("{}#line 1 \"{LAUNCHER_NAME}\"\n", includes(signature));
    code += &caller(signature, Function::Run, LAUNCH_SYMBOL);
    code.extend((signature.prepares).then(|| caller(signature, Function::Prepare, PREPARE_SYMBOL)));
    code
}

fn declaration_of(signature: &Signature, function: Function) -> String {
    let declared: Vec<String> = (parameters_of(signature, function).iter())
        .map(|p| format!("{} {}", p.c_type, p.name))
        .collect();
    format!("void {}({})", function.name(), declared.join(", "))
}

fn caller(signature: &Signature, function: Function, symbol: &str) -> String {
    let parameters = parameters_of(signature, function);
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
        declaration = declaration_of(signature, function),
        values = values.join(", "),
    )
}

fn parameters_of(signature: &Signature, function: Function) -> Vec<Parameter> {
    let is_run = function == Function::Run;
    let (mut tensors, mut scalars) = (0.., 0..);
    let mut scalar = |slot: &str| format!("(({slot}*)ws_scalars)[{}]", scalars.next().unwrap_or(0));
    let mut parameters = Vec::new();
    let mut add = |c_type: String, name: &str, value| {
        parameters.push(Parameter {
            c_type,
            name: name.to_owned(),
            value,
        })
    };
    for operand in signature
        .operands
        .iter()
        .filter(|own| is_run || own.is_input)
    {
        let name = &operand.name;
        let element = operand.dtype.c_type();
        if !operand.is_tensor {
            let slot = if operand.dtype.format().is_some() {
                "double"
            } else {
                "int64_t"
            };
            add(element.to_owned(), name, scalar(slot));
        } else {
            let constness = if is_run && !operand.is_written {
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
    for axis in &signature.axes {
        add("int64_t".to_owned(), axis, scalar("int64_t"));
    }
    if !is_run {
        add("uint64_t".to_owned(), "seed", scalar("int64_t"));
        add("int32_t".to_owned(), "variant", scalar("int64_t"));
    }
    add("cudaStream_t".to_owned(), "stream", "ws_stream".to_owned());
    parameters
}
