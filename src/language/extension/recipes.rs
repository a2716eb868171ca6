//! The commands that build an extension, with the flags that PyTorch would give them.
//!
//! A compiler sees only copies of the extension's own files, laid out under their whole paths. So
//! the same texts are the same build, whether they come from the workspace, the history or git.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::sources::{Extension, Texts};
use super::{flags, light};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::language::cpp::{self, FROZEN_FOLDER};
use crate::language::cuda::Cuda;
use crate::language::includes;
use crate::language::python::Torch;
use crate::language::recipe::{BUILD_DIR, PRODUCT_FILE, Reads, Recipe};
use crate::registry::Filled;
use crate::task::Task;
use crate::text;

/// Where the sources of `load_inline` are taken to lie.
pub const INLINE_FOLDER: &str = "/inline/";
const CUDNN: &str = "-lcudnn";
const NAME_MACRO: &str = "TORCH_EXTENSION_NAME";
const PRECOMPILED: &str = "precompiled.h";
const HEAVY_HEADER: &str = "#include <torch/extension.h>\n";
/// Twice what a precompiled header takes.
const LEAST_CACHE_BYTES: u64 = 1500 << 20;
const NVCC_FLAGS: [&str; 7] = [
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
    "-lineinfo",
    "-Xptxas=-v",
];
/// The dynamic linker would otherwise give two builds the same static variables of a template.
const HOST_FLAGS: [&str; 2] = ["-fPIC", "-fno-gnu-unique"];
const RENAMER: &str = include_str!("../../../kernels/harness/extension/own_names.cpp");

pub struct Recipes<'a> {
    extension: &'a Extension,
    cuda: &'a Cuda,
    torch: Torch,
    host: PathBuf,
    config: &'a Config,
    task: &'a Task,
}

/// How to compile one source.
#[derive(Default)]
pub struct Unit {
    pub recipe: Recipe,
    /// The same with light headers, to be tried first.
    pub light: Option<Recipe>,
    /// A build that makes that quicker, and the name under which the compiler looks for its product.
    pub aid: Option<(String, Recipe)>,
    /// The flag that keeps it out of the cache.
    pub unknown_flag: Option<String>,
}

impl<'a> Recipes<'a> {
    pub fn new(
        extension: &'a Extension,
        cuda: &'a Cuda,
        torch: Torch,
        config: &'a Config,
        task: &'a Task,
    ) -> Result<Self> {
        extension.check()?;
        let host = cpp::host_compiler().ok_or_else(|| {
            Error::unavailable("an extension needs a C++ compiler, and g++ was not found: install it, or set NVCC_CCBIN")
        })?;
        Ok(Self {
            extension,
            cuda,
            torch,
            host,
            config,
            task,
        })
    }

