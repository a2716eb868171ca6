//! `warpsmith setup`: prints what registers this binary with an MCP client, or merges it into the
//! client's file.

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use serde_json::json;

use super::launch;
use super::write_line;
use crate::commands::setup::{Client, NAME, Scope, UserFile};
use crate::error::Result;
use crate::tools::Format;

pub fn command() -> Command {
    let client = Arg::new("client")
        .value_name("CLIENT")
        .required(true)
        .ignore_case(true)
        .value_parser(value_parser!(Client));
    let scope = Arg::new("scope")
        .long("scope")
        .value_name("SCOPE")
        .value_parser(value_parser!(Scope))
        .default_value("user")
        .help("Register for all of your projects, or for the one in this folder");
    let write = Arg::new("write")
        .long("write")
        .action(ArgAction::SetTrue)
        .help("Merge it into the client's file, keeping everything else there");
    Command::new("setup")
        .about("Print a client's configuration for this binary, with the settings given here")
        .args([client, scope, write])
}

pub fn run(levels: &[&ArgMatches], format: Format) -> Result<()> {
    let given = levels[1];
    let client: Client = *given.get_one("client").expect("clap requires it");
    let scope: Scope = *given.get_one("scope").expect("it has a default");
    let mut launch = launch::of(levels)?;
    if let Some(folder) = client.workspace_variable(scope) {
        launch.default_to("workspace", folder);
    }
    let config = client.merge("", &launch)?.text;
    let path = client.file(scope);

    if !given.get_flag("write") {
        let file = path.ok().map(|path| path.display().to_string());
        match format {
            Format::Json => write_line(&json!({"file": file, "config": config}).to_string()),
            Format::Markdown => {
                write_line(config.trim_end());
                file.inspect(|file| {
                    super::write_aside(&format!("This belongs in {file}; --write merges it there."))
                });
            }
        }
        return Ok(());
    }

    let path = path?;
    let shown = path.display().to_string();
    let untouched =
        |error: crate::error::Error| error.context(format!("{shown} was left as it is"));
    let file = UserFile::read(&path).map_err(untouched)?;
    let merged = client.merge(file.text(), &launch).map_err(untouched)?;
    let changed = merged.text != file.text();
    if changed {
        file.replace(&merged.text, scope == Scope::User)
            .map_err(untouched)?;
    }
    write_line(&match format {
        Format::Json => json!({
            "file": shown, "config": config, "changed": changed, "replaced_args": merged.replaced_args,
        })
        .to_string(),
        Format::Markdown if changed => {
            let before = merged.replaced_args.map(|args| format!("\nIts args were {args}"));
            let (before, next) = (before.unwrap_or_default(), client.next_step(scope));
            format!("registered {NAME} in {shown}{before}\n{next}")
        }
        Format::Markdown => format!("{shown} is up to date"),
    });
    Ok(())
}
