//! The trend of row counts in the overview.

use maud::{Markup, html};

use super::geometry::{broken_line, position};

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
