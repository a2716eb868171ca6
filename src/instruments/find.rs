//! Finds the programs that look inside kernels, and what each needs to read.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::exec::Launcher;
use crate::exec::programs::{matching, on_path, path_folders};
use crate::language::Cuda;
use crate::task::Task;

/// Where the Debian and RPM packages put Nsight Compute, one folder a version.
const NSIGHT_FOLDER: &str = "/opt/nvidia/nsight-compute";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Instrument {
    Ncu,
    Sanitizer,
    Cuobjdump,
    Nvdisasm,
}

pub struct Installed {
    pub program: PathBuf,
    pub read: Vec<PathBuf>,
}

impl Instrument {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ncu => "ncu",
            Self::Sanitizer => "compute-sanitizer",
            Self::Cuobjdump => "cuobjdump",
            Self::Nvdisasm => "nvdisasm",
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::Ncu => "`conda install -c conda-forge nsight-compute`",
            Self::Sanitizer => {
                "`pip install 'nvidia-cuda-sanitizer-api>=13.5'`, or conda's cuda-sanitizer-api"
            }
            _ => "`pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm`",
        }
    }

    /// Finds one that runs a program on the GPU, if it can and may do so here.
    pub fn find_to_watch(self, launcher: &Launcher, cuda: &Cuda, task: &Task) -> Result<Installed> {
        let found = (launcher.executor.card()).and_then(|_| self.find(cuda, task))?;
        let allowed = launcher.check_profiler();
        allowed.map_err(|why| Error::unavailable(format!("{} {why}", self.name())))?;
        Ok(found)
    }

    /// Looks on `PATH`, beside nvcc, and where the toolkit's installers put it.
    pub fn find(self, cuda: &Cuda, task: &Task) -> Result<Installed> {
        let name = self.name();
        let toolkit = cuda.toolkit(task).ok().map(|found| &found.root);
        let in_toolkits = (toolkit.map(PathBuf::as_path).into_iter())
            .chain([Path::new("/usr/local/cuda")])
            .map(|toolkit| toolkit.join("bin").join(name));
        let apart = matching(Path::new(NSIGHT_FOLDER), &format!("*/{name}"));
        let mut places = on_path(name).into_iter().chain(in_toolkits).chain(apart);
        // The wheels before 13.5 lack the sanitizer's launcher, and can start no program.
        let is_whole = |path: &PathBuf| {
            !path.with_file_name("libsanitizer-collection.so").exists()
                || path.with_file_name("TreeLauncherSubreaper").exists()
        };
        let program = places.find(|path| path.is_file() && (self != Self::Sanitizer || is_whole(path))).ok_or_else(|| {
            Error::unavailable(format!(
                "{name} was not found on PATH or beside nvcc. The CUDA toolkit has it, as does {}.",
                self.remedy()
            ))
        })?;

        // What is on PATH is a symlink into the installation, or a script that starts the real
        // program from a folder beside its own.
        let real = program.canonicalize().unwrap_or_else(|_| program.clone());
        let mut read = vec![real.clone()];
        if let Some(folder) = real.parent() {
            match folder.parent().filter(|_| folder.ends_with("bin")) {
                Some(prefix) => read.extend(
                    ["nsight-compute*", "compute-sanitizer"]
                        .iter()
                        .flat_map(|pattern| matching(prefix, pattern)),
                ),
                None if folder.join("target").is_dir() || folder.ends_with(name) => {
                    read.push(folder.to_owned());
                }
                None => {}
            }
        }
        if self == Self::Ncu {
            read.push(NSIGHT_FOLDER.into());
            read.extend(virtual_environment_files());
        }
        read.retain(|path| path.exists());
        Ok(Installed { program, read })
    }
}

/// ncu embeds a Python, even with its rules off. That takes the first `python3` on `PATH` for
/// itself, and aborts if the `pyvenv.cfg` that goes with it cannot be read.
fn virtual_environment_files() -> impl Iterator<Item = PathBuf> {
    let files = |bin: PathBuf| [bin.join("pyvenv.cfg"), bin.with_file_name("pyvenv.cfg")];
    path_folders().into_iter().flat_map(files)
}
