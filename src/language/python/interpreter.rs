//! Finds a Python that has PyTorch, and asks where its files are.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::exec::programs::{ENVIRONMENTS, inherited, matching, own_prefix, path_folders};
use crate::exec::{Command, Launcher};
use crate::screen::real_path;
use crate::task::Task;
use crate::{text, user_folders};

const INSTALL_HINT: &str = "Triton and PyTorch code needs Python 3.10 and PyTorch 2.4 or later: \
    run `pip install torch`, or pass --python PATH. CUDA needs no Python.";

/// It imports nothing of PyTorch, which would take seconds.
const QUESTION: &str = r#"
import glob, importlib.metadata as metadata, importlib.util, json, os, site, sys, sysconfig
if sys.version_info < (3, 10): sys.exit("it is Python %d.%d" % sys.version_info[:2])
torch = importlib.util.find_spec("torch")
if not torch or not torch.origin: sys.exit("it has no PyTorch")
versions = ["Python %d.%d.%d" % sys.version_info[:3]]
for name in ("torch", "triton"):
    try: versions.append(name + " " + metadata.version(name))
    except metadata.PackageNotFoundError: pass
editable = [name for path in sys.path for name in glob.glob(glob.escape(path) + "/__editable__*finder.py")]
print(json.dumps({"has_finders": bool(editable), "program": sys.executable, "versions": ", ".join(versions), "torch": torch.origin,
    "has_bytecode": os.path.exists(torch.cached or ""),
    "include": sysconfig.get_path("include", "posix_prefix"),
    "user_base": site.getuserbase(), "paths": [sys.prefix, sys.base_prefix, *sys.path]}))
"#;

pub struct Interpreter {
    pub program: PathBuf,
    /// Such as `Python 3.12.3, torch 2.11.0, triton 3.6.0`.
    pub versions: String,
    /// Whether PyTorch's modules have been compiled where they are installed.
    pub has_bytecode: bool,
    /// Some package was installed with `pip install -e`, and may lie anywhere.
    has_finders: bool,
    pub user_base: PathBuf,
    /// The operator's `PYTHONPATH`.
    pub extra_paths: Vec<PathBuf>,
    /// The CUDA libraries that were installed with PyTorch.
    pub libraries: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    /// PyTorch's package.
    pub torch: PathBuf,
    /// Python's own headers.
    pub include: PathBuf,
}

#[derive(Deserialize)]
struct Answer {
    program: PathBuf,
    versions: String,
    torch: PathBuf,
    include: PathBuf,
    has_bytecode: bool,
    has_finders: bool,
    user_base: PathBuf,
    paths: Vec<PathBuf>,
}

impl Interpreter {
    /// Whether it looks for modules in a folder's own files, as against an environment inside it.
    pub fn imports_from(&self, folder: &Path) -> bool {
        let environment = self.program.ancestors().nth(2).unwrap_or(&self.program);
        let mut own = self
            .readable
            .iter()
            .filter(|path| !path.starts_with(environment));
        self.has_finders || own.any(|path| real_path(path).starts_with(folder))
    }

    pub fn find(launcher: &Launcher, task: &Task) -> Result<Self> {
        let config = &launcher.config;
        if let Some(named) = &config.python {
            return Self::ask(named, launcher, task)?.map_err(|why| {
                Error::unavailable(format!(
                    "--python {}: {why}. {INSTALL_HINT}",
                    named.display()
                ))
            });
        }
        for program in installed(config) {
            if let Ok(found) = Self::ask(&program, launcher, task)? {
                return Ok(found);
            }
        }
        Err(Error::unavailable(format!(
            "no Python with PyTorch was found. {INSTALL_HINT}"
        )))
    }

    /// The inner error says why this one will not do.
    fn ask(
        program: &Path,
        launcher: &Launcher,
        task: &Task,
    ) -> Result<std::result::Result<Self, String>> {
        if !program.is_file() {
            return Ok(Err("it is not a file".to_owned()));
        }
        let mut command = Command::question(program, &["-c", QUESTION]);
        command
            .env
            .extend(inherited(&["HOME", "PYTHONPATH", "PYTHONUSERBASE"]));
        let extra_paths = std::env::var_os("PYTHONPATH").unwrap_or_default();
        let extra_paths = std::env::split_paths(&extra_paths).filter(|path| path.is_absolute());
        let outcome = launcher.run(&command, task)?;
        let last_line = |printed: &str| printed.lines().last().map(str::to_owned);
        let answer =
            last_line(&outcome.stdout).and_then(|json| serde_json::from_str::<Answer>(&json).ok());
        let Some(answer) = answer else {
            let said =
                last_line(&outcome.stderr).unwrap_or_else(|| format!("it {}", outcome.ending()));
            return Ok(Err(text::clip(&said, 300)));
        };

        let packages = answer.torch.ancestors().nth(2).unwrap_or(Path::new("/"));
        // Debian's `sitecustomize` is a link into /etc.
        let readable = (answer
            .paths
            .into_iter()
            .chain(matching(Path::new("/etc"), "python3*")))
        .filter(|path| path.is_absolute() && !user_folders::are_within(path));
        Ok(Ok(Self {
            libraries: matching(packages, "nvidia/*/lib"),
            readable: readable.chain([packages.to_owned()]).collect(),
            torch: packages.join("torch"),
            include: answer.include,
            program: answer.program,
            versions: answer.versions,
            has_bytecode: answer.has_bytecode,
            has_finders: answer.has_finders,
            user_base: answer.user_base,
            extra_paths: extra_paths.collect(),
        }))
    }
}

/// The likeliest first. Clients may start the server with almost no environment.
fn installed(config: &Config) -> Vec<PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    let workspace = config.workspace().ok();
    let own = [".venv", "venv"]
        .iter()
        .filter_map(|name| Some(workspace?.join(name)));
    let on_path = path_folders()
        .into_iter()
        .map(|folder| folder.join("python3"));
    let home = std::env::home_dir().unwrap_or_else(|| PathBuf::from("/"));
    let usual = ENVIRONMENTS
        .iter()
        .chain(&["/opt/*", "/opt/*/.venv"])
        .flat_map(|pattern| matching(&home, pattern));
    let program = |prefix: PathBuf| prefix.join("bin/python3");
    let all = active
        .chain(own)
        .chain(own_prefix())
        .map(program)
        .chain(on_path)
        .chain(usual.map(program));
    Vec::from_iter(
        all.filter(|path| path.is_file())
            .collect::<indexmap::IndexSet<_>>(),
    )
}
