//! Charts as SVG. Positions are in percent, so a chart fits any width while its text keeps its size.

mod axis;
mod bars;
mod heat;
mod line;
mod timeline;

use std::fmt::Write;

use maud::{Markup, html};
use serde::Serialize;

pub(crate) use self::axis::Unit;
pub(crate) use self::bars::{histogram, meter};
pub(crate) use self::heat::{HeatRow, heat_map};
pub(crate) use self::line::{Chart, MAX_SERIES, Series};
pub(crate) use self::timeline::{Event, Timeline};

/// What the script shows on hover: for each position on the time axis, a label, each series' value and a remark.
#[derive(Serialize)]
struct Tips<'a> {
    x: Vec<f64>,
    labels: Vec<&'a str>,
    series: Vec<(&'a str, Vec<String>)>,
    remarks: Vec<String>,
}

impl<'a> Tips<'a> {
    fn along(timeline: &'a Timeline) -> Self {
        Self {
            x: timeline.slots.iter().map(|slot| timeline.middle(slot)).collect(),
            labels: timeline.slots.iter().map(|slot| slot.label.as_str()).collect(),
            series: Vec::new(),
            remarks: timeline.remarks(),
        }
    }

    fn json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// Percent, to the precision that a screen can show.
fn position(share: f64) -> f64 {
    (share * 10_000.0).round() / 100.0
}

/// A path through the points that breaks at each unknown one. A point on its own is a dot.
fn broken_line(points: impl Iterator<Item = Option<(f64, f64)>>) -> String {
    let (mut path, mut is_drawing) = (String::new(), false);
    for point in points {
        if let Some((x, y)) = point {
            let _ = if is_drawing { write!(path, "L{x} {y}") } else { write!(path, "M{x} {y}h0") };
        }
        is_drawing = point.is_some();
    }
    path
}

/// A small line without axes, from zero up.
pub(crate) fn sparkline(values: &[Option<f64>]) -> Markup {
    let top = values.iter().flatten().fold(1.0, |top: f64, value| top.max(*value));
    let x = |index: usize| position((index as f64 + 0.5) / values.len() as f64);
    let points = values.iter().enumerate().map(|(index, value)| Some((x(index), position(1.0 - (*value)? / top))));
    html! {
        svg.spark viewBox="0 0 100 100" preserveAspectRatio="none" role="img"
            aria-label={ "Rows in the last " (values.len()) " periods" } {
            path.base d="M0 100H100" {}
            path.line d=(broken_line(points)) {}
        }
    }
}

/// The hatching that stands for unknown, which every chart on a page refers to.
pub(crate) fn patterns() -> Markup {
    html! {
        svg.patterns aria-hidden="true" {
            pattern #hatch width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                rect width="1.5" height="6" {}
            }
        }
    }
}

fn unknown_key() -> Markup {
    html! { li { svg.key { rect.unknown width="100%" height="100%" {} } "Unknown" } }
}
