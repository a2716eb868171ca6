//! A file that belongs to the user and to another program: read exactly, and replaced in one step.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Error, IoContext, Result};

const BOM: &str = "\u{feff}";
/// As many as Linux follows in one path.
const MOST_SYMLINKS: usize = 40;

pub struct UserFile {
    /// Where any symlinks lead, so that they stay symlinks.
    target: PathBuf,
    /// `None` if there is no file yet.
    content: Option<String>,
}

impl UserFile {
    pub fn read(path: &Path) -> Result<Self> {
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let links = std::iter::successors(Some(path.to_owned()), follow);
        let target = links.take(MOST_SYMLINKS).last().unwrap_or_default();
        let content = read(&target)?;
        Ok(Self { target, content })
    }

    pub fn text(&self) -> &str {
        let content = self.content.as_deref().unwrap_or_default();
        content.strip_prefix(BOM).unwrap_or(content)
    }

    /// Keeps the file's byte order mark, mode and owner. Only a new file is made `private` or not.
    pub fn replace(&self, text: &str, private: bool) -> Result<()> {
        let (target, old) = (&self.target, self.target.metadata().ok());
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(Error::bad_input("it is read-only"));
        }
        let folder = target.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder).at(folder)?;
        let mode = if private || old.is_some() {
            0o600
        } else {
            0o666
        };
        let mut new = tempfile::Builder::new()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)
            .at(folder)?;
        let had_bom = self.content.as_ref().is_some_and(|c| c.starts_with(BOM));
        write!(new, "{}{text}", if had_bom { BOM } else { "" }).at(target)?;
        if let Some(old) = old {
            // Only root may give a file away, and only root would otherwise take it from its owner.
            let _ = std::os::unix::fs::fchown(&new, Some(old.uid()), Some(old.gid()));
            new.as_file()
                .set_permissions(old.permissions())
                .at(target)?;
        }
        new.as_file().sync_all().at(target)?;
        // A running client keeps its own state in the same file.
        if read(target)? != self.content {
            return Err(Error::machine("another program has just written to it"));
        }
        let kept = new.persist(target).map_err(|failed| failed.error);
        kept.map(drop).at(target)
    }
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(content) => Ok(Some(content)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            Err(Error::bad_input("it is not UTF-8"))
        }
        Err(error) => Err(Error::bad_input(error.to_string())),
    }
}
