//! A page's figures. `3045<!--=memory_bandwidth.copy_gbps-->` must agree with what it names, to the
//! digits shown, and a rate, time or ratio that names nothing must be marked as cited or derived.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Document, Report, STALE, World};
use crate::text;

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
    text.contains("<!-- generated: probe ")
        || MARKED
            .captures_iter(text)
            .any(|found| !found[2].starts_with("hw."))
}

/// The text with every marked figure as it should be.
pub fn refresh(document: &Document, text: &str, world: &World, report: &mut Report) -> String {
    // Blanks keep every offset, and a block of code from joining two paragraphs.
    let prose = NOT_PROSE.replace_all(text, |found: &Captures| {
        let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
        found[0].bytes().map(blank).collect::<String>()
    });
    for paragraph in PARAGRAPH.find_iter(&prose) {
        let is_exempt = ["<!--cited-->", "<!--derived-->"]
            .iter()
            .any(|mark| paragraph.as_str().contains(mark));
        for bare in BARE.find_iter(paragraph.as_str()).filter(|_| !is_exempt) {
            let message = format!(
                "{} names no probe or device, and is not marked as cited or derived",
                bare.as_str()
            );
            report.fault_after(
                document,
                &prose[..paragraph.start() + bare.start()],
                "figure",
                message,
            );
        }
    }

    let current = MARKED.replace_all(text, |found: &Captures| {
        let (before, name) = (&text[..found.get_match().start()], &found[2]);
        report.figures += 1;
        match (
            found.get(1).map(|number| number.as_str()),
            lookup(name, world),
        ) {
            (Some(written), Ok(value)) => {
                let right = like(written, value);
                if right != written.replace(',', "") {
                    report.fault_after(
                        document,
                        before,
                        STALE,
                        format!("the figure {written} should be {right}, by {name}"),
                    );
                    return format!("{right}<!--={name}-->");
                }
            }
            (None, _) => report.fault_after(
                document,
                before,
                "figure",
                format!("no number comes before {name}"),
            ),
            (_, Err(why)) => report.fault_after(document, before, "figure", why),
        }
        found[0].to_owned()
    });
    current.into_owned()
}

/// `PROBE.KEY`, `PROBE.KEY@CARD` or `hw.DEVICE.FIELD`, each with an optional `/DIVISOR`.
fn lookup(name: &str, world: &World) -> Result<f64, String> {
    let (path, divisor) = name.split_once('/').unwrap_or((name, "1"));
    let value = match path.split_once('.') {
        Some(("hw", rest)) => of_hardware(rest, &world.hardware),
        Some((probe, rest)) => {
            let (key, card) = rest.split_once('@').unwrap_or((rest, "h100"));
            let record = world
                .records
                .iter()
                .find(|record| record.short_name() == card);
            record.and_then(|record| record.value(probe, key))
        }
        None => None,
    };
    let quotient = value
        .zip(divisor.parse::<f64>().ok())
        .map(|(value, divisor)| value / divisor);
    quotient.ok_or_else(|| {
        format!(
            "{} is in no probe's record, nor in hardware.json",
            text::quote(name)
        )
    })
}

/// A field of a device, or of an architecture's limits.
fn of_hardware(path: &str, hardware: &Value) -> Option<f64> {
    let (id, fields) = path.split_once('.')?;
    let device = hardware["devices"]
        .as_array()?
        .iter()
        .find(|device| device["id"] == id);
    let start = device.unwrap_or(&hardware["architectures"][id]["limits"]);
    fields
        .split('.')
        .fold(start, |value, field| &value[field])
        .as_f64()
}

/// `value` with as many digits as `written` shows.
fn like(written: &str, value: f64) -> String {
    let (mantissa, exponent) = written.split_once('e').unwrap_or((written, ""));
    let decimals = mantissa
        .split_once('.')
        .map_or(0, |(_, digits)| digits.len());
    match exponent {
        "" => format!("{value:.decimals$}"),
        _ => format!("{value:.decimals$e}"),
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}
