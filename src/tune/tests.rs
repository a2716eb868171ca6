//! The sweep and the playoff, on a model of the judge.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::bench::{Bench, Score, geometric_mean};
use std::time::Duration;

use super::*;
use crate::error::Kind;
use crate::judge::{Comparison, Estimate, Verdict};

/// What one value of the only macro does.
#[derive(Clone, Copy)]
enum Kernel {
    Takes(f64),
    /// Its time in the sweep, and its true time.
    Lucky(f64, f64),
    /// Passes in this time, and is wrong ever after.
    Racy(f64),
    /// Always right in this time, and refused by the sanitizer.
    Unsafe(f64),
    Wrong,
    Unbuildable,
    LosesTheGpu,
    Hangs,
}
use Kernel::*;

struct Model<'a> {
    kernels: &'a [Kernel],
    runs: AtomicUsize,
    /// How long each trial claims to have taken.
    elapsed_s: f64,
}

impl Model<'_> {
    fn kernel(&self, setting: &Setting) -> Kernel {
        self.kernels[setting.point.as_ref().unwrap()[0]]
    }
}

impl Bench for Model<'_> {
    fn compile(&self, setting: &Setting, _: &Task) -> Result<bool> {
        Ok(!matches!(self.kernel(setting), Unbuildable))
    }

    fn confirm(&self, setting: &Setting, task: &Task) -> Result<Option<Trial>> {
        let refused = |trial| Trial {
            verdict: Verdict::Incorrect,
            score: None,
            ..trial
        };
        let is_unsafe = matches!(self.kernel(setting), Unsafe(_));
        (is_unsafe.then(|| self.judge(setting, None, task).map(refused))).transpose()
    }

    fn judge(&self, setting: &Setting, rival: Option<&Trial>, task: &Task) -> Result<Trial> {
        let time = |setting| match (self.kernel(setting), rival) {
            (Takes(time) | Unsafe(time), _)
            | (Lucky(time, _) | Racy(time), None)
            | (Lucky(_, time), _) => Ok(time),
            (Unbuildable, _) => Err(Verdict::CompileError),
            _ => Err(Verdict::Incorrect),
        };
        match self.kernel(setting) {
            LosesTheGpu => return Err(Error::machine("the GPU failed")),
            Hangs => loop {
                task.pause()?;
            },
            _ => {}
        }
        let baseline_us = rival.map_or(Ok(1.0), |rival| time(&rival.setting));
        let baseline_us = baseline_us.map_err(|_| Error::bad_input("the baseline failed"))?;
        let outcome = time(setting);
        Ok(Trial {
            baseline: String::new(),
            run_id: format!("run-{}", self.runs.fetch_add(1, Ordering::Relaxed)),
            setting: setting.clone(),
            verdict: outcome.err().unwrap_or(Verdict::Passed),
            reason: outcome.err().map(|_| "it failed".to_owned()),
            score: outcome.ok().map(|time_us| {
                let speedup = baseline_us / time_us;
                Score::from(Estimate {
                    time_us,
                    baseline_us,
                    speedup,
                    interval: [speedup * 0.998, speedup * 1.002],
                })
            }),
            elapsed_s: self.elapsed_s,
            kernel_s: 0.0,
        })
    }
}

const AMPLE: Duration = Duration::from_secs(3000);

/// The first kernel is the start.
fn tune_model(
    kernels: &[Kernel],
    (budget, compilers): (Duration, usize),
    elapsed_s: f64,
    task: &Task,
) -> Result<Tuning> {
    let sweep = Sweep {
        bench: &Model {
            kernels,
            runs: AtomicUsize::new(1),
            elapsed_s,
        },
        space: &Space::of_lengths(&[kernels.len()]),
        compilers,
        gpus: compilers,
        began: Instant::now(),
        budget,
    };
    search(&sweep, &[Some("0".to_owned())], 1, task)
}

/// Tries every kernel, and checks the winner's number, its time and how it compares with the start.
#[track_caller]
fn check(kernels: &[Kernel], (number, time_us): (usize, f64), gain: Option<Comparison>) -> Tuning {
    let tuning = tune_model(kernels, (AMPLE, 3), 0.0, &Task::default()).unwrap();
    assert_eq!((tuning.trials.len(), tuning.untried), (kernels.len(), 0));
    let best = tuning.best.as_ref().unwrap();
    assert_eq!(best.defines, [format!("A0={number}")]);
    assert_eq!((best.time_us, best.comparison), (time_us, gain));
    tuning
}

