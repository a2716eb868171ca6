use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::code::KernelArguments;
use crate::error::Result;
use crate::language::{Diagnostic, KernelResources, Product, Severity};
use crate::registry::Registry;
use crate::task::Task;
use crate::tools::{App, Effect, Tool};
use crate::{markdown, text};

pub struct CompileKernel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    #[serde(flatten)]
    code: KernelArguments,
    /// Such as `sm_80`, or `gfx90a`, which implies HIP. Default: the lane's, else the GPU's, else `sm_90a` (HIP: `gfx906`).
    arch: Option<String>,
}

#[derive(Serialize)]
pub struct Reply {
    ok: bool,
    cached: bool,
    name: String,
    #[serde(skip)]
    is_interpreted: bool,
    #[serde(skip)]
    advice: &'static str,
    diagnostics: Vec<Diagnostic>,
    kernels: Vec<KernelResources>,
    command: Vec<String>,
    /// All that the compiler printed.
    output: String,
}

impl Tool for CompileKernel {
    const NAME: &str = "compile_kernel";
    const TITLE: &str = "Compile a kernel";
    const DESCRIPTION: &str = "Compile CUDA or HIP, with no GPU needed. Returns errors, warnings, \
        and each kernel's registers, shared memory and spills. Python gets only a syntax check. Give \
        code as in evaluate_kernel.";
    const EFFECT: Effect = Effect::Compiles;
    const POSITIONAL: &[&str] = &["name"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let registry = Registry::load(&app.config)?;
        let code = (request.code).resolve(request.arch.as_deref(), app, &registry)?;
        let build = app.builder.compile_code(&code, Product::Object, task)?;
        let language = app.languages.of_code(&code);
        Ok(Reply {
            ok: build.ok,
            cached: build.cached,
            name: code.name().to_owned(),
            is_interpreted: language.about().is_interpreted && build.callable.is_none(),
            advice: language.advise(&build.kernels, &build.diagnostics),
            diagnostics: build.diagnostics,
            kernels: build.kernels,
            command: build.command,
            output: build.output,
        })
    }

    fn markdown(reply: &Reply, budget: usize) -> String {
        let name = &reply.name;
        if !reply.ok {
            let failure = failure(&reply.diagnostics, budget);
            return format!("compile error in {name}\n{failure}");
        }
        if reply.is_interpreted {
            return format!("ok: {name} {}", reply.advice);
        }
        let mut out = format!(
            "ok: {name} compiled{}\n",
            if reply.cached { " (cached)" } else { "" }
        );
        out += &diagnostics(&reply.diagnostics, budget / 2);
        if let Some(first) = reply.kernels.first() {
            let headings = first.columns.iter().map(|(heading, _)| *heading);
            let columns = Vec::from_iter(["kernel", "target"].into_iter().chain(headings));
            out += &format!("\n{}", markdown::header(&columns));
        }
        markdown::push_rows(&mut out, reply.kernels.iter().map(row), "kernels", budget);
        out + "\n" + reply.advice
    }

    fn failed(reply: &Reply) -> bool {
        !reply.ok
    }
}

fn row(kernel: &KernelResources) -> String {
    let mut cells = vec![
        format!("`{}`", text::clip(&kernel.name, 160)),
        kernel.arch.clone(),
    ];
    cells.extend(kernel.columns.iter().map(|(_, figure)| figure.to_string()));
    markdown::row(&cells)
}

/// What follows the first line of any reply whose code did not compile.
pub fn failure(all: &[Diagnostic], budget: usize) -> String {
    let advice = match all.iter().filter(|d| d.severity == Severity::Error).count() {
        2.. => "fix the first error, which often causes the rest",
        _ => "fix the error",
    };
    let listed = diagnostics(all, budget);
    format!("{listed}\nNext: {advice}, and call again")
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
