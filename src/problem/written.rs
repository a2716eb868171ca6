//! Reads a definition and its workloads so that nothing in them is passed over unseen. What is not
//! understood is refused if it looks meant for Warpsmith, and otherwise listed as ignored.

use serde_json::Value;

use super::definition::{Baseline, Definition, Generator, StatedTolerance, WorkloadLine};
use super::expression;
use crate::error::{Error, Result};
use crate::{files, keys, text, typed};

/// Keys that other harnesses' definitions have, and that change nothing here.
const LABELS: [&str; 3] = ["op_type", "tags", "description"];

pub fn definition(place: &str, json: &str) -> Result<Definition> {
    let mut definition: Definition = files::parse_json(place, json)?;
    let written: Value = files::parse_json(place, json)?;
    let mut check = || {
        definition.check()?;
        let unread = check_keys(&written)?;
        let prose = take_prose(&mut definition)?;
        let keys = unread.iter().filter(|key| !LABELS.contains(&key.as_str()));
        let keys = keys.map(|key| format!("the key {}", text::quote(key)));
        let prose = prose
            .iter()
            .map(|rule| format!("the constraint {}", text::quote(rule)));
        definition.ignored = keys.chain(prose).collect();
        definition.name = text::one_line(&definition.name);
        Ok(())
    };
    check().map_err(|error: Error| error.context(place))?;
    Ok(definition)
}

pub fn workload(place: &str, json: &str) -> Result<WorkloadLine> {
    let line = files::parse_json(place, json)?;
    check_workload(&files::parse_json(place, json)?).map_err(|error| error.context(place))?;
    Ok(line)
}

/// Returns the keys that are not read.
fn check_keys(written: &Value) -> Result<Vec<String>> {
    for baseline in std::iter::successors(written.get("baseline"), |own| own.get("stand_in")) {
        keys::unread::<Baseline>(baseline).map_err(|error| error.context("baseline"))?;
    }
    let mut unread = keys::unread::<Definition>(written)?;
    unread.retain(|key| !written[key].is_null());
    for (name, axis) in entries(&written["axes"]) {
        let read = |key: &str| ["type", "value", "expression"].contains(&key);
        unread.extend(others(axis, read).map(|key| format!("axes.{name}.{key}")));
        let own = [("value", "const"), ("expression", "expr")];
        let is_stray = |(key, kind): &&(&str, &str)| !axis[key].is_null() && axis["type"] != *kind;
        if let Some((key, kind)) = own.iter().find(is_stray) {
            return Err(Error::bad_input(format!(
                "axes.{name}: only an axis of type `{kind}` has `{key}`"
            )));
        }
    }
    for (name, input) in entries(&written["inputs"]) {
        let keys = check_generator(name, &input["generator"])?;
        unread.extend(
            keys.iter()
                .map(|key| format!("inputs.{name}.generator.{key}")),
        );
    }
    let mut outputs = entries(&written["outputs"]);
    if let Some((name, _)) = outputs.find(|(_, output)| !output["generator"].is_null()) {
        return Err(Error::bad_input(format!(
            "outputs.{name}: an output has no `generator`; one that is also read is an input with \"in_place\": true"
        )));
    }
    let mut workloads = written["workloads"].as_array().into_iter().flatten();
    workloads.try_for_each(check_workload)?;
    Ok(unread)
}

fn check_workload(line: &Value) -> Result<()> {
    keys::unread::<WorkloadLine>(line)?;
    let tolerance = &line["tolerance"];
    keys::unread::<StatedTolerance>(tolerance).map_err(|error| error.context("tolerance"))?;
    let is_amiss = |(key, value): &(&String, &Value)| {
        let most = if key.ends_with("ratio") {
            1.0
        } else {
            f64::MAX
        };
        value
            .as_f64()
            .is_some_and(|own| !(0.0..=most).contains(&own))
    };
    if let Some((key, value)) = entries(tolerance).find(is_amiss) {
        return Err(Error::bad_input(format!(
            "tolerance: `{key}` cannot be {value}"
        )));
    }
    entries(&line["inputs"])
        .try_for_each(|(name, generator)| check_generator(name, generator).map(drop))?;
    line.get("workload").map_or(Ok(()), check_workload)
}

/// A setting that the generator does not have, such as a `mean`, would leave the data other than
/// its author thinks. Returns any other keys that are not read.
fn check_generator(input: &str, written: &Value) -> Result<Vec<String>> {
    const SETTINGS: [&str; 10] = [
        "value",
        "low",
        "high",
        "min",
        "max",
        "mean",
        "std",
        "deviation",
        "p",
        "total",
    ];
    let Ok(generator) = serde_json::from_value::<Generator>(written.clone()) else {
        return Ok(Vec::new());
    };
    let read = serde_json::to_value(generator).map_err(Error::internal)?;
    let is_unread = |key: &&&str| !written[**key].is_null() && read.get(**key).is_none();
    match SETTINGS.iter().find(is_unread) {
        None => Ok(others(written, |key| read.get(key).is_some())
            .cloned()
            .collect()),
        Some(key) => Err(Error::bad_input(format!(
            "`{input}`: a generator of type {} has no `{key}`",
            read["type"]
        ))),
    }
}

/// Leaves only the constraints that are formulas, and returns the others. Other harnesses write
/// sentences there, and Python about tensors.
fn take_prose(definition: &mut Definition) -> Result<Vec<String>> {
    let axes: Vec<&str> = definition.axes.keys().map(String::as_str).collect();
    let is_operand = |word: &&str| definition.operands().any(|(name, ..)| name == word);
    let (mut formulas, mut prose) = (Vec::new(), Vec::new());
    for rule in &definition.constraints {
        let words = expression::names(rule);
        let is_axis = |word: &&str| typed::name_among(word, &axes).is_some();
        let is_all_axes = !words.is_empty() && words.iter().all(is_axis);
        let compares = rule.contains(['=', '<', '>', '≤', '≥', '≠']);
        let reads_as_one = expression::check(rule, &words).is_ok() && !words.iter().any(is_operand);
        let is_whole = expression::check(rule, &axes).is_ok();
        if is_whole || (compares && (is_all_axes || reads_as_one)) {
            expression::check(rule, &axes).map_err(|error| error.context("constraints"))?;
            formulas.push(rule.clone());
        } else {
            prose.push(rule.clone());
        }
    }
    definition.constraints = formulas;
    Ok(prose)
}

fn others(object: &Value, is_read: impl Fn(&str) -> bool) -> impl Iterator<Item = &String> {
    let set = entries(object).filter(|(_, value)| !value.is_null());
    (set.map(|(key, _)| key)).filter(move |key| !is_read(key) && !LABELS.contains(&key.as_str()))
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
