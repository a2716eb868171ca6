//! The arguments that say which code to build, shared by the tools that compile.

use std::borrow::Cow;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::candidate::{Candidate, Options};
use crate::error::{Error, Result};
use crate::language::{self, Code, SPELLINGS};
use crate::registry::Registry;
use crate::tools::App;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CodeArguments {
    /// A lane from list_kernels.
    name: Option<String>,
    /// The code, as text.
    source: Option<String>,
    /// The code, as a workspace file.
    path: Option<String>,
    /// Default: detected from the code.
    language: Option<Spelling>,
    /// Macros, as NAME=VALUE.
    defines: Vec<String>,
    /// Workspace header folders.
    include_dirs: Vec<String>,
    /// nvcc flags, such as --use_fast_math.
    flags: Vec<String>,
}

/// The same for the tools that also take a kernel as it lies in a repository.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KernelArguments {
    #[serde(flatten)]
    code: CodeArguments,
    /// Call this in place of `run`.
    pub entry: Option<String>,
    /// A C++ entry's other files.
    sources: Vec<String>,
}

/// A value of `language`. Arguments are held to the schema before they get here.
#[derive(Deserialize)]
pub struct Spelling(pub String);

impl JsonSchema for Spelling {
    fn schema_name() -> Cow<'static, str> {
        "Language".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": SPELLINGS.concat()})
    }
}

impl CodeArguments {
    /// `arch` may show the language, unless the caller names one or the code is interpreted.
    pub fn resolve<'a>(
        &self,
        arch: Option<&str>,
        app: &App,
        registry: &'a Registry,
    ) -> Result<Code<'a>> {
        let languages = &app.languages;
        let read = |told| match (&self.name, &self.source, &self.path) {
            (None, Some(source), None) => languages.read_text("source", source, told),
            (None, None, Some(path)) => languages.read_workspace(path, told),
            _ => Err(Error::bad_input(
                "give exactly one of `name`, `source` and `path`",
            )),
        };
        let options = || {
            let options = Options::new(&self.defines, &self.include_dirs, &self.flags, &app.config);
            options.map(|own| Options {
                arch: arch.map(str::to_owned),
                ..own
            })
        };
        if let (Some(name), None, None) = (&self.name, &self.source, &self.path) {
            return Ok(Code::Lane(registry.lane(name)?, options()?));
        }
        let told = self.language.as_ref().map(|own| languages.spelled(&own.0));
        let mut candidate = read(told)?;
        let implied = arch.and_then(|arch| languages.all().find(|own| own.recognizes_arch(arch)));
        if implied.is_some() && told.is_none() && !languages.of(&candidate).about().is_interpreted {
            candidate = read(implied)?;
        }
        Ok(Code::Candidate(Candidate {
            options: candidate.options.clone().then(options()?),
            ..candidate
        }))
    }
}

impl KernelArguments {
    pub fn resolve<'a>(
        &self,
        arch: Option<&str>,
        app: &App,
        registry: &'a Registry,
    ) -> Result<Code<'a>> {
        let (entry, sources) = (self.entry.as_deref(), &self.sources);
        match self.code.resolve(arch, app, registry)? {
            Code::Candidate(code) => {
                let file = self.file(app)?;
                language::with_entry(code, file.as_deref(), entry, sources, &app.config)
                    .map(Code::Candidate)
            }
            _ if entry.is_some() || !sources.is_empty() => Err(Error::bad_input(
                "a lane has its own entry and sources: give `entry` and `sources` with `path`",
            )),
            lane => Ok(lane),
        }
    }

    /// The real path of `path`.
    pub fn file(&self, app: &App) -> Result<Option<PathBuf>> {
        let path = self.code.path.as_deref();
        path.map(|own| app.config.in_workspace(own)).transpose()
    }
}
