//! The command line that starts this server, with this run's settings, from any folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches};

use crate::cli::options;
use crate::cli::script_flags::ROOT_VARIABLES;
use crate::commands::setup::Launch;
use crate::error::{Error, IoContext, Result};

pub fn of(levels: &[&ArgMatches]) -> Result<Launch> {
    // Settings that the server would refuse are better refused here than in a client's log.
    options::config(levels)?;
    let program = std::env::current_exe().at(Path::new("this program"))?;
    let mut args = vec!["serve".to_owned()];
    for option in options::arguments() {
        let name = option.get_id().as_str();
        let flag = format!("--{name}");
        if !option.get_action().takes_values() {
            args.extend(levels.iter().any(|l| l.get_flag(name)).then_some(flag));
            continue;
        }
        let given: Vec<String> = options::values(levels, name).cloned().collect();
        for value in [from_environment(name, &given)?, given].concat() {
            args.extend([flag.clone(), from_anywhere(&option, &value)?]);
        }
    }
    let command = unicode(program.into())?;
    Ok(Launch { command, args })
}

/// The values that an option takes from variables, which a client may not pass on.
fn from_environment(option: &str, given: &[String]) -> Result<Vec<String>> {
    let variables = match option {
        "home" if given.is_empty() => vec![("WARPSMITH_HOME", String::new())],
        "corpus" => Vec::from(ROOT_VARIABLES.map(|(key, name)| (key, format!("{name}=")))),
        _ => Vec::new(),
    };
    let values = variables.into_iter().filter_map(|(key, prefix)| {
        let folder = std::env::var_os(key).filter(|folder| !folder.is_empty())?;
        Some(unicode(folder).map(|folder| prefix + &folder))
    });
    values.collect()
}

/// An option's value, with any path in it made absolute.
fn from_anywhere(option: &Arg, value: &str) -> Result<String> {
    let name = option.get_id().as_str();
    let kind = option.get_value_names().and_then(<[_]>::first);
    match kind.map(|kind| kind.as_str()) {
        Some("DIR" | "FILE" | "PATH") => absolute(name, value),
        Some("NAME=DIR") => {
            let (corpus, folder) = (value.split_once('='))
                .ok_or_else(|| Error::bad_input(format!("--{name} takes NAME=DIR")))?;
            crate::mounts::check_name(corpus)?;
            Ok(format!("{corpus}={}", absolute(name, folder)?))
        }
        _ => Ok(value.to_owned()),
    }
}

/// Links are not resolved: a virtual environment's Python is one, and works only by that name.
fn absolute(option: &str, value: &str) -> Result<String> {
    // A client's own variable, such as ${workspaceFolder}.
    if value.starts_with("${") {
        return Ok(value.to_owned());
    }
    let path = match (Path::new(value).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => Path::new(".").join(value),
    };
    let path: PathBuf = std::path::absolute(&path).at(&path)?;
    if option != "home" && !path.exists() {
        let path = path.display();
        super::output::write_aside(&format!("warning: --{option}: {path} does not exist"));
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
