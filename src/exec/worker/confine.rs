//! `warpsmith confine FOLDER`: the worker's child, which gives up its rights and then becomes the
//! command. The worker itself stays outside the sandbox, where the command cannot reach it.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::process::{Resource, Rlimit};

use super::companion;
use super::folder::{SCRATCH, read_command};
use crate::error::{Error, IoContext, Result};
use crate::exec::sandbox;

pub fn confine(folder: &Path) -> Result<()> {
    let command = read_command(folder)?;
    let limits = [
        (Resource::Core, Some(0)),
        (Resource::Fsize, command.caps.map(|c| c.scratch_bytes)),
    ];
    for (resource, most) in limits {
        // This fails only where the limit is lower already.
        let _ = rustix::process::setrlimit(
            resource,
            Rlimit {
                current: most,
                maximum: most,
            },
        );
    }
    if let Some(policy) = &command.sandbox {
        sandbox::enter(policy, &folder.join(SCRATCH))?;
    }
    let Some((program, arguments)) = command.words.split_first() else {
        return Err(Error::bad_input("the command names no program"));
    };
    let mut process = std::process::Command::new(program);
    if let Some(standby) = &command.standby {
        process.stdin(companion::start(&standby.companion).at(folder)?);
    }
    let error = process.args(arguments).exec();
    let advice = match error.kind() {
        io::ErrorKind::PermissionDenied => " (the sandbox may need --allow-read for its folder)",
        _ => "",
    };
    Err(Error::unavailable(format!(
        "cannot start {program}: {error}{advice}"
    )))
}
