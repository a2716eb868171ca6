//! Reads what ptxas says of each kernel.

use std::sync::LazyLock;

use regex::Regex;

use crate::language::cpp::demangle;
use crate::language::diagnostics::KernelResources;
use crate::text;

/// ptxas adds fields between versions, so each figure is looked for by its own name.
static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(\d+) (registers|bytes smem|bytes stack frame|bytes spill stores|bytes spill loads)";
    text::pattern(pattern)
});

pub fn kernels(output: &str) -> Vec<KernelResources> {
    let mut kernels: Vec<KernelResources> = Vec::new();
    // Functions that are not inlined get figures too, between those of the kernels.
    let mut in_kernel = false;
    for line in output.lines() {
        if let Some((_, rest)) = line.split_once("Compiling entry function '") {
            let mut quoted = rest.split('\'').step_by(2);
            let symbol = quoted.next().unwrap_or_default();
            kernels.push(KernelResources {
                name: demangle(symbol),
                symbol: symbol.to_owned(),
                arch: quoted.next().unwrap_or_default().to_owned(),
                ..KernelResources::default()
            });
            in_kernel = true;
        } else if let Some(kernel) = kernels.last_mut() {
            match line.split_once("Function properties for ") {
                Some((_, symbol)) => in_kernel = symbol.trim() == kernel.symbol,
                None if in_kernel && !line.contains("warning") => read_figures(kernel, line),
                None => {}
            }
        }
    }
    for kernel in &mut kernels {
        kernel.columns = vec![
            ("registers", kernel.registers),
            ("static shared B", kernel.shared_bytes),
            ("spill B", kernel.spill_bytes),
            ("stack B", kernel.stack_bytes),
        ];
    }
    kernels
}

fn read_figures(kernel: &mut KernelResources, line: &str) {
    for figure in FIGURE.captures_iter(line) {
        let field = match &figure[2] {
            "registers" => &mut kernel.registers,
            "bytes smem" => &mut kernel.shared_bytes,
            "bytes stack frame" => &mut kernel.stack_bytes,
            "bytes spill stores" => &mut kernel.spill_store_bytes,
            _ => &mut kernel.spill_load_bytes,
        };
        *field = figure[1].parse().unwrap_or(0);
    }
    kernel.spill_bytes = kernel.spill_store_bytes + kernel.spill_load_bytes;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::diagnostics::Diagnostic;

    #[test]
    fn real_nvcc_output_is_read() {
        let output = include_str!("../../../tests/data/nvcc-output.txt");
        let diagnostics = Diagnostic::all_in(output, |file| file.replace("/tmp/t 1/", ""));
        insta::assert_json_snapshot!((diagnostics, kernels(output)));
    }
}
