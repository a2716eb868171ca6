//! The command line that starts this server, with this run's settings, from any folder.

use std::ffi::OsString;
use std::path::Path;

use clap::Arg;

use super::options::{self, Given};
use super::output::write_aside;
use crate::commands::setup::Launch;
use crate::error::{Error, IoContext, Result};
use crate::{mounts, user_folders};

/// Settings that came from variables become flags, since a client may not pass variables on.
pub fn with_settings(given: &Given) -> Result<Launch> {
    // Settings that the server would refuse are better refused here than in a client's log.
    given.config()?;
    let program = std::env::current_exe().at(Path::new("this program"))?;
    let mut args = vec!["serve".to_owned()];
    for (option, value) in &given.settings {
        args.push(options::flag(option));
        if let Some(value) = value {
            args.push(from_anywhere(option, &unicode(value.clone())?)?);
        }
    }
    let command = unicode(program.into())?;
    Ok(Launch { command, args })
}

/// An option's value, with any path in it made absolute.
fn from_anywhere(option: &Arg, value: &str) -> Result<String> {
    let flag = options::flag(option);
    let kind = option.get_value_names().and_then(<[_]>::first);
    match kind.map(|kind| kind.as_str()) {
        Some("DIR" | "FILE" | "PATH") => absolute(&flag, value),
        Some("NAME=DIR") => {
            let (corpus, folder) = (value.split_once('='))
                .ok_or_else(|| Error::bad_input(format!("{flag} takes NAME=DIR")))?;
            mounts::check_name(corpus)?;
            Ok(format!("{corpus}={}", absolute(&flag, folder)?))
        }
        _ => Ok(value.to_owned()),
    }
}

/// Symlinks are not resolved: a virtual environment's Python is one, and works only by that name.
fn absolute(flag: &str, value: &str) -> Result<String> {
    // A client's own variable, such as ${workspaceFolder}.
    if value.starts_with("${") {
        return Ok(value.to_owned());
    }
    let path = Path::new(".").join(user_folders::expand_tilde(Path::new(value)));
    let path = std::path::absolute(&path).at(&path)?;
    if flag != "--home" && !path.exists() {
        let path = path.display();
        write_aside(&format!("warning: {flag}: {path} does not exist"));
    }
    unicode(path.into())
}

fn unicode(path: OsString) -> Result<String> {
    path.into_string().map_err(|path| {
        Error::bad_input(format!(
            "{} is not UTF-8, so a client's file cannot name it",
            path.display()
        ))
    })
}
