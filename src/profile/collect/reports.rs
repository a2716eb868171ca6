//! Keeps ncu's reports for people to open, under a size cap.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::error::{IoContext, Result};
use crate::{files, text};

/// No other file in the folder is ever deleted.
const ENDING: &str = ".warpsmith.ncu-rep";

/// Moves a report out of a worker's folder, if there is one. The oldest others go until all fit.
pub fn keep(report: &Path, name: &str, config: &Config) -> Result<Option<PathBuf>> {
    if !report.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Ok(None);
    }
    let folder = config.cache.join("profiles");
    fs::create_dir_all(&folder).at(&folder)?;
    let stem = Path::new(name)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let kept = folder.join(format!(
        "{}-{:08x}{ENDING}",
        text::prefix(&stem, 60),
        fastrand::u32(..)
    ));
    fs::rename(report, &kept).at(&kept)?;

    let is_ours = |path: &Path| path.to_string_lossy().ends_with(ENDING);
    files::evict(&folder, is_ours, &kept, config.limits.report_bytes);
    Ok(Some(kept))
}
