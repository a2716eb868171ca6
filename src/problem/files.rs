//! Finds the files that a problem's definition names or implies.

use std::path::{Path, PathBuf};

use super::definition::WorkloadLine;
use crate::candidate::Candidate;
use crate::config::Config;
use crate::error::Result;
use crate::files;
use crate::language::Languages;

const WORKLOAD_FILE: &str = "workload.jsonl";

/// Where a definition's files are.
pub struct ProblemFiles<'a> {
    pub folder: Option<PathBuf>,
    /// What its paths must stay inside, if not the workspace.
    pub root: Option<PathBuf>,
    pub config: &'a Config,
    pub languages: &'a Languages,
}

impl ProblemFiles<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.folder
            .as_ref()
            .is_some_and(|folder| folder.join(name).exists())
    }

    pub fn resolve(&self, name: &str) -> Result<PathBuf> {
        let path = self.folder.clone().unwrap_or_default().join(name);
        match &self.root {
            Some(root) => files::resolve_within(root, &path.to_string_lossy(), "the bundled tree"),
            None => self.config.in_workspace(&path.to_string_lossy()),
        }
    }

    /// Source text always holds a bracket, and a file's name is taken not to.
    pub fn code(&self, role: &str, text_or_name: &str) -> Result<Candidate> {
        if text_or_name.contains(['(', '\n']) {
            return self.languages.read_text(role, text_or_name, None);
        }
        let file = self.resolve(text_or_name)?;
        self.languages
            .read_file(text_or_name, &file, self.root.as_deref(), None)
    }

    /// Those that lie beside the definition's file, or where a FlashInfer Trace data set keeps them.
    pub fn workload_lines(&self, definition: Option<&Path>) -> Result<Vec<WorkloadLine>> {
        let own = definition.map(|file| file.with_extension("jsonl"));
        let in_data_set = own.as_ref().and_then(|own| {
            let definitions = own
                .ancestors()
                .find(|folder| folder.ends_with("definitions"))?;
            Some(
                definitions
                    .with_file_name("workloads")
                    .join(own.strip_prefix(definitions).ok()?),
            )
        });
        let places = [own, in_data_set, Some(WORKLOAD_FILE.into())]
            .into_iter()
            .flatten();
        let Some(name) = places
            .map(|place| place.to_string_lossy().into_owned())
            .find(|name| self.has(name))
        else {
            return Ok(Vec::new());
        };
        let file = self.resolve(&name)?;
        let content = self.config.read_manifest(&file)?;
        let lines = content
            .lines()
            .zip(1..)
            .filter(|(line, _)| !line.trim().is_empty());
        lines
            .map(|(line, number)| {
                super::written::workload(&format!("{}:{number}", file.display()), line)
            })
            .collect()
    }

    /// A data file's path is relative to its data set's root, which lies somewhere above.
    pub fn data_file(&self, path: &str) -> Option<PathBuf> {
        let folder = self.folder.as_deref().unwrap_or(Path::new(""));
        let mut places = folder.ancestors().map(|root| root.join(path));
        places.find_map(|place| self.config.in_workspace(&place.to_string_lossy()).ok())
    }
}
