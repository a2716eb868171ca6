//! Problems: what a kernel must compute. One is bundled, in a folder, or stated in the call.

mod definition;
mod described;
mod dtype;
mod expression;
mod home;
mod signature;
mod starter;
mod workload;
mod written;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use definition::{Definition, Precision};
pub use described::Sizes;
pub use dtype::Dtype;
pub use signature::{LAUNCH_SYMBOL, PREPARE_SYMBOL};
pub use workload::{Fill, Origin, Tensor, Workload};

use self::definition::{Generator, WorkloadLine};
use self::home::Home;
use super::python::looks_like_python;
use super::{Lab, Shape, Source};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::task::Task;
use crate::{embedded, text};

const DEFINITION_FILE: &str = "definition.json";
/// The name of a problem that is only code in the call.
const INLINE: &str = "inline";
/// Each costs a fraction of a second on the GPU, which others may be waiting for.
const MOST_WORKLOADS: usize = 256;

/// A problem as a call states it, which the history keeps so that a run can be repeated.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Statement {
    pub problem: Option<String>,
    pub reference: Option<String>,
    /// Empty for the problem's own.
    pub shapes: Vec<String>,
}

pub struct Problem {
    pub statement: Statement,
    pub definition: Definition,
    /// Empty for a bundled problem. For any other, a digest of what it computes, so that two
    /// problems of one name never share a "best".
    pub version: String,
    pub reference: Source,
    pub baseline: Source,
    pub baseline_computes: bool,
    pub stand_in: Option<StandIn>,
    /// Its reference is CUDA, and exports `prepare`.
    pub prepares: bool,
    /// It has no definition: its operands were found by running its reference.
    pub is_only_code: bool,
    starter: Option<Source>,
    lines: Vec<WorkloadLine>,
}

/// The baseline for a machine on which the problem's first choice cannot run.
pub struct StandIn {
    pub source: Source,
    computes: bool,
}

pub fn bundled_names() -> Vec<&'static str> {
    let files = embedded::files(&embedded::KERNELS, "problems").into_iter();
    let definitions = files.filter(|(path, _)| path.ends_with(DEFINITION_FILE));
    definitions
        .filter_map(|(path, _)| path.parent()?.file_name()?.to_str())
        .collect()
}

impl Lab {
    /// The problem, and the workloads to judge.
    pub fn problem(&self, statement: &Statement, task: &Task) -> Result<(Problem, Vec<Workload>)> {
        let problem = self.load_problem(statement, task)?;
        let workloads = problem.workloads(if problem.is_only_code {
            &[]
        } else {
            &statement.shapes
        })?;
        Ok((problem, workloads))
    }

    /// As `Problem::load`, and also from Python code with a `get_inputs`, as a file or as text.
    pub fn load_problem(&self, statement: &Statement, task: &Task) -> Result<Problem> {
        let config = &self.config;
        let given = statement
            .problem
            .as_deref()
            .map(|given| given.trim_start_matches('\u{feff}').trim());
        let of_code = |name, code: Source| {
            self.problem_of_code(name, code.in_language(true), &statement.shapes, task)
        };
        let problem = match (given, statement.reference.as_deref()) {
            (Some(path), None) if path.ends_with(".py") && !path.contains('\n') => {
                let name = Path::new(path)
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy();
                of_code(&name, Source::from_workspace(path, config)?)
            }
            (Some(code), None) if !code.starts_with('{') && looks_like_python(code) => {
                of_code(INLINE, Source::from_text("problem", code, config)?)
            }
            (Some(given), reference) => Problem::load(given, reference, config),
            (None, Some(code)) if looks_like_python(code) => {
                of_code(INLINE, Source::from_text("reference", code, config)?)
            }
            (None, _) => Err(Error::bad_input(
                "give `problem`, of which list_kernels names the bundled ones, or PyTorch code as `reference`",
            )),
        }?;
        Ok(Problem {
            statement: statement.clone(),
            ..problem
        })
    }
}

