//! A page's figures. `3045<!--=memory_bandwidth.copy_gbps-->` must agree with what it names, to the
//! digits shown, and a rate, time or ratio that names nothing must be marked as cited or derived.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::contents::Data;
use super::findings::{Findings, Place, STALE};
use crate::knowledge::Page;
use crate::text::{self, pattern};

static MARKED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\d(?:[\d,]*\d)?(?:\.\d+)?(?:e-?\d+)?)?<!--=(.*?)-->"));
static BARE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b\d[\d,.]*(?:x|\s?(?:[GT]B/s|TFLOP/s|TFLOPS|cycles|[nuµm]s))\b"));
/// Front matter, code, and generated blocks.
static NOT_PROSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?s)\A---\n.*?\n---|```.*?```|`[^`\n]*`|<!-- generated: [^>]*-->.*?<!-- generated: [^>]*-->",
    )
});
static PARAGRAPH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:.+\n?)+(?:\n<!--(?:cited|derived)-->)?"));

pub fn has_measurement(text: &str) -> bool {
    let is_measured = |marked: Captures| !marked[2].starts_with("hw.");
    text.contains("<!-- generated: probe ") || MARKED.captures_iter(text).any(is_measured)
}

/// The text with every marked figure as it should be.
pub fn refresh(page: &Page, text: &str, data: &Data, found: &mut Findings) -> String {
    check_unmarked(page, text, found);
    let current = MARKED.replace_all(text, |marked: &Captures| {
        let (place, name) = (
            Place::line(page, text, marked.get_match().start()),
            &marked[2],
        );
        found.figures += 1;
        match (marked.get(1).map(|at| at.as_str()), lookup(name, data)) {
            (None, _) => found.add(place, "figure", [format!("no number comes before {name}")]),
            (_, None) => {
                let name = text::quote(name);
                let fault = format!("{name} is in no probe's record, nor in hardware.json");
                found.add(place, "figure", [fault]);
            }
            (Some(written), Some(value)) => {
                let right = like(written, value);
                if right != written.replace(',', "") {
                    let fault = format!("the figure {written} should be {right}, by {name}");
                    found.add(place, STALE, [fault]);
                    return format!("{right}<!--={name}-->");
                }
            }
        }
        marked[0].to_owned()
    });
    current.into_owned()
}

fn check_unmarked(page: &Page, text: &str, found: &mut Findings) {
    // What is not prose becomes blanks, so that lines keep their numbers and paragraphs stay apart.
    let prose = NOT_PROSE.replace_all(text, |part: &Captures| part[0].replace(|c| c != '\n', " "));
    for paragraph in PARAGRAPH.find_iter(&prose) {
        let (start, words) = (paragraph.start(), paragraph.as_str());
        let is_exempt = words.contains("<!--cited-->") || words.contains("<!--derived-->");
        for bare in BARE.find_iter(words).filter(|_| !is_exempt) {
            let (place, bare) = (
                Place::line(page, &prose, start + bare.start()),
                bare.as_str(),
            );
            let fault =
                format!("{bare} names no probe or device, and is not marked as cited or derived");
            found.add(place, "figure", [fault]);
        }
    }
}

/// `PROBE.KEY`, `PROBE.KEY@CARD` or `hw.DEVICE.FIELD`, each with an optional `/DIVISOR`. With no
/// card, it is the first by name that has the probe: the H100, or else the H200.
fn lookup(name: &str, data: &Data) -> Option<f64> {
    let (path, divisor) = name.split_once('/').unwrap_or((name, "1"));
    let value = match path.split_once('.')? {
        ("hw", rest) => of_hardware(rest, &data.hardware)?,
        (probe, rest) => {
            let (key, card) = rest.split_once('@').unwrap_or((rest, ""));
            let mut records = (data.records.iter()).filter(|one| one.probes.contains_key(probe));
            let record = records.find(|one| card.is_empty() || one.short_name() == card)?;
            record.value(probe, key)?
        }
    };
    Some(value / divisor.parse::<f64>().ok()?)
}

/// A field of a device, or of an architecture's limits.
fn of_hardware(path: &str, hardware: &Value) -> Option<f64> {
    let (id, fields) = path.split_once('.')?;
    let mut devices = hardware["devices"].as_array()?.iter();
    let device = devices.find(|device| device["id"] == id);
    let start = device.unwrap_or(&hardware["architectures"][id]["limits"]);
    let pointer = format!("/{}", fields.replace('.', "/"));
    start.pointer(&pointer)?.as_f64()
}

/// `value` with as many digits as `written` shows.
fn like(written: &str, value: f64) -> String {
    let (mantissa, exponent) = written.split_once('e').unwrap_or((written, ""));
    let decimals = mantissa.split('.').nth(1).map_or(0, str::len);
    match exponent {
        "" => format!("{value:.decimals$}"),
        _ => format!("{value:.decimals$e}"),
    }
}
