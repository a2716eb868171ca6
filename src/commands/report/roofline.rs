//! The first and the best run at each shape, under the device's peaks.
//!
//! A roof is drawn only where the judge found one: a card that it did not know, or a slice that
//! only shares a known name, has none.

use maud::{Markup, html};

use super::plot::{Plot, RIGHT, Scale, tenths};
use super::study::{Sample, Series, Study};
use crate::hardware::catalog;
use crate::markdown::figure;

struct Roof {
    gbps: f64,
    /// A run tells the peak of its precision only if that peak bounds it.
    tflops: Option<f64>,
}

/// One shape's first and best rate.
struct Climb<'a> {
    shape: &'a str,
    flops_per_byte: f64,
    tflops: [f64; 2],
    share: Option<f64>,
}

/// `None` if no run kept its rates.
pub fn chart(study: &Study) -> Option<Markup> {
    let roof = Roof::of(study);
    let climbs: Vec<Climb> = study.featured().iter().filter_map(Climb::of).collect();
    let chart = match climbs.is_empty() {
        true => bandwidth(study, roof.as_ref())?,
        false => arithmetic(&climbs, roof.as_ref()),
    };
    Some(html! {
        figure {
            (chart)
            @if roof.is_none() { p.quiet { "This device's peaks are not known, so no roof is drawn." } }
        }
    })
}

fn arithmetic(climbs: &[Climb], roof: Option<&Roof>) -> Markup {
    let ridge = roof.and_then(Roof::ridge);
    let intensities = climbs.iter().map(|climb| climb.flops_per_byte).chain(ridge);
    let across = Scale::logarithmic(intensities.flat_map(|value| [value / 3.0, value * 2.0]));
    let [low, high] = across.ends();
    let corners = [Some(low), ridge, Some(high)].into_iter().flatten();
    let outline: Vec<(f64, f64)> = corners.filter_map(|x| Some((x, roof?.at(x)))).collect();
    let rates = climbs.iter().flat_map(|climb| climb.tflops);
    let plot = Plot {
        up: Scale::logarithmic(rates.chain(outline.iter().map(|(_, rate)| *rate))),
        across,
    };
    let marks = html! {
        @if let Some(roof) = roof {
            polyline.roof points=(plot.line(outline)) {}
            @if let Some(peak) = roof.tflops {
                text.end x=(RIGHT) y=(plot.y(peak) - 7.0) { (figure(peak)) " TFLOP/s" }
            }
        }
        @for (number, climb) in (1..).zip(climbs) {
            @let (x, [first, best]) = (plot.x(climb.flops_per_byte), climb.tflops.map(|rate| plot.y(rate)));
            line.climb x1=(x) x2=(x) y1=(first) y2=(best) {}
            circle.first cx=(x) cy=(first) r="3.5" {}
            circle.best cx=(x) cy=(best) r="4.5" { title { (climb.shape) } }
            @if climbs.len() > 1 { text x=(x + 6.0) y=(best + 15.0) { (number) } }
        }
    };
    html! {
        figcaption { b { "Roofline" } "the first and the best run" }
        (plot.draw(["FLOP per byte", "TFLOP/s"], marks))
        p.legend {
            span.first { "first" }
            span.best { "best" }
            @if let Some(roof) = roof { span.roof { "roof, from " (figure(roof.gbps)) " GB/s" } }
        }
        ol.key {
            @for climb in climbs {
                li {
                    (climb.shape) ": " (figure(climb.tflops[1])) " TFLOP/s"
                    @if let Some(share) = climb.share { ", " (percent(share)) " of the roof" }
                }
            }
        }
    }
}

/// With no count of operations, only the memory's roof applies.
fn bandwidth(study: &Study, roof: Option<&Roof>) -> Option<Markup> {
    let rate = |series: &Series| series.best().measured.gbps;
    let rates: Vec<(&str, f64)> = (study.featured().iter())
        .filter_map(|series| Some((series.shape, rate(series)?)))
        .collect();
    let most = rates.iter().map(|(_, gbps)| *gbps).reduce(f64::max)?;
    let peak = roof.map(|roof| roof.gbps);
    let full = 1.02 * peak.map_or(most, |peak| peak.max(most));
    let width = |gbps: f64| format!("{}%", tenths(100.0 * gbps / full));
    Some(html! {
        figcaption { b { "Roofline" } "the best run's bandwidth, since the problem counts no FLOPs" }
        @for (shape, gbps) in rates {
            div.bar {
                span { (shape) }
                span {
                    (figure(gbps)) " GB/s"
                    @if let Some(peak) = peak { ", " (percent(gbps / peak)) }
                }
                svg aria-hidden="true" {
                    rect.rate y="3" height="10" rx="2" width=(width(gbps)) {}
                    @if let Some(peak) = peak {
                        line.roof x1=(width(peak)) x2=(width(peak)) y1="0" y2="16" {}
                    }
                }
            }
        }
        @if let Some(peak) = peak { p.legend { span.roof { "roof, " (figure(peak)) " GB/s" } } }
    })
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

impl Roof {
    fn of(study: &Study) -> Option<Self> {
        let samples = study.series.iter().flat_map(|series| &series.samples);
        let mut measured = samples.map(|sample| sample.measured);
        let spec = catalog().find(study.device?)?;
        measured.clone().find(|m| m.roofline_share.is_some())?;
        Some(Self {
            gbps: spec.memory_gbps,
            tflops: measured
                .find_map(|m| Some(m.tflops? / m.roofline_share.filter(|_| m.compute_bound)?)),
        })
    }

    fn ridge(&self) -> Option<f64> {
        Some(self.tflops? * 1e3 / self.gbps)
    }

    fn at(&self, flops_per_byte: f64) -> f64 {
        (self.gbps * flops_per_byte / 1e3).min(self.tflops.unwrap_or(f64::INFINITY))
    }
}

impl<'a> Climb<'a> {
    fn of(series: &Series<'a>) -> Option<Self> {
        let best: Sample = series.best();
        let tflops = best.measured.tflops.filter(|rate| *rate > 0.0)?;
        Some(Self {
            shape: series.shape,
            flops_per_byte: tflops * 1e3 / best.measured.gbps.filter(|rate| *rate > 0.0)?,
            tflops: [tflops * best.time_us() / series.first().time_us(), tflops],
            share: best.measured.roofline_share,
        })
    }
}
