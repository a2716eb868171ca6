use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::{each_run, exporter};
use crate::error::Result;
use crate::export::{self, Destination};
use crate::markdown;
use crate::task::Task;
use crate::tools::{App, Effect, Tool};

pub struct ExportKernel;

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// Runs that passed.
    run_ids: Vec<String>,
    /// A new workspace folder, or an unedited export to replace.
    output: String,
    /// Of the package. Default: the folder's.
    name: Option<String>,
}

#[derive(Serialize)]
pub struct Reply {
    path: PathBuf,
    package: String,
    /// The package's functions, one for each run.
    ops: Vec<String>,
    /// The module classes and functions that `apply` replaces.
    replaces: Vec<String>,
    usage: String,
}

impl Tool for ExportKernel {
    const NAME: &str = "export_kernel";
    const TITLE: &str = "Export kernels";
    const DESCRIPTION: &str = "Write kernels as a pip package of PyTorch operators. Its \
        `apply(model)` swaps them into a model. Calls unlike those judged go to the original code.";
    const EFFECT: Effect = Effect::Exports;
    const POSITIONAL: &[&str] = &["run_ids"];
    type Request = Request;
    type Reply = Reply;

    fn run(app: &App, request: Request, task: &Task) -> Result<Reply> {
        let destination = Destination::new(&request.output, &app.config)?;
        let of_folder = destination
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let name = export::package_name(request.name.as_deref().unwrap_or(&of_folder))?;
        let package = exporter(app).package(&name, &each_run(&request.run_ids), task)?;
        destination.write(&package.files, &app.config, task)?;
        let path = destination.path.to_string_lossy();
        Ok(Reply {
            usage: format!(
                "# pip install {}\n{}",
                shlex::try_quote(&path)
                    .unwrap_or_default()
                    .replace('\n', " "),
                package.usage
            ),
            path: destination.path.clone(),
            package: name,
            replaces: package
                .ops
                .iter()
                .flat_map(|own| own.target.clone())
                .collect(),
            ops: package.ops.into_iter().map(|own| own.name).collect(),
        })
    }

    fn markdown(reply: &Reply, _: usize) -> String {
        let replaces = match reply.replaces.as_slice() {
            [] => "None was judged on a hot spot, so `apply` replaces nothing".to_owned(),
            targets => format!("`apply` replaces {}", targets.join(", ")),
        };
        format!(
            "Wrote the package {} to {}, with {}. {replaces}.\n\n{}\nNext: install it; its README.md has the verdicts, and the calls that each kernel takes",
            reply.package,
            reply.path.display(),
            reply.ops.join(", "),
            markdown::fence("python", &reply.usage)
        )
    }
}
