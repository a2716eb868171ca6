//! hipcc's equivalents of the allowed flags, which are spelled as nvcc's.

use crate::error::{Error, Result};
use crate::text;

/// What to give hipcc for one allowed flag. Nothing, where clang does it unasked.
pub fn translate(flag: &str) -> Result<Vec<String>> {
    let bare = flag.trim_start_matches('-');
    let equivalent: &[&str] = match bare {
        _ if flag.starts_with("-O") || bare.starts_with("std=") => {
            return Ok(vec![format!("-{bare}")]);
        }
        // nvcc's fast math keeps NaN and infinity, and leaves the host's check alone.
        "use_fast_math" => &[
            "-fgpu-flush-denormals-to-zero",
            "-fno-hip-fp32-correctly-rounded-divide-sqrt",
            "-fcuda-approx-transcendentals",
        ],
        "lineinfo" | "generate-line-info" => &["-gline-tables-only"],
        "G" => &["-g", "-O0"],
        "fmad=true" => &["-ffp-contract=fast"],
        "fmad=false" => &["-ffp-contract=off"],
        "ftz=true" => &["-fgpu-flush-denormals-to-zero"],
        "ftz=false" => &["-fno-gpu-flush-denormals-to-zero"],
        "prec-div=true" | "prec-sqrt=true" => &["-fhip-fp32-correctly-rounded-divide-sqrt"],
        "prec-div=false" | "prec-sqrt=false" => &["-fno-hip-fp32-correctly-rounded-divide-sqrt"],
        "expt-relaxed-constexpr" | "expt-extended-lambda" | "extended-lambda" => &[],
        _ => {
            let instead = match bare.split('=').next() {
                Some("maxrregcount") => {
                    "Cap registers with __launch_bounds__(threads, waves per SIMD)."
                }
                Some("restrict") => "Mark the pointers __restrict__.",
                _ => "Leave it out.",
            };
            return Err(Error::bad_input(format!(
                "hipcc has no equivalent of the flag {}. {instead}",
                text::quote(flag)
            )));
        }
    };
    Ok(equivalent.iter().map(|&flag| flag.to_owned()).collect())
}
