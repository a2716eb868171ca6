//! Work that goes on after its caller has stopped waiting, and can be waited for again.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::error::{Error, Kind, Result};
use crate::task::{POLL, Task, lock};
use crate::{random, text};

/// A waiting call holds a thread and a connection, so only this many wait long for any one job.
pub const PATIENT_WAITERS: usize = 2;
const BRIEF_WAIT: Duration = Duration::from_secs(1);

pub struct JobQueue<T> {
    /// Oldest first.
    table: Mutex<VecDeque<Arc<Job<T>>>>,
    closed: AtomicBool,
    max_running: usize,
    max_finished: usize,
}

pub struct Job<T> {
    pub id: String,
    pub task: Task,
    pub started: Instant,
    result: Mutex<Option<T>>,
    finished: Condvar,
    waiters: AtomicUsize,
    /// Its call was answered in time or cancelled, so no caller was told its id.
    forgotten: AtomicBool,
}

impl<T: Clone + Send + 'static> JobQueue<T> {
    pub fn new(max_running: usize, max_finished: usize) -> Self {
        Self {
            table: Mutex::default(),
            closed: AtomicBool::new(false),
            max_running,
            max_finished,
        }
    }

    /// Starts `work`, which must not panic, on a thread of its own, for the client of `caller`.
    pub fn start(
        &self,
        caller: &Task,
        work: impl FnOnce(&Task) -> T + Send + 'static,
    ) -> Result<Arc<Job<T>>> {
        let mut table = lock(&self.table);
        self.admit(&table, caller)?;
        self.expire(&mut table);

        let job = Arc::new(Job {
            // Whoever knows the id can read the result and cancel the work.
            id: format!("job-{}", random::hex::<12>()?),
            task: Task::for_client(caller.client()),
            started: Instant::now(),
            result: Mutex::new(None),
            finished: Condvar::new(),
            waiters: AtomicUsize::new(0),
            forgotten: AtomicBool::new(false),
        });
        let running = Arc::clone(&job);
        std::thread::Builder::new()
            .spawn(move || {
                let result = work(&running.task);
                *lock(&running.result) = Some(result);
                running.finished.notify_all();
            })
            .map_err(|error| Error::machine(format!("cannot start a thread: {error}")))?;
        table.push_back(Arc::clone(&job));
        Ok(job)
    }

    pub fn get(&self, id: &str, caller: &Task) -> Result<Arc<Job<T>>> {
        let table = lock(&self.table);
        let told = || table.iter().filter(|job| !job.forgotten.load(Relaxed));
        told().find(|job| job.id == id).cloned().ok_or_else(|| {
            let hint = match caller.client() {
                Some(_) => "Give the `job_id` of a `running` reply.".to_owned(),
                None => text::suggest(id, told().map(|job| &job.id)),
            };
            Error::bad_input(format!(
                "unknown job {}: a job is known only to the running server that started it. {hint}",
                text::quote(id),
            ))
        })
    }

    /// Drops a job whose id no caller was told, so that it does not push out a result that someone
    /// may still ask for. It counts as queued until its work has ended.
    pub fn forget(&self, job: &Job<T>) {
        job.forgotten.store(true, Relaxed);
        self.expire(&mut lock(&self.table));
    }

    /// Refuses new jobs, cancels the others, and waits up to `patience` for them all to end.
    pub fn close(&self, patience: Duration) {
        let since = Instant::now();
        self.closed.store(true, Relaxed);
        let running = || {
            let table = lock(&self.table);
            Vec::from_iter(table.iter().filter(|job| !job.is_finished()).cloned())
        };
        running().iter().for_each(|job| job.task.cancel());
        while !running().is_empty() && since.elapsed() < patience {
            std::thread::sleep(POLL);
        }
    }

    /// Tells a cancellation by `close` from one that the caller asked for.
    pub fn explain(&self, error: Error) -> Error {
        match error.kind == Kind::Cancelled && self.closed.load(Relaxed) {
            true => shutting_down(),
            false => error,
        }
    }

    /// One of several clients gets a place only while it holds fewer than are free. So the first
    /// can take half of the queue, the next half of the rest, and a newcomer finds room.
    fn admit(&self, table: &VecDeque<Arc<Job<T>>>, caller: &Task) -> Result<()> {
        if self.closed.load(Relaxed) {
            return Err(shutting_down());
        }
        let running = table.iter().filter(|job| !job.is_finished());
        let clients: Vec<_> = running.map(|job| job.task.client()).collect();
        let (most, client) = (self.max_running, caller.client());
        let free = most.saturating_sub(clients.len());
        let held = clients.iter().filter(|other| **other == client).count();
        let why = match client {
            _ if free == 0 => format!("{most} jobs are already queued"),
            Some(_) if held >= free => {
                format!("this client has {held} jobs queued, which is its share of {most}")
            }
            _ => return Ok(()),
        };
        Err(Error::machine(format!(
            "{why} (limits.queued_jobs): wait for one, or cancel one"
        )))
    }

    /// While there are too many finished jobs, the client with the most of them loses its oldest.
    fn expire(&self, table: &mut VecDeque<Arc<Job<T>>>) {
        table.retain(|job| !(job.forgotten.load(Relaxed) && job.is_finished()));
        loop {
            let mut places: HashMap<_, Vec<usize>> = HashMap::new();
            for (at, job) in table.iter().enumerate() {
                if job.is_finished() {
                    places.entry(job.task.client()).or_default().push(at);
                }
            }
            let excess = places.values().map(Vec::len).sum::<usize>() > self.max_finished;
            let richest = (places.values()).max_by_key(|own| (own.len(), table.len() - own[0]));
            match richest {
                Some(own) if excess => table.remove(own[0]),
                _ => return,
            };
        }
    }
}

