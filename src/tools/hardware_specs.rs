use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{App, Tool};
use crate::error::Result;
use crate::hardware::roofline::Floor;
use crate::hardware::sheet::Sheet;
use crate::hardware::{Basis, Device, catalog};
use crate::markdown::{self, figure, header, row};
use crate::task::Task;
use crate::text::word;

pub struct HardwareSpecs;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// Such as `h100`, `mi300x` or `sm_86`. Default: the attached GPU, else a list.
    device: Option<String>,
    /// A multiply-add counts as two.
    flops: Option<f64>,
    /// Device memory read plus written.
    bytes: Option<f64>,
    /// For `flops`: fp32 (default), tf32, bf16, fp16, fp8, int8, fp4, fp64, fp64_tensor.
    dtype: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Reply {
    One(Box<Sheet>),
    List { devices: Vec<Sheet> },
}

impl Tool for HardwareSpecs {
    const NAME: &str = "hardware_specs";
    const TITLE: &str = "GPU specifications";
    const DESCRIPTION: &str = "Get a GPU's SMs, caches, bandwidth, peak rates and limits. With \
        `flops` and `bytes`, also the least time that work can take (the roofline).";
    const POSITIONAL: &[&str] = &["device"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, _: &Task) -> Result<Reply> {
        let (name, card) = (request.device.as_deref(), app.card());
        if request.flops.is_some() || request.bytes.is_some() {
            let (flops, bytes) = (request.flops.unwrap_or(0.0), request.bytes.unwrap_or(0.0));
            let dtype = request.dtype.as_deref().unwrap_or("fp32");
            let sheet = Sheet::of(Device::require(name, card.as_deref())?)
                .with_floor(flops, bytes, dtype)?;
            return Ok(Reply::One(Box::new(sheet)));
        }
        let listed = catalog().devices.iter().map(Device::listed);
        Ok(match Device::choose(name, card.as_deref())? {
            Some(device) => Reply::One(Box::new(Sheet::of(device))),
            None => Reply::List {
                devices: listed.map(Sheet::of).collect(),
            },
        })
    }

    fn markdown(reply: &Reply, _: usize) -> String {
        match reply {
            Reply::One(one) => one.floor.as_ref().map(floor).unwrap_or_default() + &sheet(one),
            Reply::List { devices } => list(devices),
        }
    }
}

fn list(devices: &[Sheet]) -> String {
    let mut out = "No GPU is attached. The catalogue has:\n\n".to_owned();
    out += &header(&["device", "name", "target", "SMs", "GB/s", "BF16 TFLOP/s"]);
    for sheet @ Sheet { spec, .. } in devices {
        let name = match sheet.unconfirmed.is_empty() {
            true => spec.name.clone(),
            false => format!("{} (partly unconfirmed)", spec.name),
        };
        let (sms, gbps) = (spec.sms.to_string(), spec.memory_gbps.to_string());
        let bf16 = (spec.peak_tflops.get("bf16")).map_or(String::new(), f64::to_string);
        out += &row(&[&spec.id, &name, &spec.arch, &sms, &gbps, &bf16]);
    }
    out + "\nNext: hardware_specs with one of these as `device`"
}

fn floor(floor: &Floor) -> String {
    let doubt = (!floor.floor_confirmed).then_some(" (from an unconfirmed rate)");
    format!(
        "Floor: **{} us, {}-bound**{}. Compute needs {} us at the {} peak, and memory {} us; \
         they meet at {} FLOP per byte.\n\n",
        figure(floor.floor_us),
        word(floor.bound),
        doubt.unwrap_or_default(),
        figure(floor.compute_us),
        floor.dtype,
        figure(floor.memory_us),
        figure(floor.ridge_flops_per_byte),
    )
}

fn sheet(sheet @ Sheet { spec, .. }: &Sheet) -> String {
    let mut out = format!("**{}** ({})\n\n", spec.name, spec.arch);
    out += &header(&["figure", "value", "basis"]);
    let mut add = |field: &str, label: &str, value: Option<f64>, unit: &str| {
        let basis = Basis::of(field, &spec.basis).map(word).unwrap_or_default();
        let value = value.filter(|own| *own > 0.0);
        out.extend(value.map(|value| row(&[label, format!("{value} {unit}").trim(), &basis])));
    };
    let l2_mib = spec.l2_bytes.map(|bytes| bytes as f64 / f64::from(1 << 20));
    let memory = format!("GB {}", spec.memory_type.as_deref().unwrap_or_default());
    add("sms", "SMs", Some(spec.sms as f64), "");
    add("clock_mhz", "Clock", Some(spec.clock_mhz as f64), "MHz");
    add("l2_bytes", "L2", l2_mib, "MiB");
    add("memory_gb", "Memory", Some(spec.memory_gb as f64), &memory);
    add("memory_gbps", "Bandwidth", Some(spec.memory_gbps), "GB/s");
    add("watts", "Power", spec.watts.map(|watts| watts as f64), "W");
    for (dtype, peak) in &spec.peak_tflops {
        let unit = match dtype.starts_with("int") {
            true => "TOP/s",
            false => "TFLOP/s",
        };
        let field = format!("peak_tflops.{dtype}");
        add(&field, &format!("Dense {dtype}"), Some(*peak), unit);
    }
    out += "\n`quoted` is the vendor's figure seen through a third party; `device`, a card's own report.\n\n";

    let mut lines = Vec::from_iter(sheet.limits.map(|all| format!("Limits: {}.", pairs(all))));
    if !sheet.features.is_empty() {
        lines.push(format!("Features: {}.", sheet.features.join(", ")));
    }
    let readings = sheet.attached.as_ref().map(pairs);
    lines.extend(readings.map(|all| format!("The attached card reports: {all}.")));
    lines.extend(spec.notes.clone());
    lines.push(format!("Sources: {}.", spec.sources.join("; ")));
    out + &markdown::bullets(lines)
        + "\nNext: occupancy for a launch, or get_page hw-foundation-h200-specs for the rates reached in practice"
}

/// A record as `key=value` pairs, leaving out what is not known.
fn pairs(record: impl Serialize) -> String {
    let value = serde_json::to_value(record).unwrap_or_default();
    let fields = value.as_object().into_iter().flatten();
    let known = fields.filter(|(_, value)| !value.is_null());
    let pairs = known.map(|(key, value)| match value.is_object() {
        true => format!("{key} ({})", pairs(value)),
        false => format!("{key}={}", word(value)),
    });
    pairs.collect::<Vec<_>>().join(", ")
}
