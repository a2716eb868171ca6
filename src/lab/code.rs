//! What a caller may ask to have compiled, checked so that none of it is read as a flag or, by the
//! shell that nvcc itself starts, as a command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::python::{Script, looks_like_python};
use super::template::is_identifier;
use super::{Lane, hip};
use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::{files, text};

const ALLOWED_FLAGS: &str = "-O0 to -O3, --use_fast_math, -maxrregcount=N, -std=c++14|17|20, \
    -lineinfo, -G, --fmad=, --ftz=, --prec-div=, --prec-sqrt= (true or false), \
    --expt-relaxed-constexpr, --extended-lambda, --restrict, --extra-device-vectorization";

static ALLOWED_FLAG: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)^(?: -O[0-3] | -G | -lineinfo | --generate-line-info | --?(?:
        use_fast_math | maxrregcount=[0-9]{2,3} | std=c\+\+(?:14|17|20)
        | (?:fmad|ftz|prec-div|prec-sqrt)=(?:true|false)
        | expt-relaxed-constexpr | (?:expt-)?extended-lambda | restrict
        | extra-device-vectorization ))$";
    Regex::new(pattern).expect("a fixed pattern")
});

pub enum Code<'a> {
    Lane(&'a Lane),
    Source(Source),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Source {
    /// How diagnostics name it.
    pub name: String,
    pub text: String,
    /// Where its `#include "..."` files are, when it came from a file.
    pub(super) folder: Option<PathBuf>,
    /// The registry's root or the bundled tree that it came from, which its compiler may read.
    pub(super) root: Option<PathBuf>,
    /// For an earlier run: its headers as they were then, by absolute path.
    #[serde(skip)]
    pub frozen_headers: BTreeMap<PathBuf, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python: Option<Box<Script>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hip: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Options {
    /// Each `NAME=VALUE` or `NAME`.
    pub defines: Vec<String>,
    pub(super) include_dirs: Vec<PathBuf>,
    pub flags: Vec<String>,
    /// What a lane's command includes ahead of its source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) first_headers: Vec<String>,
    /// Checked against the toolchain, once there is one.
    pub(super) arch: Option<String>,
}

impl Code<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Lane(lane) => &lane.name,
            Self::Source(source) => &source.name,
        }
    }

    pub fn is_hip(&self) -> bool {
        match self {
            Self::Lane(lane) => lane.is_hip(),
            Self::Source(source) => source.is_hip,
        }
    }
}

impl Source {
    /// `name` is the argument that held the text, which shows its language.
    pub fn from_text(name: &str, text: &str, config: &Config) -> Result<Self> {
        let limit = config.limits.source_bytes;
        if text.len() > limit {
            return Err(Error::bad_input(format!(
                "`{name}` has {} bytes, over the limit of {limit} (limits.source_bytes)",
                text.len()
            )));
        }
        let text = text::decode(text.as_bytes());
        if name == "source"
            && text.trim_start().starts_with('{')
            && text.contains("\"entry_point\"")
        {
            return Self::of_solution(name, &text, None, config);
        }
        let is_python = looks_like_python(&text);
        Ok(Self {
            name: name.to_owned(),
            is_hip: hip::is_hip(&text),
            text,
            ..Self::default()
        }
        .in_language(is_python))
    }

    /// For a caller who says what the text is.
    pub fn in_language(mut self, is_python: bool) -> Self {
        self.is_hip &= !is_python;
        self.python = is_python.then(|| self.python.unwrap_or_default());
        self
    }

    pub fn is_python(&self) -> bool {
        self.python.is_some()
    }

    /// What the history keeps beside the text: headers, or Python's modules.
    pub fn other_files(&self) -> BTreeMap<PathBuf, String> {
        let modules = self.python.iter().flat_map(|script| script.others.clone());
        let modules = modules.map(|(name, text)| (name.into(), text));
        self.frozen_headers
            .clone()
            .into_iter()
            .chain(modules)
            .collect()
    }

    pub fn from_workspace(path: &str, config: &Config) -> Result<Self> {
        let file = config.in_workspace(path)?;
        if !file.is_file() {
            return Err(Error::bad_input(format!(
                "{} is not a file",
                text::quote(path)
            )));
        }
        Self::from_file(path, &file, None, config)
    }

    pub(super) fn from_file(
        name: &str,
        file: &Path,
        root: Option<&Path>,
        config: &Config,
    ) -> Result<Self> {
        let text = files::read_code(file, config.limits.source_bytes, "source_bytes")?;
        let real = |path: &Path| path.canonicalize().at(path);
        let name = name.to_owned();
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        if extension == "json" {
            return Self::of_solution(&name, &text, file.parent(), config);
        }
        if extension == "py" {
            let python = Some(Box::new(Script::of_file(&real(file)?, &text, config)?));
            return Ok(Self {
                name,
                text,
                python,
                ..Self::default()
            });
        }
        Ok(Self {
            name,
            is_hip: extension == "hip" || hip::is_hip(&text),
            text,
            python: None,
            folder: real(file)?.parent().map(safe_folder).transpose()?,
            root: root.map(real).transpose()?,
            frozen_headers: BTreeMap::new(),
        })
    }
}

