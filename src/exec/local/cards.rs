//! Which of this machine's cards `--gpus` means.

use crate::error::{Error, Result};
use crate::hardware::Gpu;
use crate::text;

/// Each of `wanted` is a number in CUDA's order, or the start of a UUID. With none, it is every card
/// of the first one's model. All are of one model, so that any can run what was built for the first.
pub fn choose(visible: &[Gpu], wanted: &[String]) -> Result<Vec<Gpu>> {
    let alike = |a: &Gpu, b: &Gpu| (&a.name, a.sms) == (&b.name, b.sms);
    let fail = |why: String| {
        let listed = visible
            .iter()
            .enumerate()
            .map(|(at, card)| format!("{at} is {} ({})", card.uuid, card.name));
        Error::bad_input(format!(
            "--gpus: {why}. {}",
            Vec::from_iter(listed).join(", ")
        ))
    };
    let mut chosen: Vec<Gpu> = Vec::new();
    for name in wanted
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|name| *name != "all")
    {
        let is_named = |(at, card): &(usize, &Gpu)| {
            name.parse() == Ok(*at) || (name.starts_with("GPU-") && card.uuid.starts_with(name))
        };
        match visible
            .iter()
            .enumerate()
            .filter(is_named)
            .collect::<Vec<_>>()[..]
        {
            [(_, card)] if chosen.iter().any(|other| other.uuid == card.uuid) => {}
            [(_, card)] if chosen.iter().all(|other| alike(other, card)) => {
                chosen.push(card.clone())
            }
            [_] => {
                return Err(fail(
                    "the cards of one server must be of one model".to_owned(),
                ));
            }
            _ => {
                return Err(fail(format!(
                    "{} is not one visible card",
                    text::quote(name)
                )));
            }
        }
    }
    if chosen.is_empty() {
        chosen.extend(
            visible
                .iter()
                .filter(|card| alike(card, &visible[0]))
                .cloned(),
        );
    }
    Ok(chosen)
}
