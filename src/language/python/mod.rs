//! Python, for Triton and PyTorch. `kernels/harness/warpsmith_loader/` is its side of the judge.

mod bytecode;
mod imports;
mod interpreter;
mod torch;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;

pub use self::torch::Torch;

use self::interpreter::Interpreter;
use super::cuda::Cuda;
use super::diagnostics::{Diagnostic, KernelResources};
use super::interface::{About, Installed, Language};
use super::recipe::{BUILD_DIR, Product, Recipe};
use super::signature::Signature;
use crate::candidate::{Candidate, Options};
use crate::embedded;
use crate::error::{Error, Result};
use crate::exec::{Command, Launcher};
use crate::registry::Lane;
use crate::task::{Task, remember};
use crate::text;

pub const ABOUT: About = About {
    name: "python",
    spellings: &["triton", "pytorch"],
    ending: Some("py"),
    main_file: "kernel.py",
    fence: "python",
    tool: "python",
    is_interpreted: true,
    prebuild_sign: Some("cpp_extension"),
    not_judged: None,
    smoke_test: None,
    after_run: "evaluate_kernel, for a checked time",
    after_skip: "list_kernels",
};

const VARIABLES: [(&str, &str); 9] = [
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONUTF8", "1"),
    // The sandbox hides the list of users, and forbids the semaphores of a process pool.
    ("USER", "warpsmith"),
    ("TORCHINDUCTOR_COMPILE_THREADS", "1"),
    // A bundle holds the paths of the job that built it, which a later job cannot write.
    ("TORCHINDUCTOR_BUNDLE_TRITON_INTO_FX_GRAPH_CACHE", "0"),
    // Only the process itself may use the GPU, and a whole search would outlast any time-out.
    ("HELION_AUTOTUNE_BENCHMARK_SUBPROCESS", "0"),
    ("HELION_AUTOTUNE_BUDGET_SECONDS", "10"),
    ("HELION_AUTOTUNE_PRECOMPILE_JOBS", "8"),
];
/// How code asks where it came from, or names files in other ways than by an import statement.
const SELF_REFERENCES: [&str; 6] = [
    "__file__",
    "inspect",
    "importlib",
    "__import__",
    "cpp_extension",
    "pkgutil",
];
/// Follows a reference's own code, to make a starter of it.
const KERNEL_TO_FILL_IN: &str = "\
# Above is the problem's own code. Move its work into the kernel below, which now only copies, and
# launch that from `run` or `forward`, in place of the PyTorch calls:
#     y = torch.empty_like(x)
#     my_kernel[(triton.cdiv(x.numel(), 1024),)](x, y, x.numel(), 1024)
import triton
import triton.language as tl


