//! What the languages that extend C++ share.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, Symbol};
use regex::Regex;

use super::recipe::{BUILD_DIR, PRODUCT_FILE, Recipe};
use crate::candidate::{Candidate, Options, safe_folder};
use crate::config::Config;
use crate::error::Result;
use crate::exec::programs::{self, on_path};
use crate::text;

/// Where an earlier run's headers are laid out again, under their old absolute paths.
pub const FROZEN_FOLDER: &str = "frozen";

/// A compiler finds the headers itself, so only the folder is noted.
pub fn gather(candidate: &mut Candidate, file: &Path) -> Result<()> {
    candidate.folder = file.parent().map(safe_folder).transpose()?;
    Ok(())
}

/// The start of a candidate's recipe, and the options that are still to be added to it.
pub fn recipe(candidate: &Candidate, program: &Path, identity: &str) -> (Recipe, Options) {
    let (program, file) = (program.to_string_lossy(), Recipe::entry_of(candidate));
    let words = [&program, "-O3", "-std=c++17", &file, "-o", PRODUCT_FILE];
    let mut recipe = Recipe::of(candidate, words.map(str::to_owned).into(), identity);
    let (words, mut options) = (&mut recipe.command.words, candidate.options.clone());

    let frozen = |path: &Path| format!("{FROZEN_FOLDER}{}", path.display());
    let headers = Vec::from_iter(
        candidate
            .files
            .iter()
            .filter(|(path, _)| path.is_absolute()),
    );
    for &(path, text) in &headers {
        recipe.files.push((frozen(path).into(), text.clone()));
        let first = options.first_headers.iter_mut();
        for header in first.filter(|header| Path::new(header) == path) {
            *header = format!("{BUILD_DIR}/{}", frozen(path));
        }
    }
    for folder in candidate.header_folders().filter(|_| !headers.is_empty()) {
        // `../x.h` resolves only from a folder that exists.
        recipe
            .files
            .push((format!("{}/.folder", frozen(folder)).into(), String::new()));
        words.push(format!("-I{BUILD_DIR}/{}", frozen(folder)));
    }
    words.extend(include_flags(&candidate.folder));
    (recipe, options)
}

/// Those that the operator gives every compile.
pub fn operators_flags(config: &Config) -> impl Iterator<Item = String> {
    include_flags(&config.includes)
}

/// The C++ compiler that nvcc will call.
pub fn host_compiler() -> Option<PathBuf> {
    let named = compiler_in(&nvcc_flags()).or_else(|| std::env::var("NVCC_CCBIN").ok());
    let named = PathBuf::from(named.as_deref().unwrap_or("g++"));
    let program = if named.is_dir() {
        named.join("g++")
    } else {
        named
    };
    on_path(&program.to_string_lossy())
}

/// `NVCC_CCBIN`, unless nvcc's flags overrule it.
pub fn host_compiler_by_variable() -> Option<String> {
    let is_overruled = compiler_in(&nvcc_flags()).is_some();
    std::env::var("NVCC_CCBIN").ok().filter(|_| !is_overruled)
}

/// Those that nvcc takes from the environment. conda names its own compiler there.
pub fn nvcc_flags() -> String {
    let flags = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(std::env::var);
    Vec::from_iter(flags.into_iter().flatten()).join(" ")
}

fn compiler_in(flags: &str) -> Option<String> {
    static FLAG: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"(?:-ccbin|--compiler-bindir)[= ]+(\S+)"));
    Some(FLAG.captures_iter(flags).last()?[1].to_owned())
}

pub fn host_installation() -> Vec<PathBuf> {
    host_compiler().map_or_else(Vec::new, |program| programs::installation(&program))
}

/// A C++ name without its return type and parameters.
pub fn demangle(symbol: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    // The demangler would read a C name such as `f` or `i` as a type.
    let parsed = symbol
        .starts_with("_Z")
        .then(|| Symbol::new(symbol).ok())
        .flatten();
    let name = parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok());
    name.map_or_else(
        || symbol.to_owned(),
        |name| name.replace("(anonymous namespace)::", ""),
    )
}

fn include_flags<'a>(
    folders: impl IntoIterator<Item = &'a PathBuf>,
) -> impl Iterator<Item = String> {
    (folders.into_iter()).map(|folder| format!("-I{}", folder.display()))
}
