//! The attached AMD card or DCU, as `rocminfo` describes it.

use super::installation::Installation;
use super::target;
use crate::error::{Error, Result};
use crate::exec::Launcher;
use crate::exec::programs::on_path;
use crate::registry::Lane;
use crate::task::Task;
use crate::text;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Card {
    pub name: String,
    pub target: String,
    pub wave_size: u32,
}

impl Card {
    /// The card that a HIP program gets as its device 0.
    pub fn find(launcher: &Launcher, task: &Task) -> Result<Self> {
        let none = |why: &str| {
            Error::unavailable(format!(
                "no AMD card or Hygon DCU was found ({why}). compile_kernel builds HIP without one."
            ))
        };
        let installation = Installation::locate(&launcher.config).unwrap_or_default();
        let own = (installation.root.iter()).map(|root| root.join("bin/rocminfo"));
        let program = (own.chain(on_path("rocminfo")).find(|path| path.is_file()))
            .ok_or_else(|| none("rocminfo, which lists them, is not installed"))?;
        let listing = installation.ask(&program, &[], launcher, task)?;
        let cards = parse(&listing.stdout);
        if cards.is_empty() {
            return Err(none(&match listing.succeeded() {
                true => "rocminfo lists none".to_owned(),
                false => format!(
                    "rocminfo {}: {}",
                    listing.ending(),
                    complaint(&listing.output())
                ),
            }));
        }
        // rocminfo obeys ROCR_VISIBLE_DEVICES, and HIP then applies the first of these that is set.
        let choice = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
            .into_iter()
            .find_map(|name| Some((name, std::env::var(name).ok().filter(|v| !v.is_empty())?)));
        let card = match &choice {
            None => &cards[0],
            Some((name, list)) => (list.split(',').next())
                .and_then(|first| cards.get(first.trim().parse::<usize>().ok()?))
                .ok_or_else(|| none(&format!("{name}={list} is not the number of one")))?,
        };
        Ok(card.clone())
    }

    /// Why it cannot run a lane, if it cannot.
    pub fn obstacle(&self, lane: &Lane) -> Option<String> {
        let mut targets = target::remove_flags(&mut lane.compile_words());
        targets.retain(|target| target.starts_with("gfx"));
        let fits = |target: &String| target.split(':').next() == Some(&self.target);
        let Self { name, target, .. } = self;
        if !targets.is_empty() && !targets.iter().any(fits) {
            let built = targets.join(" ");
            Some(format!(
                "it is built for {built}, and the {name} is {target}"
            ))
        } else if lane.has_tag("wave64") && self.wave_size != 64 {
            let lanes = self.wave_size;
            Some(format!(
                "it needs waves of 64 lanes, and the {name} has {lanes}"
            ))
        } else {
            None
        }
    }
}

/// Each agent, a CPU or a card, is a heading and then `Key: value` lines.
fn parse(listing: &str) -> Vec<Card> {
    let card = |agent: &str| {
        let field = |key: &str| {
            let mut lines = agent.lines();
            lines.find_map(|line| Some(line.trim().strip_prefix(key)?.trim()))
        };
        // Hygon may put a product in `Name`, but the instruction set always names the target.
        let (_, isa) = agent.split_once("amdgcn-amd-amdhsa--")?;
        let target = isa.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let name = field("Marketing Name:").filter(|name| !name.is_empty());
        Some(Card {
            name: name.unwrap_or("card").to_owned(),
            target: target::checked(target).ok()?,
            wave_size: field("Wavefront Size:")?.split('(').next()?.parse().ok()?,
        })
    };
    listing.split("\nAgent ").skip(1).filter_map(card).collect()
}

/// The first line, without its colours.
fn complaint(output: &str) -> String {
    let mut pieces = output
        .trim()
        .lines()
        .next()
        .unwrap_or_default()
        .split('\x1b');
    let start = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.split_once('m').map_or(piece, |(_, text)| text));
    text::clip(&[start].into_iter().chain(rest).collect::<String>(), 200).to_string()
}
