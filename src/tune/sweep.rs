//! Trials until the space or the time runs out: several threads compile, and one feeds each GPU.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::bench::{Bench, Setting, Trial};
use super::search::Search;
use super::space::{Point, Space};
use crate::error::{Error, Kind, Result};
use crate::judge::Verdict;
use crate::task::{self, POLL, Task, lock};

/// Two rematches, which take longer than trials when the sides are close.
const TRIALS_RESERVED: f64 = 3.0;

pub struct Sweep<'a> {
    pub bench: &'a dyn Bench,
    pub space: &'a Space,
    /// How many threads compile. Each stays one build ahead of the GPU, so that few are wasted at
    /// the end and the search chooses from recent results.
    pub compilers: usize,
    /// How many trials are measured at once.
    pub gpus: usize,
    pub began: Instant,
    pub budget: Duration,
}

struct Shared {
    search: Search,
    trials: Vec<Trial>,
    /// Compiled, and waiting for the GPU.
    ready: Vec<Point>,
    compiling: usize,
    /// The search has no more to propose.
    exhausted: bool,
    error: Option<Error>,
}

impl Sweep<'_> {
    /// The trials in the order of their verdicts, and whatever cut them short other than the budget.
    pub fn run(
        &self,
        start: &Setting,
        mut search: Search,
        task: &Task,
    ) -> (Vec<Trial>, Result<()>) {
        if let Some(point) = &start.point {
            search.take(point.clone());
        }
        let shared = &Mutex::new(Shared {
            search,
            trials: Vec::new(),
            ready: Vec::new(),
            compiling: 0,
            exhausted: false,
            error: None,
        });
        // The budget cancels only `timed`. The start runs under `whole`, since a reply needs it.
        let whole = &task.child();
        let timed = &whole.child();
        let stop_on_error = |outcome: Result<()>| {
            if let Some(error) = outcome.err().filter(|error| error.kind != Kind::Cancelled) {
                lock(shared).error.get_or_insert(error);
                whole.cancel();
            }
        };
        std::thread::scope(|scope| {
            let gpu = scope.spawn(|| {
                let first = self.try_out(start, shared, whole);
                let feed = |(): &()| stop_on_error(self.measure(shared, timed));
                stop_on_error(first.map(|()| drop(task::in_parallel(&vec![(); self.gpus], feed))));
            });
            let compile = || stop_on_error(self.compile_ahead(shared, timed));
            let compilers: Vec<_> = (0..self.compilers).map(|_| scope.spawn(compile)).collect();
            let spent = task.count(self.budget.as_secs_f64().ceil() as usize, "s of the budget");
            while !gpu.is_finished() {
                spent.set(self.began.elapsed().as_secs() as usize);
                let state = lock(shared);
                let late = self.began.elapsed().as_secs_f64() + reserve_s(&state.trials)
                    >= self.budget.as_secs_f64();
                // A compiler that ends while there is work has failed or panicked.
                if late || (!state.exhausted && compilers.iter().any(|c| c.is_finished())) {
                    timed.cancel();
                }
                task.report(self.status(&state.trials));
                drop(state);
                std::thread::sleep(POLL);
            }
            timed.cancel();
        });
        let mut state = lock(shared);
        let outcome = state.error.take().map_or_else(|| task.check(), Err);
        (std::mem::take(&mut state.trials), outcome)
    }

    fn compile_ahead(&self, shared: &Mutex<Shared>, task: &Task) -> Result<()> {
        loop {
            task.check()?;
            let mut state = lock(shared);
            if state.ready.len() + state.compiling >= self.compilers.max(self.gpus) {
                drop(state);
                task.pause()?;
                continue;
            }
            let Some(point) = state.search.propose() else {
                state.exhausted = true;
                return Ok(());
            };
            state.compiling += 1;
            drop(state);

            let setting = self.setting(&point);
            let built = self.bench.compile(&setting, task)?;
            if !built {
                // The judge records the failure from here, so that the GPU's queue does not wait.
                self.try_out(&setting, shared, task)?;
            }
            let mut state = lock(shared);
            state.compiling -= 1;
            state.ready.extend(built.then_some(point));
        }
    }

    fn measure(&self, shared: &Mutex<Shared>, task: &Task) -> Result<()> {
        loop {
            task.check()?;
            let mut state = lock(shared);
            let waiting = 0..state.ready.len();
            let best_bet = waiting.min_by_key(|&at| state.search.remoteness(&state.ready[at]));
            let next = best_bet.map(|at| state.ready.remove(at));
            let no_more = state.exhausted && state.compiling == 0;
            drop(state);
            match next {
                Some(point) => self.try_out(&self.setting(&point), shared, task)?,
                None if no_more => return Ok(()),
                None => task.pause()?,
            }
        }
    }

    fn try_out(&self, setting: &Setting, shared: &Mutex<Shared>, task: &Task) -> Result<()> {
        let trial = self.bench.judge(setting, None, task)?;
        let mut state = lock(shared);
        if let (Some(point), Some(score)) = (&setting.point, trial.score) {
            state.search.passed(point.clone(), score.time_us);
        }
        // After any trial has passed the problem is known to be sound, so this verdict would only
        // mean that this trial damaged its process.
        let hopeless = trial.verdict == Verdict::InvalidProblem
            && state.trials.iter().all(|other| other.score.is_none());
        let reason = trial.reason.clone().filter(|_| hopeless);
        state.trials.push(trial);
        reason.map_or(Ok(()), |why| {
            Err(Error::bad_input(format!("invalid_problem: {why}")))
        })
    }

    fn setting(&self, point: &Point) -> Setting {
        Setting {
            defines: self.space.defines(point),
            is_start: false,
            point: Some(point.clone()),
        }
    }

    fn status(&self, trials: &[Trial]) -> String {
        let tried = trials.iter().filter(|trial| trial.setting.point.is_some());
        let fastest = trials
            .iter()
            .map(Trial::time_us)
            .fold(f64::INFINITY, f64::min);
        let fastest = fastest
            .is_finite()
            .then(|| format!(", best {fastest:.1} us"));
        format!(
            "tuning: {} of {} tried{}",
            tried.count(),
            self.space.combinations,
            fastest.unwrap_or_default()
        )
    }
}

/// What the rematches will take. The quickest trial stands for all, since the first also built the
/// judge; the start may be far slower than the rest, and runs again.
fn reserve_s(trials: &[Trial]) -> f64 {
    let passed = || trials.iter().filter(|trial| trial.score.is_some());
    if passed().count() < 2 {
        return 0.0;
    }
    let quickest = passed()
        .map(|trial| trial.elapsed_s)
        .fold(f64::MAX, f64::min);
    let start = passed().find(|trial| trial.setting.is_start);
    TRIALS_RESERVED * quickest + start.map_or(0.0, |start| start.kernel_s)
}
