//! Charts, drawn on the server as SVG.
//!
//! Positions are in percent, so a chart fits any width while its text keeps its size. A figure that is not known is
//! never drawn as zero: a line breaks there, and the background is hatched.

mod axis;
mod bars;
mod geometry;
mod heat;
mod hover;
mod line;
mod sparkline;
mod timeline;
mod unknown;

pub(crate) use self::axis::AxisUnit;
pub(crate) use self::bars::{histogram, meter};
pub(crate) use self::heat::{HeatRow, heat_map};
pub(crate) use self::line::{LineChart, MAX_SERIES, Series};
pub(crate) use self::sparkline::sparkline;
pub(crate) use self::timeline::{Timeline, TimelineEvent};
pub(crate) use self::unknown::{UNKNOWN, patterns};
