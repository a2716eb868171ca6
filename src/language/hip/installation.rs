//! Where ROCm or Hygon's DTK is, and what its programs need in order to start.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::error::{Error, Result};
use crate::exec::programs::{inherited, matching, on_path};
use crate::exec::{Command, Launcher, Outcome};
use crate::task::Task;

pub const INSTALL_HINT: &str = "Install ROCm or Hygon's DTK, or run `apt install hipcc`, or pass \
    --hipcc PATH. No GPU is needed to compile.";

const ROOT_VARIABLES: [&str; 3] = ["ROCM_PATH", "HIP_PATH", "DTKROOT"];
/// The DTK comes first, because a machine that has it has a DCU, which ROCm cannot build for.
const USUAL_ROOTS: [&str; 4] = ["opt/dtk", "opt/dtk-*", "opt/rocm", "opt/rocm-*"];
const LIBRARY_FOLDERS: [&str; 7] = [
    "lib",
    "lib64",
    "hip/lib",
    "llvm/lib",
    "dcc/lib",
    "dcc/gcvm/lib",
    ".hyhal/lib",
];
/// Hygon's driver installs its libraries apart from the DTK.
const HYGON_DRIVER: &str = "/opt/hyhal";
/// An installation laid out in its own way, such as conda's or Spack's, is described by these.
const LAYOUT_VARIABLES: [&str; 3] = ["HIP_CLANG_PATH", "DEVICE_LIB_PATH", "HIP_DEVICE_LIB_PATH"];
const CARD_VARIABLES: [&str; 3] = [
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
];

#[derive(Default)]
pub struct Installation {
    pub hipcc: PathBuf,
    /// The top of ROCm or the DTK. A distribution's packages have none.
    pub root: Option<PathBuf>,
}

impl Installation {
    pub fn locate(config: &Config) -> Result<Self> {
        let hipcc = match &config.hipcc {
            Some(path) if path.is_file() => path.clone(),
            Some(path) => {
                let why = format!("--hipcc {} is not a file. {INSTALL_HINT}", path.display());
                return Err(Error::unavailable(why));
            }
            None => discover().ok_or_else(|| {
                Error::unavailable(format!("hipcc was not found. {INSTALL_HINT}"))
            })?,
        };
        // hipcc finds its other files from the path that it was started by, so a link to it fails.
        let real = hipcc.canonicalize().ok();
        let hipcc = real.filter(|real| real.ends_with("hipcc")).unwrap_or(hipcc);
        Ok(Self {
            root: root_of(&hipcc),
            hipcc,
        })
    }

    /// What changes a build, and so belongs in its cache key.
    pub fn compiler_variables(&self) -> Vec<(String, String)> {
        // Left to guess, hipcc may hand the code to nvcc.
        let platform = ("HIP_PLATFORM".to_owned(), "amd".to_owned());
        let root = (self.root.iter()).map(|root| ("ROCM_PATH".into(), root.display().to_string()));
        let all = [platform].into_iter().chain(root);
        all.chain(inherited(&LAYOUT_VARIABLES)).collect()
    }

    /// Lets a compiler or a program use this installation.
    pub fn admit(&self, command: &mut Command) {
        let driver = Path::new(HYGON_DRIVER);
        let own = (self.root.iter()).flat_map(|root| LIBRARY_FOLDERS.map(|name| root.join(name)));
        let libraries: Vec<PathBuf> = own
            .chain([driver.join("lib"), driver.join("lib64")])
            .filter(|folder| folder.is_dir())
            .collect();
        command.search_first("LD_LIBRARY_PATH", libraries.clone());
        command.env.extend(self.compiler_variables());
        command.env.extend(inherited(&CARD_VARIABLES));
        let layout = inherited(&LAYOUT_VARIABLES).map(|(_, folder)| folder.into());
        let own = self.root.clone().into_iter().chain([driver.to_owned()]);
        command.allow_reading(layout.chain(own).chain(libraries));
    }

    /// Runs one of the installation's own programs.
    pub fn ask(
        &self,
        program: &Path,
        flags: &[&str],
        launcher: &Launcher,
        task: &Task,
    ) -> Result<Outcome> {
        let mut command = Command::question(program, flags);
        self.admit(&mut command);
        launcher.run(&command, task)
    }
}

/// Clients may start the server with almost no environment, so the variables are only a first try.
fn discover() -> Option<PathBuf> {
    let within = |root: PathBuf| {
        let places = ["bin/hipcc", "hip/bin/hipcc"].map(|place| root.join(place));
        places.into_iter().find(|path| path.is_file())
    };
    let named = ROOT_VARIABLES.iter().filter_map(std::env::var_os);
    let mut usual = (USUAL_ROOTS.iter()).flat_map(|pattern| matching(Path::new("/"), pattern));
    (named.map(PathBuf::from).filter(|root| root.is_absolute()))
        .find_map(within)
        .or_else(|| on_path("hipcc"))
        .or_else(|| usual.find_map(within))
}

/// The sandbox may read all of it, so it must hold HIP's headers and be narrower than a home.
fn root_of(hipcc: &Path) -> Option<PathBuf> {
    let prefix = hipcc.parent()?.parent()?;
    let holds_hip = |root: &Path| {
        let headers = ["include/hip", "hip/include/hip"];
        headers.iter().any(|folder| root.join(folder).is_dir())
    };
    // The DTK and ROCm before 5.2 keep HIP in a folder of its own, beside the compiler.
    let above = prefix.parent().filter(|above| {
        prefix.ends_with("hip") && ["llvm", "amdgcn"].iter().any(|f| above.join(f).is_dir())
    });
    let root = above.unwrap_or(prefix);
    let own_files = std::env::home_dir().unwrap_or_default().join(".local");
    (holds_hip(root) && root != Path::new("/usr") && !own_files.starts_with(root))
        .then(|| root.to_owned())
}