impl<T: Clone> Job<T> {
    /// Waits for the result, passing the job's status on to `waiter`. Gives `None` when `patience`
    /// runs out or the waiter is cancelled; neither stops the job.
    pub fn wait(&self, patience: Duration, waiter: &Task) -> Option<T> {
        let patience = match self.waiters.fetch_add(1, Relaxed) {
            ..PATIENT_WAITERS => patience,
            _ => patience.min(BRIEF_WAIT),
        };
        let since = Instant::now();
        let mut result = lock(&self.result);
        while result.is_none() && since.elapsed() < patience && !waiter.is_cancelled() {
            waiter.report(self.task.status());
            let woken = self.finished.wait_timeout(result, POLL);
            result = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        self.waiters.fetch_sub(1, Relaxed);
        result.clone()
    }

    fn is_finished(&self) -> bool {
        lock(&self.result).is_some()
    }
}

fn shutting_down() -> Error {
    Error::machine("the server is shutting down")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn until_cancelled(task: &Task) -> u32 {
        while task.pause().is_ok() {}
        7
    }

    fn client(name: &str) -> Task {
        Task::for_client(Some(name.into()))
    }

    #[test]
    fn a_full_queue_refuses_until_a_job_ends() {
        let (jobs, only) = (JobQueue::new(1, 1), &Task::default());
        let first = jobs.start(only, until_cancelled).unwrap();
        let refusal = jobs.start(only, until_cancelled).err().unwrap();
        assert!(refusal.message.contains("limits.queued_jobs"));

        first.task.cancel();
        assert_eq!(first.wait(Duration::MAX, only), Some(7));
        assert!(jobs.start(only, |_| 0).is_ok());
    }

    #[test]
    fn each_client_gets_half_of_what_is_left_and_closing_ends_them_all() {
        let jobs = JobQueue::new(8, 8);
        let fill =
            |name| std::iter::from_fn(|| jobs.start(&client(name), until_cancelled).ok()).collect();
        let started: [Vec<_>; 5] = ["a", "b", "c", "d", "e"].map(fill);
        assert_eq!(started.each_ref().map(Vec::len), [4, 2, 1, 1, 0]);

        jobs.forget(&started[0][0]);
        jobs.close(Duration::MAX);
        assert!(started.iter().flatten().all(|job| job.is_finished()));
        let refusal = jobs.start(&client("e"), |_| 0).err().unwrap();
        assert_eq!(refusal.message, "the server is shutting down");
    }

    #[test]
    fn the_oldest_finished_job_of_the_busiest_client_expires() {
        let jobs = JobQueue::new(4, 2);
        let ids = ["quiet", "busy", "busy", "busy"].map(|name| {
            let job = jobs.start(&client(name), |_| 0).unwrap();
            job.wait(Duration::MAX, &Task::default());
            job.id.clone()
        });
        let known = ids.map(|id| jobs.get(&id, &Task::default()).is_ok());
        assert_eq!(known, [true, false, true, true]);
    }

    #[test]
    fn a_surplus_waiter_is_sent_back() {
        let (jobs, only) = (JobQueue::new(1, 1), &Task::default());
        let job = jobs.start(only, until_cancelled).unwrap();
        std::thread::scope(|scope| {
            let patient =
                [(); PATIENT_WAITERS].map(|()| scope.spawn(|| job.wait(Duration::MAX, only)));
            while job.waiters.load(Relaxed) < PATIENT_WAITERS {
                std::thread::yield_now();
            }
            assert_eq!(job.wait(Duration::MAX, only), None);
            job.task.cancel();
            assert_eq!(patient.map(crate::task::join), [Some(7); PATIENT_WAITERS]);
        });
    }
}
