//! The operator's settings: flags and the TOML file, checked and merged into one `Config`.

mod executor;
mod limits;

use std::path::{Path, PathBuf};

use clap::Args;
use etcetera::BaseStrategy;
use indexmap::IndexMap;
use serde::Deserialize;

use self::CorpusSetting::{Folder, Table};
pub use self::executor::Slurm;
pub use self::limits::{Limits, Seconds};
use crate::error::{Error, Result};
use crate::screen::{Screen, real_path};
use crate::{files, privacy, text, user_folders};

/// Settings with every path absolute and every default filled in.
#[derive(Debug)]
pub struct Config {
    /// Whatever is in here can be deleted, and is made again on demand.
    pub cache: PathBuf,
    /// What cannot be made again: the history.
    pub data: PathBuf,
    pub corpora: Vec<Mount>,
    pub registries: Vec<PathBuf>,
    pub upstream_indexes: Vec<PathBuf>,
    pub upstream_hosts: Vec<String>,
    workspace: Option<PathBuf>,
    pub includes: Vec<PathBuf>,
    pub nvcc: Option<PathBuf>,
    pub hipcc: Option<PathBuf>,
    pub python: Option<PathBuf>,
    pub sandbox: bool,
    pub cupti: bool,
    /// Further folders that the sandbox may read.
    pub allow_read: Vec<PathBuf>,
    /// Whether to profile where the profiled program cannot be kept from other programs' sockets.
    pub allow_sockets: bool,
    /// Whether a program under ncu keeps `CAP_SYS_ADMIN`, where nothing less opens the counters.
    pub allow_admin: bool,
    pub gpus: Vec<String>,
    /// Set if GPU work goes through Slurm.
    pub slurm: Option<Slurm>,
    pub limits: Limits,
}

/// A corpus, and where it is.
#[derive(Debug, Clone, Default)]
pub struct Mount {
    pub name: String,
    pub folder: PathBuf,
    pub local: bool,
    /// For a copy of a git repository.
    pub commit: Option<String>,
    /// It comes from `corpus add`, and not from the settings.
    pub remembered: bool,
}

// Settings as the operator wrote them, as flags or as the keys of the file. Doc comments here are
// the command line's help.
#[derive(Debug, Default, Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[arg(long, value_name = "DIR")]
    #[arg(help = "Keep all state under this folder [env: WARPSMITH_HOME]")]
    pub home: Option<PathBuf>,
    #[arg(skip)]
    pub corpus: IndexMap<String, CorpusSetting>,
    /// Add a registry of lanes; repeatable
    #[arg(long, value_name = "FILE")]
    pub registry: Vec<PathBuf>,
    /// Add a repository map; repeatable
    #[arg(long, value_name = "FILE")]
    #[serde(alias = "upstream-index")]
    pub upstream_index: Vec<PathBuf>,
    /// Clone owner/name from this host, not GitHub; "" allows none
    #[arg(long, value_name = "URL")]
    #[serde(alias = "upstream-host")]
    pub upstream_host: Option<Vec<String>>,
    /// The folder under which a `path` argument must lie
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// A header folder for every compile; repeatable
    #[arg(long, value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Use this nvcc
    #[arg(long, value_name = "PATH")]
    pub nvcc: Option<PathBuf>,
    /// Use this hipcc
    #[arg(long, value_name = "PATH")]
    pub hipcc: Option<PathBuf>,
    /// Run Triton and PyTorch code with this interpreter
    #[arg(long, value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// Use these cards, by number or UUID: 0,2
    #[arg(long, value_name = "LIST")]
    #[serde(deserialize_with = "executor::card_names")]
    pub gpus: Vec<String>,
    /// Where GPU work runs: local or slurm
    #[arg(long, value_name = "KIND")]
    pub executor: Option<String>,
    /// Let code read this folder or file too, hidden files included; repeatable
    #[arg(long, value_name = "DIR")]
    #[serde(alias = "allow-read")]
    pub allow_read: Vec<PathBuf>,
    /// Profile even where the program could reach other programs' sockets
    #[arg(long)]
    #[serde(alias = "allow-sockets")]
    pub allow_sockets: bool,
    /// Let a program under ncu keep CAP_SYS_ADMIN and CAP_PERFMON, where no safer way opens the counters
    #[arg(long)]
    #[serde(alias = "allow-admin")]
    pub allow_admin: bool,
    /// Run compilers and kernels with all of your rights
    #[arg(long)]
    #[serde(alias = "no-sandbox")]
    pub no_sandbox: bool,
    /// Time kernels by CUDA events, even where CUPTI is installed
    #[arg(long)]
    #[serde(alias = "no-cupti")]
    pub no_cupti: bool,
    #[arg(skip)]
    pub slurm: Slurm,
    #[arg(skip)]
    pub limits: Limits,
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a folder, or {path = FOLDER, local = true}"
)]
pub enum CorpusSetting {
    Folder(PathBuf),
    Table {
        path: PathBuf,
        #[serde(default)]
        local: bool,
    },
}