@triton.jit
def my_kernel(x, y, count, block: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    tl.store(y + i, tl.load(x + i, i < count), i < count)
";

pub struct Python {
    launcher: Arc<Launcher>,
    /// Triton and C++ extensions use its toolkit, if there is one.
    cuda: Arc<Cuda>,
    interpreter: OnceLock<Interpreter>,
}

impl Python {
    pub fn new(launcher: Arc<Launcher>, cuda: Arc<Cuda>) -> Self {
        Self {
            launcher,
            cuda,
            interpreter: OnceLock::new(),
        }
    }

    pub fn torch(&self, task: &Task) -> Result<Torch> {
        self.interpreter(task).map(Torch::of)
    }

    fn interpreter(&self, task: &Task) -> Result<&Interpreter> {
        remember(&self.interpreter, || {
            Interpreter::find(&self.launcher, task)
        })
    }

    fn bytecode(&self, task: &Task) -> Result<Option<PathBuf>> {
        let equip = |command: &mut Command| self.equip(command, task);
        bytecode::folder(self.interpreter(task)?, &self.launcher, equip, task)
    }
}

impl Language for Python {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    fn recognizes(&self, text: &str) -> bool {
        imports::looks_like_python(text)
    }

    fn recognizes_lane(&self, lane: &Lane) -> bool {
        lane.source.ends_with(".py") && lane.compile.is_none() && lane.run.is_none()
    }

    fn gather(&self, candidate: &mut Candidate, file: &Path) -> Result<()> {
        let config = &self.launcher.config;
        let mut folder = file.parent().unwrap_or(file);
        // Its neighbours may import it by its own name.
        if file.extension() == Some("py".as_ref())
            && let Some(text) = candidate.files.remove(&candidate.entry.file)
        {
            folder = imports::import_root(file, config);
            candidate.entry.file = file.strip_prefix(folder).unwrap_or(file).to_owned();
            candidate.files.insert(candidate.entry.file.clone(), text);
        }
        candidate.folder = Some(folder.to_owned());
        imports::gather(candidate, folder, config)
    }

    fn installed(&self, task: &Task) -> Result<Installed> {
        let python = self.interpreter(task)?;
        Ok(Installed {
            program: python.program.clone(),
            version: python.versions.clone(),
            identity: format!("{} {}", python.versions, env!("CARGO_PKG_VERSION")),
        })
    }

    /// It checks the files' syntax and applies the defines.
    fn recipe(&self, candidate: &Candidate, _: Product, task: &Task) -> Result<Recipe> {
        let Options {
            arch,
            flags,
            include_dirs,
            defines,
            ..
        } = &candidate.options;
        if arch.is_some() || !flags.is_empty() || !include_dirs.is_empty() {
            return Err(Error::bad_input(format!(
                "`arch`, `flags` and `include_dirs` are for nvcc, and {} is Python",
                candidate.name
            )));
        }
        imports::check_count(candidate)?;
        let (python, entry) = (self.installed(task)?, Recipe::entry_of(candidate));
        let fixed = [
            &python.program.to_string_lossy(),
            "-m",
            "warpsmith_loader.build",
            &entry,
        ];
        let words = fixed.map(str::to_owned).into_iter().chain(defines.clone());
        let mut recipe = Recipe::of(candidate, words.collect(), &python.identity);
        recipe
            .renames
            .push((format!("{BUILD_DIR}/"), String::new()));
        Ok(recipe)
    }

    fn advise(&self, _: &[KernelResources], _: &[Diagnostic]) -> &'static str {
        "is valid Python. Its kernels are compiled when they are first launched.\nNext: evaluate_kernel"
    }

    fn equip(&self, command: &mut Command, task: &Task) -> Result<()> {
        let python = self.interpreter(task)?;
        let harness =
            embedded::unpack_kernels(&self.launcher.config.cache)?.join("kernels/harness");
        self.cuda.equip(command, task)?;
        let toolkit = self.cuda.toolkit(task).ok();
        let programs = [Some(&python.program), toolkit.map(|found| &found.nvcc)];
        let folders = programs.into_iter().filter_map(|program| program?.parent());
        command.search_first("PATH", folders.map(PathBuf::from));
        let refuses_moves = self.launcher.executor.gaps().refuses_moves;
        let mut modules = Vec::from_iter(refuses_moves.then(|| harness.join("without_moves")));
        modules.push(harness.clone());
        command.search_first("PYTHONPATH", [modules, python.extra_paths.clone()].concat());
        // PyTorch must find the libraries that it came with, not the toolkit's.
        command.search_first("LD_LIBRARY_PATH", python.libraries.clone());
        command.allow_reading(python.readable.iter().cloned().chain([harness]));
        for (name, value) in VARIABLES {
            command.set(name, value);
        }
        command.set("PYTHONUSERBASE", &python.user_base);
        if let Some(toolkit) = toolkit {
            command.set("CUDA_HOME", &toolkit.root);
            command.allow_reading([toolkit.nvcc.clone()]);
            if let Some(links) = toolkit.linkable_names(&self.launcher.config)? {
                command.set("LIBRARY_PATH", &links);
                command.allow_reading([links]);
            }
        }
        if let Ok(card) = self.launcher.executor.card() {
            let (major, minor) = (card.capability / 10, card.capability % 10);
            let variant = if card.arch.ends_with('a') { "a" } else { "" };
            command.set("TORCH_CUDA_ARCH_LIST", format!("{major}.{minor}{variant}"));
            if let Some(folder) = &card.driver_folder {
                command.set("TRITON_LIBCUDA_PATH", folder);
            }
        }
        Ok(())
    }

    fn equip_to_run(&self, command: &mut Command, task: &Task) -> Result<()> {
        if let Some(folder) = self.bytecode(task)? {
            command.set(bytecode::VARIABLE, &folder);
            command.allow_reading([folder]);
        }
        self.equip(command, task)
    }

    fn loader_arguments(&self) -> &'static [&'static str] {
        &["-m", "warpsmith_loader"]
    }

    fn warm(&self, task: &Task) -> Result<()> {
        self.bytecode(task).map(drop)
    }

    fn precompile(&self, modules: &[PathBuf], task: &Task) -> Result<()> {
        let (python, equip) = (self.interpreter(task)?, |own: &mut Command| {
            self.equip(own, task)
        });
        match self.bytecode(task)? {
            Some(folder) => bytecode::add(&folder, modules, python, &self.launcher, equip, task),
            None => Ok(()),
        }
    }

    fn reachable_texts(&self, candidate: &Candidate) -> Option<Vec<String>> {
        let workspace = self.launcher.config.in_workspace(".").ok()?;
        let is_installed_from_there =
            (self.interpreter.get()).is_some_and(|own| own.imports_from(&workspace));
        let texts = Vec::from_iter(candidate.files.values().cloned());
        let asks_its_place = |text: &String| SELF_REFERENCES.iter().any(|sign| text.contains(sign));
        let may_have_more = texts.len() >= imports::MOST_FILES;
        (!is_installed_from_there && !may_have_more && !texts.iter().any(asks_its_place))
            .then_some(texts)
    }

    /// A define replaces a module-level constant, as it would a macro's default.
    fn macro_texts(&self, candidate: &Candidate) -> Vec<String> {
        static CONSTANT: LazyLock<Regex> =
            LazyLock::new(|| text::pattern(r"(?m)^(\w+) *(?::[^=\n]*)?= *([^#\n]*)"));
        let as_macro = "#ifndef $1\n#define $1 $2\n#endif";
        let main = CONSTANT.replace_all(candidate.text(), as_macro);
        // The entry's own constant is the one that is replaced, if it has one.
        let is_new = |found: &regex::Captures| !main.contains(&format!("#ifndef {}\n", &found[1]));
        let modules = candidate
            .other_files()
            .filter(|(name, _)| name.is_relative());
        let others = modules.flat_map(|(_, text)| CONSTANT.captures_iter(text).filter(is_new));
        let others = others.map(|found| CONSTANT.replace(&found[0], as_macro).into_owned());
        others.chain([main.to_string()]).collect()
    }

    /// A starter is one text, so it cannot bring the modules that a reference imports.
    fn starter_from(&self, reference: &Candidate) -> Option<String> {
        let text = reference.text().replace("\r\n", "\n");
        (reference.files.len() == 1)
            .then(|| format!("{}\n\n\n{KERNEL_TO_FILL_IN}", text.trim_end()))
    }

    fn starter(&self, signature: &Signature, own: Option<&str>) -> Result<(String, String)> {
        let names = Vec::from_iter(signature.operands.iter().map(|own| own.name.as_str()));
        let (declaration, comment) = (
            format!("def run({})", names.join(", ")),
            signature.comment("#"),
        );
        let empty = format!(
            "import torch\nimport triton\nimport triton.language as tl\n\n\n{comment}{declaration}:\n    ...  # Write the outputs.\n"
        );
        Ok((declaration, own.map_or(empty, str::to_owned)))
    }
}
