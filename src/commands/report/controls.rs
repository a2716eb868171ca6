//! Each lane or file beside the control that it was timed with.

use indexmap::IndexMap;
use maud::{Markup, html};

use super::plot::tenths;
use super::study::{Sample, Series};
use crate::markdown::figure;
use crate::text;

const MOST_BARS: usize = 16;
const MOST_CONTROLS: usize = 3;

/// One chart for each control, the latest first. Each name is shown by its fastest run.
pub fn charts(series: &Series) -> Vec<Markup> {
    let mut controls: IndexMap<&str, IndexMap<&str, &Sample>> = IndexMap::new();
    for sample in series.samples.iter().rev() {
        let Some(control) = sample.control() else {
            continue;
        };
        let names = controls.entry(control).or_default();
        let fastest = names.entry(&sample.attempt.summary.name).or_insert(sample);
        if sample.time_us() < fastest.time_us() {
            *fastest = sample;
        }
    }
    (controls.into_iter().take(MOST_CONTROLS))
        .map(|(control, names)| chart(series.shape, control, names.into_values().collect()))
        .collect()
}

fn chart(shape: &str, control: &str, mut samples: Vec<&Sample>) -> Markup {
    samples.sort_by(|a, b| b.measured.speedup.total_cmp(&a.measured.speedup));
    let full = 1.02 * samples[0].measured.speedup.max(1.0);
    let width = |ratio: f64| format!("{}%", tenths(100.0 * ratio / full));
    html! {
        figure {
            figcaption { b { (shape) } "speed over that of " (text::clip(control, 60)) }
            @for sample in samples.iter().take(MOST_BARS) {
                @let comparison = sample.measured.comparison.as_deref();
                div.bar {
                    span { (text::clip(&sample.attempt.summary.name, 80)) " " small { (sample.run_id()) } }
                    span { (figure(sample.measured.speedup)) "× " small { (comparison.unwrap_or_default()) } }
                    svg aria-hidden="true" {
                        rect.rate.faster[comparison == Some("faster")].slower[comparison == Some("slower")]
                            y="3" height="10" rx="2" width=(width(sample.measured.speedup)) {}
                        line.control x1=(width(1.0)) x2=(width(1.0)) y1="0" y2="16" {}
                    }
                }
            }
            p.legend {
                span.control { "the control, 1×" }
                @if samples.len() > MOST_BARS { (samples.len() - MOST_BARS) " slower ones are left out" }
            }
        }
    }
}
