//! Turns a lane or a source file into the command that builds it.

use std::path::{Path, PathBuf};

use super::python::Script;
use super::template::{Filled, Placeholder, Template};
use super::{Lab, Lane, Options, Source, depfile, hip, process, target, toolchain};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::hardware;
use crate::task::Task;

/// Stands for the build's folder until that is known.
pub const BUILD_DIR: &str = "\0build_dir\0";
/// The file that a build of a `Source` leaves in its folder.
pub const PRODUCT_FILE: &str = "product";
pub const SOURCE_FILE: &str = "kernel.cu";
/// Where an earlier run's headers are laid out again, under their old absolute paths.
pub const FROZEN_FOLDER: &str = "frozen";

pub struct Recipe {
    pub label: String,
    pub command: Filled,
    pub cwd: PathBuf,
    /// Files to put in the build's folder first.
    pub files: Vec<(String, String)>,
    pub reads: Reads,
    /// What the compiler may read besides the usual folders.
    pub root: Option<PathBuf>,
    /// Prefixes of paths in diagnostics, and what the caller knows them as.
    pub renames: Vec<(String, String)>,
    pub compiler: String,
    pub is_python: bool,
    /// Set for HIP: the targets, as far as they are known.
    pub hip_targets: Option<Vec<String>>,
}

/// How the files that a command reads can be learned.
#[derive(Clone, Copy, PartialEq)]
pub enum Reads {
    /// They are the recipe's own `files`.
    Own,
    /// It is nvcc, and lists them all when asked.
    Listed,
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Product<'a> {
    Object,
    Program,
    /// A shared library, with this text added to the end of the source.
    Library(&'a str),
}

impl Lab {
    /// One of a lane's commands, for a build in `build_dir`.
    pub(super) fn fill(
        &self,
        lane: &Lane,
        template: &Template,
        build_dir: &str,
        task: &Task,
    ) -> Result<Filled> {
        let root = lane.root(&self.config)?;
        let shown = |path: &Path| path.to_string_lossy().into_owned();
        template.fill(|placeholder| {
            Ok(match placeholder {
                Placeholder::Name => lane.name.clone(),
                Placeholder::Source => shown(&root.join(&lane.source)),
                Placeholder::SourceRel => lane.source.clone(),
                Placeholder::Root => shown(&root),
                Placeholder::BuildDir => build_dir.to_owned(),
                Placeholder::Nvcc => shown(&self.toolchain(task)?.nvcc),
                Placeholder::Hipcc => shown(self.hipcc(task)?.program()),
                Placeholder::Gencode if lane.is_hip() => self.offload_arch(task)?,
                Placeholder::Gencode => {
                    target::gencode(&target::choose(None, self.toolchain(task)?)?)
                }
            })
        })
    }

    pub(super) fn lane_recipe(
        &self,
        lane: &Lane,
        options: &Options,
        task: &Task,
    ) -> Result<Recipe> {
        if !lane.is_hip() {
            hip::refuse_for_cuda(&lane.name, options.arch.as_deref())?;
        }
        let root = lane.root(&self.config)?;
        let mut hip_targets = lane.is_hip().then(Vec::new);
        let mut command = Filled::default();
        let mut compiler = String::new();
        let mut reads = Reads::Own;
        if let Some(template) = &lane.compile {
            command = self.fill(lane, template, BUILD_DIR, task)?;
            reads = match template.runs_nvcc() && depfile::is_complete_for(&command, &root) {
                true => Reads::Listed,
                false => Reads::Unknown,
            };
            if template.runs_hipcc() {
                hip_targets = Some(self.finish_hipcc_command(&mut command, options, task)?);
            } else {
                options.apply(&mut command.words);
            }
            let program = toolchain::on_path(&command.words[0]);
            compiler = program.as_deref().map(toolchain::stamp).unwrap_or_default();
            if template.uses(Placeholder::Nvcc) {
                compiler += &self.toolchain(task)?.identity;
            }
            if lane.is_hip() {
                compiler += &self.hipcc(task)?.identity;
            }
        }
        if lane.compile.as_ref().is_some_and(Template::runs_nvcc) {
            if let Some(arch) = &options.arch {
                target::remove_flags(&mut command.words);
                let chosen = target::choose(Some(arch), self.toolchain(task)?)?;
                command.words.push(target::gencode(&chosen));
            }
            self.finish_nvcc_command(&mut command.words, task)?;
        } else if !lane.compile.as_ref().is_some_and(Template::runs_hipcc)
            && (options.arch.is_some() || !options.flags.is_empty())
        {
            return Err(Error::bad_input(format!(
                "`arch` and `flags` are for nvcc and hipcc, and lane {} is not compiled by {{nvcc}} or {{hipcc}}",
                lane.name
            )));
        }
        Ok(Recipe {
            label: lane.name.clone(),
            command,
            files: Vec::new(),
            reads,
            renames: vec![(format!("{}/", root.display()), String::new())],
            root: Some(root.clone()),
            cwd: root,
            compiler,
            is_python: false,
            hip_targets,
        })
    }

