//! The heat map of null rates: a strip for each column, darker where more of its rows are null.

use std::collections::BTreeMap;
use std::fmt::Write;

use featwatch::wording::percent;
use maud::{Markup, html};

use super::hover::HoverValues;
use super::timeline::Timeline;
use super::unknown::{UNKNOWN, unknown_key};

/// Longer timelines are drawn with several periods to a cell.
const MAX_CELLS: usize = 120;
const SHADES: f64 = 20.0;

pub(crate) struct HeatRow<'a> {
    pub(crate) name: &'a str,
    pub(crate) heading: Markup,
    /// One for each slot of the timeline.
    pub(crate) rates: Vec<Option<f64>>,
    pub(crate) newest: Option<f64>,
}

pub(crate) fn heat_map(timeline: &Timeline, rows: &[HeatRow]) -> Markup {
    let size = timeline.slots.len().div_ceil(MAX_CELLS).max(1);
    let timeline = timeline.coarser(size);
    let cells: Vec<Vec<_>> = rows.iter().map(|row| row.rates.chunks(size).map(worst).collect()).collect();
    let text = |rate: &Option<f64>| rate.map_or_else(|| UNKNOWN.into(), percent);
    let series = rows.iter().zip(&cells).map(|(row, cells)| (row.name, cells.iter().map(text).collect())).collect();
    html! {
        figure.heat {
            ul.legend {
                @for rate in [0.0, 0.01, 0.1, 0.5, 1.0] {
                    li {
                        svg.key viewBox="0 0 100 1" preserveAspectRatio="none" { (shaded(&[(0.0, 100.0, rate)])) }
                        (percent(rate))
                    }
                }
                (unknown_key())
                (timeline.change_key())
            }
            .columns {
                ul.names { @for row in rows { li { (row.heading) } } }
                .plot.rows tabindex="0" role="group" aria-label="Null rates. Arrow keys read the values."
                    data-tips=(HoverValues { series, ..HoverValues::along(&timeline) }.json()) {
                    @for cells in &cells { (strip(&timeline, cells)) }
                    svg.canvas aria-hidden="true" { (timeline.axis()) }
                }
                ul.newest aria-label="Newest null rates" { @for row in rows { li { (text(&row.newest)) } } }
            }
        }
    }
}

/// The highest rate of the periods in one cell. It is 0 only if all of them are known to be 0.
fn worst(rates: &[Option<f64>]) -> Option<f64> {
    let highest = rates.iter().flatten().copied().reduce(f64::max)?;
    (highest > 0.0 || rates.iter().all(Option::is_some)).then_some(highest)
}

/// How dark a rate is drawn. The square root gives more shades to low rates, which most columns have.
fn shade(rate: f64) -> u8 {
    (rate.sqrt() * SHADES).ceil() as u8
}

/// One column's strip. Neighbouring cells of the same shade are drawn as one run, which keeps the page small.
fn strip(timeline: &Timeline, cells: &[Option<f64>]) -> Markup {
    let slots: Vec<_> = timeline.slots.iter().zip(cells).collect();
    let runs = slots.chunk_by(|a, b| a.1.map(shade) == b.1.map(shade));
    let runs = runs.filter_map(|run| Some((timeline.x(run[0].0.start), timeline.x(run.last()?.0.end), (*run[0].1)?)));
    html! {
        svg.strip aria-hidden="true" {
            @if cells.contains(&None) { rect.unknown width="100%" height="100%" {} }
            svg viewBox="0 0 100 1" preserveAspectRatio="none" { (shaded(&runs.collect::<Vec<_>>())) }
        }
    }
}

/// Draws runs of a start, an end and a rate, with one path for each shade.
///
/// An opaque ground lies under them, which hides the hatching wherever the rate is known.
fn shaded(runs: &[(f64, f64, f64)]) -> Markup {
    let mut ground = String::new();
    let mut shades = BTreeMap::<u8, String>::new();
    for touching in runs.chunk_by(|a, b| a.1 == b.0) {
        let _ = write!(ground, "M{0} 0H{1}V1H{0}z", touching[0].0, touching[touching.len() - 1].1);
    }
    for (start, end, rate) in runs.iter().filter(|(.., rate)| *rate > 0.0) {
        let _ = write!(shades.entry(shade(*rate)).or_default(), "M{start} 0H{end}V1H{start}z");
    }
    html! {
        path.zero d=(ground) {}
        @for (shade, path) in shades { path.nulls fill-opacity=(f64::from(shade) / SHADES) d=(path) {} }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_hides_neither_a_spike_nor_an_unknown() {
        assert_eq!(worst(&[Some(0.0), Some(0.9), None]), Some(0.9));
        assert_eq!(worst(&[Some(0.0), None]), None);
        assert_eq!(worst(&[Some(0.0), Some(0.0)]), Some(0.0));
        assert_eq!([0.0, 1e-12, 1.0].map(shade), [0, 1, 20]);
    }
}
