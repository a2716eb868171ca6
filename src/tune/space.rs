//! The macros to sweep, and the values of each.

use crate::candidate::safe_define;
use crate::error::{Error, Result};
use crate::text;

/// Far beyond any budget, and still exact as a JSON number.
const MOST_COMBINATIONS: u64 = 1_000_000_000_000_000;

/// For each axis, the place of a value in its list.
pub type Point = Vec<usize>;

pub struct Space {
    pub axes: Vec<Axis>,
    pub combinations: u64,
}

pub struct Axis {
    pub name: String,
    /// At least one, each once. Those side by side count as neighbours.
    pub values: Vec<String>,
}

impl Space {
    /// Each entry is `NAME=V1,V2`.
    pub fn parse(entries: &[String]) -> Result<Self> {
        let mut axes: Vec<Axis> = Vec::new();
        for entry in entries {
            let axis = Axis::parse(entry).map_err(|error| error.context("`space`"))?;
            if axes.iter().any(|earlier| earlier.name == axis.name) {
                return Err(Error::bad_input(format!(
                    "`space` names {} twice: list all its values in one entry",
                    text::quote(&axis.name)
                )));
            }
            axes.push(axis);
        }
        Self::new(axes)
    }

    pub(super) fn new(axes: Vec<Axis>) -> Result<Self> {
        let times = |count: u64, axis: &Axis| count.saturating_mul(axis.values.len() as u64);
        match axes.iter().fold(1, times) {
            _ if axes.is_empty() => Err(Error::bad_input(
                "`space` needs at least one entry, such as `TILE=32,64,128`",
            )),
            combinations @ ..=MOST_COMBINATIONS => Ok(Self { axes, combinations }),
            _ => Err(Error::bad_input(format!(
                "`space` has over {MOST_COMBINATIONS:e} combinations: sweep fewer macros or values"
            ))),
        }
    }

    pub fn defines(&self, point: &Point) -> Vec<String> {
        let define = |(axis, &at): (&Axis, &usize)| format!("{}={}", axis.name, axis.values[at]);
        self.axes.iter().zip(point).map(define).collect()
    }

    /// The point that has these values, if there is one.
    pub fn find(&self, values: &[Option<String>]) -> Option<Point> {
        let places = self.axes.iter().zip(values);
        places
            .map(|(axis, value)| axis.place(value.as_deref()?))
            .collect()
    }

    /// The point most like these values; where nothing can be told, the middle of an axis.
    pub fn nearest(&self, values: &[Option<String>]) -> Point {
        let nearest = |(axis, value): (&Axis, &Option<String>)| {
            let found = value.as_deref().and_then(|value| axis.nearest(value));
            found.unwrap_or((axis.values.len() - 1) / 2)
        };
        self.axes.iter().zip(values).map(nearest).collect()
    }

    /// The values that none of `points` has, as entries of a space.
    pub fn unused<'a>(&self, points: impl Iterator<Item = &'a Point> + Clone) -> Vec<String> {
        let entry = |(number, axis): (usize, &Axis)| {
            let values: Vec<&str> = (axis.values.iter().enumerate())
                .filter(|(at, _)| points.clone().all(|point| point[number] != *at))
                .map(|(_, value)| value.as_str())
                .collect();
            (!values.is_empty()).then(|| format!("{}={}", axis.name, values.join(",")))
        };
        self.axes.iter().enumerate().filter_map(entry).collect()
    }
}

impl Axis {
    fn parse(entry: &str) -> Result<Self> {
        let malformed = || {
            Error::bad_input(format!(
                "{} must be NAME=V1,V2, with one macro an entry, commas between the values and no empty value",
                text::quote(entry)
            ))
        };
        let (name, list) = entry.split_once('=').ok_or_else(malformed)?;
        let name = name.trim();
        let mut values: Vec<String> = Vec::new();
        for value in list.split(',').map(str::trim) {
            let is_several = value.contains(' ')
                && value
                    .split_whitespace()
                    .all(|part| crate::typed::number(part).is_ok() && !part.starts_with('+'));
            if value.is_empty() || value.contains('=') || is_several {
                return Err(malformed());
            }
            safe_define(&format!("{name}={value}"))?;
            if !values.iter().any(|earlier| earlier == value) {
                values.push(value.to_owned());
            }
        }
        Ok(Self {
            name: name.strip_prefix("-D").unwrap_or(name).to_owned(),
            values,
        })
    }

    fn place(&self, value: &str) -> Option<usize> {
        self.values.iter().position(|own| own == value)
    }

    fn nearest(&self, value: &str) -> Option<usize> {
        self.place(value).or_else(|| {
            let wanted: f64 = value.parse().ok()?;
            let gaps = (self.values.iter().enumerate())
                .filter_map(|(at, own)| Some((at, (own.parse::<f64>().ok()? - wanted).abs())));
            Some(gaps.min_by(|a, b| a.1.total_cmp(&b.1))?.0)
        })
    }
}

#[cfg(test)]
impl Space {
    /// Axes named `A0`, `A1` and so on, whose values count from 0.
    pub(super) fn of_lengths(lengths: &[usize]) -> Self {
        let axis = |(number, &length): (usize, &usize)| Axis {
            name: format!("A{number}"),
            values: (0..length).map(|value| value.to_string()).collect(),
        };
        Self::new(lengths.iter().enumerate().map(axis).collect()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_outside_the_space_has_a_nearest_point() {
        let space = Space::of_lengths(&[4, 4, 5]);
        let known = |values: [Option<&str>; 3]| values.map(|value| value.map(str::to_owned));
        let inside = known([Some("1"), Some("3"), Some("0")]);
        assert_eq!(space.find(&inside), Some(vec![1, 3, 0]));
        let outside = known([Some("1"), Some("64"), None]);
        assert_eq!(space.find(&outside), None);
        assert_eq!(space.nearest(&outside), [1, 3, 2]);
    }

    #[test]
    fn values_that_no_point_has_are_listed() {
        let points = [vec![0, 0], vec![1, 2]];
        assert_eq!(Space::of_lengths(&[2, 4]).unused(points.iter()), ["A1=1,3"]);
    }
}
