//! A solution's JSON in C++, as the function of an extension.

use std::path::{Path, PathBuf};

use super::function::{ABOUT, Callable};
use super::recipes::INLINE_FOLDER;
use crate::candidate::Candidate;
use crate::error::{Error, Result};
use crate::language::includes;
use crate::text;

const SOURCE_ENDINGS: [&str; 5] = ["cu", "cpp", "cc", "cxx", "c"];

/// `code` is as `candidate::solution` read it.
pub fn of_solution(mut code: Candidate) -> Result<Candidate> {
    let fail = |why: String| Err(Error::bad_input(format!("{}: {why}", code.name)));
    let is_source =
        |path: &Path| (SOURCE_ENDINGS.iter()).any(|own| path.extension() == Some(own.as_ref()));
    let (main, function) = (code.entry.file.clone(), code.entry.function.as_deref());
    if !is_source(&main) {
        let shown = text::quote(&main.to_string_lossy());
        return fail(format!(
            "its entry point {shown} is not Python, C++ or CUDA"
        ));
    }
    if let Some(odd) = function.filter(|name| !name.split("::").all(text::is_identifier)) {
        return fail(format!("{} is no function's name", text::quote(odd)));
    }
    let mut headers = code.files.values().flat_map(|text| includes::names(text));
    if !headers.any(|(name, _)| name.starts_with("torch/") || name.starts_with("ATen/")) {
        return fail(
            "it includes nothing of PyTorch, and no other binding, such as TVM-FFI, is supported. Take `torch::Tensor`, or give CUDA as one file that exports `run`".to_owned(),
        );
    }

    let folder = Path::new(INLINE_FOLDER);
    let placed = |(path, text): (PathBuf, _)| match path == main {
        true => (path, text),
        false => (folder.join(path), text),
    };
    code.files = code.files.into_iter().map(placed).collect();
    let others = code.other_files().map(|(path, _)| path.clone());
    code.entry.sources = others.filter(|path| is_source(path)).collect();
    code.options.include_dirs = vec![folder.components().collect()];
    code.language = ABOUT.name.to_owned();
    Callable::of(&code)?;
    Ok(code)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::candidate::solution;
    use crate::config::{Config, Settings};

    const MAIN: &str = "#include <torch/extension.h>\n#include <k.h>\n\
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def(\"run\", &launch); }";

    fn read(entry_point: &str, main: &str) -> Result<Candidate> {
        let options = json!({"cflags": ["-O2 -fopenmp"], "ld_flags": ["-lcublas"]});
        let sources = [
            ("main.cpp", main),
            ("k.h", "//"),
            ("gpu/k.cu", "//"),
            ("a.txt", "a"),
        ];
        let written = json!({
            "spec": {"entry_point": entry_point, "compile_options": options},
            "sources": sources.map(|(path, content)| json!({"path": path, "content": content})),
        });
        let home = tempfile::tempdir().unwrap();
        let settings = Settings {
            home: Some(home.path().into()),
            ..Settings::default()
        };
        let config = Config::load(settings, None)?;
        solution::read("mine", &written.to_string(), None, &config).and_then(of_solution)
    }

    #[test]
    fn every_source_is_built_with_the_flags_of_its_compiler() {
        let callable = Callable::of(&read("main.cpp::run", MAIN).unwrap());
        let built = callable.unwrap().unwrap().extension;
        let sources = ["/inline/main.cpp", "/inline/gpu/k.cu"].map(Path::new);
        assert_eq!(built.sources, sources);
        let reached = built.reached_by(sources[0], &[], &|_| None);
        assert!(reached.contains_key(Path::new("/inline/k.h")));
        assert_eq!(built.host_flags, ["-O3", "-O2", "-fopenmp"]);
        assert_eq!(built.cuda_flags, ["-O3", "--use_fast_math"]);
        assert_eq!(built.link_flags, ["-lcublas"]);
    }

    #[test]
    fn a_solution_that_cannot_be_bound_is_refused_with_the_cause() {
        for (entry_point, main, cause) in [
            ("a.txt::run", MAIN, "is not Python, C++ or CUDA"),
            ("main.cpp::run()", MAIN, "no function's name"),
            ("main.cpp::rum", MAIN, "unknown entry `rum`"),
            ("main.cpp::run", "#include <tvm/ffi/any.h>", "TVM-FFI"),
        ] {
            let said = read(entry_point, main).err().unwrap().message;
            assert!(said.contains(cause), "{said}");
        }
    }
}