impl Options {
    pub fn new(
        defines: &[String],
        include_dirs: &[String],
        flags: &[String],
        config: &Config,
    ) -> Result<Self> {
        if let Some(flag) = flags.iter().find(|flag| !is_allowed_flag(flag)) {
            return Err(Error::bad_input(format!(
                "the flag {} is not allowed. Allowed: {ALLOWED_FLAGS}. \
                 Macros go in `defines`, and header folders in `include_dirs`.",
                text::quote(flag)
            )));
        }
        let include = |dir: &String| match config.in_workspace(dir)? {
            folder if folder.is_dir() => safe_folder(&folder),
            _ => Err(Error::bad_input(format!(
                "{} is not a folder",
                text::quote(dir)
            ))),
        };
        Ok(Self {
            defines: defines
                .iter()
                .map(|d| safe_define(d))
                .collect::<Result<_>>()?,
            include_dirs: include_dirs.iter().map(include).collect::<Result<_>>()?,
            flags: flags.to_vec(),
            ..Self::default()
        })
    }

    pub fn with_arch(self, arch: Option<String>) -> Self {
        Self { arch, ..self }
    }

    /// Adds the options to a compile command; each replaces the command's own setting of the same.
    pub(super) fn apply(&self, words: &mut Vec<String>) {
        let setting = |word: &str| match word.trim_start_matches('-') {
            level if word.starts_with("-O") => level[..1].to_owned(),
            other => other.split('=').next().unwrap_or(other).to_owned(),
        };
        let defines = self.defines.iter().map(|define| format!("-D{define}"));
        for added in defines.chain(self.flags.iter().cloned()) {
            words.retain(|word| !word.starts_with('-') || setting(word) != setting(&added));
            words.push(added);
        }
        words.extend(
            self.include_dirs
                .iter()
                .map(|dir| format!("-I{}", dir.display())),
        );
        for header in &self.first_headers {
            words.extend(["-include".to_owned(), header.clone()]);
        }
    }
}

pub(super) fn is_allowed_flag(word: &str) -> bool {
    ALLOWED_FLAG.is_match(word)
}

fn safe_define(define: &str) -> Result<String> {
    const PUNCTUATION: &str = "_.+-*/:<>() ";
    let bare = define.strip_prefix("-D").unwrap_or(define);
    let (name, value) = bare.split_once('=').unwrap_or((bare, ""));
    let plain = |c: char| c.is_ascii_alphanumeric() || PUNCTUATION.contains(c);
    if is_identifier(name) && value.chars().all(plain) {
        return Ok(bare.to_owned());
    }
    Err(Error::bad_input(format!(
        "the define {} must be NAME=VALUE, with only letters, digits and `{PUNCTUATION}` in the value",
        text::quote(define)
    )))
}

/// nvcc splits a folder's name at commas, and hands it to a shell inside double quotes.
fn safe_folder(folder: &Path) -> Result<PathBuf> {
    let name = folder.to_string_lossy();
    match name
        .chars()
        .find(|c| "$`\"\\,".contains(*c) || c.is_control())
    {
        None => Ok(folder.to_owned()),
        Some(c) => Err(Error::bad_input(format!(
            "a compiler cannot be given the folder {}, whose name holds {c:?}: rename it, or pass the \
             code as `source`",
            text::quote(&name)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_replaces_the_lanes_own_setting() {
        let options = Options {
            defines: vec!["K=64".to_owned()],
            flags: vec!["-O1".to_owned(), "--std=c++20".to_owned()],
            ..Options::default()
        };
        let mut words = shlex::split("nvcc -O3 -std=c++17 -DK=16 -DKK=1 k.cu -o k").unwrap();
        options.apply(&mut words);
        assert_eq!(
            words.join(" "),
            "nvcc -DKK=1 k.cu -o k -DK=64 -O1 --std=c++20"
        );
    }

    #[test]
    fn a_define_holds_no_shell_or_flag_syntax() {
        for define in ["N=(1<<4)", "-DT=cute::half_t", "EPS=1e-6f", "ON"] {
            assert!(safe_define(define).is_ok(), "{define}");
        }
        for define in [
            "N=$(id)",
            "N=`id`",
            "N=\"",
            "N=1,M=2",
            "N=1\n",
            "=1",
            "1N=1",
            "-Xlinker=x",
        ] {
            assert!(safe_define(define).is_err(), "{define}");
        }
    }
}
