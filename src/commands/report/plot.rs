//! Axes and frames for the charts.

use maud::{Markup, html};

/// A chart is shown at about this size, so that its text is as large as the page's.
const WIDTH: f64 = 440.0;
const HEIGHT: f64 = 260.0;
pub const LEFT: f64 = 52.0;
pub const RIGHT: f64 = WIDTH - 16.0;
pub const TOP: f64 = 26.0;
pub const BOTTOM: f64 = HEIGHT - 42.0;
const MOST_TICKS: usize = 7;

/// Maps values to places along one side of a chart.
pub struct Scale {
    low: f64,
    high: f64,
    logarithmic: bool,
}

pub struct Plot {
    pub across: Scale,
    pub up: Scale,
}

impl Scale {
    /// For the whole numbers from 1.
    pub fn counting(count: usize) -> Self {
        let margin = 0.5f64.max(count as f64 / 50.0);
        Self {
            low: 1.0 - margin,
            high: count as f64 + margin,
            logarithmic: false,
        }
    }

    /// Holds the values, with a margin that is wide enough for noise to look like noise.
    pub fn logarithmic(values: impl IntoIterator<Item = f64>) -> Self {
        let usable = values.into_iter().filter(|v| v.is_normal() && *v > 0.0);
        let ends = usable.map(|value| (value, value));
        let ends = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or((1.0, 1.0));
        let margin = (high / low).powf(0.1).clamp(1.15, 10.0);
        Self {
            low: low / margin,
            high: high * margin,
            logarithmic: true,
        }
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.low, self.high]
    }

    fn share(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.logarithmic { value.ln() } else { value };
        let share = (warp(value) - warp(self.low)) / (warp(self.high) - warp(self.low));
        share.clamp(0.0, 1.0)
    }

    /// Round values: evenly spaced over a narrow range, and by decades over a wide one.
    fn ticks(&self) -> Vec<f64> {
        let round = |digits: &'static [f64]| {
            (-12..=15).flat_map(move |power| digits.iter().map(move |d| d * 10f64.powi(power)))
        };
        let inside = |value: &f64| (self.low..=self.high).contains(value);
        if self.logarithmic && self.high / self.low > 8.0 {
            let fine: Vec<f64> = round(&[1.0, 2.0, 5.0]).filter(inside).collect();
            if fine.len() <= MOST_TICKS {
                return fine;
            }
            let decades: Vec<f64> = round(&[1.0]).filter(inside).collect();
            let stride = decades.len().div_ceil(MOST_TICKS).max(1);
            return decades.into_iter().step_by(stride).collect();
        }
        let least = if self.logarithmic { 0.0 } else { 1.0 };
        let least = ((self.high - self.low) / (MOST_TICKS - 1) as f64).max(least);
        let step = round(&[1.0, 2.0, 5.0]).find(|step| *step >= least);
        let multiples = step.into_iter().flat_map(|step| {
            (0..MOST_TICKS).map(move |count| ((self.low / step).ceil() + count as f64) * step)
        });
        multiples.filter(inside).filter(|v| *v > 0.0).collect()
    }
}

impl Plot {
    pub fn x(&self, value: f64) -> f64 {
        tenths(LEFT + self.across.share(value) * (RIGHT - LEFT))
    }

    pub fn y(&self, value: f64) -> f64 {
        tenths(BOTTOM - self.up.share(value) * (BOTTOM - TOP))
    }

    /// The `points` of a polyline through these values.
    pub fn line(&self, values: impl IntoIterator<Item = (f64, f64)>) -> String {
        let place = |(x, y)| format!("{},{} ", self.x(x), self.y(y));
        values.into_iter().map(place).collect()
    }

    pub fn draw(&self, [across, up]: [&str; 2], marks: Markup) -> Markup {
        html! {
            svg.plot viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label={ (up) " against " (across) } {
                @for tick in self.up.ticks() {
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(self.y(tick)) y2=(self.y(tick)) {}
                    text.end x=(LEFT - 6.0) y=(self.y(tick) + 4.0) { (label(tick)) }
                }
                @for tick in self.across.ticks() {
                    line.axis x1=(self.x(tick)) x2=(self.x(tick)) y1=(BOTTOM) y2=(BOTTOM + 4.0) {}
                    text.middle x=(self.x(tick)) y=(BOTTOM + 18.0) { (label(tick)) }
                }
                line.axis x1=(LEFT) x2=(RIGHT) y1=(BOTTOM) y2=(BOTTOM) {}
                text x="0" y="13" { (up) }
                text.middle x=(LEFT.midpoint(RIGHT)) y=(HEIGHT - 6.0) { (across) }
                (marks)
            }
        }
    }
}

pub fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// Single precision hides the error that multiplying a step has left.
fn label(tick: f64) -> String {
    match tick as f32 {
        tick @ 0.001..1e6 => tick.to_string(),
        tick => format!("{tick:e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: &Scale) -> String {
        Vec::from_iter(scale.ticks().into_iter().map(label)).join(" ")
    }

    #[test]
    fn ticks_are_round_and_few_over_any_range() {
        assert_eq!(labels(&Scale::counting(1)), "1");
        assert_eq!(labels(&Scale::counting(5000)), "1000 2000 3000 4000 5000");
        for (values, expected) in [
            (&[0.3, 0.3][..], "0.28 0.3 0.32 0.34"),
            (&[175.0, 3500.0], "200 500 1000 2000"),
            (&[0.002, 9e6], "0.001 0.1 10 1000 100000 1e7"),
            (&[0.0, f64::NAN], "0.9 0.95 1 1.05 1.1"),
        ] {
            assert_eq!(labels(&Scale::logarithmic(values.to_vec())), expected);
        }
    }
}
