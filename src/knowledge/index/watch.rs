//! Tells whether the mounted corpora may have changed, for far less than it costs to scan them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::knowledge::corpus::reader::state_of;

/// No event comes from a network disk when another machine writes to it.
const WITH_EVENTS: Duration = Duration::from_secs(60);
const WITHOUT_EVENTS: Duration = Duration::from_secs(1);

pub struct Watch {
    /// The list of remembered corpora, and its state.
    list: (PathBuf, [u64; 3]),
    /// `None` before the first folder.
    events: Option<Events>,
    lives_long: bool,
    patience: Duration,
    since: Instant,
}

impl Watch {
    /// Giving events up takes the kernel some 15 ms, so only a process that `lives_long` asks for them.
    pub fn new(list: PathBuf, lives_long: bool) -> Self {
        let state = state_of(list.metadata());
        Self {
            list: (list, state),
            events: None,
            lives_long,
            patience: Duration::MAX,
            since: Instant::now(),
        }
    }

    pub fn add(&mut self, folder: &Path) {
        let is_watched = (self.lives_long
            && self.events.get_or_insert_with(Events::new).add(folder))
            || !folder.exists();
        self.patience = self.patience.min(if is_watched {
            WITH_EVENTS
        } else {
            WITHOUT_EVENTS
        });
    }

    /// For a change that no event will announce.
    pub fn give_up(&mut self) {
        self.patience = WITHOUT_EVENTS;
    }

    pub fn has_news(&self) -> bool {
        let (list, state) = &self.list;
        self.since.elapsed() > self.patience
            || state_of(list.metadata()) != *state
            || self.events.as_ref().is_some_and(Events::any)
    }
}

#[cfg(target_os = "linux")]
struct Events(Option<std::os::fd::OwnedFd>);

#[cfg(target_os = "linux")]
impl Events {
    fn new() -> Self {
        use rustix::fs::inotify::{CreateFlags, init};
        Self(init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok())
    }

    fn add(&self, folder: &Path) -> bool {
        use rustix::fs::inotify::{WatchFlags as On, add_watch};
        let changes = On::CREATE
            | On::DELETE
            | On::MODIFY
            | On::ATTRIB
            | On::MOVE
            | On::DELETE_SELF
            | On::MOVE_SELF;
        self.0
            .as_ref()
            .is_some_and(|events| add_watch(events, folder, changes).is_ok())
    }

    fn any(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|events| rustix::io::ioctl_fionread(events) != Ok(0))
    }
}

#[cfg(not(target_os = "linux"))]
struct Events;

#[cfg(not(target_os = "linux"))]
impl Events {
    fn new() -> Self {
        Self
    }

    fn add(&self, _: &Path) -> bool {
        false
    }

    fn any(&self) -> bool {
        false
    }
}
