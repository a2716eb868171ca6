//! CUDA C++, built by nvcc.

pub mod calling;
pub mod passes;
mod ptxas;
mod target;
mod toolkit;
mod versions;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use self::versions::OLDEST;

use self::toolkit::Toolkit;
use super::diagnostics::{CompileCause, Diagnostic, KernelResources};
use super::interface::{About, Installed, Language};
use super::recipe::{Product, Reads, Recipe};
use super::signature::Signature;
use super::{cpp, depfile, includes};
use crate::candidate::{Candidate, Options};
use crate::error::{Error, Result};
use crate::exec::{Command, Launcher};
use crate::hardware::Gpu;
use crate::registry::Lane;
use crate::task::{Task, remember};
use crate::{hardware, text};

pub const ABOUT: About = About {
    name: "cuda",
    spellings: &["cuda"],
    ending: None,
    main_file: "kernel.cu",
    fence: "cuda",
    tool: "nvcc",
    is_interpreted: false,
    prebuild_sign: None,
    not_judged: None,
    smoke_test: Some("__global__ void empty() {}"),
    after_run: "evaluate_kernel, for a checked time",
    after_skip: "list_kernels",
};

/// Hidden symbols keep two builds of one source apart in one process. The driver's functions are
/// left for the loader to find.
const LIBRARY_FLAGS: [&str; 7] = [
    "-DWARPSMITH_NO_MAIN",
    "-shared",
    "-Xcompiler=-fPIC,-fvisibility=hidden",
    "-nodlink",
    "-cudart=none",
    "-Xlinker=--as-needed,-Bsymbolic",
    "-lcudart",
];

pub struct Cuda {
    launcher: Arc<Launcher>,
    toolkit: OnceLock<Toolkit>,
}

impl Cuda {
    pub fn new(launcher: Arc<Launcher>) -> Self {
        Self {
            launcher,
            toolkit: OnceLock::new(),
        }
    }

    pub fn toolkit(&self, task: &Task) -> Result<&Toolkit> {
        remember(&self.toolkit, || Toolkit::find(&self.launcher, task))
    }

    /// Fails if the toolkit does not suit the attached card, or its driver.
    pub fn check_card(&self, card: &Gpu, task: &Task) -> Result<()> {
        let toolkit = self.toolkit(task)?;
        versions::check_target(toolkit, card).and(versions::check_driver(toolkit, card))
    }

    /// The library that times kernels, unless it is missing or the operator has turned it off.
    pub fn cupti(&self, task: &Task) -> Result<Option<PathBuf>> {
        let found = self.toolkit(task)?.library("cupti");
        Ok(found.filter(|_| self.launcher.config.cupti))
    }

    pub(super) fn gencode(&self, arch: Option<&str>, task: &Task) -> Result<String> {
        if let Some(gfx) = arch.and_then(hardware::gfx_target) {
            return Err(Error::bad_input(format!(
                "the code is not HIP, so it cannot be built for {}. The page migration-cuda-to-hip says \
                 how to port it, and list_kernels tag=hip has HIP lanes.",
                text::quote(&gfx)
            )));
        }
        let card = arch
            .is_none()
            .then(|| self.launcher.executor.card().ok())
            .flatten();
        Ok(target::gencode(&target::choose(
            arch,
            card.as_deref(),
            self.toolkit(task)?,
        )?))
    }

    /// Links a program to the driver. The wheels have no stub of it, and a login node has no real one.
    pub(super) fn driver_flags(&self, toolkit: &Toolkit) -> Option<[String; 2]> {
        let card = self.launcher.executor.card().ok()?;
        let real = card
            .driver_folder
            .iter()
            .map(|at| (at.clone(), hardware::DRIVER));
        let stubs = (toolkit.library_folders.iter().chain(&toolkit.link_folders))
            .map(|at| (at.join("stubs"), "libcuda.so"));
        let (folder, name) = real
            .chain(stubs)
            .find(|(at, name)| at.join(name).exists())?;
        Some([format!("-l:{name}"), format!("-L{}", folder.display())])
    }

    fn complete(&self, recipe: &mut Recipe, options: &Options, task: &Task) -> Result<()> {
        if cpp::host_compiler().is_none() {
            return Err(Error::unavailable(
                "nvcc needs a host C++ compiler, and g++ was not found: install it, or set NVCC_CCBIN",
            ));
        }
        let words = &mut recipe.command.words;
        options.apply(words);
        words.extend(cpp::operators_flags(&self.launcher.config));
        self.toolkit(task)?.adapt(words);
        Ok(())
    }
}

impl Language for Cuda {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn recognizes(&self, _: &str) -> bool {
        true
    }

    fn gather(&self, candidate: &mut Candidate, file: &Path) -> Result<()> {
        cpp::gather(candidate, file)
    }

    fn installed(&self, task: &Task) -> Result<Installed> {
        let Toolkit {
            nvcc,
            version,
            identity,
            ..
        } = self.toolkit(task)?;
        Ok(Installed {
            program: nvcc.clone(),
            version: version.clone(),
            identity: identity.clone(),
        })
    }

