//! The user's home folder, and where state goes when there is none.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

use crate::error::{Error, Result};
use crate::screen::real_path;

/// The user's folders. Without `HOME` they come from the user database, which may have no entry,
/// as in a container, or name a folder such as `/nonexistent`.
pub fn xdg() -> Option<Xdg> {
    let is_set = |key| std::env::var_os(key).is_some_and(|value| !value.is_empty());
    let is_meant = is_set("HOME") || is_set("XDG_DATA_HOME");
    (Xdg::new().ok()).filter(|xdg| is_meant || xdg.home_dir().is_dir())
}

/// Whether the user's home folder is this folder or lies inside it, through any symlinks.
pub fn are_within(folder: &Path) -> bool {
    let (folder, home) = (real_path(folder), std::env::home_dir().unwrap_or_default());
    let mut above = home.ancestors().filter(|step| step.is_absolute());
    folder.parent().is_none() || above.any(|step| real_path(step).starts_with(&folder))
}

/// Puts the user's home folder in place of a leading `~`. Clients start the server without a shell, so nobody
/// else does.
pub fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Where state goes for a user who has no home folder. It is the same at each start, until the
/// system clears it.
pub fn temporary() -> Result<PathBuf> {
    const ADVICE: &str = "pass --home DIR or set WARPSMITH_HOME";
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("warpsmith-{user}"));
    let shown = folder.display();
    claim(&folder, user).map_err(|why| {
        Error::unavailable(format!(
            "this user has no home folder, and cannot use {shown} ({why}): {ADVICE}"
        ))
    })?;
    tracing::warn!("this user has no home folder, so state goes in {shown}. To keep it, {ADVICE}");
    Ok(folder)
}

/// Programs are run from the cache, so nobody else may be able to write there.
fn claim(folder: &Path, user: u32) -> std::io::Result<()> {
    DirBuilder::new()
        .mode(0o700)
        .recursive(true)
        .create(folder)?;
    let found = folder.symlink_metadata()?;
    if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(std::io::Error::other("it is not this user's alone"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn only_a_private_folder_of_ones_own_is_used() {
        let scratch = tempfile::tempdir().unwrap();
        let (folder, symlink) = (scratch.path().join("a"), scratch.path().join("b"));
        let user = rustix::process::geteuid().as_raw();
        assert!(claim(&folder, user).is_ok() && claim(&folder, user).is_ok());
        assert!(claim(&folder, user + 1).is_err());
        std::os::unix::fs::symlink(&folder, &symlink).unwrap();
        assert!(claim(&symlink, user).is_err());
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
        assert!(claim(&folder, user).is_err());
    }
}