    pub(super) fn source_recipe(
        &self,
        source: &Source,
        options: &Options,
        product: Product,
        task: &Task,
    ) -> Result<Recipe> {
        if let Some(script) = &source.python {
            return self.python_recipe(source, script, options, task);
        }
        if source.is_hip {
            return self.hip_recipe(source, options, product, task);
        }
        hip::refuse_for_cuda(&source.name, options.arch.as_deref())?;
        let toolchain = self.toolchain(task)?;
        let gencode = target::gencode(&target::choose(options.arch.as_deref(), toolchain)?);
        let (nvcc, file) = (
            toolchain.nvcc.to_string_lossy(),
            format!("{BUILD_DIR}/{SOURCE_FILE}"),
        );
        let fixed = [
            &nvcc,
            "-O3",
            "-std=c++17",
            "-lineinfo",
            &gencode,
            &file,
            "-o",
            PRODUCT_FILE,
        ];
        let mut words = fixed.map(str::to_owned).to_vec();

        let mut text = source.text.clone();
        let linked: &[&str] = match product {
            Product::Object => &["-c"],
            Product::Program => &["-Xlinker=--as-needed"],
            Product::Library(ending) => {
                text = format!("{text}\n\n{ending}");
                // Hidden symbols keep two builds of one source apart in one process. The driver's
                // functions are left for the loader to find.
                &[
                    "-DWARPSMITH_NO_MAIN",
                    "-shared",
                    "-Xcompiler=-fPIC,-fvisibility=hidden",
                    "-nodlink",
                    "-cudart=none",
                    "-Xlinker=--as-needed,-Bsymbolic",
                    "-lcudart",
                ]
            }
        };
        words.extend(linked.iter().map(|&flag| flag.to_owned()));
        if !matches!(product, Product::Object) {
            let present = ["cublasLt", "cublas"]
                .into_iter()
                .filter(|name| toolchain.library(name).is_some());
            words.extend(present.map(|name| format!("-l{name}")));
        }

        if matches!(product, Product::Program)
            && let Ok(gpu) = hardware::attached()
        {
            // The wheels have no stub of the driver, and a login node has no real one.
            let stubs = toolchain
                .library_folders
                .iter()
                .map(|folder| folder.join("stubs/libcuda.so"));
            let mut drivers = gpu
                .driver_folder
                .iter()
                .map(|folder| folder.join(hardware::DRIVER))
                .chain(stubs);
            words.extend(drivers.find(|file| file.exists()).iter().flat_map(|file| {
                let (folder, name) = (
                    file.parent().unwrap_or(file),
                    file.file_name().unwrap_or_default(),
                );
                [
                    format!("-l:{}", name.display()),
                    format!("-L{}", folder.display()),
                ]
            }));
        }

        let frozen = |path: &Path| format!("{FROZEN_FOLDER}{}", path.display());
        let mut files = vec![(SOURCE_FILE.to_owned(), text)];
        files.extend(
            source
                .frozen_headers
                .iter()
                .map(|(path, text)| (frozen(path), text.clone())),
        );
        if !source.frozen_headers.is_empty() {
            for folder in source.folder.iter().chain(&options.include_dirs) {
                // `../x.h` resolves only from a folder that exists.
                files.push((format!("{}/.folder", frozen(folder)), String::new()));
                words.push(format!("-I{BUILD_DIR}/{}", frozen(folder)));
            }
        }
        words.extend(
            source
                .folder
                .iter()
                .map(|folder| format!("-I{}", folder.display())),
        );
        let mut options = options.clone();
        for header in &mut options.first_headers {
            if source.frozen_headers.contains_key(Path::new(header)) {
                *header = format!("{BUILD_DIR}/{}", frozen(Path::new(header)));
            }
        }
        options.apply(&mut words);
        self.finish_nvcc_command(&mut words, task)?;
        Ok(Recipe {
            label: source.name.clone(),
            command: Filled {
                env: Vec::new(),
                words,
            },
            cwd: PathBuf::from(BUILD_DIR),
            files,
            reads: Reads::Listed,
            root: source.root.clone(),
            renames: vec![(file, source.name.clone())],
            compiler: toolchain.identity.clone(),
            is_python: false,
            hip_targets: None,
        })
    }

