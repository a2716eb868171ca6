//! Tells whether the mounted corpora may have changed, for far less than it costs to scan them.
//!
//! It asks the kernel's queue of events at each call, so a query sees an edit made just before it.
//! A watcher on a thread of its own could not promise that.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::scan::{State, state_of};

/// No event comes from a network disk when another machine writes to it.
const RESCAN_WITH_EVENTS: Duration = Duration::from_secs(60);
const RESCAN_WITHOUT_EVENTS: Duration = Duration::from_secs(1);

pub struct Watch {
    /// The list of remembered corpora, and its state.
    list: (PathBuf, State),
    /// Closing the queue takes the kernel some 15 ms, so only a server asks for events.
    is_server: bool,
    events: Option<OwnedFd>,
    since: Instant,
    rescan_after: Duration,
}

impl Watch {
    pub fn new(list: PathBuf, is_server: bool) -> Self {
        Self {
            list: (list.clone(), state_of(list.metadata())),
            is_server,
            events: None,
            since: Instant::now(),
            rescan_after: Duration::MAX,
        }
    }

    pub fn add(&mut self, folder: &Path) {
        match (self.is_server && self.subscribe(folder)) || !folder.exists() {
            true => self.rescan_after = self.rescan_after.min(RESCAN_WITH_EVENTS),
            false => self.poll(),
        }
    }

    /// For a change that no event will announce.
    pub fn poll(&mut self) {
        self.rescan_after = RESCAN_WITHOUT_EVENTS;
    }

    pub fn has_news(&self) -> bool {
        let (list, state) = &self.list;
        self.since.elapsed() > self.rescan_after
            || state_of(list.metadata()) != *state
            || (self.events.iter()).any(|events| rustix::io::ioctl_fionread(events) != Ok(0))
    }

    #[cfg(target_os = "linux")]
    fn subscribe(&mut self, folder: &Path) -> bool {
        use rustix::fs::inotify::{CreateFlags, WatchFlags as On, add_watch, init};
        let entries = On::CREATE | On::DELETE | On::MODIFY | On::ATTRIB | On::MOVE;
        let changes = entries | On::DELETE_SELF | On::MOVE_SELF;
        if self.events.is_none() {
            self.events = init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        (self.events.iter()).any(|events| add_watch(events, folder, changes).is_ok())
    }

    #[cfg(not(target_os = "linux"))]
    fn subscribe(&mut self, _: &Path) -> bool {
        false
    }
}
