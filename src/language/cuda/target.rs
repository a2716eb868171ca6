//! GPU targets: which one to build for, and whether a card can run what a command builds.

use std::sync::LazyLock;

use regex::Regex;

use super::toolkit::Toolkit;
use super::versions;
use crate::error::{Error, Result};
use crate::hardware::{self, Gpu};
use crate::text;

/// With no card to ask, build for Hopper, which the bundled pages and tuned lanes are about.
const WITHOUT_A_CARD: &str = "sm_90a";
const TARGET_FLAGS: [&str; 6] = [
    "-gencode",
    "--generate-code",
    "-arch",
    "--gpu-architecture",
    "-code",
    "--gpu-code",
];

static TARGET: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(sm|compute)_(\d+)([af]?)"));

/// A target as nvcc spells it, from `sm_90a`, `sm90a`, `9.0` or a device's name; by default, the
/// attached card's.
pub fn choose(arch: Option<&str>, card: Option<&Gpu>, toolkit: &Toolkit) -> Result<String> {
    let Some(arch) = arch else {
        card.map_or(Ok(()), |gpu| versions::check_target(toolkit, gpu))?;
        return Ok(card.map_or(WITHOUT_A_CARD, |gpu| &gpu.arch).to_owned());
    };
    let squashed = text::squash(
        hardware::catalog()
            .find(arch)
            .map_or(arch, |spec| &spec.arch),
    );
    let target = format!(
        "sm_{}",
        squashed
            .trim_start_matches("sm")
            .trim_start_matches("compute")
    );
    let variants = |plain: &String| {
        let capability: u32 = plain.trim_start_matches("sm_").parse().unwrap_or(0);
        let suffixes = [("", 0), ("a", 90), ("f", 100)].into_iter();
        let known = suffixes.filter(|(_, since)| capability >= *since);
        known
            .map(|(suffix, _)| format!("{plain}{suffix}"))
            .collect::<Vec<_>>()
    };
    let valid: Vec<String> = toolkit.targets.iter().flat_map(variants).collect();
    if valid.contains(&target) {
        return Ok(target);
    }
    Err(Error::unknown("arch", arch, valid).context(format!("nvcc {}", toolkit.version)))
}

/// The short form `-arch=sm_90a` also runs a plain sm_90 pass, which rejects wgmma.
pub fn gencode(target: &str) -> String {
    format!(
        "-gencode=arch={},code={target}",
        target.replace("sm_", "compute_")
    )
}

/// Takes the target flags out of an nvcc command, and returns their values.
pub fn remove_flags(words: &mut Vec<String>) -> Vec<String> {
    let (mut values, mut value_follows) = (Vec::new(), false);
    words.retain(|word| {
        let (flag, value) = word
            .split_once('=')
            .map_or((word.as_str(), None), |(f, v)| (f, Some(v)));
        if std::mem::take(&mut value_follows) {
            values.push(word.clone());
        } else if TARGET_FLAGS.contains(&flag) {
            value_follows = value.is_none();
            values.extend(value.map(str::to_owned));
        } else {
            return true;
        }
        false
    });
    values
}

/// Whether a card of this capability runs what the flags' values produce. With none, nvcc embeds
/// PTX for an old card, which runs everywhere.
pub fn runs_on(values: &[String], capability: u32) -> bool {
    let mut outputs = values.iter().flat_map(|value| {
        let code = value.split_once("code=").map(|(_, code)| code);
        // A bare `-arch=sm_80` embeds PTX as well.
        TARGET
            .captures_iter(code.unwrap_or(value))
            .map(move |found| (found, code.is_none()))
    });
    let fits = |(found, with_ptx): (regex::Captures, bool)| {
        let built: u32 = found[2].parse().unwrap_or(u32::MAX);
        let same_family = built / 10 == capability / 10;
        match &found[3] {
            "a" => built == capability,
            "f" => built <= capability && same_family,
            _ => built <= capability && (same_family || with_ptx || &found[1] == "compute"),
        }
    };
    !values.iter().any(|value| TARGET.is_match(value)) || outputs.any(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cards(command: &str) -> Vec<u32> {
        let values = remove_flags(&mut shlex::split(command).unwrap());
        [80, 86, 89, 90, 100]
            .into_iter()
            .filter(|&card| runs_on(&values, card))
            .collect()
    }

    #[test]
    fn machine_code_runs_in_its_family_and_ptx_on_anything_newer() {
        assert_eq!(cards("-gencode arch=compute_80,code=sm_80"), [80, 86, 89]);
        assert_eq!(
            cards("-gencode arch=compute_89,code=[sm_89,compute_89]"),
            [89, 90, 100]
        );
        assert_eq!(cards("-gencode=arch=compute_90a,code=sm_90a"), [90]);
        assert_eq!(cards("-arch sm_86"), [86, 89, 90, 100]);
        assert_eq!(cards("-O3 -arch=native"), [80, 86, 89, 90, 100]);
    }

    #[test]
    fn only_target_flags_are_removed() {
        let mut words = shlex::split("nvcc -gencode arch=a,code=b -DX=1 -arch=c k.cu").unwrap();
        assert_eq!(remove_flags(&mut words), ["arch=a,code=b", "c"]);
        assert_eq!(words, ["nvcc", "-DX=1", "k.cu"]);
    }
}
