//! The list of languages, and the one place where text, a file or a lane becomes a candidate.

use std::path::Path;
use std::sync::Arc;

use super::cuda::{self, Cuda};
use super::extension::{self, Extension, Function, Recipes};
use super::hip::{self, Hip};
use super::interface::Language;
use super::python::{self, Python};
use crate::candidate::{Candidate, Options, solution};
use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::exec::Launcher;
use crate::registry::Lane;
use crate::task::Task;
use crate::{files, text};

/// The values of the tools' `language`, for each language.
pub const SPELLINGS: &[&[&str]] = &[
    cuda::ABOUT.spellings,
    hip::ABOUT.spellings,
    python::ABOUT.spellings,
];

pub struct Languages {
    /// The judge and the profilers are built on its toolkit.
    pub cuda: Arc<Cuda>,
    /// Problems' references and data files need it.
    pub python: Arc<dyn Language>,
    /// C++ with an `entry`. No text or lane is in it by itself, so it is not among `all`.
    function: Function,
    /// Where several recognize some code, the last has it.
    all: Vec<Arc<dyn Language>>,
    config: Arc<Config>,
}

/// What a caller asks to have built.
#[expect(clippy::large_enum_variant, reason = "a call has one or two")]
pub enum Code<'a> {
    /// By its own commands, with these options added.
    Lane(&'a Lane, Options),
    Candidate(Candidate),
}

impl Languages {
    pub fn new(launcher: &Arc<Launcher>) -> Self {
        let cuda = Arc::new(Cuda::new(Arc::clone(launcher)));
        let hip = Arc::new(Hip::new(Arc::clone(launcher)));
        let python = Arc::new(Python::new(Arc::clone(launcher), Arc::clone(&cuda)));
        Self {
            all: vec![cuda.clone(), hip, python.clone()],
            config: Arc::clone(&launcher.config),
            cuda: cuda.clone(),
            python: python.clone(),
            function: Function { python, cuda },
        }
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &dyn Language> {
        self.all.iter().map(|language| &**language)
    }

    /// The language that `holds` for, or else CUDA.
    pub fn find(&self, holds: impl Fn(&dyn Language) -> bool) -> &dyn Language {
        self.all().rfind(|own| holds(*own)).unwrap_or(&*self.cuda)
    }

    pub fn spelled(&self, spelling: &str) -> &dyn Language {
        self.find(|own| own.about().spellings.contains(&spelling))
    }

    pub fn of(&self, candidate: &Candidate) -> &dyn Language {
        match candidate.language == extension::ABOUT.name {
            true => &self.function,
            false => self.find(|own| own.about().name == candidate.language),
        }
    }

    pub fn of_lane(&self, lane: &Lane) -> &dyn Language {
        self.find(|own| own.recognizes_lane(lane))
    }

    pub fn of_code(&self, code: &Code) -> &dyn Language {
        match code {
            Code::Lane(lane, _) => self.of_lane(lane),
            Code::Candidate(candidate) => self.of(candidate),
        }
    }

    /// `name` is the argument that held the text. Unless `told`, the text shows its language.
    pub fn read_text(
        &self,
        name: &str,
        text: &str,
        told: Option<&dyn Language>,
    ) -> Result<Candidate> {
        let text = self.config.limits.source(name, text)?;
        if name == "source" && solution::is_meant(&text) {
            return self.read_solution(name, &text, None);
        }
        let about = told
            .unwrap_or_else(|| self.find(|own| own.recognizes(&text)))
            .about();
        Ok(Candidate::of_one_file(
            name,
            about.name,
            about.main_file,
            text,
        ))
    }

    pub fn read_workspace(&self, path: &str, told: Option<&dyn Language>) -> Result<Candidate> {
        match self.config.in_workspace(path)? {
            file if file.is_file() => self.read_file(path, &file, None, told),
            _ => Err(Error::bad_input(format!(
                "{} is not a file",
                text::quote(path)
            ))),
        }
    }

    /// `root` is the operator's tree that the file lies in, if not the workspace.
    pub fn read_file(
        &self,
        name: &str,
        file: &Path,
        root: Option<&Path>,
        told: Option<&dyn Language>,
    ) -> Result<Candidate> {
        let text = files::read_code(file, self.config.limits.source_bytes, "source_bytes")?;
        if has_ending(file, Some("json")) {
            return self.read_solution(name, &text, file.parent());
        }
        // Interpreted code is told by its ending alone, since C++ in a file may quote it at length.
        let by_text = |own: &dyn Language| !own.about().is_interpreted && own.recognizes(&text);
        let language = (told.or(self.by_ending(file))).unwrap_or_else(|| self.find(by_text));
        let about = language.about();
        let mut candidate = Candidate::of_one_file(name, about.name, about.main_file, text);
        let real = |path: &Path| path.canonicalize().at(path);
        candidate.root = root.map(real).transpose()?;
        language.gather(&mut candidate, &real(file)?)?;
        Ok(candidate)
    }

    /// Code as the judge takes it. A lane gets the macros, header folders and flags of its own command.
    pub fn candidate(&self, code: Code, task: &Task) -> Result<Candidate> {
        let language = self.of_code(&code);
        language.check_judged(code.name())?;
        let (lane, options) = match code {
            Code::Candidate(candidate) => return Ok(candidate),
            Code::Lane(lane, options) => (lane, options),
        };
        if let Ok(Some(why)) = language.obstacle(lane, task) {
            return Err(Error::bad_input(format!(
                "lane {} cannot run here: {why}",
                lane.name
            )));
        }
        let (root, file) = (
            lane.root(&self.config)?,
            lane.file(&lane.source, &self.config)?,
        );
        Ok(Candidate {
            options: lane.options(&self.config)?.then(options),
            ..self.read_file(&lane.name, &file, Some(&root), None)?
        })
    }

    /// The commands that build an extension.
    pub fn recipes<'a>(&'a self, extension: &'a Extension, task: &'a Task) -> Result<Recipes<'a>> {
        let torch = self.function.python.torch(task)?;
        Recipes::new(extension, &self.cuda, torch, &self.config, task)
    }

    fn by_ending(&self, file: &Path) -> Option<&dyn Language> {
        self.all().find(|own| has_ending(file, own.about().ending))
    }

    fn read_solution(&self, name: &str, json: &str, folder: Option<&Path>) -> Result<Candidate> {
        let mut candidate = solution::read(name, json, folder, &self.config)?;
        let (file, shown) = (
            &candidate.entry.file,
            text::quote(&candidate.entry.file.to_string_lossy()),
        );
        let fail = |why: String| Err(Error::bad_input(format!("{name}: {why}")));
        if candidate.files.get(file).is_none_or(String::is_empty) {
            return fail(format!("its sources have no content for {shown}"));
        }
        let Some(language) = self
            .by_ending(file)
            .filter(|own| own.about().is_interpreted)
        else {
            return extension::of_solution(candidate);
        };
        candidate.language = language.about().name.to_owned();
        candidate.options = Options::default();
        Ok(candidate)
    }
}

impl Code<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Lane(lane, _) => &lane.name,
            Self::Candidate(candidate) => &candidate.name,
        }
    }
}

fn has_ending(file: &Path, ending: Option<&str>) -> bool {
    (file.extension().zip(ending)).is_some_and(|(own, ending)| own.eq_ignore_ascii_case(ending))
}
