//! The operator's settings: flags and the TOML file, checked and merged into one `Config`.

mod executor;

use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use indexmap::IndexMap;
use serde::Deserialize;

use self::executor::Slurm;
use crate::error::{Error, Result};
use crate::mounts::Mount;
use crate::screen::{Screen, real_path};
use crate::{files, home, privacy, task, text};

const MIB: usize = 1 << 20;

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
    pub gpus: Vec<String>,
    /// Set if GPU work goes through Slurm.
    pub slurm: Option<Slurm>,
    pub limits: Limits,
}

/// Settings as the operator wrote them. The keys of the file are the names of the flags.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub home: Option<PathBuf>,
    pub corpus: IndexMap<String, CorpusSetting>,
    pub registry: Vec<PathBuf>,
    #[serde(alias = "upstream-index")]
    pub upstream_index: Vec<PathBuf>,
    #[serde(alias = "upstream-host")]
    pub upstream_host: Option<Vec<String>>,
    pub workspace: Option<PathBuf>,
    pub include: Vec<PathBuf>,
    pub nvcc: Option<PathBuf>,
    pub hipcc: Option<PathBuf>,
    pub python: Option<PathBuf>,
    #[serde(alias = "no-sandbox")]
    pub no_sandbox: bool,
    #[serde(alias = "no-cupti")]
    pub no_cupti: bool,
    #[serde(alias = "allow-read")]
    pub allow_read: Vec<PathBuf>,
    #[serde(alias = "allow-sockets")]
    pub allow_sockets: bool,
    #[serde(deserialize_with = "executor::card_names")]
    pub gpus: Vec<String>,
    pub executor: Option<String>,
    pub slurm: Slurm,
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

/// `docs/configuration.md` explains each.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub reply_bytes: usize,
    pub source_bytes: usize,
    pub query_bytes: usize,
    pub page_bytes: usize,
    pub manifest_bytes: usize,
    pub output_bytes: usize,
    pub clone_bytes: u64,
    pub build_cache_bytes: u64,
    pub report_bytes: u64,
    pub memory_bytes: u64,
    pub scratch_bytes: u64,
    pub processes: usize,
    pub compile_s: Seconds,
    pub run_s: Seconds,
    pub clone_s: Seconds,
    pub job_wait_s: Seconds,
    pub queued_jobs: usize,
    pub finished_jobs: usize,
    pub compiles: usize,
    pub spare_pythons: usize,
    pub connections: usize,
    pub request_bytes: usize,
    pub client_s: Seconds,
}

/// A positive length of time, written in seconds.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl Config {
    /// Reads the config file, if there is one, and lays the flags over it.
    pub fn load(flags: Settings, file: Option<&Path>) -> Result<Self> {
        let cwd = std::env::current_dir().unwrap_or_else(|_| PathBuf::from("/"));
        let flags = flags.relative_to(&cwd);
        let xdg = home::xdg();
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
            (None, None) => home::temporary().map(|home| (home.join("cache"), home))?,
        };
        let gpus = if flags.gpus.is_empty() {
            file.gpus
        } else {
            flags.gpus
        };
        let slurm = file
            .slurm
            .if_chosen(flags.executor.or(file.executor).as_deref(), &gpus)?;
        let too_wide = home::is_within(&cwd);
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
        let paths = (single.into_iter().flatten())
            .chain(lists.into_iter().flatten())
            .chain(
                self.corpus
                    .values_mut()
                    .map(|(CorpusSetting::Folder(path) | CorpusSetting::Table { path, .. })| path),
            );
        for path in paths {
            *path = base.join(home::expand(path));
        }
        self
    }
}

impl CorpusSetting {
    fn mount(self, name: String) -> Mount {
        let (folder, local) = match self {
            Self::Folder(path) => (path, false),
            Self::Table { path, local } => (path, local),
        };
        Mount {
            name,
            folder,
            local,
            commit: None,
            remembered: false,
        }
    }
}

impl Limits {
    /// Refuses the values under which no call could finish.
    fn check(&self) -> std::result::Result<(), String> {
        let floors = [
            ("reply_bytes", self.reply_bytes, 4000),
            ("queued_jobs", self.queued_jobs, 1),
            ("finished_jobs", self.finished_jobs, 1),
            ("compiles", self.compiles, 1),
            ("connections", self.connections, 1),
            ("request_bytes", self.request_bytes, 4096),
        ];
        match floors.into_iter().find(|(_, value, floor)| value < floor) {
            Some((name, _, floor)) => Err(format!("limits.{name} must be at least {floor}")),
            None => Ok(()),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let seconds = |count| Seconds(Duration::from_secs(count));
        Self {
            reply_bytes: 10_000,
            source_bytes: MIB,
            query_bytes: 4096,
            page_bytes: 8 * MIB,
            manifest_bytes: 16 * MIB,
            output_bytes: MIB,
            clone_bytes: 2 << 30,
            build_cache_bytes: 2 << 30,
            report_bytes: 512 << 20,
            memory_bytes: 16 << 30,
            scratch_bytes: 4 << 30,
            processes: 128,
            compile_s: seconds(300),
            run_s: seconds(60),
            clone_s: seconds(600),
            job_wait_s: seconds(45),
            queued_jobs: 256,
            finished_jobs: 256,
            spare_pythons: 2,
            connections: 1024,
            request_bytes: 4 * MIB,
            client_s: seconds(30),
            compiles: task::cores(),
        }
    }
}

impl Seconds {
    /// The time that an argument asks for, if it was given.
    pub fn or_default(argument: &str, given: Option<f64>, default: Self) -> Result<Duration> {
        let seconds = given.map_or(Ok(default), Self::try_from);
        Ok(seconds
            .map_err(|why| Error::bad_input(format!("`{argument}` {why}")))?
            .0)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> std::result::Result<Self, String> {
        const A_DAY: f64 = 86_400.0;
        if seconds > 0.0 && seconds <= A_DAY {
            return Ok(Self(Duration::from_secs_f64(seconds)));
        }
        Err(format!("must be above 0 and at most {A_DAY} seconds"))
    }
}
