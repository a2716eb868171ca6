//! gfx targets: their names, their flags, and a compiler's refusal of one.

use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Error, Result};
use crate::{hardware, text};

/// With no card to ask. Every hipcc knows it, and like a DCU it has 64 lanes and 64 KiB of LDS.
pub const STAND_IN: &str = "gfx906";
const HYGON_TARGETS: [&str; 4] = ["gfx926", "gfx928", "gfx936", "gfx938"];
const TARGET_FLAGS: [&str; 2] = ["--offload-arch=", "--amdgpu-target="];

/// hipcc hands a target to its shell unescaped, so nothing else may pass for one.
static TARGET: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^gfx[0-9a-f]{3,4}(?::(?:sramecc|xnack)[+-]){0,2}$"));
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?m)^[\w+.-]+: error: (?:invalid target ID '|unsupported \w+ gpu architecture: )([\w:+-]+)",
    )
});

pub fn checked(arch: &str) -> Result<String> {
    hardware::gfx_target(arch).filter(|name| TARGET.is_match(name)).ok_or_else(|| {
        Error::bad_input(format!(
            "HIP needs an `arch` such as gfx906, gfx90a, gfx942, gfx928 or gfx90a:xnack-, and {} is not one",
            text::quote(arch)
        ))
    })
}

pub fn flag(target: &str) -> String {
    format!("{}{target}", TARGET_FLAGS[0])
}

/// Takes the target flags out of a command, and returns the targets in the order that clang builds them.
pub fn remove_flags(words: &mut Vec<String>) -> Vec<String> {
    let mut targets = Vec::new();
    words.retain(|word| {
        let list = TARGET_FLAGS.iter().find_map(|flag| word.strip_prefix(flag));
        targets.extend(list.iter().flat_map(|l| l.split(',')).map(str::to_owned));
        list.is_none()
    });
    targets.sort();
    targets.dedup();
    targets
}

/// A target that the compiler does not know is no fault of the kernel's.
pub fn explain_refusal(output: &str) -> Result<()> {
    let Some(found) = REFUSAL.captures(output) else {
        return Ok(());
    };
    let target = &found[1];
    let advice = if HYGON_TARGETS.iter().any(|own| target.starts_with(own)) {
        format!(
            "which only Hygon's DTK does: pass --hipcc /opt/dtk/bin/hipcc. Without the DTK, use \
             arch={STAND_IN} as a stand-in. It has the same 64-lane waves and 64 KiB of LDS, but no \
             MMAC, and its register counts are only a guide."
        )
    } else {
        format!(
            "which is misspelled or needs a newer ROCm. Take the name from `rocminfo`, or use \
             arch={STAND_IN} as a stand-in for a 64-lane card."
        )
    };
    Err(Error::bad_input(format!(
        "this hipcc does not know {target}, {advice}"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_a_gfx_name_or_a_device() {
        assert_eq!(checked("MI300X").unwrap(), "gfx942");
        assert_eq!(checked("GFX90A:xnack-").unwrap(), "gfx90a:xnack-");
        for wrong in ["sm_90a", "h100", "gfx", "gfx906 -v", "gfx906,gfx90a"] {
            assert!(checked(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_newer_clangs_refusal_is_understood_too() {
        let said = "clang++: error: unsupported HIP gpu architecture: gfx936\n";
        let why = explain_refusal(said).unwrap_err().message;
        assert!(why.contains("gfx936, which only Hygon's DTK"), "{why}");
        assert!(explain_refusal("k.hip:1:2: error: invalid target ID 'x'").is_ok());
    }
}
