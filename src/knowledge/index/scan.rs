//! Finds a corpus's pages, which are the Markdown files under `wiki/` and `sources/`, or all
//! the documents of a manual.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustc_hash::FxHashSet;

use crate::knowledge::corpus::page::without_page_ending;
use crate::knowledge::corpus::reader::Corpus;
use crate::mounts::{self, Format, PAGE_FOLDERS};
use crate::{embedded, screen};

/// A page's path, and the state of its file.
pub type Stamp = (String, State);
pub type Stamps = FxHashSet<Stamp>;
/// Changes whenever the file does.
pub type State = (u64, [i64; 4]);

/// `entering` sees each folder before anything in it is looked at. A folder that cannot be read, or
/// is a symlink, counts as a page, so that it is reported.
pub fn pages(corpus: &Corpus, mut entering: impl FnMut(&Path)) -> Stamps {
    let (mut stamps, mut pending) = (Stamps::default(), PAGE_FOLDERS.map(String::from).to_vec());
    let Some(root) = &corpus.root else {
        let files = PAGE_FOLDERS.map(|top| embedded::files(&embedded::KNOWLEDGE, top));
        for (path, bytes) in files.concat() {
            let checksum = crc32fast::hash(bytes).into();
            stamps.insert((path.display().to_string(), (checksum, [0; _])));
        }
        stamps.retain(|(path, _)| without_page_ending(path).is_some());
        return stamps;
    };
    entering(root);
    entering(&root.join("data"));
    pending.retain(|top| root.join(top).is_dir());
    if corpus.is_manual {
        pending = vec![String::new()];
    }
    let is_page = |path: &str| match corpus.is_manual {
        true => Format::of(path).is_some(),
        false => without_page_ending(path).is_some(),
    };
    while let Some(folder) = pending.pop() {
        entering(&root.join(&folder));
        let Ok(entries) = root.join(&folder).read_dir() else {
            stamps.insert((folder, State::default()));
            continue;
        };
        for entry in entries.flatten() {
            let name = entry.file_name();
            let path = Path::new(&folder).join(&name).display().to_string();
            let may_be_hidden = corpus.is_manual || screen::starts_with_a_dot(&name);
            let state = match entry.file_type() {
                _ if corpus.is_manual && mounts::is_beside_a_manual(&entry.path()) => continue,
                _ if may_be_hidden && corpus.screen.hides(&entry.path()) => continue,
                Ok(kind) if kind.is_dir() => {
                    pending.push(path);
                    continue;
                }
                Ok(kind) if kind.is_symlink() && entry.path().is_dir() => State::default(),
                _ if !is_page(&path) => continue,
                // Asking by the folder's handle spares the kernel a walk of the whole path.
                Ok(kind) if kind.is_file() => state_of(entry.metadata()),
                _ => state_of(entry.path().metadata()),
            };
            stamps.insert((path, state));
        }
    }
    stamps
}

/// `cp -p` and `tar` set the time of modification back, so the time of change counts too.
pub fn state_of(file: std::io::Result<std::fs::Metadata>) -> State {
    file.map_or(State::default(), |f| {
        let times = [f.mtime(), f.mtime_nsec(), f.ctime(), f.ctime_nsec()];
        (f.len(), times)
    })
}
