//! What the rest of Warpsmith asks of a language.

use std::path::{Path, PathBuf};

use super::diagnostics::{Diagnostic, KernelResources};
use super::recipe::{Product, Recipe};
use super::signature::Signature;
use crate::candidate::{Candidate, Options};
use crate::error::{Error, Result};
use crate::exec::Command;
use crate::registry::Lane;
use crate::task::Task;

/// A language's fixed facts.
pub struct About {
    /// As the history stores it.
    pub name: &'static str,
    /// The values of the tools' `language` that mean it.
    pub spellings: &'static [&'static str],
    /// The ending of the files that are always in this language.
    pub ending: Option<&'static str>,
    /// What code that came as text is saved as.
    pub main_file: &'static str,
    /// For a block of Markdown.
    pub fence: &'static str,
    /// Its compiler or interpreter, as `doctor` and a lane's placeholder name it.
    pub tool: &'static str,
    /// A build is then its files, which a process of its own loads. Otherwise it is one binary.
    pub is_interpreted: bool,
    /// Code that holds this word runs a compiler when it is loaded. It is loaded once before a card
    /// is held, so that the compile keeps nobody waiting.
    pub prebuild_sign: Option<&'static str>,
    /// Why the judge, the tuner and the profilers refuse it, if they do. It follows the code's name.
    pub not_judged: Option<&'static str>,
    /// Code for `doctor` to compile, if a tool that is installed may still fail.
    pub smoke_test: Option<&'static str>,
    /// The call worth making after a program has run well, and after a lane has been skipped.
    pub after_run: &'static str,
    pub after_skip: &'static str,
}

impl About {
    /// Whether interpreted code seems to run a compiler when it is loaded.
    pub fn may_build(&self, code: &Candidate) -> bool {
        let holds = |sign| code.files.values().any(|text| text.contains(sign));
        self.prebuild_sign.is_some_and(holds)
    }
}

/// The methods without a default are enough to compile and run code.
pub trait Language: Send + Sync {
    fn about(&self) -> &'static About;

    /// Whether code that came with no sign of its language is in this one.
    fn recognizes(&self, text: &str) -> bool;

    fn recognizes_lane(&self, lane: &Lane) -> bool {
        lane.is_built_with(self.about().tool)
    }

    /// Whether an `arch` argument shows that the code is in this language.
    fn recognizes_arch(&self, _arch: &str) -> bool {
        false
    }

    /// Completes a candidate that was read from `file`, a real path, with what lies beside it.
    fn gather(&self, candidate: &mut Candidate, file: &Path) -> Result<()>;

    /// Finds its tool. Only a success is remembered, so that one can be installed without a restart.
    fn installed(&self, task: &Task) -> Result<Installed>;

    /// What `doctor` says of it.
    fn describe(&self, task: &Task) -> Result<String> {
        let found = self.installed(task)?;
        Ok(format!("{} at {}", found.version, found.program.display()))
    }

    fn recipe(&self, candidate: &Candidate, product: Product, task: &Task) -> Result<Recipe>;

    /// What `{gencode}` stands for in its lanes.
    fn target_flag(&self, _task: &Task) -> Result<String> {
        Ok(String::new())
    }

    /// Adds the caller's options to a recipe whose command starts this language's tool.
    fn add_options(&self, recipe: &mut Recipe, options: &Options, _task: &Task) -> Result<()> {
        options.apply(&mut recipe.command.words);
        Ok(())
    }

    /// The resources of each kernel, from what the compiler printed.
    fn kernels(&self, _output: &str, _recipe: &Recipe) -> Result<Vec<KernelResources>> {
        Ok(Vec::new())
    }

    /// What `compile_kernel` says after a build that worked. For interpreted code, it follows the name.
    fn advise(&self, kernels: &[KernelResources], diagnostics: &[Diagnostic]) -> &'static str;

    /// Gives a compiler, or a program that it built, the files and variables of the installation.
    fn equip(&self, command: &mut Command, task: &Task) -> Result<()>;

    /// The same for a command that runs code, which may need more.
    fn equip_to_run(&self, command: &mut Command, task: &Task) -> Result<()> {
        self.equip(command, task)
    }

    /// Fails if nothing that its tool builds can run on the attached card.
    fn check_runs_here(&self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// The folders of its installation, whose files are not the user's own.
    fn installation(&self, _task: &Task) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Why the attached card cannot run a lane, if it cannot.
    fn obstacle(&self, _lane: &Lane, _task: &Task) -> Result<Option<String>> {
        Ok(None)
    }

    /// For an interpreted language: the interpreter's arguments that start the judge's loader, whose
    /// last argument names a file. The time-out is paused while the loader keeps that file in existence.
    fn loader_arguments(&self) -> &'static [&'static str] {
        &[]
    }

    /// Does now what the first process to run its code would wait for.
    fn warm(&self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Spares later processes the compile of these installed modules.
    fn precompile(&self, _modules: &[PathBuf], _task: &Task) -> Result<()> {
        Ok(())
    }

    /// All the text of a candidate that can be found without compiling it. `None` if it can open
    /// files of the workspace in ways that its text would not show.
    fn reachable_texts(&self, _candidate: &Candidate) -> Option<Vec<String>> {
        None
    }

    /// The same text with the settings that `defines` can change, written as a preprocessor reads them.
    fn macro_texts(&self, candidate: &Candidate) -> Vec<String> {
        vec![candidate.text().to_owned()]
    }

    /// A starter made from a reference in this language, if that can stand as a candidate.
    fn starter_from(&self, _reference: &Candidate) -> Option<String> {
        None
    }

    /// How a kernel for this signature is declared, and code to begin from. `own` is the problem's
    /// own starter, if it is in this language.
    fn starter(&self, _signature: &Signature, _own: Option<&str>) -> Result<(String, String)> {
        Err(Error::bad_input(format!(
            "the problems have no starters in {}",
            self.about().name
        )))
    }
}

pub struct Installed {
    pub program: PathBuf,
    pub version: String,
    /// Changes whenever what it would build does.
    pub identity: String,
}

impl dyn Language + '_ {
    pub fn check_judged(&self, name: &str) -> Result<()> {
        let refusal = self.about().not_judged.map(|why| format!("{name} {why}"));
        refusal.map_or(Ok(()), |why| Err(Error::bad_input(why)))
    }
}