    /// `texts` are those that the source reaches.
    pub fn unit(&self, source: &Path, texts: &Texts) -> Result<Unit> {
        let (extension, toolkit) = (self.extension, self.cuda.toolkit(self.task)?);
        let is_cuda = Extension::is_cuda(source);
        let mut texts = texts.clone();
        if let Some((_, code)) = extension.binding.as_ref().filter(|(own, _)| own == source) {
            texts.entry(source.to_owned()).or_default().push_str(code);
        }
        let texts = &texts;
        let (program, own_flags) = match is_cuda {
            true => (&toolkit.nvcc, &extension.cuda_flags),
            false => (&self.host, &extension.host_flags),
        };
        let unknown_flag = flags::first_unknown(own_flags, is_cuda);
        let frozen = |path: &Path| format!("{FROZEN_FOLDER}{}", path.display());
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        let mut recipe = self.compiling(&name, program, own_flags)?;
        recipe.is_unchecked = unknown_flag.is_some();
        let (words, files) = (&mut recipe.command.words, &mut recipe.files);
        for (path, code) in texts {
            files.push((frozen(path).into(), extension.with_own_names(code)));
        }
        for folder in &extension.folders {
            // `../x.h` resolves only from a folder that exists.
            files.push((format!("{}/.folder", frozen(folder)).into(), String::new()));
            words.push(format!("-I{BUILD_DIR}/{}", frozen(folder)));
        }
        // Only where it is used, so that a kernel's file is one build under every name.
        if (texts.values().chain(own_flags)).any(|code| code.contains(NAME_MACRO)) {
            words.push(format!("-D{NAME_MACRO}={}", extension.name));
        }
        let mut aid = None;
        if is_cuda {
            words.extend(NVCC_FLAGS.map(str::to_owned));
            words.extend(HOST_FLAGS.map(|flag| format!("-Xcompiler={flag}")));
            words.push("-x=cu".to_owned());
            if !flags::name_a_target(own_flags) {
                words.push(self.cuda.gencode(extension.arch.as_deref(), self.task)?);
            }
        } else {
            words.extend(HOST_FLAGS.map(str::to_owned));
            // Given a header, gcc would precompile it.
            words.extend((source.extension() != Some("c".as_ref())).then(|| "-xc++".to_owned()));
            if starts_with_heavy_header(&texts[source]) {
                files.push((PRECOMPILED.into(), HEAVY_HEADER.to_owned()));
                words.extend(["-fpch-deps", "-include", PRECOMPILED].map(str::to_owned));
                let has_room = self.config.limits.build_cache_bytes >= LEAST_CACHE_BYTES;
                aid = (has_room && unknown_flag.is_none())
                    .then(|| self.precompiled())
                    .transpose()?;
            }
        }
        words.extend(own_flags.iter().cloned());
        words.extend(cpp::operators_flags(self.config));
        words.extend(["-c".to_owned(), format!("{BUILD_DIR}/{}", frozen(source))]);

        let workspace = self.config.in_workspace(".").ok();
        let workspace = workspace.map(|folder| format!("{}/", folder.display()));
        for start in workspace.as_deref().into_iter().chain([INLINE_FOLDER, ""]) {
            let from = format!("{BUILD_DIR}/{FROZEN_FOLDER}{start}");
            recipe.renames.push((from, String::new()));
        }
        let light = is_cuda
            .then(|| light::files(texts, &self.torch.headers[0]))
            .flatten();
        let light = light.map(|files| {
            let mut own = recipe.clone();
            own.files.extend(files);
            let words = &mut own.command.words;
            words.push(format!("-I{BUILD_DIR}/{}", light::FOLDER));
            // Without it, PyTorch's other headers would each bring in all the operators again.
            words.push("-DAT_PER_OPERATOR_HEADERS".to_owned());
            own
        });
        Ok(Unit {
            recipe,
            light,
            aid,
            unknown_flag,
        })
    }

    /// The object that puts the suffix on the extension's namespaces, if any gets one.
    pub fn renamer(&self) -> Result<Option<Unit>> {
        let Extension {
            renamed, suffix, ..
        } = self.extension;
        if renamed.is_empty() {
            return Ok(None);
        }
        let names = Vec::from_iter(renamed.iter().map(|own| format!("\"{own}\""))).join(", ");
        let code = format!("#define NAMESPACES {names}\n#define SUFFIX \"{suffix}\"\n{RENAMER}");
        let mut recipe = self.compiling("the names of its operators", &self.host, &[])?;
        recipe.files.push(("own_names.cpp".into(), code));
        (recipe.command.words).extend(["-fPIC", "-c", "own_names.cpp"].map(str::to_owned));
        Ok(Some(Unit {
            recipe,
            ..Unit::default()
        }))
    }

