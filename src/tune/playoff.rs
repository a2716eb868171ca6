//! Names the winner. The least of many noisy times is too low, so it is measured again: the
//! fastest trial meets the runner-up head to head, and the better of them meets the start.

use serde::Serialize;

use super::bench::{Bench, Score, Trial};
use crate::error::{Kind, Result};
use crate::judge::{Comparison, Verdict};
use crate::task::Task;

/// Two trials measured again, side by side.
#[derive(Clone, Serialize)]
pub struct Rematch {
    pub run_id: String,
    /// The two trials' own runs. The figures are `trial`'s, with `rival` as its baseline.
    pub trial: String,
    pub rival: String,
    #[serde(flatten)]
    pub score: Score,
}

#[derive(Serialize)]
pub struct Best {
    /// Its trial's run.
    pub run_id: String,
    /// The run in which it also went through compute-sanitizer, if it could.
    pub confirmed_by: Option<String>,
    pub defines: Vec<String>,
    /// Nothing was shown to be faster than the start.
    pub start: bool,
    /// From its last rematch, unless it alone passed.
    pub time_us: f64,
    /// Against the start, if that passed.
    pub speedup: Option<f64>,
    pub comparison: Option<Comparison>,
}

/// A trial that fails when it is run again loses its pass. `None` if no pass is left.
pub fn decide(
    bench: &dyn Bench,
    trials: &mut [Trial],
    task: &Task,
) -> Result<(Option<Best>, Vec<Rematch>)> {
    let mut playoff = Playoff {
        bench,
        trials,
        task,
        rematches: Vec::new(),
    };
    while let Some(leader) = playoff.ranking().first().copied() {
        let Some(winner) = playoff.winner(leader)? else {
            continue;
        };
        match bench.confirm(&playoff.trials[winner].setting, task)? {
            Some(failed) if failed.score.is_none() => {
                let why = format!("{} ({})", failed.reason.unwrap_or_default(), failed.run_id);
                playoff.disqualify(winner, failed.verdict, "the winner's checks", &why);
            }
            confirmed => {
                let best = playoff.best(winner, confirmed.map(|run| run.run_id));
                return Ok((Some(best), playoff.rematches));
            }
        }
    }
    Ok((None, playoff.rematches))
}

struct Playoff<'a> {
    bench: &'a dyn Bench,
    trials: &'a mut [Trial],
    task: &'a Task,
    rematches: Vec<Rematch>,
}

impl Playoff<'_> {
    /// The places of those that passed, fastest first.
    fn ranking(&self) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.trials.len()).collect();
        places.retain(|&at| self.trials[at].score.is_some());
        let time = |at: usize| self.trials[at].time_us();
        places.sort_by(|&a, &b| time(a).total_cmp(&time(b)));
        places
    }

    fn start(&self) -> Option<usize> {
        let passed_start = |trial: &Trial| trial.setting.is_start && trial.score.is_some();
        self.trials.iter().position(passed_start)
    }

    /// `None` if one of those that met has lost its pass.
    fn winner(&mut self, leader: usize) -> Result<Option<usize>> {
        let mut winner = leader;
        if let Some(&runner_up) = self.ranking().get(1) {
            match self.meet(leader, runner_up)? {
                None => return Ok(None),
                Some(Comparison::Slower) => winner = runner_up,
                Some(_) => {}
            }
        }
        match self.start() {
            Some(start) if start != winner => Ok(match self.meet(winner, start)? {
                Some(Comparison::Faster) => Some(winner),
                other => other.map(|_| start),
            }),
            _ => Ok(Some(winner)),
        }
    }

    /// No pair meets twice. `None` if one of them fails.
    fn meet(&mut self, trial: usize, rival: usize) -> Result<Option<Comparison>> {
        if let Some(score) = self.result(trial, rival) {
            return Ok(Some(score.comparison));
        }
        let (first, second) = (&self.trials[trial], &self.trials[rival]);
        let (loser, verdict, why) = match self.bench.judge(&first.setting, Some(second), self.task)
        {
            Ok(Trial {
                run_id,
                score: Some(score),
                ..
            }) => {
                self.rematches.push(Rematch {
                    run_id,
                    trial: first.run_id.clone(),
                    rival: second.run_id.clone(),
                    score,
                });
                return Ok(Some(score.comparison));
            }
            Ok(failed) => {
                let why = format!("{} ({})", failed.reason.unwrap_or_default(), failed.run_id);
                (trial, failed.verdict, why)
            }
            // The judge has accepted the rest of this request before, so it is the rival that failed.
            Err(error) if error.kind == Kind::BadInput => {
                (rival, Verdict::RuntimeError, error.message)
            }
            Err(error) => return Err(error),
        };
        self.disqualify(loser, verdict, "a rematch", &why);
        Ok(None)
    }

    fn disqualify(&mut self, trial: usize, verdict: Verdict, stage: &str, why: &str) {
        let trial = &mut self.trials[trial];
        (trial.verdict, trial.score) = (verdict, None);
        trial.reason = Some(format!("passed once, then failed {stage}: {why}"));
    }

    /// How `trial` did against `rival`, whichever was the baseline.
    fn result(&self, trial: usize, rival: usize) -> Option<Score> {
        let pair = [&self.trials[trial].run_id, &self.trials[rival].run_id];
        self.rematches.iter().find_map(|rematch| match pair {
            _ if pair == [&rematch.trial, &rematch.rival] => Some(rematch.score),
            _ if pair == [&rematch.rival, &rematch.trial] => Some(rematch.score.reversed()),
            _ => None,
        })
    }

    fn best(&self, winner: usize, confirmed_by: Option<String>) -> Best {
        let trial = &self.trials[winner];
        let again = self.rematches.iter().rev().find_map(|rematch| {
            let sides = [
                (&rematch.trial, rematch.score.time_us),
                (&rematch.rival, rematch.score.baseline_us),
            ];
            sides.into_iter().find(|(run, _)| **run == trial.run_id)
        });
        let gain = match self.start() {
            Some(start) if start == winner => Some((1.0, Comparison::Same)),
            start => (start.and_then(|start| self.result(winner, start)))
                .map(|score| (score.speedup, score.comparison)),
        };
        Best {
            run_id: trial.run_id.clone(),
            confirmed_by,
            defines: trial.setting.defines.clone(),
            start: trial.setting.is_start,
            time_us: again.map_or(trial.time_us(), |(_, time_us)| time_us),
            speedup: gain.map(|(speedup, _)| speedup),
            comparison: gain.map(|(_, comparison)| comparison),
        }
    }
}
