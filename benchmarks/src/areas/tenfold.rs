//! The command at its usual size and at ten times that.

use anyhow::Result;
use test_servers::tools;

use crate::inputs::SAMPLES;
use crate::programs::{DATA_FRAME_PACKAGES, script};

pub(super) fn run(_args: &[&str]) -> Result<()> {
    let mut measure = script(DATA_FRAME_PACKAGES, "tenfold/measure.py")?;
    measure.arg(tools::release_binary()?);
    for shape in ["small", "3000-columns", "30000-columns", "2000-features", "20000-features"] {
        measure.arg(SAMPLES.make(shape)?);
    }
    tools::run(&mut measure)
}