impl Config {
    /// Reads the config file, if there is one, and lays the flags over it.
    pub fn load(flags: Settings, file: Option<&Path>) -> Result<Self> {
        let cwd = std::env::current_dir().unwrap_or_else(|_| PathBuf::from("/"));
        let flags = flags.relative_to(&cwd);
        let xdg = user_folders::xdg();
        let usual = match &flags.home {
            Some(home) => Some(home.clone()),
            None => xdg.as_ref().map(|xdg| xdg.config_dir().join("warpsmith")),
        };
        let usual = usual.map(|folder| folder.join("config.toml"));
        let file = match file.map(|f| cwd.join(f)).or(usual.filter(|f| f.exists())) {
            Some(path) => Settings::read(&path)?,
            None => Settings::default(),
        };

        let (cache, data) = match (flags.home.or(file.home), &xdg) {
            (Some(home), _) => (home.join("cache"), home),
            (None, Some(xdg)) => (
                xdg.cache_dir().join("warpsmith"),
                xdg.data_dir().join("warpsmith"),
            ),
            (None, None) => user_folders::temporary().map(|home| (home.join("cache"), home))?,
        };
        let gpus = match flags.gpus.is_empty() {
            true => file.gpus,
            false => flags.gpus,
        };
        let executor = flags.executor.or(file.executor);
        let slurm = file.slurm.if_chosen(executor.as_deref(), &gpus)?;
        let too_wide = user_folders::are_within(&cwd);
        Ok(Self {
            cache,
            data,
            corpora: (file.corpus.into_iter().chain(flags.corpus))
                .map(|(name, setting)| setting.mount(name))
                .collect(),
            registries: [file.registry, flags.registry].concat(),
            upstream_indexes: [file.upstream_index, flags.upstream_index].concat(),
            upstream_hosts: (flags.upstream_host.or(file.upstream_host))
                .map(|hosts| hosts.into_iter().filter(|host| !host.is_empty()).collect())
                .unwrap_or_else(|| vec!["https://github.com".to_owned()]),
            workspace: (flags.workspace.or(file.workspace)).or((!too_wide).then_some(cwd)),
            includes: [file.include, flags.include].concat(),
            nvcc: flags.nvcc.or(file.nvcc),
            hipcc: flags.hipcc.or(file.hipcc),
            python: flags.python.or(file.python),
            sandbox: !(flags.no_sandbox || file.no_sandbox),
            cupti: !(flags.no_cupti || file.no_cupti),
            allow_read: [file.allow_read, flags.allow_read].concat(),
            allow_sockets: flags.allow_sockets || file.allow_sockets,
            allow_admin: flags.allow_admin || file.allow_admin,
            gpus,
            slurm,
            limits: file.limits,
        })
    }

    /// The folder under which a `path` argument must lie.
    pub fn workspace(&self) -> Result<&Path> {
        match &self.workspace {
            Some(folder) if folder.is_dir() => Ok(folder),
            Some(folder) => Err(Error::bad_input(format!(
                "the workspace {} is not a folder",
                folder.display()
            ))),
            None => Err(Error::unavailable(
                "there is no workspace, because Warpsmith was started in the home folder or above it. \
                 Start it with --workspace DIR, or pass the code as `source`.",
            )),
        }
    }

    /// Resolves a `path` argument.
    pub fn in_workspace(&self, path: &str) -> Result<PathBuf> {
        let workspace = self.workspace()?;
        self.screen().admit(&workspace.join(path), path)?;
        files::resolve_within(workspace, path, "the workspace")
    }

    /// What is out of reach in the workspace.
    pub fn screen(&self) -> Screen {
        let state = privacy::places(&self.cache, &self.data);
        Screen::new(&state, &self.allow_read).over(self.workspace().ok())
    }

    /// The same for a folder that the operator named, which is in reach wherever it lies.
    pub fn screen_around(&self, folder: &Path) -> Screen {
        let (screen, real) = (self.screen(), real_path(folder));
        let is_hidden = screen.hides(&real);
        screen.over(is_hidden.then_some(&real))
    }

    pub fn read_manifest(&self, path: &Path) -> Result<String> {
        files::read_text(path, self.limits.manifest_bytes, "manifest_bytes")
    }
}

impl Settings {
    fn read(path: &Path) -> Result<Self> {
        let fail = |why: String| Error::bad_input(format!("{}: {why}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| fail(error.to_string()))?;
        let toml = text::decode_exactly(&bytes).map_err(|why| fail(why.to_string()))?;
        let settings: Self = toml::from_str(&toml).map_err(|error| fail(error.to_string()))?;
        settings.limits.check().map_err(fail)?;
        Ok(settings.relative_to(path.parent().unwrap_or(Path::new("/"))))
    }

    fn relative_to(mut self, base: &Path) -> Self {
        let single = [
            &mut self.home,
            &mut self.workspace,
            &mut self.nvcc,
            &mut self.hipcc,
            &mut self.python,
        ];
        let lists = [
            &mut self.registry,
            &mut self.upstream_index,
            &mut self.include,
            &mut self.allow_read,
        ];
        let corpora = self.corpus.values_mut();
        let corpora = corpora.map(|(Folder(path) | Table { path, .. })| path);
        let paths = (single.into_iter().flatten()).chain(lists.into_iter().flatten());
        for path in paths.chain(corpora) {
            *path = base.join(user_folders::expand_tilde(path));
        }
        self
    }
}

impl CorpusSetting {
    fn mount(self, name: String) -> Mount {
        let (folder, local) = match self {
            Folder(path) => (path, false),
            Table { path, local } => (path, local),
        };
        Mount {
            name,
            folder,
            local,
            ..Mount::default()
        }
    }
}
