//! Which point to try next: a neighbour of the fastest so far while there is one, and then in turn
//! a point far from all others and a neighbour of the next fastest.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::space::{Point, Space};

/// It bounds the reply and the cost of a choice, whatever the budget.
const MOST_POINTS: u64 = 1000;
/// How many points compete to be the farthest.
const DRAWS: usize = 16;

pub struct Search {
    lengths: Vec<usize>,
    most: usize,
    /// Where to look until something has passed.
    origin: Point,
    /// All that have been handed out, with a result or not.
    taken: BTreeSet<Point>,
    /// Those that passed, fastest first.
    ranked: Vec<(f64, Point)>,
    spread_next: bool,
    random: Rng,
}

impl Search {
    pub fn new(space: &Space, origin: Point, seed: u64) -> Self {
        Self {
            lengths: space.axes.iter().map(|axis| axis.values.len()).collect(),
            most: space.combinations.min(MOST_POINTS) as usize,
            origin,
            taken: BTreeSet::new(),
            ranked: Vec::new(),
            spread_next: false,
            random: Rng::with_seed(seed),
        }
    }

    /// Never the same point twice. Once it is `None`, it stays so.
    pub fn propose(&mut self) -> Option<Point> {
        if self.taken.len() >= self.most {
            return None;
        }
        let near = self.neighbour(self.centre()).or_else(|| {
            self.spread_next = !self.spread_next;
            let mut others = self.ranked.iter().filter(|_| !self.spread_next);
            others.find_map(|(_, point)| self.neighbour(point))
        });
        let point = near.unwrap_or_else(|| self.far_point());
        self.taken.insert(point.clone());
        Some(point)
    }

    /// Keeps a point from being proposed.
    pub fn take(&mut self, point: Point) {
        self.taken.insert(point);
    }

    pub fn passed(&mut self, point: Point, time_us: f64) {
        let place = self.ranked.partition_point(|(other, _)| *other <= time_us);
        self.ranked.insert(place, (time_us, point));
    }

    /// Of points that wait, the one with the least of this is the best bet.
    pub fn remoteness(&self, point: &Point) -> usize {
        distance(point, self.centre())
    }

    fn centre(&self) -> &Point {
        self.ranked.first().map_or(&self.origin, |(_, point)| point)
    }

    /// The centre itself, or it with one axis moved by 1, 2, 4, ... places: the longer steps
    /// cross a long axis quickly, and jump over a value that fails.
    fn neighbour(&self, centre: &Point) -> Option<Point> {
        let longest = self.lengths.iter().copied().max().unwrap_or(0);
        let steps = std::iter::successors(Some(1), |step| Some(step * 2));
        let moves = steps.take_while(|&step| step < longest).flat_map(|step| {
            (0..centre.len()).flat_map(move |axis| {
                let places = [Some(centre[axis] + step), centre[axis].checked_sub(step)];
                places.into_iter().flatten().map(move |at| (axis, at))
            })
        });
        let moved = moves
            .filter(|&(axis, at)| at < self.lengths[axis])
            .map(|(axis, at)| {
                let mut point = centre.clone();
                point[axis] = at;
                point
            });
        let mut all = std::iter::once(centre.clone()).chain(moved);
        all.find(|point| !self.taken.contains(point))
    }

    fn far_point(&mut self) -> Point {
        let draws: Vec<Point> = (0..DRAWS).map(|_| self.free_point()).collect();
        let room = |point: &Point| self.taken.iter().map(|old| distance(point, old)).min();
        draws.into_iter().max_by_key(room).unwrap_or_default()
    }

    /// A random point, or the first free one after it, counting as an odometer does.
    fn free_point(&mut self) -> Point {
        let draw = |&length: &usize| self.random.usize(..length);
        let mut point: Point = self.lengths.iter().map(draw).collect();
        while self.taken.contains(&point) {
            for (at, length) in point.iter_mut().zip(&self.lengths) {
                *at = (*at + 1) % length;
                if *at > 0 {
                    break;
                }
            }
        }
        point
    }
}

fn distance(a: &Point, b: &Point) -> usize {
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).sum()
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// The points tried from the first corner, when each result comes `lag` proposals late.
    fn explore(
        lengths: &[usize],
        (trials, lag, seed): (usize, usize, u64),
        time: impl Fn(&Point) -> Option<f64>,
    ) -> Vec<Point> {
        let mut search = Search::new(&Space::of_lengths(lengths), vec![0; lengths.len()], seed);
        let (mut tried, mut waiting) = (Vec::new(), VecDeque::new());
        while tried.len() < trials {
            waiting.extend(std::iter::from_fn(|| search.propose()).take(lag + 1 - waiting.len()));
            let Some(point) = waiting.pop_front() else {
                break;
            };
            if let Some(time) = time(&point) {
                search.passed(point.clone(), time);
            }
            tried.push(point);
        }
        tried
    }

    #[test]
    fn every_point_of_a_small_space_comes_once() {
        for (lengths, size) in [(&[1][..], 1), (&[3, 1, 4], 12), (&[5, 6, 7], 210)] {
            let tried = explore(lengths, (usize::MAX, 3, 1), |point| {
                (point[0] != 1).then_some(1.0)
            });
            assert_eq!(tried.len(), size);
            assert_eq!(BTreeSet::from_iter(tried).len(), size);
        }
    }

    #[test]
    fn the_bottom_of_a_bowl_is_found_in_a_hundredth_of_the_space() {
        let bottom = vec![6, 2, 7, 4, 5];
        // A wall of failures lies across the way.
        let time = |point: &Point| (point[0] != 3).then(|| 1.0 + distance(point, &bottom) as f64);
        for lag in [0, 8] {
            assert!(explore(&[8; 5], (327, lag, 2), time).contains(&bottom));
        }
    }

    #[test]
    fn a_start_that_no_single_change_improves_is_left_behind() {
        let bottom = vec![10, 11, 9];
        let time = |point: &Point| {
            let [here, there] = [&vec![0; 3], &bottom].map(|low| distance(point, low) as f64);
            Some((10.0 + here).min(1.0 + there))
        };
        for seed in 0..20 {
            assert!(explore(&[12; 3], (100, 0, seed), time).contains(&bottom));
        }
    }

    #[test]
    fn a_vast_space_ends_at_the_cap() {
        let tried = explore(&[10; 15], (usize::MAX, 0, 3), |point| {
            Some(1.0 / (1 + point.iter().sum::<usize>()) as f64)
        });
        assert_eq!(tried.len() as u64, MOST_POINTS);
    }
}
