//! Tells HIP from CUDA.

use std::sync::LazyLock;

use regex::Regex;

use crate::text;

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"(?m)^[ \t]*#[ \t]*(if|endif|include[ \t]*[<"]hip/)"#));

/// Whether the text includes a HIP header outside any `#if`. Inside one, it is portable code,
/// which is taken for CUDA.
pub fn is_hip(text: &str) -> bool {
    let mut depth = 0usize;
    DIRECTIVE.captures_iter(text).any(|directive| {
        match &directive[1] {
            "if" => depth += 1,
            "endif" => depth = depth.saturating_sub(1),
            _ => return depth == 0,
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unconditional_include_makes_it_hip() {
        assert!(is_hip("#include <hip/hip_runtime.h>"));
        assert!(is_hip("#ifndef N\n#endif\n # include \"hip/hip_fp16.h\""));
        assert!(!is_hip("#ifdef __HIP__\n#include <hip/hip_fp16.h>\n#endif"));
        assert!(!is_hip("// #include <hip/hip_runtime.h>"));
    }
}
