//! What Triton and Inductor build, kept between verdicts.
//!
//! A loader may write its compilers' folders, so what comes back is untrusted. It is kept under a
//! digest of the code that built it, and only that same code gets it again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::candidate::Candidate;
use crate::config::Config;
use crate::{files, text};

const ENDING: &str = "kernels";
/// Of `limits.build_cache_bytes`: the share for all of these, and the share for one.
const SHARES: (u64, u64) = (4, 16);

type Files = BTreeMap<PathBuf, Vec<u8>>;

/// One piece of code's builds, in one file.
pub struct Kept {
    file: PathBuf,
    cap: u64,
}

impl Kept {
    /// `setting` names the tools and the card.
    pub fn of(code: &Candidate, setting: &str, config: &Config) -> Self {
        let entry = &code.entry;
        let own = (
            &code.files,
            &entry.file,
            entry.is_compiled,
            &code.options.defines,
        );
        let name = text::digest([setting, &format!("{own:?}")]);
        Self {
            file: config
                .cache
                .join("compiled")
                .join(name)
                .with_extension(ENDING),
            cap: config.limits.build_cache_bytes,
        }
    }

    /// Lays them out in a folder that no code has touched yet. Losing them costs only time.
    pub fn restore(&self, folder: &Path) {
        let bytes = fs::read(&self.file).unwrap_or_default();
        for (name, content) in postcard::from_bytes::<Files>(&bytes).unwrap_or_default() {
            let path = folder.join(name);
            let made = fs::create_dir_all(path.parent().unwrap_or(folder));
            let _ = made.and_then(|()| fs::write(path, content));
        }
        let _ = File::open(&self.file).and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// With `trusted`, only the files that still have those digests.
    pub fn save(&self, folder: &Path, trusted: Option<&BTreeMap<PathBuf, String>>) {
        if files::folder_bytes(folder) > self.cap / SHARES.1 {
            return;
        }
        let mut found = read(folder);
        // An autotuner that remembered its choice would make no trials, and trials can be a fault.
        found.retain(|name, _| !name.to_string_lossy().ends_with(".autotune.json"));
        found.retain(|name, content| {
            trusted.is_none_or(|own| own.get(name) == Some(&text::digest([content])))
        });
        if let (false, Ok(bytes), Some(all)) = (
            found.is_empty(),
            postcard::to_stdvec(&found),
            self.file.parent(),
        ) {
            let _ = fs::create_dir_all(all);
            let _ = files::write_atomically(&self.file, &bytes);
            files::evict(all, is_ours, &self.file, self.cap / SHARES.0);
        }
    }
}

pub fn digests(folder: &Path) -> BTreeMap<PathBuf, String> {
    let all = read(folder).into_iter();
    all.map(|(name, content)| (name, text::digest([content])))
        .collect()
}

/// Follows no symlink, the folder's own name included.
fn read(folder: &Path) -> Files {
    let entries = walkdir::WalkDir::new(folder).follow_root_links(false);
    let regular = (entries.into_iter().flatten()).filter(|entry| entry.file_type().is_file());
    let named = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(folder).ok()?.to_owned();
        Some((name, fs::read(entry.path()).ok()?))
    };
    regular.filter_map(named).collect()
}

/// A digest with our ending is a file of ours.
fn is_ours(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
    let is_digest =
        stem.len() == text::digest([""]).len() && stem.iter().all(u8::is_ascii_hexdigit);
    is_digest && path.extension() == Some(ENDING.as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_come_back_unless_changed_or_linked_and_the_oldest_make_room() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        let kept = |code: &str| Kept {
            file: at("all").join(text::digest([code])).with_extension(ENDING),
            cap: 1600,
        };
        fs::create_dir_all(at("built/a")).unwrap();
        fs::write(at("secret"), "no").unwrap();
        fs::write(at("built/a/kernel"), [7; 80]).unwrap();
        fs::write(at("built/planted"), "before").unwrap();
        std::os::unix::fs::symlink(at("secret"), at("built/link")).unwrap();
        let trusted = digests(&at("built"));
        fs::write(at("built/planted"), "after").unwrap();
        kept("first").save(&at("built"), Some(&trusted));
        kept("other").restore(&at("again"));
        assert!(!at("again").exists());
        kept("first").restore(&at("again"));
        assert_eq!(
            read(&at("again")),
            Files::from([("a/kernel".into(), vec![7; 80])])
        );

        fs::write(at("all/mine.kernels"), [0; 999]).unwrap();
        let old = File::open(kept("first").file).unwrap();
        old.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        for code in ["b", "c", "d"] {
            kept(code).save(&at("built"), None);
        }
        assert!(!kept("first").file.exists() && kept("d").file.exists());
        assert!(at("all/mine.kernels").exists());
    }
}