impl Problem {
    /// From a bundled name, a folder or file in the workspace, or a JSON definition. `reference`
    /// is source text that stands in for the definition's own.
    pub fn load(given: &str, reference: Option<&str>, config: &Config) -> Result<Self> {
        let given = given.trim_start_matches('\u{feff}').trim();
        if given.starts_with('{') {
            let json = Source::from_text("problem", given, config)?.text;
            return Self::parse(
                None,
                &json,
                reference,
                &Home {
                    folder: None,
                    root: None,
                    config,
                },
            );
        }
        if bundled_names().contains(&given) {
            if reference.is_some() {
                return Err(Error::bad_input(format!(
                    "{given} has its own reference, which cannot be replaced: `reference` goes with a problem of your own"
                )));
            }
            let root = embedded::unpack_kernels(&config.cache)?;
            let folder = root.join("kernels/problems").join(given);
            let problem = Self::read(&folder, Some(root), None, config)?;
            return Ok(Self {
                statement: Statement {
                    problem: Some(given.to_owned()),
                    ..Statement::default()
                },
                version: String::new(),
                ..problem
            });
        }
        match config.in_workspace(given) {
            Ok(path) => Self::read(&path, None, reference, config),
            Err(error) if given.contains(['/', '.']) => Err(error),
            Err(_) => Err(Error::unknown("problem", given, bundled_names())),
        }
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn is_bundled(&self) -> bool {
        self.version.is_empty()
    }

    pub fn is_its_own_baseline(&self) -> bool {
        self.definition.baseline.is_none()
    }

    pub fn with_stand_in(mut self) -> Self {
        if let Some(StandIn { source, computes }) = self.stand_in.take() {
            (self.baseline, self.baseline_computes) = (source, computes);
        }
        self
    }

    /// What follows the reference's source in its library.
    pub fn reference_launcher(&self) -> String {
        match self.prepares {
            true => self.definition.launcher() + &self.definition.preparer(),
            false => self.definition.launcher(),
        }
    }

    pub fn precision(&self) -> Precision {
        self.definition
            .precision
            .unwrap_or_else(|| self.definition.input_precision())
    }

    /// Empty for a problem that leaves its shapes to the call.
    pub fn own_shapes(&self) -> Result<Vec<String>> {
        self.lines
            .iter()
            .map(|line| Ok(Workload::new(&self.definition, line)?.shape))
            .collect()
    }

    /// The problem's own workloads, or `shapes`, each with the generators of the workload of that
    /// shape, else of the last.
    pub fn workloads(&self, shapes: &[String]) -> Result<Vec<Workload>> {
        let at_shape = |written: &String| {
            let shape = Shape::parse(written, &self.definition.variable_axes())?;
            let axes = shape.pairs().iter().cloned().collect();
            let like = self
                .lines
                .iter()
                .find(|line| line.axes == axes)
                .or(self.lines.last());
            Ok(WorkloadLine {
                axes,
                ..like.cloned().unwrap_or_default()
            })
        };
        let lines = match shapes {
            [] if self.lines.is_empty() && self.definition.variable_axes().is_empty() => {
                vec![WorkloadLine::default()]
            }
            [] => self.lines.clone(),
            given => given.iter().map(at_shape).collect::<Result<_>>()?,
        };
        if !(1..=MOST_WORKLOADS).contains(&lines.len()) {
            return Err(Error::bad_input(format!(
                "{} has {} workloads: give from 1 to {MOST_WORKLOADS} `shapes`",
                self.name(),
                lines.len()
            )));
        }
        for generator in lines.iter().flat_map(|line| line.inputs.values()).chain(
            self.definition
                .inputs
                .values()
                .flat_map(|input| &input.generator),
        ) {
            if let Generator::Safetensors {
                path, found: None, ..
            } = generator
            {
                return Err(Error::bad_input(format!(
                    "{}: the data file {} is in no folder of the workspace above the definition",
                    self.name(),
                    text::quote(path)
                )));
            }
        }
        let workloads = lines
            .iter()
            .map(|line| Workload::new(&self.definition, line));
        workloads
            .collect::<Result<_>>()
            .map_err(|error| error.context(self.name()))
    }

    fn read(
        path: &Path,
        root: Option<PathBuf>,
        reference: Option<&str>,
        config: &Config,
    ) -> Result<Self> {
        let (folder, name) = match (path.is_dir(), path.parent(), path.file_name()) {
            (false, Some(parent), Some(name)) => (parent, name.to_string_lossy()),
            _ => (path, DEFINITION_FILE.into()),
        };
        let home = Home {
            folder: Some(folder.to_owned()),
            root,
            config,
        };
        let file = home.resolve(&name)?;
        Self::parse(Some(&file), &config.read_manifest(&file)?, reference, &home)
    }

    fn parse(
        file: Option<&Path>,
        json: &str,
        reference: Option<&str>,
        home: &Home,
    ) -> Result<Self> {
        let place = &file.map_or("problem".to_owned(), |file| file.display().to_string());
        let mut definition = written::definition(place, json)?;
        let mut lines = std::mem::take(&mut definition.workloads);
        if lines.is_empty() {
            lines = home.workload_lines(file)?;
        }
        let mut lines: Vec<WorkloadLine> = lines
            .into_iter()
            .map(|line| line.workload.clone().map_or(line, |inner| *inner))
            .collect();
        let beside = ["reference.cu", "reference.py"]
            .into_iter()
            .find(|name| home.has(name));
        let reference = match (reference, &definition.reference) {
            (Some(text), _) => home.source("reference", text)?,
            (None, Some(own)) => home.source("reference", own)?,
            (None, None) if let Some(name) = beside => home.source("reference", name)?,
            (None, None) => {
                let signature = definition.signature();
                return Err(Error::bad_input(format!(
                    "{place} needs a `reference`: PyTorch code with a `run` that returns the outputs, or CUDA source that exports {signature}"
                )));
            }
        };
        let prepares = !reference.is_python() && signature::exports_prepare(&reference.text);
        let own = definition
            .inputs
            .values_mut()
            .filter_map(|input| input.generator.as_mut());
        for generator in lines
            .iter_mut()
            .flat_map(|line| line.inputs.values_mut())
            .chain(own)
        {
            match generator {
                Generator::Safetensors { path, found, .. } => *found = home.data_file(path),
                Generator::Custom if prepares => *generator = Generator::Prepared,
                Generator::Custom
                    if !reference.is_python() || definition.custom_inputs_entrypoint.is_none() =>
                {
                    return Err(Error::bad_input(format!(
                        "{place}: a `custom` input needs a reference in Python, and `custom_inputs_entrypoint` to name the function there that makes it, or one in CUDA that exports `prepare`"
                    )));
                }
                _ => {}
            }
        }
        if reference.is_python() {
            for (name, input) in &mut definition.inputs {
                input.guess_generator(name);
            }
        }
        let (baseline, name) = match &definition.baseline {
            Some(own) => (
                home.source("baseline", &own.source)?,
                own.name.as_deref().unwrap_or("the baseline"),
            ),
            None => (reference.clone(), "the reference"),
        };
        let stand_in = |own: &definition::Baseline| -> Result<StandIn> {
            Ok(StandIn {
                source: Source {
                    name: own.name.as_deref().unwrap_or("the stand-in").to_owned(),
                    ..home.source("stand_in", &own.source)?
                },
                computes: own.computes.unwrap_or(true),
            })
        };
        let stand_in = (definition.baseline.as_ref())
            .and_then(|own| own.stand_in.as_deref().map(stand_in))
            .transpose()?;
        let contract = (
            &definition.axes,
            &definition.inputs,
            &definition.outputs,
            definition.precision,
            &definition.reduction_length,
        );
        Ok(Self {
            statement: Statement::default(),
            version: text::digest([&format!("{contract:?}"), &reference.text])[..8].to_owned(),
            baseline: Source {
                name: name.to_owned(),
                ..baseline
            },
            baseline_computes: definition
                .baseline
                .as_ref()
                .and_then(|own| own.computes)
                .unwrap_or(true),
            starter: definition
                .starter
                .as_ref()
                .map(|starter| home.source("starter", starter))
                .transpose()?,
            stand_in,
            prepares,
            is_only_code: false,
            lines,
            reference,
            definition,
        })
    }
}
