//! Proposes a table's configuration from a look at its newest period.

use std::fmt;
use std::sync::Arc;

use kvstore_api::backend::MemoryBackend;
use kvstore_api::{Clock, ManualClock, Retention, Store, StoreOptions, SystemClock};
use serde::Serialize;
use stats_core::time::HOUR;
use stats_core::{Column, Error, Period, PeriodTraits, Reader, Result};
use stats_sketches::DISTINCT_ERROR;
use stats_sketches::traits::TypeTraits;
use stats_tables::profile::ProfileOptions;
use stats_tables::{CollectOptions, ScanOptions};

use super::locate::{Located, TableRef};
use crate::config::Config;

const SLICINGS: usize = 2;
/// A column makes good slices if it has up to this many values, with at least so many rows each on average.
const MOST_SLICES: u64 = 256;
const ROWS_PER_SLICE: u64 = 20;

/// The answer of `init`. It is shown as the text of a `featwatch.yaml`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Proposal {
    /// The table's name in the store.
    pub name: String,
    /// Its location, or its name in the catalog.
    pub source: String,
    /// The variable that holds the catalog's URL.
    pub catalog_env: Option<String>,
    /// The column that places its rows in time, if no partition does.
    pub time_column: Option<String>,
    /// A column that has another value in each row.
    pub key: Option<String>,
    /// Columns of text with few values.
    pub slices: Vec<String>,
    /// The columns whose values would be copied into the store, each with how many it has.
    pub stored_values: Vec<(String, usize)>,
}

/// Profiles the newest period of a table that has ended, without a store, and proposes how to watch it.
pub async fn propose(table: &TableRef, config: &Config, options: &ScanOptions) -> Result<Proposal> {
    let Located { table: found, name, catalog_env } = table.find_one(config, None).await?;
    let name = name.unwrap_or_else(|| found.name().to_owned());
    let inspection = found.inspect(options).await?;
    let with_rows = || inspection.stats.periods.iter().filter(|period| period.rows > Some(0));
    let newest = with_rows().rfind(|period| period.end() <= SystemClock.now_millis()).or_else(|| with_rows().next());
    let newest = newest.ok_or_else(|| Error::invalid(format!("{name} has no rows to propose anything by")))?;

    // A store that keeps nothing older than that period has no other profiled.
    let retention = Retention { ttl_millis: HOUR, ..Retention::default() };
    let clock = Arc::new(ManualClock::at(newest.start));
    let store = Store::open(
        Arc::new(MemoryBackend::default()),
        StoreOptions { clock, initial_retention: retention, ..StoreOptions::default() },
    )
    .await?;
    let collect = CollectOptions {
        name: Some(name.clone()),
        scan: options.clone(),
        profile: Some(ProfileOptions::default()),
        ..CollectOptions::default()
    };
    found.collect(&store, &collect).await?.failure().map_or(Ok(()), Err)?;
    let reader = Reader::new(&store);
    let traits =
        reader.profile_index(&name, None, None).await?.traits(&[newest.start].into()).await?.remove(&newest.start);
    let traits = traits.unwrap_or_default();

    let columns = &inspection.stats.columns;
    let slices = slices(columns, &traits);
    let stats = reader.read(&name, Default::default()).await?.unwrap_or_default();
    let of_partitions =
        traits.rows.slicings.iter().filter_map(|it| Some((stats.column_of_id(it.by)?.name.clone(), it.slices.len())));
    let has_catalog = table.catalog.as_deref().is_some_and(|url| !url.is_empty()) && !table.table.contains('/');
    Ok(Proposal {
        source: table.table.clone(),
        catalog_env: catalog_env.or(has_catalog.then(|| "FEATWATCH_CATALOG".to_owned())),
        time_column: options.time_column.clone().or_else(|| inspection.scan.likely_time_columns.first().cloned()),
        key: key(columns, &traits, newest),
        stored_values: slices.iter().cloned().chain(of_partitions).collect(),
        slices: slices.into_iter().map(|(name, _)| name).collect(),
        name,
    })
}

fn key(columns: &[Column], traits: &PeriodTraits, period: &Period) -> Option<String> {
    let rows = period.rows.filter(|rows| *rows >= ROWS_PER_SLICE)?;
    let is_unique = |column: &&Column| {
        let can_name =
            matches!(column.data_type.as_deref(), Some("string" | "binary" | "uuid" | "int" | "integer" | "long"));
        let distinct = traits.columns.get(&column.id).filter(|it| it.values == rows).and_then(|it| it.distinct);
        can_name && distinct.is_some_and(|distinct| distinct as f64 >= (1.0 - DISTINCT_ERROR) * rows as f64)
    };
    let is_named_so = |column: &&Column| ["id", "key"].iter().any(|end| column.name.to_lowercase().ends_with(end));
    columns.iter().filter(is_unique).min_by_key(|column| !is_named_so(column)).map(|column| column.name.clone())
}

/// Each with its number of values. Those with the fewest come first, but a flag says less than any other.
fn slices(columns: &[Column], traits: &PeriodTraits) -> Vec<(String, usize)> {
    let fitting = |column: &Column| {
        let traits = traits.columns.get(&column.id).filter(|it| matches!(it.of_type, TypeTraits::Text(_)))?;
        let distinct =
            traits.distinct.filter(|count| (2..=MOST_SLICES.min(traits.values / ROWS_PER_SLICE)).contains(count))?;
        Some((column.name.clone(), distinct as usize))
    };
    let mut found: Vec<_> = columns.iter().filter_map(fitting).collect();
    found.sort_by_key(|(_, distinct)| (*distinct == 2, *distinct));
    found.truncate(SLICINGS);
    found
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // JSON is YAML too, and keeps any name on one line.
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        writeln!(f, "tables:\n  - name: {}\n    source: {}", quoted(&self.name), quoted(&self.source))?;
        for (setting, value) in [("catalog_env", &self.catalog_env), ("time_column", &self.time_column)] {
            value.iter().try_for_each(|value| writeln!(f, "    {setting}: {}", quoted(value)))?;
        }
        writeln!(
            f,
            "    # Stores up to about 500 of the numbers of each column and period, and of text only hashes.\n    profile: true"
        )?;
        if let Some(key) = &self.key {
            writeln!(
                f,
                "    # Stores hashes of 256 keys a period. Of a key that is a number, the least and greatest too."
            )?;
            writeln!(f, "    key: [{}]", quoted(key))?;
        }
        for (column, values) in &self.stored_values {
            writeln!(f, "    # Stores the values of {} in the clear. The newest period has {values}.", quoted(column))?;
        }
        match &self.slices[..] {
            [] if self.stored_values.is_empty() => write!(f, "    # No text is stored in the clear."),
            [] => write!(f, "    # They are those of its partitions, and `slices: []` leaves them out."),
            slices => {
                write!(f, "    slices: [{}]", slices.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
