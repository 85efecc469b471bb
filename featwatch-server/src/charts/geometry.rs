//! Positions and paths that several charts use.

use std::fmt::Write;

/// A share of the width or height in percent, to the precision that a screen can show.
pub(super) fn position(share: f64) -> f64 {
    (share * 10_000.0).round() / 100.0
}

/// A path through the points that breaks at each unknown one. A point on its own is a dot.
pub(super) fn broken_line(points: impl Iterator<Item = Option<(f64, f64)>>) -> String {
    let mut path = String::new();
    let mut is_drawing = false;
    for point in points {
        if let Some((x, y)) = point {
            let _ = if is_drawing { write!(path, "L{x} {y}") } else { write!(path, "M{x} {y}h0") };
        }
        is_drawing = point.is_some();
    }
    path
}
