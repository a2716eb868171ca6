//! Sorts the history into the groups within which times compare.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::history::{Attempt, Measured};

/// The runs of one version of one problem on one device.
pub struct Study<'a> {
    pub problem: &'a str,
    pub version: &'a str,
    pub device: Option<&'a str>,
    /// Oldest first, and never empty.
    pub attempts: Vec<&'a Attempt>,
    /// The shapes that most runs ended on come first, and among equals the slowest.
    pub series: Vec<Series<'a>>,
}

/// The times at one shape, of the runs that passed.
pub struct Series<'a> {
    pub shape: &'a str,
    /// Oldest first, and never empty.
    pub samples: Vec<Sample<'a>>,
}

#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// The attempt's place in its study, from 1.
    pub number: usize,
    pub attempt: &'a Attempt,
    pub measured: &'a Measured,
}

impl<'a> Study<'a> {
    /// From attempts that are oldest first. The study that was last worked on leads.
    pub fn all(attempts: &'a [Attempt]) -> Vec<Self> {
        let mut groups: IndexMap<_, Vec<&Attempt>> = IndexMap::new();
        for attempt in attempts.iter().rev() {
            let run = &attempt.summary;
            let key = (&*run.problem, &*run.problem_version, run.device.as_deref());
            groups.entry(key).or_default().push(attempt);
        }
        let study = |((problem, version, device), mut attempts): (_, Vec<&'a Attempt>)| {
            attempts.reverse();
            Self {
                problem,
                version,
                device,
                series: Series::all(&attempts),
                attempts,
            }
        };
        groups.into_iter().map(study).collect()
    }

    /// The shapes worth a chart. A run's earlier shapes are mostly there to be checked.
    pub fn featured(&self) -> &[Series<'a>] {
        const MOST: usize = 6;
        let ended_on = self.series.iter().take_while(|series| series.endings() > 0);
        &self.series[..ended_on.take(MOST).count()]
    }

    pub fn passed(&self) -> usize {
        self.attempts.iter().filter(|run| run.passed()).count()
    }
}

impl<'a> Series<'a> {
    fn all(attempts: &[&'a Attempt]) -> Vec<Self> {
        let mut shapes: IndexMap<&str, Vec<Sample>> = IndexMap::new();
        for (number, &attempt) in (1..).zip(attempts) {
            for measured in &attempt.timings {
                shapes.entry(&measured.shape).or_default().push(Sample {
                    number,
                    attempt,
                    measured,
                });
            }
        }
        let mut all: Vec<Self> = (shapes.into_iter())
            .map(|(shape, samples)| Self { shape, samples })
            .collect();
        // The bits of positive floats sort as the floats do.
        all.sort_by_cached_key(|one| Reverse((one.endings(), one.best().time_us().to_bits())));
        all
    }

    pub fn first(&self) -> Sample<'a> {
        self.samples[0]
    }

    pub fn best(&self) -> Sample<'a> {
        self.records().last().unwrap_or(self.first())
    }

    /// Each sample that was the fastest when it was made.
    pub fn records(&self) -> impl Iterator<Item = Sample<'a>> {
        let mut least = f64::INFINITY;
        self.samples.iter().copied().filter(move |sample| {
            let is_record = sample.time_us() < least;
            least = least.min(sample.time_us());
            is_record
        })
    }

    fn endings(&self) -> usize {
        let is_last = |sample: &&Sample| {
            let last = sample.attempt.timings.last();
            last.is_some_and(|last| last.shape == self.shape)
        };
        self.samples.iter().filter(is_last).count()
    }
}

impl Sample<'_> {
    pub fn time_us(&self) -> f64 {
        self.measured.time_us
    }

    pub fn run_id(&self) -> &str {
        &self.attempt.summary.run_id
    }

    /// What it was timed beside, unless that was only an earlier run.
    pub fn control(&self) -> Option<&str> {
        let baseline = self.attempt.summary.baseline.as_str();
        (!crate::history::is_run_id(baseline)).then_some(baseline)
    }
}
