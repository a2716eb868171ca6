//! What the judge asks of the Python process. `kernels/harness/warpsmith_host/` answers.

use std::fmt;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::channel::{Part, Plan, Role};
use super::harness::{Fault, Harness, Launch, Outcome, c_string};
use super::link::{Argument, Function, Link};
use super::rounds::Data;
use crate::lab::problem::{LAUNCH_SYMBOL, Sizes, Workload};
use crate::lab::python::Script;
use crate::text;

/// A Python program, laid out in a folder of its own.
#[derive(Default, Serialize, Deserialize)]
pub struct Program {
    pub role: String,
    pub folder: PathBuf,
    pub main: String,
    pub origin: Option<PathBuf>,
    pub entry: Option<String>,
    pub returns: Option<bool>,
    /// It is the problem's own code, as the reference or as the baseline.
    pub is_reference: bool,
    /// The problem's axes are constants of that code.
    pub has_sizes: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Complaint {
    pub kind: Offence,
    pub message: String,
    pub line: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offence {
    Compile,
    Runtime,
    /// It ran, and broke the rules: a result of the wrong kind, a patch, a thread.
    Conduct,
}

#[derive(Default, Deserialize)]
pub struct Debrief {
    /// An autotuner ran its trials during the call.
    pub tuned: bool,
    pub census: Option<Census>,
}

/// What PyTorch's operators did in one run of a reference.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Census {
    /// Matrix products and convolutions, and their operations.
    pub products: u64,
    pub flops: f64,
    pub longest_sum: f64,
    pub allows_tf32: bool,
}

/// A reference's error for each written tensor, or why there are none.
#[derive(Deserialize)]
pub struct Measured {
    pub errors: Vec<f64>,
    pub obstacle: Option<String>,
}

/// The socket to Python, before the judge's library takes it over.
pub struct Prelude(pub UnixStream);

#[derive(Deserialize)]
struct Loaded {
    launch: Option<u64>,
}

impl Program {
    pub fn of(role: Role, script: &Script, folder: PathBuf) -> Self {
        Self {
            role: text::word(role),
            folder,
            main: script.main.clone(),
            origin: script.origin.clone(),
            entry: script.entry.clone(),
            returns: script.returns,
            is_reference: role == Role::Reference,
            has_sizes: false,
        }
    }

    /// Whether importing it is likely to run a C++ compiler.
    pub fn builds_extensions(&self) -> bool {
        let mut files = walkdir::WalkDir::new(&self.folder).into_iter().flatten();
        files.any(|file| {
            std::fs::read_to_string(file.path()).is_ok_and(|code| code.contains("cpp_extension"))
        })
    }
}

impl Prelude {
    pub fn describe(&self, program: &Program, shapes: &[Sizes], device: &str) -> Outcome<Value> {
        self.ask(json!({"describe": {"spec": program, "shapes": shapes, "device": device}}))
    }

    pub fn prebuild(&self, program: &Program) -> Outcome<()> {
        self.ask::<IgnoredAny>(json!({"prebuild": {"spec": program}}))
            .map(drop)
    }

    /// Hides every other card, before CUDA has started.
    pub fn select(&self, card: Option<String>) -> Outcome<()> {
        card.map_or(Ok(()), |card| {
            self.ask::<IgnoredAny>(json!({"select": {"card": card}}))
                .map(drop)
        })
    }

    pub fn serve(self, library: &Path) -> Outcome<Link> {
        match self.ask::<IgnoredAny>(json!({"serve": {"library": library}})) {
            Ok(_) => Ok(Link::Socket(self.0)),
            Err(Fault::Python(complaint)) => Err(Fault::Machine(complaint.message)),
            Err(fault) => Err(fault),
        }
    }

    fn ask<T: DeserializeOwned>(&self, request: Value) -> Outcome<T> {
        let mut answer = String::new();
        let sent = (&self.0).write_all(format!("{request}\n").as_bytes());
        match sent.and_then(|()| BufReader::new(&self.0).read_line(&mut answer)) {
            Ok(1..) => parse(&answer),
            _ => Err(Fault::HostGone),
        }
    }
}

impl Harness {
    /// Starts on a workload that has been allocated, and returns its reference.
    pub fn begin(&self, plan: &Plan, workload: &Workload) -> Outcome<Launch> {
        let program = match &plan.reference {
            Part::Python(program) => Some(program),
            Part::Library(_) => None,
        };
        if let Link::Socket(_) = self.link {
            let workload = json!({"axes": workload.axes, "operands": workload.arguments});
            let request =
                json!({"workload": workload, "reference": program, "maker": plan.input_maker});
            if let Some(address) = self.ask::<Loaded>("begin", request)?.launch {
                return Ok(Launch {
                    address,
                    is_python: true,
                });
            }
        }
        self.load_part(&plan.reference)
    }

    /// For the present workload.
    pub fn load_part(&self, part: &Part) -> Outcome<Launch> {
        match part {
            Part::Library(path) => self.load(path, LAUNCH_SYMBOL),
            Part::Python(program) => {
                let loaded: Loaded =
                    self.ask("load", json!({"role": program.role, "spec": program}))?;
                Ok(Launch {
                    address: loaded.launch.ok_or(Fault::HostGone)?,
                    is_python: true,
                })
            }
        }
    }

    /// Fills the inputs that Python draws. False if `data` would be no different from random data.
    pub fn draw(&self, data: Data, scalars: &mut Vec<u64>) -> Outcome<bool> {
        #[derive(Deserialize)]
        struct Drawn {
            varied: bool,
            scalars: Vec<u64>,
        }
        let data = match data {
            Data::Signed => "signed",
            Data::Large => "large",
            _ => "random",
        };
        let drawn: Drawn = self.ask("draw", json!({"data": data, "scalars": scalars}))?;
        *scalars = drawn.scalars;
        Ok(drawn.varied)
    }

    /// Completes what came of a call with what only Python knows, whose exception says more than
    /// the CUDA error behind it.
    pub fn debrief<T>(
        &self,
        role: Role,
        launch: Launch,
        called: Outcome<T>,
    ) -> Outcome<(T, Debrief)> {
        let debrief = match &called {
            Ok(_) | Err(Fault::Call(_)) if launch.is_python => {
                self.ask("debrief", json!({"role": role}))?
            }
            _ => Debrief::default(),
        };
        Ok((called?, debrief))
    }

    /// Runs the reference in FP64, on the inputs from which the expected values came.
    pub fn calibrate(&self, scalars: &[u64]) -> Outcome<Measured> {
        self.ask("calibrate", json!({"scalars": scalars}))
    }

    fn ask<T: DeserializeOwned>(&self, name: &str, fields: Value) -> Outcome<T> {
        let mut request = c_string(json!({name: fields}).to_string().as_bytes());
        parse(
            &self
                .link
                .call(Function::AskHost, &mut [Argument::Buffer(&mut request)])?,
        )
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&text::head_and_tail(&self.message, 1000))
    }
}

fn parse<T: DeserializeOwned>(answer: &str) -> Outcome<T> {
    #[derive(Deserialize)]
    struct Refusal {
        complaint: Complaint,
    }
    if let Ok(Refusal { complaint }) = serde_json::from_str(answer) {
        return Err(Fault::Python(complaint));
    }
    serde_json::from_str(answer)
        .map_err(|error| Fault::Call(format!("the judge's Python code was disturbed ({error})")))
}