    /// Lays a program's files out, checks their syntax and applies the defines.
    fn python_recipe(
        &self,
        source: &Source,
        script: &Script,
        options: &Options,
        task: &Task,
    ) -> Result<Recipe> {
        if options.arch.is_some() || !options.flags.is_empty() || !options.include_dirs.is_empty() {
            return Err(Error::bad_input(format!(
                "`arch`, `flags` and `include_dirs` are for nvcc, and {} is Python",
                source.name
            )));
        }
        let python = self.python(task)?;
        let main = format!("{BUILD_DIR}/{}", script.main);
        let fixed = [
            &python.program.to_string_lossy(),
            "-m",
            "warpsmith_host.build",
            &main,
        ];
        let words = fixed
            .map(str::to_owned)
            .into_iter()
            .chain(options.defines.clone())
            .collect();
        let files = script
            .others
            .clone()
            .into_iter()
            .chain([(script.main.clone(), source.text.clone())]);
        Ok(Recipe {
            label: source.name.clone(),
            command: Filled {
                env: Vec::new(),
                words,
            },
            cwd: PathBuf::from(BUILD_DIR),
            files: files.collect(),
            reads: Reads::Own,
            root: None,
            renames: vec![
                (main, source.name.clone()),
                (format!("{BUILD_DIR}/"), String::new()),
            ],
            compiler: format!("{} {}", python.versions, env!("CARGO_PKG_VERSION")),
            is_python: true,
            hip_targets: None,
        })
    }

    fn finish_nvcc_command(&self, words: &mut Vec<String>, task: &Task) -> Result<()> {
        if toolchain::host_compiler().is_none() {
            return Err(Error::unavailable(
                "nvcc needs a host C++ compiler, and g++ was not found: install it, or set NVCC_CCBIN",
            ));
        }
        words.extend(
            self.config
                .includes
                .iter()
                .map(|dir| format!("-I{}", dir.display())),
        );
        self.toolchain(task)?.adapt(words);
        Ok(())
    }
}

impl Recipe {
    /// Covers all that decides the result, apart from the files that the command reads.
    pub fn key(&self, config: &Config) -> String {
        let mut inherited = process::base_environment();
        // Clients start servers with paths of their own, and `compiler` says what came of it here.
        inherited.retain(|_, _| self.reads == Reads::Unknown);
        let reach = (config.sandbox, config.workspace().ok(), &config.allow_read);
        let reach = (self.reads == Reads::Unknown).then_some(reach);
        let parts = (&self.command, &self.cwd, &self.files, &self.compiler);
        crate::text::digest([format!("{parts:?} {inherited:?} {reach:?}")])
    }
}