/// A start of 9000 us, a wrong kernel, and others with these times.
pub fn example(times: impl IntoIterator<Item = f64>) -> Tuning {
    let others = times.into_iter().map(Takes);
    let kernels = Vec::from_iter([Takes(9000.0), Wrong].into_iter().chain(others));
    tune_model(&kernels, (AMPLE, 64), 0.0, &Task::default()).unwrap()
}

const FASTER: Option<Comparison> = Some(Comparison::Faster);
const SAME: Option<Comparison> = Some(Comparison::Same);

#[test]
fn the_fastest_that_passes_meets_the_runner_up_and_the_start() {
    let kernels = [Takes(90.0), Wrong, Unbuildable, Takes(30.0), Takes(40.0)];
    let tuning = check(&kernels, (3, 30.0), FASTER);
    let rivals = tuning.rematches.iter().map(|r| r.score.baseline_us);
    assert_eq!(Vec::from_iter(rivals), [40.0, 90.0]);
    assert_eq!(tuning.best.unwrap().speedup, Some(3.0));
}

#[test]
fn luck_in_the_sweep_is_no_gain() {
    check(&[Takes(50.0), Lucky(45.0, 49.9)], (0, 50.0), SAME);
    check(
        &[Takes(50.0), Lucky(45.0, 50.0), Lucky(46.0, 50.0)],
        (0, 50.0),
        SAME,
    );
    check(
        &[Takes(90.0), Lucky(30.0, 50.0), Takes(40.0)],
        (2, 40.0),
        FASTER,
    );
    let tuning = check(&[Lucky(30.0, 50.0), Takes(40.0)], (1, 40.0), FASTER);
    assert_eq!(tuning.rematches.len(), 1);
}

#[test]
fn a_trial_that_fails_a_rematch_on_either_side_loses_its_pass() {
    let kernels = [Takes(90.0), Racy(10.0), Takes(20.0), Racy(30.0)];
    let tuning = check(&kernels, (2, 20.0), FASTER);
    let passed = tuning
        .trials
        .iter()
        .filter(|t| t.verdict == Verdict::Passed);
    assert_eq!(passed.count(), 2);
}

#[test]
fn a_winner_that_the_sanitizer_refuses_gives_way_to_the_next() {
    let tuning = check(&[Takes(90.0), Unsafe(10.0), Takes(20.0)], (2, 20.0), FASTER);
    let refused = tuning.trials.last().unwrap().reason.as_ref().unwrap();
    assert!(refused.contains("failed the winner's checks"), "{refused}");
}

#[test]
fn a_start_that_fails_is_compared_with_nothing() {
    check(&[Unbuildable, Takes(20.0), Takes(10.0)], (2, 10.0), None);
    let tuning = tune_model(&[Wrong, Unbuildable], (AMPLE, 3), 0.0, &Task::default());
    assert!(tuning.unwrap().best.is_none());
}

#[test]
fn the_start_is_judged_whatever_the_budget_and_the_rest_is_counted() {
    let kernels = [Takes(50.0), Hangs, Hangs];
    let tuning = tune_model(&kernels, (Duration::ZERO, 3), 0.0, &Task::default()).unwrap();
    assert!(tuning.best.unwrap().start);
    assert_eq!(tuning.untried, 2);
    assert_eq!(tuning.untried_values, ["A0=1,2"]);
}

#[test]
fn time_is_kept_for_the_rematches() {
    // With one compiler they come in order. Trials this long leave no time for the one that hangs.
    let (kernels, long) = ([Takes(50.0), Takes(40.0), Hangs], AMPLE.as_secs_f64() / 2.0);
    let tuning = tune_model(&kernels, (AMPLE, 1), long, &Task::default()).unwrap();
    assert_eq!((tuning.untried, tuning.rematches.len()), (1, 1));
}

#[test]
fn a_fault_of_the_machine_or_a_cancellation_says_what_was_kept() {
    let task = Task::default();
    let failure = |kernels| tune_model(kernels, (AMPLE, 3), 0.0, &task).err().unwrap();
    let error = failure(&[Takes(50.0), LosesTheGpu]);
    assert_eq!(error.kind, Kind::Machine);
    assert!(
        error
            .message
            .contains("in the history; the fastest, unconfirmed, is run-1 A0=0")
    );

    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !task
                .status()
                .starts_with("tuning: 1 of 2 tried, best 50.0 us")
            {
                std::thread::yield_now();
            }
            task.cancel();
        });
        assert_eq!(failure(&[Takes(50.0), Hangs]).kind, Kind::Cancelled);
    });
}

#[test]
fn one_shape_keeps_its_time_and_several_count_alike() {
    assert_eq!(geometric_mean([12.3].into_iter()), 12.3);
    assert!((geometric_mean([1.0, 100.0].into_iter()) - 10.0).abs() < 1e-9);
}
