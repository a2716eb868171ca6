//! Whether code under the judge may open files in the workspace.
//!
//! Its own files are copied, and it runs in a scratch folder, so it needs a path to find any others.
//! Most code has none, and is then spared the cost of a sandbox that follows a large workspace.

use std::path::Path;

use super::Request;
use crate::lab::problem::Origin;
use crate::lab::{Lab, Options, Source, includes};
use crate::screen::real_path;

/// How Python asks where it came from.
const PYTHON_SIGNS: [&str; 2] = ["__file__", "inspect"];

impl Lab {
    pub(super) fn opens_files(&self, request: &Request) -> bool {
        let mut arguments = request.workloads.iter().flat_map(|own| &own.arguments);
        let (problem, none) = (request.problem, Options::default());
        let given = [request.candidate].into_iter().chain(request.baseline);
        let mut parts = (given.map(|part| (&part.source, &part.options)))
            .chain([(&problem.reference, &none), (&problem.baseline, &none)]);
        arguments.any(|own| matches!(own.origin, Some(Origin::File { .. })))
            || parts.any(|(source, options)| self.may_open_files(source, options))
    }

    pub(in crate::lab) fn may_open_files(&self, source: &Source, options: &Options) -> bool {
        let Ok(spelled) = self.config.workspace() else {
            return false;
        };
        let workspace = real_path(spelled);
        let mut texts = source.other_files();
        let last_step =
            |path: &Path| format!("/{}", path.file_name().unwrap_or_default().display());
        let mut signs = vec![last_step(spelled), last_step(&workspace)];
        if source.is_python() {
            if (self.python.get()).is_some_and(|python| python.imports_from(&workspace)) {
                return true;
            }
            signs.extend(PYTHON_SIGNS.map(str::to_owned));
        } else {
            let search = Vec::from_iter(source.folder.iter().chain(&options.include_dirs).cloned());
            match includes::if_few(
                &[&source.text],
                &search,
                &self.config.screen(),
                &self.config,
            ) {
                Some(headers) => texts.extend(headers),
                None => return true,
            }
        }
        let mut all = texts.values().chain([&source.text]).chain(&options.defines);
        all.any(|text| signs.iter().any(|sign| text.contains(sign)))
    }
}
