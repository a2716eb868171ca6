//! Finds nvcc, and makes up for the ways in which installations differ.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::exec::programs::{ENVIRONMENTS, matching, on_path, own_prefix, path_folders, stamp};
use crate::exec::{Command, Launcher};
use crate::language::cpp::{self, host_compiler};
use crate::task::Task;
use crate::text;

pub const INSTALL_HINT: &str = "Install the CUDA toolkit, or run \
    `pip install 'cuda-toolkit[nvcc,cccl,cudart,crt,nvvm,cublas,cupti]==13.0.*'`, \
    or pass --nvcc PATH. No GPU is needed to compile.";

const SYSTEM_TOOLKITS: [&str; 4] = [
    "/usr/local/cuda",
    "/opt/cuda",
    "/usr/local/cuda-*",
    "/opt/nvidia/hpc_sdk/*/*/cuda/*",
];
const NVCC_IN_PREFIX: [&str; 2] = ["bin/nvcc", "lib*/python3*/*-packages/nvidia/cu*/bin/nvcc"];

pub struct Toolkit {
    pub nvcc: PathBuf,
    /// Such as `13.0.88`.
    pub version: String,
    /// The targets that it accepts, without their `a` and `f` variants.
    pub targets: Vec<String>,
    /// Changes when nvcc or the host compiler does.
    pub identity: String,
    /// `nvcc` is a script or a cache in front of the real one.
    pub is_wrapped: bool,
    /// The folder that holds its headers and helper programs.
    pub root: PathBuf,
    /// The toolkit's own libraries, which neither the linker nor the loader may know of.
    pub library_folders: Vec<PathBuf>,
    /// Where else nvcc links from: its stubs, and for Debian's toolkit the system's own folder.
    pub link_folders: Vec<PathBuf>,
}

impl Toolkit {
    pub fn find(launcher: &Launcher, task: &Task) -> Result<Self> {
        let config = &launcher.config;
        let nvcc = match &config.nvcc {
            Some(path) if path.is_file() => path.clone(),
            Some(path) => {
                let why = format!("--nvcc {} is not a file. {INSTALL_HINT}", path.display());
                return Err(Error::unavailable(why));
            }
            None => discover(config)
                .ok_or_else(|| Error::unavailable(format!("nvcc was not found. {INSTALL_HINT}")))?,
        };
        // nvcc finds its headers from the path that it was started by, so a link to it fails.
        let real = nvcc
            .canonicalize()
            .ok()
            .filter(|real| real.ends_with("nvcc"));
        let nvcc = real.unwrap_or(nvcc);

        let banner = ask(&nvcc, &["--version"], launcher, task)?;
        let version = banner
            .split_once(", V")
            .and_then(|(_, rest)| rest.lines().next());
        let targets = ask(&nvcc, &["--list-gpu-code"], launcher, task)?;
        // The program may be a wrapper, so ask where the real one lives.
        let steps = ask(
            &nvcc,
            &["--dryrun", "-E", "-x", "cu", "/dev/null"],
            launcher,
            task,
        )?;
        let setting = |start| {
            steps
                .lines()
                .rev()
                .find_map(|line| line.strip_prefix(start))
        };
        let here = setting("#$ _HERE_=");
        let linked = setting("#$ LIBRARIES=")
            .and_then(shlex::split)
            .unwrap_or_default();
        let bin = here.map(Path::new).or(nvcc.parent());
        let root = bin.and_then(Path::parent).unwrap_or(&nvcc).to_owned();
        let libraries = ["lib64", "lib", "targets/*/lib", "extras/CUPTI/lib64"];
        let host = host_compiler().as_deref().map(stamp).unwrap_or_default();
        Ok(Self {
            version: version.unwrap_or("unknown").to_owned(),
            targets: targets.split_whitespace().map(str::to_owned).collect(),
            identity: text::digest([&banner, &stamp(&nvcc), &host, &cpp::nvcc_flags()]),
            library_folders: (libraries.iter().flat_map(|name| matching(&root, name)))
                .filter(|folder| !matching(folder, "libcu*").is_empty())
                .collect(),
            link_folders: (linked.iter().filter_map(|word| word.strip_prefix("-L")))
                .map(PathBuf::from)
                .collect(),
            is_wrapped: bin != nvcc.parent() || here.is_none(),
            root,
            nvcc,
        })
    }

    /// The file that provides a toolkit library, such as `cublasLt`.
    pub fn library(&self, name: &str) -> Option<PathBuf> {
        let pattern = format!("lib{}.so*", glob::Pattern::escape(name));
        let real = self
            .link_folders
            .iter()
            .filter(|own| !own.ends_with("stubs"));
        let found =
            (self.library_folders.iter().chain(real)).flat_map(|own| matching(own, &pattern));
        found.min_by_key(|path| path.file_name().map(|name| name.len()))
    }

    /// The major and the minor version.
    pub fn release(&self) -> (u32, u32) {
        release(&self.version)
    }

