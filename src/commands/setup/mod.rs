//! `warpsmith setup`: what registers this binary with an MCP client, to print or to merge into the
//! client's file.

mod client;
mod entry;
mod json;
mod toml;
mod user_file;

use clap::Args;
use serde::Serialize;

use self::client::{Client, Scope};
pub use self::entry::Launch;
use self::entry::NAME;
use self::user_file::UserFile;
use crate::error::{Error, Result};

#[derive(Args)]
pub struct Options {
    #[arg(ignore_case = true)]
    client: Client,
    /// Register for all of your projects, or for the one in this folder
    #[arg(long, default_value = "user")]
    scope: Scope,
    /// Merge it into the client's file, keeping everything else there
    #[arg(long)]
    pub write: bool,
}

#[derive(Serialize)]
pub struct Registration {
    pub file: Option<String>,
    config: String,
    #[serde(flatten)]
    written: Option<Written>,
}

#[derive(Serialize)]
struct Written {
    changed: bool,
    replaced_args: Option<String>,
    #[serde(skip)]
    next_step: &'static str,
}

pub fn run(options: &Options, mut launch: Launch) -> Result<Registration> {
    let (client, scope) = (options.client, options.scope);
    // Cursor does not promise to start a project's server in the project's folder.
    let workspace = "--workspace".to_owned();
    if (client, scope) == (Client::Cursor, Scope::Project) && !launch.args.contains(&workspace) {
        launch.args.extend([workspace, "${workspaceFolder}".into()]);
    }
    let path = client.file(scope);
    let file = path.as_ref().ok().map(|path| path.display().to_string());
    let write = || {
        let path = path?;
        let untouched = |why: Error| why.context(format!("{} was left as it is", path.display()));
        let file = UserFile::read(&path).map_err(untouched)?;
        let merged = client.merge(file.text(), &launch).map_err(untouched)?;
        let changed = merged.text != file.text();
        if changed {
            (file.replace(&merged.text, scope == Scope::User)).map_err(untouched)?;
        }
        Ok(Written {
            changed,
            replaced_args: merged.replaced_args,
            next_step: client.next_step(scope),
        })
    };
    Ok(Registration {
        file,
        config: client.merge("", &launch)?.text,
        written: options.write.then(write).transpose()?,
    })
}

impl Registration {
    pub fn text(&self) -> String {
        let file = self.file.as_deref().unwrap_or_default();
        match &self.written {
            None => self.config.trim_end().to_owned(),
            Some(written) if written.changed => {
                let mut text = format!("registered {NAME} in {file}\n");
                text.extend(
                    (written.replaced_args.iter()).map(|args| format!("Its args were {args}\n")),
                );
                text + written.next_step
            }
            Some(_) => format!("{file} is up to date"),
        }
    }
}
