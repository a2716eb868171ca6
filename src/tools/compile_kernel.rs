use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::code::CodeArguments;
use super::{App, Effect, Tool, markdown};
use crate::error::Result;
use crate::lab::{Code, Diagnostic, KernelResources, Product, Severity};
use crate::task::Task;
use crate::text;

const CUDA_COLUMNS: &[&str] = &["registers", "static shared B", "spill B", "stack B"];
const HIP_COLUMNS: &[&str] = &[
    "VGPRs",
    "AGPRs",
    "SGPRs",
    "static LDS B",
    "VGPR spills",
    "SGPR spills",
    "scratch B",
    "waves/SIMD",
];

pub struct CompileKernel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    #[serde(flatten)]
    code: CodeArguments,
    /// The target, such as `sm_90a` or `sm_80`. Default: a lane's own, else the attached GPU's,
    /// else `sm_90a`. For HIP, such as `gfx90a` or `gfx928`; with no card, `gfx906`.
    arch: Option<String>,
}

#[derive(Serialize)]
pub struct Reply {
    ok: bool,
    cached: bool,
    name: String,
    #[serde(skip)]
    is_python: bool,
    #[serde(skip)]
    is_hip: bool,
    diagnostics: Vec<Diagnostic>,
    kernels: Vec<KernelResources>,
    command: Vec<String>,
    /// All that the compiler printed.
    output: String,
}

impl Tool for CompileKernel {
    const NAME: &str = "compile_kernel";
    const DESCRIPTION: &str = "Compile CUDA source, a file or a lane with nvcc; no GPU is needed. \
        Returns errors and warnings with line numbers, each kernel's registers, static shared memory \
        and spills, and ptxas's performance notes (serialized wgmma, ignored setmaxnreg) as \
        warnings. HIP goes to hipcc, and a gfx `arch` implies it: the reply then has VGPRs, SGPRs, \
        LDS and spills. Builds are cached. Of Python it checks only the syntax, since Triton compiles at \
        the first launch.";
    const EFFECT: Effect = Effect::Executes;
    const POSITIONAL: &[&str] = &["name"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let registry = app.lab.registry()?;
        let arguments = request.code.for_arch(request.arch.as_deref());
        let (code, options) = arguments.resolve(app, &registry)?;
        let build = app.lab.compile(
            &code,
            &options.with_arch(request.arch),
            Product::Object,
            task,
        )?;
        Ok(Reply {
            ok: build.ok,
            cached: build.cached,
            name: code.name().to_owned(),
            is_python: match &code {
                Code::Source(source) => source.is_python(),
                Code::Lane(lane) => lane.is_python(),
            },
            is_hip: code.is_hip(),
            diagnostics: build.report.diagnostics,
            kernels: build.report.kernels,
            command: build.command,
            output: build.output,
        })
    }

    fn needs_gpu(_: &Request) -> bool {
        false
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let name = &reply.name;
        if !reply.ok {
            return format!(
                "compile error in {name}\n{}",
                failure(&reply.diagnostics, budget)
            );
        }
        if reply.is_python {
            return format!(
                "ok: {name} is valid Python. Its kernels are compiled when they are first launched.\nNext: evaluate_kernel"
            );
        }
        let mut out = format!(
            "ok: {name} compiled{}\n",
            if reply.cached { " (cached)" } else { "" }
        );
        out += &diagnostics(&reply.diagnostics, budget / 2);
        if !reply.kernels.is_empty() {
            out.push('\n');
            let figures = if reply.is_hip {
                HIP_COLUMNS
            } else {
                CUDA_COLUMNS
            };
            out += &markdown::header(&[&["kernel", "target"], figures].concat());
        }
        let rows = reply.kernels.iter().map(row);
        let shown = markdown::push_fitting(&mut out, rows, budget);
        if shown < reply.kernels.len() {
            out += &format!(
                "\n{} more kernels with format=json.\n",
                reply.kernels.len() - shown
            );
        }
        let mut notes = reply
            .diagnostics
            .iter()
            .map(|diagnostic| &diagnostic.message);
        let is_local = |kernel: &KernelResources| kernel.spill_bytes + kernel.stack_bytes > 0;
        out + if reply.is_hip && reply.kernels.iter().any(is_local) {
            "\nA kernel uses scratch memory. Next: get_page migration-cuda-to-hip, section \"Registers and occupancy\""
        } else if reply.is_hip {
            "\nNothing was run. Next: run_kernel on an AMD card or a DCU, with a `main` that checks the result"
        } else if notes.any(|note| note.contains("Potential Performance Loss")) {
            "\nNext: query the warning's text; the kernel will run well below its speed until it is gone"
        } else if reply.kernels.iter().any(is_local) {
            "\nA kernel uses local memory. Next: get_page skill-register-pressure"
        } else {
            "\nNext: evaluate_kernel, or occupancy with these figures and your block size"
        }
    }

    fn failed(reply: &Reply) -> bool {
        !reply.ok
    }
}

fn row(kernel: &KernelResources) -> String {
    let figures = match &kernel.hip {
        None => vec![
            kernel.registers,
            kernel.shared_bytes,
            kernel.spill_bytes,
            kernel.stack_bytes,
        ],
        Some(hip) => vec![
            hip.vgprs,
            hip.agprs,
            hip.sgprs,
            hip.lds_bytes,
            hip.vgpr_spills,
            hip.sgpr_spills,
            hip.scratch_bytes,
            hip.waves_per_simd,
        ],
    };
    let mut cells = vec![
        format!("`{}`", text::clip(&kernel.name, 160)),
        kernel.arch.clone(),
    ];
    cells.extend(figures.iter().map(u64::to_string));
    markdown::row(&cells)
}

/// What follows the first line of any reply whose code did not compile.
pub fn failure(all: &[Diagnostic], budget: usize) -> String {
    let errors = all
        .iter()
        .filter(|diagnostic| diagnostic.severity == Severity::Error)
        .count();
    let advice = if errors > 1 {
        "fix the first error, which often causes the rest"
    } else {
        "fix the error"
    };
    format!(
        "{}\nNext: {advice}, and call again",
        diagnostics(all, budget)
    )
}

pub fn diagnostics(all: &[Diagnostic], budget: usize) -> String {
    if all.is_empty() {
        return String::new();
    }
    let mut lines = String::new();
    let entries = all
        .iter()
        .map(|diagnostic| text::clip(&diagnostic.to_string(), 1200) + "\n");
    let shown = markdown::push_fitting(&mut lines, entries, budget);
    let rest =
        (shown < all.len()).then(|| format!("{} more with format=json.\n", all.len() - shown));
    markdown::fence("", &lines) + &rest.unwrap_or_default()
}
