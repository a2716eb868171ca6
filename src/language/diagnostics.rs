//! What a compiler says: its errors and warnings, and the resources of each kernel.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Captures, Regex};

use crate::text;

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub message: String,
    #[serde(skip)]
    pub cause: Option<CompileCause>,
}

/// The causes that change what a reply advises.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CompileCause {
    /// ptxas serialized wgmma, or dropped setmaxnreg.
    SlowCode,
    NoMain,
    /// The sandbox refused a file.
    Denied,
    /// nvcc is older than its host compiler.
    HostTooNew,
}

/// The words by which compilers state each. They get no locale, so these are English.
const CAUSES: [(&str, CompileCause); 4] = [
    ("Potential Performance Loss", CompileCause::SlowCode),
    ("undefined reference to `main'", CompileCause::NoMain),
    ("Permission denied", CompileCause::Denied),
    ("unsupported GNU version!", CompileCause::HostTooNew),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct KernelResources {
    pub name: String,
    pub symbol: String,
    pub arch: String,
    pub registers: u64,
    /// Static only: the dynamic part is not known until the launch.
    pub shared_bytes: u64,
    /// Stores and loads together; for HIP, the size of the spilled VGPRs.
    pub spill_bytes: u64,
    pub spill_store_bytes: u64,
    pub spill_load_bytes: u64,
    pub stack_bytes: u64,
    /// The figures that only some cards have.
    #[serde(flatten)]
    pub more: IndexMap<&'static str, u64>,
    /// What a table shows, under these headings.
    #[serde(skip)]
    pub columns: Vec<(&'static str, u64)>,
}

impl KernelResources {
    pub fn uses_local_memory(&self) -> bool {
        self.spill_bytes + self.stack_bytes > 0
    }
}

/// Each form of message, tried in order.
static DIAGNOSTICS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    let severity = r"(?<severity>(?:catastrophic |fatal |internal )?error|warning|fatal)";
    [
        // ptxas counts lines of generated PTX, which would mislead.
        format!(r"^(?:ptxas|nvcc|nvlink|cicc)(?: .*, line \d+;)? +{severity} *: (?<message>.*)"),
        // ptxas calls these "info", though they mean that wgmma was serialized or setmaxnreg dropped.
        r"^ptxas info *: (?<message>\(C\d+\).*|.*Potential Performance Loss.*)".to_owned(),
        format!(r"^(?<file>\S.*?)\((?<line>\d+)\): (?i:{severity})(?: #[\w-]+)?: (?<message>.*)"),
        format!(r"^(?<file>\S.*?):(?<line>\d+)(?::\d+)?: {severity}: (?<message>.*)"),
        // clang's driver, back end and linker, which name no line.
        format!(r"^(?:(?:clang|lld|ld\.lld)[\w+-]*: )?{severity}: (?<message>.*)"),
        r"(?<severity>^|: )(?<message>(?:undefined reference to|multiple definition of|cannot find -l).*)"
            .to_owned(),
    ]
    .map(|pattern| text::pattern(&pattern))
});

impl Diagnostic {
    /// Errors first, then in the compiler's order. `rename` turns a path that the compiler saw into
    /// one that the caller knows.
    pub fn all_in(output: &str, rename: impl Fn(&str) -> String) -> Vec<Self> {
        let mut all = Vec::new();
        let read = |line| DIAGNOSTICS.iter().find_map(|form| form.captures(line));
        for found in output.lines().filter_map(read) {
            let diagnostic = diagnostic(&found, &rename);
            // The host and device passes often say the same thing.
            if !all.contains(&diagnostic) {
                all.push(diagnostic);
            }
        }
        all.sort_by_key(|diagnostic| diagnostic.severity);
        all
    }

    pub fn error(file: Option<String>, line: Option<u64>, message: String) -> Self {
        Self {
            severity: Severity::Error,
            file,
            line,
            message,
            cause: None,
        }
    }
}

impl CompileCause {
    pub fn in_output(output: &str) -> impl Iterator<Item = Self> {
        let stated = CAUSES
            .into_iter()
            .filter(|(words, _)| output.contains(words));
        stated.map(|(_, cause)| cause)
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let (Some(file), Some(line)) = (&self.file, self.line) {
            write!(f, "{file}:{line}: ")?;
        }
        match self.severity {
            Severity::Error => write!(f, "error: {}", self.message),
            Severity::Warning => write!(f, "warning: {}", self.message),
        }
    }
}

fn diagnostic(found: &Captures, rename: impl Fn(&str) -> String) -> Diagnostic {
    let severity = found
        .name("severity")
        .map(|word| word.as_str().to_lowercase());
    Diagnostic {
        severity: match severity.as_deref() {
            None | Some("warning") => Severity::Warning,
            Some(_) => Severity::Error,
        },
        file: found.name("file").map(|file| rename(file.as_str())),
        line: found
            .name("line")
            .and_then(|line| line.as_str().parse().ok()),
        message: found["message"].trim().to_owned(),
        cause: CompileCause::in_output(&found["message"]).next(),
    }
}
