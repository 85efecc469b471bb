//! Picks the areas, parts and shapes that the command line names.

use anyhow::{Result, ensure};

/// The option named `wanted`, or all of them if none is named. `kind` is what an error calls the options.
pub(crate) fn choose<T: Copy>(
    kind: &str,
    options: &[(&'static str, T)],
    wanted: Option<&&str>,
) -> Result<Vec<(&'static str, T)>> {
    let Some(wanted) = wanted else { return Ok(options.to_vec()) };
    let chosen: Vec<_> = options.iter().copied().filter(|(name, _)| name == wanted).collect();
    let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
    ensure!(!chosen.is_empty(), "there is no {kind} {wanted}; choose from {}", names.join(", "));
    Ok(chosen)
}

/// As [`choose`], for options that are only names.
pub(crate) fn choose_names(kind: &str, names: &[&'static str], wanted: Option<&&str>) -> Result<Vec<&'static str>> {
    let options: Vec<_> = names.iter().map(|name| (*name, ())).collect();
    Ok(choose(kind, &options, wanted)?.into_iter().map(|(name, ())| name).collect())
}