    fn recipe(&self, candidate: &Candidate, product: Product, task: &Task) -> Result<Recipe> {
        let gencode = self.gencode(candidate.options.arch.as_deref(), task)?;
        let toolkit = self.toolkit(task)?;
        let (mut recipe, options) = cpp::recipe(candidate, &toolkit.nvcc, &toolkit.identity);
        let words = &mut recipe.command.words;
        words.extend(["-lineinfo".to_owned(), gencode]);
        match product {
            Product::Object => words.push("-c".to_owned()),
            Product::Program => words.push("-Xlinker=--as-needed".to_owned()),
            Product::Library(_) => words.extend(LIBRARY_FLAGS.map(str::to_owned)),
        }
        if !matches!(product, Product::Object) {
            let present = ["cublasLt", "cublas"]
                .into_iter()
                .filter(|name| toolkit.library(name).is_some());
            words.extend(present.map(|name| format!("-l{name}")));
        }
        match product {
            Product::Program => words.extend(self.driver_flags(toolkit).into_iter().flatten()),
            Product::Library(Some(signature)) => {
                let entry = recipe
                    .files
                    .iter_mut()
                    .filter(|(path, _)| *path == candidate.entry.file);
                entry.for_each(|(_, text)| {
                    *text += &format!("\n\n{}", calling::launcher(signature))
                });
            }
            _ => {}
        }
        recipe.reads = Reads::Listed;
        if !toolkit.is_wrapped {
            let texts = self.reachable_texts(candidate);
            let defines = options.defines.iter().cloned();
            let texts = texts.map(|own| Vec::from_iter(own.into_iter().chain(defines)));
            recipe.through = passes::arguments(texts.as_deref());
        }
        self.complete(&mut recipe, &options, task).map(|()| recipe)
    }

    fn target_flag(&self, task: &Task) -> Result<String> {
        self.gencode(None, task)
    }

    fn add_options(&self, recipe: &mut Recipe, options: &Options, task: &Task) -> Result<()> {
        if depfile::is_complete_for(&recipe.command, &recipe.cwd) {
            recipe.reads = Reads::Listed;
        }
        if let Some(arch) = &options.arch {
            target::remove_flags(&mut recipe.command.words);
            recipe.command.words.push(self.gencode(Some(arch), task)?);
        }
        self.complete(recipe, options, task)
    }

    fn kernels(&self, output: &str, _: &Recipe) -> Result<Vec<KernelResources>> {
        Ok(ptxas::kernels(output))
    }

    fn advise(&self, kernels: &[KernelResources], diagnostics: &[Diagnostic]) -> &'static str {
        if diagnostics
            .iter()
            .any(|own| own.cause == Some(CompileCause::SlowCode))
        {
            "Next: query the warning's text; the kernel will run well below its speed until it is gone"
        } else if kernels.iter().any(KernelResources::uses_local_memory) {
            "A kernel uses local memory. Next: get_page skill-register-pressure"
        } else {
            "Next: evaluate_kernel, or occupancy with these figures and your block size"
        }
    }

    /// A lane that a script builds may need no toolkit, so none is asked for.
    fn equip(&self, command: &mut Command, task: &Task) -> Result<()> {
        command.allow_reading(self.installation(task));
        if let Some(toolkit) = self.toolkit.get() {
            toolkit.equip(command);
        }
        Ok(())
    }

    fn check_runs_here(&self, task: &Task) -> Result<()> {
        let (card, toolkit) = (self.launcher.executor.card(), self.toolkit(task)?);
        card.map_or(Ok(()), |card| versions::check_driver(toolkit, &card))
    }

    fn installation(&self, task: &Task) -> Vec<PathBuf> {
        let toolkit = self.toolkit(task).map(|found| found.root.clone());
        cpp::host_installation()
            .into_iter()
            .chain(toolkit)
            .collect()
    }

    /// Having no card at all, for a lane that is built for one, is an error.
    fn obstacle(&self, lane: &Lane, _: &Task) -> Result<Option<String>> {
        let declared = Vec::from_iter(lane.arch.clone());
        let flags = target::remove_flags(&mut lane.compile_words());
        let is_for_a_card = !flags.is_empty() || lane.is_built_with("gencode");
        if !lane.is_built_with(ABOUT.tool) || !is_for_a_card {
            return Ok(None);
        }
        let card = self.launcher.executor.card()?;
        // Whatever the entry declares, a card cannot run what the command does not build for it.
        let fits = [&declared, &flags]
            .iter()
            .all(|own| target::runs_on(own, card.capability));
        let needed = lane.arch.clone().unwrap_or_else(|| flags.join(" "));
        Ok((!fits).then(|| {
            format!(
                "it is built for {needed}, and the {} is {}",
                card.name, card.arch
            )
        }))
    }

    fn reachable_texts(&self, candidate: &Candidate) -> Option<Vec<String>> {
        let (config, search) = (
            &self.launcher.config,
            Vec::from_iter(candidate.header_folders().cloned()),
        );
        let headers = includes::if_few(&[candidate.text()], &search, &config.screen(), config)?;
        Some(
            headers
                .into_values()
                .chain(candidate.files.values().cloned())
                .collect(),
        )
    }

    fn macro_texts(&self, candidate: &Candidate) -> Vec<String> {
        let (config, text) = (&self.launcher.config, candidate.text());
        let search = Vec::from_iter(candidate.header_folders().chain(&config.includes).cloned());
        let headers = includes::headers(text, &search, candidate.root.as_deref(), config);
        headers.into_values().chain([text.to_owned()]).collect()
    }

    fn starter(&self, signature: &Signature, own: Option<&str>) -> Result<(String, String)> {
        let (includes, declaration) = (
            calling::includes(signature),
            calling::declaration(signature),
        );
        let comment = signature.comment("//");
        let empty = format!(
            "{includes}\n{comment}{declaration} {{\n  // Launch your kernels on `stream`.\n}}\n"
        );
        Ok((declaration, own.map_or(empty, str::to_owned)))
    }
}
