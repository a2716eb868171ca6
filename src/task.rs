//! What running work and whoever waits for it tell each other: cancellation one way, status the other.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::Duration;

use crate::error::{Error, Result};

/// How long waiting work goes without looking for a cancellation.
pub const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Default)]
pub struct Task(Arc<State>);

#[derive(Default)]
struct State {
    cancelled: AtomicBool,
    status: Mutex<String>,
    count: Mutex<Weak<Count>>,
    /// The job that this task waits for.
    followed: Mutex<Option<Task>>,
    parent: Option<Task>,
    client: Option<Arc<str>>,
}

/// How far some work has come towards a known total.
pub struct Count {
    /// In the plural.
    pub unit: &'static str,
    pub total: usize,
    done: AtomicUsize,
}

impl Task {
    /// Work for one of a server's several clients; `None` where there is only one.
    pub fn for_client(client: Option<Arc<str>>) -> Self {
        Self(Arc::new(State {
            client,
            ..State::default()
        }))
    }

    /// Who asked, as far as the server can tell. It serves fairness, and is no proof of identity.
    pub fn client(&self) -> Option<Arc<str>> {
        self.0.client.clone()
    }

    /// A part of this task that can also be cancelled by itself.
    pub fn child(&self) -> Self {
        Self(Arc::new(State {
            parent: Some(self.clone()),
            client: self.client(),
            ..State::default()
        }))
    }

    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::Relaxed)
            || self.0.parent.as_ref().is_some_and(Self::is_cancelled)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            return Err(Error::cancelled());
        }
        Ok(())
    }

    /// One step of a wait that can be cancelled.
    pub fn pause(&self) -> Result<()> {
        self.check()?;
        std::thread::sleep(POLL);
        Ok(())
    }

    /// Says what the work is doing now.
    pub fn report(&self, status: impl Into<String>) {
        match &self.0.parent {
            Some(parent) => parent.report(status),
            None => *lock(&self.0.status) = status.into(),
        }
    }

    pub fn status(&self) -> String {
        lock(&self.0.status).clone()
    }

    /// Starts a count, which is the task's progress until it is dropped. A count that starts
    /// during another is of a part of that work, and is not shown.
    pub fn count(&self, total: usize, unit: &'static str) -> Arc<Count> {
        if let Some(parent) = &self.0.parent {
            return parent.count(total, unit);
        }
        let done = AtomicUsize::new(0);
        let (count, mut shown) = (Arc::new(Count { unit, total, done }), lock(&self.0.count));
        if shown.strong_count() == 0 {
            *shown = Arc::downgrade(&count);
        }
        count
    }

    /// Takes the progress of `job` for this task's own.
    pub fn follow(&self, job: &Task) {
        *lock(&self.0.followed) = Some(job.clone());
    }

    pub fn progress(&self) -> Option<Arc<Count>> {
        let own = lock(&self.0.count).upgrade();
        own.or_else(|| lock(&self.0.followed).as_ref()?.progress())
    }
}

impl Count {
    pub fn add(&self, more: usize) {
        self.done.fetch_add(more, Ordering::Relaxed);
    }

    pub fn set(&self, done: usize) {
        self.done.store(done, Ordering::Relaxed);
    }

    /// Counts one when `work` is over.
    pub fn step<T>(&self, work: impl FnOnce() -> T) -> T {
        let result = work();
        self.add(1);
        result
    }

    pub fn done(&self) -> usize {
        self.done.load(Ordering::Relaxed).min(self.total)
    }
}

/// The value in `cell`, which `find` fills if it is empty. A failure is not remembered.
pub fn remember<T>(cell: &OnceLock<T>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => find().map(|found| cell.get_or_init(|| found)),
    }
}

/// Locks a mutex even if a panicking call held it: the server outlives its bugs.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on every item at once, a thread each, and returns the results in order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|i| scope.spawn(|| work(i))).collect();
        threads.into_iter().map(join).collect()
    })
}

/// How many cores this process may use; one if that cannot be told.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs `work` on every item with this many threads. The first failure cancels the rest.
pub fn try_on_threads<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    task: &Task,
    work: impl Fn(&T, &Task) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (part, first) = (task.child(), OnceLock::new());
    let results = on_threads(threads, items, |item| {
        let result = part.check().and_then(|()| work(item, &part));
        result.inspect_err(|error| {
            let _ = first.set(error.clone());
            part.cancel();
        })
    });
    (first.into_inner()).map_or_else(|| results.into_iter().collect(), Err)
}

/// Starts the items in order and returns their results in order. Unlike rayon's pool, which is for
/// work that only computes, it leaves no thread behind, so a process may fork afterwards.
pub fn on_threads<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let shares = in_parallel(&vec![(); threads.min(items.len())], |()| {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(numbers.map_while(|at| Some((at, work(items.get(at)?)))))
    });
    let mut results: Vec<(usize, R)> = shares.into_iter().flatten().collect();
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Waits for a thread, and carries its panic on.
pub fn join<R>(thread: std::thread::ScopedJoinHandle<'_, R>) -> R {
    (thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    (formatted.or(panic.downcast_ref::<&str>().copied())).unwrap_or("it panicked")
}
