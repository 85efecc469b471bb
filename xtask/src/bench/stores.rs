use anyhow::{Result, bail};

pub(super) fn run(_args: &[&str]) -> Result<()> {
    bail!("there is no stores benchmark")
}
