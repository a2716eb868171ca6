//! A problem that is only Python code, as KernelBench's are. Its operands are found by running it,
//! and its axes are its module-level sizes.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Deserialize;

use super::definition::{Axis, Definition, Generator, Operand, WorkloadLine};
use super::{Dtype, Problem, Statement};
use crate::error::{Error, IoContext, Result};
use crate::lab::template::is_identifier;
use crate::lab::{Lab, Options, Shape, Source};
use crate::task::Task;
use crate::{embedded, files, text};

/// Values for some of a problem's sizes.
pub type Sizes = IndexMap<String, u64>;

#[derive(Deserialize)]
struct Description {
    workloads: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    axes: Sizes,
    operands: Vec<FoundOperand>,
}

#[derive(Deserialize)]
struct FoundOperand {
    name: String,
    dtype: Dtype,
    dims: Option<Vec<u64>>,
    origin: Kind,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Plain,
    Drawn,
    Fixed,
    Output,
}

impl Lab {
    /// Its own workloads are those at `shapes`, or the one at its own sizes.
    pub(super) fn problem_of_code(
        &self,
        name: &str,
        code: Source,
        shapes: &[String],
        task: &Task,
    ) -> Result<Problem> {
        let shapes: Vec<Sizes> = shapes
            .iter()
            .map(|shape| Ok(Shape::parse_named(shape)?.pairs().iter().cloned().collect()))
            .collect::<Result<_>>()?;
        let found = self.description(&code, &shapes, task)?.workloads;
        let first = found
            .first()
            .ok_or_else(|| Error::internal("a description without a workload"))?;

        let mut definition = Definition {
            name: name.to_owned(),
            ..Definition::default()
        };
        let axes = first
            .axes
            .keys()
            .filter(|axis| is_identifier(axis) && *axis != "stream");
        definition.axes = axes.map(|axis| (axis.clone(), Axis::Var)).collect();
        let mut taken: HashSet<String> = definition
            .axes
            .keys()
            .cloned()
            .chain(["stream".to_owned()])
            .collect();
        let mut names = Vec::new();
        for found in &first.operands {
            let numbered = (1..).map(|number| format!("{}_{number}", found.name));
            let mut choices = [found.name.clone()].into_iter().chain(numbered);
            let name = choices
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default();
            let (side, generator) = match found.origin {
                Kind::Plain => (&mut definition.inputs, Some(Generator::Plain)),
                Kind::Drawn => (&mut definition.inputs, Some(Generator::Custom)),
                Kind::Fixed => (&mut definition.inputs, Some(Generator::Fixed)),
                Kind::Output => (&mut definition.outputs, None),
            };
            let shape = found.dims.as_ref().map(|_| Vec::new());
            side.insert(name.clone(), Operand::new(shape, found.dtype, generator));
            names.push(name);
        }
        definition
            .check()
            .map_err(|error| error.context(&code.name))?;

        let outline = |found: &Found| {
            Vec::from_iter(
                found
                    .operands
                    .iter()
                    .map(|o| (o.dtype, o.origin, o.dims.is_some())),
            )
        };
        if found.iter().any(|other| outline(other) != outline(first)) {
            return Err(Error::bad_input(format!(
                "{}: its operands differ in number or type between those `shapes`; judge them one at a time",
                code.name
            )));
        }
        let line = |found: &Found| {
            let dims = names
                .iter()
                .zip(&found.operands)
                .filter_map(|(name, operand)| Some((name.clone(), operand.dims.clone()?)));
            let mut axes = found.axes.clone();
            axes.retain(|axis, _| definition.axes.contains_key(axis));
            WorkloadLine {
                axes,
                dims: dims.collect(),
                ..WorkloadLine::default()
            }
        };
        Ok(Problem {
            statement: Statement::default(),
            version: text::digest([&code.text])[..8].to_owned(),
            lines: found.iter().map(line).collect(),
            definition,
            baseline: Source {
                name: "the reference".to_owned(),
                ..code.clone()
            },
            reference: code,
            baseline_computes: true,
            stand_in: None,
            prepares: false,
            is_only_code: true,
            starter: None,
        })
    }

    /// Cached, since a fresh one costs a Python process, unless its sizes may come from another file.
    fn description(&self, code: &Source, shapes: &[Sizes], task: &Task) -> Result<Description> {
        let describer = embedded::unpack_kernels(&self.config.cache)?;
        let depends_on = serde_json::to_string(&(
            &code.text,
            &code.python,
            shapes,
            &self.python(task)?.versions,
            describer,
        ));
        let key = text::digest([depends_on.map_err(Error::internal)?]);
        let folder = self.config.cache.join("descriptions");
        let file = folder.join(key);
        if let Some(cached) = std::fs::read(&file)
            .ok()
            .filter(|_| !self.may_open_files(code, &Options::default()))
            .and_then(|json| serde_json::from_slice(&json).ok())
        {
            return Ok(cached);
        }
        let json = self.describe(code, shapes, task)?.to_string();
        let description = files::parse_json(&code.name, &json)?;
        std::fs::create_dir_all(&folder).at(&folder)?;
        files::write_atomically(&file, json.as_bytes())?;
        Ok(description)
    }
}