    /// `objects` are the products of the units, each with a digest of its content.
    pub fn link(&self, objects: Vec<(PathBuf, String)>) -> Result<Recipe> {
        static WRAPPED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"__wrap_(\w+)"));
        let (extension, toolkit) = (self.extension, self.cuda.toolkit(self.task)?);
        let mut recipe = self.recipe(&extension.name, &self.host)?;
        let words = &mut recipe.command.words;
        words.extend(["-shared", "-Wl,-Bsymbolic"].map(str::to_owned));
        for (at, (product, digest)) in objects.into_iter().enumerate() {
            let name = format!("{at}-{digest}.o");
            words.push(name.clone());
            recipe.links.push((name, product));
        }
        if !extension.renamed.is_empty() {
            let symbols = WRAPPED.captures_iter(RENAMER);
            words.extend(symbols.map(|found| format!("-Wl,--wrap={}", &found[1])));
        }
        // A library of the caller's choice may be an archive, whose content nothing records.
        recipe.is_unchecked = !extension.link_flags.is_empty();
        for flag in &extension.link_flags {
            match flag.as_str() {
                "-lcuda" => words.extend(self.cuda.driver_flags(toolkit).into_iter().flatten()),
                CUDNN => words.push(match self.torch.cudnn() {
                    Some((_, library)) => library.display().to_string(),
                    None => flag.clone(),
                }),
                _ => words.push(flag.clone()),
            }
        }
        words.push(format!("-L{}", self.torch.folder.join("lib").display()));
        words.extend(["-lc10", "-ltorch_cpu", "-ltorch", "-ltorch_python"].map(str::to_owned));
        if extension.with_cuda {
            words.extend(["-lc10_cuda", "-ltorch_cuda", "-lcudart"].map(str::to_owned));
        }
        toolkit.find_libraries(words);
        Ok(recipe)
    }

    fn precompiled(&self) -> Result<(String, Recipe)> {
        let own_flags = &self.extension.host_flags;
        let mut recipe = self.compiling("PyTorch's headers", &self.host, own_flags)?;
        (recipe.files).push((PRECOMPILED.into(), HEAVY_HEADER.to_owned()));
        let words = &mut recipe.command.words;
        words.extend(HOST_FLAGS.map(str::to_owned));
        words.extend(flags::for_precompiling(own_flags).cloned());
        words.extend(["-xc++-header", PRECOMPILED].map(str::to_owned));
        Ok((format!("{PRECOMPILED}.gch"), recipe))
    }

    fn compiling(&self, label: &str, program: &Path, own_flags: &[String]) -> Result<Recipe> {
        let (torch, toolkit) = (&self.torch, self.cuda.toolkit(self.task)?);
        let mut recipe = self.recipe(label, program)?;
        recipe.reads = Reads::Listed;
        let words = &mut recipe.command.words;
        words.push("-DTORCH_API_INCLUDE_EXTENSION_H".to_owned());
        words.extend(torch.flags.iter().cloned());
        if (own_flags.iter()).any(|flag| flag.trim_start_matches('-').starts_with("std")) {
            words.retain(|word| !word.starts_with("-std="));
        }
        // Naming the system's own folder breaks the C++ library's `#include_next`.
        let of_cuda =
            Some(toolkit.root.join("include")).filter(|own| own != Path::new("/usr/include"));
        let uses_cudnn = self.extension.link_flags.iter().any(|flag| flag == CUDNN);
        let of_cudnn = uses_cudnn.then(|| Some(torch.cudnn()?.0)).flatten();
        for folder in torch.headers.iter().chain(&of_cudnn).chain(&of_cuda) {
            words.extend(["-isystem".to_owned(), folder.display().to_string()]);
        }
        Ok(recipe)
    }

    fn recipe(&self, label: &str, program: &Path) -> Result<Recipe> {
        let words = [&*program.to_string_lossy(), "-o", PRODUCT_FILE].map(str::to_owned);
        let toolkit = self.cuda.toolkit(self.task)?;
        Ok(Recipe {
            label: label.to_owned(),
            command: Filled {
                env: Vec::new(),
                words: words.into(),
            },
            cwd: BUILD_DIR.into(),
            compiler: format!("{} {}", toolkit.identity, self.torch.identity),
            installed: [&self.torch.readable[..], &toolkit.library_folders].concat(),
            ..Recipe::default()
        })
    }
}

/// Nothing comes before it that could change what it means.
fn starts_with_heavy_header(code: &str) -> bool {
    static FIRST: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"\A\s*(?:#\s*include\s*<[\w/.]+>\s*)*?#\s*include\s*<torch/extension\.h>")
    });
    FIRST.is_match(&includes::without_comments(code))
}
