//! Copies the bundled trees to where `src/embedded.rs` embeds them from, without what Python, editors
//! and merges leave in a checkout.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    for tree in ["knowledge", "kernels", "prompts"] {
        println!("cargo::rerun-if-changed={tree}");
        let copy = out.join(tree);
        if copy.exists() {
            fs::remove_dir_all(&copy)?;
        }
        copy_tree(Path::new(tree), &copy)?;
    }
    Ok(())
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if is_stray(&name.to_string_lossy()) {
            continue;
        }
        let (from, to) = (from.join(&name), to.join(&name));
        if from.is_dir() {
            copy_tree(&from, &to)?;
        } else {
            fs::copy(from, to)?;
        }
    }
    Ok(())
}

/// The same names that `include` in Cargo.toml leaves out of the package.
fn is_stray(name: &str) -> bool {
    let endings = ["~", ".orig", ".rej"];
    name == "__pycache__" || name.starts_with('.') || endings.iter().any(|end| name.ends_with(end))
}