    /// Gives a command that may start nvcc what that needs.
    pub fn equip(&self, command: &mut Command) {
        // Debian's is a link into /etc.
        command.allow_reading([self.root.join("bin/nvcc.profile")]);
        // Older releases may not read NVCC_CCBIN.
        if let Some(named) = cpp::host_compiler_by_variable().filter(|_| self.release() < (13, 0)) {
            let own = command.env.remove("NVCC_PREPEND_FLAGS").unwrap_or_default();
            command.set("NVCC_PREPEND_FLAGS", format!("-ccbin={named} {own}"));
        }
        if command.uses_gpu() {
            command.search_first("LD_LIBRARY_PATH", self.library_folders.clone());
            command.allow_reading(self.library_folders.clone());
        }
    }

    /// A folder in which a linker finds the wheels' libraries by their plain names, for builds
    /// whose commands are not ours. `None` if the toolkit has those names itself.
    pub fn linkable_names(&self, config: &Config) -> Result<Option<PathBuf>> {
        if self
            .library("cudart")
            .is_none_or(|own| own.ends_with("libcudart.so"))
        {
            return Ok(None);
        }
        let folder = (config.cache.join("links")).join(text::digest([&self.identity]));
        std::fs::create_dir_all(&folder).at(&folder)?;
        for file in self
            .library_folders
            .iter()
            .flat_map(|own| matching(own, "lib*.so.*"))
        {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let plain = format!("{}.so", name.split(".so.").next().unwrap_or_default());
            // It is there already, after the first time.
            let _ = std::os::unix::fs::symlink(&file, folder.join(plain));
        }
        Ok(Some(folder))
    }

    /// Adapts an nvcc command to this installation, and has ptxas report on each kernel.
    pub fn adapt(&self, words: &mut Vec<String>) {
        self.find_libraries(words);
        // A runfile install keeps CUPTI apart.
        let cupti = Some(self.root.join("extras/CUPTI/include")).filter(|own| own.is_dir());
        words.extend(cupti.map(|folder| format!("-I{}", folder.display())));
        words.push("-Xptxas=-v".to_owned());
    }

    /// In the wheels, nvcc looks in the wrong library folder, and libraries have only versioned names.
    pub fn find_libraries(&self, words: &mut Vec<String>) {
        for word in words.iter_mut() {
            let file = word.strip_prefix("-l").and_then(|name| self.library(name));
            if let Some(name) = file.as_deref().and_then(Path::file_name) {
                *word = format!("-l:{}", name.display());
            }
        }
        words.extend(
            self.library_folders
                .iter()
                .map(|folder| format!("-L{}", folder.display())),
        );
    }
}

/// The first two numbers of a version such as `13.0.88`.
pub fn release(version: &str) -> (u32, u32) {
    let mut numbers = version.split('.').map(|own| own.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

/// Clients may start the server with almost no environment, so the variables are only a first try.
fn discover(config: &Config) -> Option<PathBuf> {
    let variables = |names: &[&str]| -> Vec<PathBuf> {
        names
            .iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from)
            .collect()
    };
    let in_prefixes = |prefixes: Vec<PathBuf>| {
        let mut places = prefixes
            .iter()
            .flat_map(|prefix| NVCC_IN_PREFIX.map(|p| (prefix, p)));
        places.find_map(|(prefix, pattern)| matching(prefix, pattern).into_iter().next())
    };
    let under = |base: &Path, patterns: &[&str]| -> Vec<PathBuf> {
        patterns
            .iter()
            .flat_map(|pattern| matching(base, pattern))
            .collect()
    };
    let home = std::env::home_dir().unwrap_or_else(|| PathBuf::from("/"));
    let above_path = path_folders()
        .iter()
        .filter_map(|f| f.parent().map(Path::to_owned))
        .collect();

    in_prefixes(variables(&["CUDA_HOME", "CUDA_PATH"]))
        .or_else(|| on_path("nvcc"))
        .or_else(|| in_prefixes(variables(&["CONDA_PREFIX", "VIRTUAL_ENV"])))
        .or_else(|| in_prefixes(Vec::from_iter(own_prefix())))
        .or_else(|| in_prefixes(under(&home, &SYSTEM_TOOLKITS)))
        .or_else(|| in_prefixes(above_path))
        .or_else(|| in_prefixes(under(config.workspace().ok()?, &[".venv", "venv"])))
        .or_else(|| in_prefixes(under(&home, &ENVIRONMENTS)))
}

fn ask(nvcc: &Path, flags: &[&str], launcher: &Launcher, task: &Task) -> Result<String> {
    let command = Command::question(nvcc, flags);
    let outcome = launcher.run(&command, task)?;
    if !outcome.succeeded() {
        let (asked, said) = (
            command.words.join(" "),
            text::clip(outcome.stderr.trim(), 300),
        );
        let ending = outcome.ending();
        return Err(Error::unavailable(format!(
            "`{asked}` {ending}: {said}. {INSTALL_HINT}"
        )));
    }
    Ok(outcome.output())
}
