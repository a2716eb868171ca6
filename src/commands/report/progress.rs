//! The time at one shape, attempt by attempt.

use std::collections::HashSet;

use maud::{Markup, html};

use super::plot::{BOTTOM, LEFT, Plot, RIGHT, Scale};
use super::study::{Sample, Series, Study};
use crate::markdown::figure;
use crate::text;

/// Of marks that fall in one square of this side, only the first is drawn.
const CELL: f64 = 4.0;

pub fn chart(study: &Study, series: &Series) -> Markup {
    let mut newest_first = series.samples.iter().rev();
    let control = newest_first.find_map(|s| Some((s.control()?, s.measured.baseline_us())));
    let times = series.samples.iter().map(Sample::time_us);
    let plot = Plot {
        across: Scale::counting(study.attempts.len()),
        up: Scale::logarithmic(times.chain(control.map(|(_, time)| time))),
    };
    let place = |sample: &Sample| (plot.x(sample.number as f64), plot.y(sample.time_us()));

    let records: Vec<Sample> = series.records().collect();
    let until = records.iter().skip(1).map(|next| next.number);
    let steps = (records.iter().zip(until.chain([study.attempts.len()])))
        .flat_map(|(held, end)| [held.number, end].map(|at| (at as f64, held.time_us())));

    let mut filled = HashSet::new();
    let mut has_room = |(x, y): (f64, f64)| filled.insert([x, y].map(|at| (at / CELL) as u32));
    let dots: Vec<&Sample> = (series.samples.iter())
        .filter(|sample| has_room(place(sample)))
        .collect();
    let failures: Vec<_> = ((1..).zip(&study.attempts))
        .map(|(number, attempt)| (plot.x(f64::from(number)), attempt))
        .filter(|(x, attempt)| !attempt.passed() && has_room((*x, 0.0)))
        .collect();

    let (first, best) = (series.first(), series.best());
    let marks = html! {
        @if let Some((_, time)) = control {
            line.control x1=(LEFT) x2=(RIGHT) y1=(plot.y(time)) y2=(plot.y(time)) {}
        }
        @for (x, attempt) in &failures {
            line.failed x1=(x) x2=(x) y1=(BOTTOM - 7.0) y2=(BOTTOM) {
                title { (attempt.summary.run_id) ": " (attempt.summary.verdict) }
            }
        }
        @for sample in dots {
            circle.run cx=(place(sample).0) cy=(place(sample).1) r="2.8" { (tooltip(sample)) }
        }
        polyline.record points=(plot.line(steps)) {}
        circle.best cx=(place(&best).0) cy=(place(&best).1) r="4.5" { (tooltip(&best)) }
    };
    html! {
        figure {
            figcaption {
                b { (series.shape) }
                @if best.number != first.number { "from " (figure(first.time_us())) " to " }
                (figure(best.time_us())) " µs, in " (best.run_id())
            }
            (plot.draw(["attempt", "µs, log scale"], marks))
            p.legend {
                span.run { "passed" }
                span.record { "best so far" }
                @if !failures.is_empty() { span.failed { "failed, at any shape" } }
                @if let Some((name, time)) = control {
                    span.control { (text::clip(name, 60)) ", " (figure(time)) " µs" }
                }
            }
        }
    }
}

fn tooltip(sample: &Sample) -> Markup {
    let note = sample.attempt.summary.note.as_deref().unwrap_or_default();
    html! { title { (sample.run_id()) ": " (figure(sample.time_us())) " µs " (text::clip(note, 120)) } }
}
