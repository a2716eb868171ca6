use schemars::JsonSchema;
use serde::Deserialize;

use super::{App, Tool};
use crate::error::{Error, Result};
use crate::hardware::Device;
use crate::hardware::occupancy::{self, Launch, Residency, Resource};
use crate::markdown;
use crate::task::Task;
use crate::text::word;

pub struct Occupancy;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// Such as `h100` or `sm_90`. Default: the attached GPU.
    device: Option<String>,
    /// Threads per block.
    threads: u64,
    /// Per thread. If omitted, not counted.
    #[serde(default)]
    registers: u64,
    /// Per block, static plus dynamic.
    #[serde(default)]
    shared_bytes: u64,
}

impl Tool for Occupancy {
    const NAME: &str = "occupancy";
    const TITLE: &str = "Occupancy";
    const DESCRIPTION: &str = "Calculate how many blocks fit on one SM, and which resource limits \
        them.";
    type Request = Request;
    type Reply = Residency;

    fn run(app: &App, request: Request, _: &Task) -> Result<Residency> {
        if request.threads == 0 {
            return Err(Error::bad_input("`threads` must be at least 1"));
        }
        let launch = Launch {
            threads: request.threads,
            registers: request.registers,
            shared_bytes: request.shared_bytes,
        };
        let card = app.card();
        let device = Device::require(request.device.as_deref(), card.as_deref())?;
        occupancy::residency(device.name, device.arch, device.sms(), launch)
    }

    fn markdown(reply: &Residency, _: usize) -> String {
        let limiters: Vec<String> = reply.limiters.iter().map(word).collect();
        let (device, limiters) = (&reply.device, limiters.join(" and "));
        let mut out = match reply.blocks_per_sm {
            0 => {
                format!("**Cannot launch** on {device}: one block needs too much of {limiters}.\n")
            }
            blocks => format!(
                "**{} per SM, {:.1}% occupancy** ({} warps) on {device}, limited by {limiters}.\n",
                markdown::count(blocks as usize, "block"),
                100.0 * reply.occupancy,
                reply.warps_per_sm
            ),
        };
        let each = reply.block_limits.iter();
        let each = each.map(|(resource, blocks)| format!("{} {blocks}", word(resource)));
        let each = Vec::from_iter(each).join(", ");
        let each = format!("Blocks that each resource allows: {each}.");
        let wave = reply.blocks_per_wave.filter(|blocks| *blocks > 0);
        let wave = wave.map(|blocks| format!("One full wave is {blocks} blocks."));
        out += &markdown::bullets([each].iter().chain(&wave).chain(&reply.notes));
        out + match reply.limited_by {
            Resource::Registers => "\nNext: get_page skill-register-pressure",
            _ => "\nNext: get_page hw-foundation-warp-execution-model, section \"Occupancy\"",
        }
    }
}
