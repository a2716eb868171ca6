//! The data embedded in the binary: pages, trees, manifests, kernels and prompts.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::error::{IoContext, Result};
use crate::files::{self, Audience};
use crate::{made, text};

/// The lane of the probe `ilp` is `probe_ilp`.
pub const PROBE_PREFIX: &str = "probe_";

pub static KNOWLEDGE: Dir<'_> = include_dir!("$OUT_DIR/knowledge");
pub static KERNELS: Dir<'_> = include_dir!("$OUT_DIR/kernels");
pub static PROMPTS: Dir<'_> = include_dir!("$OUT_DIR/prompts");
pub const REGISTRY: &str = include_str!("../manifests/registry_kernels.json");
pub const UPSTREAM: &str = include_str!("../manifests/upstream.json");
pub const HARDWARE: &str = include_str!("../manifests/hardware.json");
pub const OPERATORS: &str = include_str!("../manifests/operators.json");

/// One of the files in `kernels/harness/warpsmith_package/`, which are copied for others to run.
pub fn package_file(name: &str) -> &'static str {
    harness_file(&format!("warpsmith_package/{name}"))
}

pub fn harness_file(path: &str) -> &'static str {
    let file = KERNELS.get_file(Path::new("harness").join(path));
    (file.and_then(|own| own.contents_utf8())).expect("the tests use each of these")
}

/// The path and contents of every file under `folder` of an embedded tree, sorted by path.
pub fn files(tree: &'static Dir<'_>, folder: &str) -> Vec<(&'static Path, &'static [u8])> {
    let own = tree.files().map(|file| (file.path(), file.contents()));
    let mut found = Vec::from_iter(own.filter(|(path, _)| path.starts_with(folder)));
    found.extend(tree.dirs().flat_map(|below| files(below, folder)));
    found.sort_by_key(|(path, _)| *path);
    found
}

/// Whether the embedded tree holds this path, which starts with `kernels/`.
pub fn has_kernel_file(path: &str) -> bool {
    let inner = Path::new(path).strip_prefix("kernels");
    inner.is_ok_and(|inner| KERNELS.get_file(inner).is_some())
}

/// Writes `kernels/` to disk for the compiler, once for each content, and returns its parent. A file
/// that a cleaner has removed since, or a crash cut short, is written again.
pub fn unpack_kernels(cache: &Path) -> Result<PathBuf> {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let files = files(&KERNELS, "").into_iter();
        text::digest(files.flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes]))
    });

    let parent = cache.join("bundled");
    let root = parent.join(&*VERSION);
    if root.is_dir() {
        for (name, bytes) in files(&KERNELS, "") {
            let path = root.join("kernels").join(name);
            if path.metadata().map(|found| found.len()).ok() != Some(bytes.len() as u64) {
                files::publish(&path, bytes, Audience::Owner)?;
            }
        }
        return Ok(root);
    }
    let staging = made::temporary_folder(&parent)?;
    let kernels = staging.path().join("kernels");
    fs::create_dir(&kernels).at(&kernels)?;
    KERNELS.extract(&kernels).at(&kernels)?;
    match fs::rename(staging.path(), &root) {
        // Losing the race to another server leaves the same files in place.
        Err(error) if !root.is_dir() => Err(error).at(&root),
        _ => Ok(root),
    }
}
