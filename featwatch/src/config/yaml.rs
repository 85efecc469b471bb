//! YAML as people and templates write it.

use serde::de::DeserializeOwned;
use stats_core::{Error, Result};

/// Enough for 50,000 tables with a few rules each, and still a quick end to aliases that multiply.
const MAX_PARTS: usize = 5_000_000;

pub(super) fn read<T: DeserializeOwned>(yaml: &str) -> Result<T> {
    let mut options = serde_saphyr::options! {
        // An excerpt would print the neighbouring lines, where someone may have pasted a secret.
        with_snippet: false,
        // Templates quote every value.
        coerce_quoted_scalars: true,
        budget: serde_saphyr::budget! {
            max_events: MAX_PARTS,
            max_nodes: MAX_PARTS,
            max_aliases: MAX_PARTS,
            max_merge_keys: MAX_PARTS,
            // One list of rules may be shared by any number of tables.
            enforce_alias_anchor_ratio: false,
        },
    };
    options.alias_limits.max_total_replayed_events = MAX_PARTS;
    serde_saphyr::from_str_with_options(yaml, options).map_err(|error| {
        let line = error.location().and_then(|at| yaml.lines().nth((at.line() as usize).checked_sub(1)?));
        let hint = match &error {
            _ if line.is_some_and(|line| line.contains('\u{a0}')) => "; the line has a no-break space",
            serde_saphyr::Error::InvalidScalar { ty: "floating point", .. } => "; write a plain number, such as 0.05",
            _ => "",
        };
        Error::invalid(format!("{error}{hint}"))
    })
}
