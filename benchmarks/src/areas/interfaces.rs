//! Each job through the library, the command, HTTP and the JVM.

use anyhow::Result;
use test_servers::tools;

use crate::choice::choose_names;
use crate::inputs::SAMPLES;
use crate::programs::{DATA_FRAME_PACKAGES, driver, java_class_path, script};

/// The argument is `[small|large]`. By default it runs both sizes.
pub(super) fn run(args: &[&str]) -> Result<()> {
    let sizes = choose_names("size", &["small", "large"], args.first())?;
    let programs = [tools::release_binary()?, driver()?];
    let classes = tempfile::tempdir()?;
    let class_path = java_class_path(classes.path())?;
    for size in sizes {
        let mut compare = script(DATA_FRAME_PACKAGES, "interfaces/compare.py")?;
        tools::run(compare.arg(SAMPLES.make(size)?).args(&programs).arg(&class_path))?;
    }
    Ok(())
}
