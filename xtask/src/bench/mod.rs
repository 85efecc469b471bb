mod checks;
mod coverage;
mod formats;
pub(crate) mod jvm;
mod product;
mod profiles;
mod server;
mod serving;
mod stores;
mod tables;

use anyhow::{Context, Result};

type Benchmark = fn(&[&str]) -> Result<()>;

const AREAS: &[(&str, Benchmark)] = &[
    ("interfaces", product::interfaces),
    ("tenfold", product::tenfold),
    ("stores", stores::run),
    ("tables", tables::run),
    ("formats", formats::run),
    ("profiles", profiles::run),
    ("coverage", coverage::run),
    ("serving", serving::run),
    ("checks", checks::run),
    ("server", server::run),
    ("jvm", jvm::run),
];

pub(crate) fn run(args: &[&str]) -> Result<()> {
    let [area, args @ ..] = args else {
        return AREAS.iter().try_for_each(|(_, benchmark)| benchmark(&[]));
    };
    let names = AREAS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let (_, benchmark) =
        AREAS.iter().find(|(name, _)| name == area).with_context(|| format!("no area {area}; choose from {names}"))?;
    benchmark(args)
}
