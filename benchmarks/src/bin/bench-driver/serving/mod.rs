//! Recording served features and exporting their counters, beside the OpenTelemetry SDK.

mod exporting;
mod recording;
mod responses;
mod sampling;

use anyhow::Result;

/// The argument `export` marks the child process that times the exporters.
pub(crate) fn run(args: &[&str]) -> Result<()> {
    if args == ["export"] {
        return exporting::measure();
    }
    recording::measure(1)?;
    recording::measure(2)?;
    sampling::measure()?;
    exporting::measure_in_child()
}
