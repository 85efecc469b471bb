//! Brings a table's profiles up to date in a store, and prints the figures of its first period as `profiles/peers.py`
//! does, so that their errors can be measured.

use anyhow::{Context, Result};
use featwatch::sketches::ValueKind;
use featwatch::stats::{Query, Reader};
use featwatch::tables::profile::ProfileOptions;
use featwatch::tables::{CollectOptions, Table};
use serde_json::{Map, Value, json};

pub(crate) async fn run(table: &str, store: &str) -> Result<()> {
    let store = featwatch::open(store).await?;
    let options = CollectOptions { profile: Some(ProfileOptions::default()), ..CollectOptions::default() };
    let name = Table::open(table).await?.collect(&store, &options).await?.name;

    let reader = Reader::new(&store);
    let stats = reader.read(&name, Query::default()).await?.context("the table was not stored")?;
    let first = stats.periods.first().map(|period| period.start);
    let ids: Vec<_> = stats.columns.iter().map(|column| column.id).collect();
    let ranks: Vec<_> = (0..=10).map(|step| f64::from(step) / 10.0).collect();
    let mut figures = Map::new();
    for (column, profiles) in stats.columns.iter().zip(reader.profiles(&name, &ids, first, first).await?) {
        let profile = profiles.merged(..)?.context("a column has no profile")?;
        let mut add_figure = |figure: &str, value: Value| figures.insert(format!("{} {figure}", column.name), value);
        add_figure("distinct", profile.distinct().into());
        if let Some(mut quantiles) = profile.quantiles(&ranks) {
            if profile.kind() == ValueKind::Timestamp {
                quantiles.iter_mut().for_each(|millis| *millis = (*millis * 1000.0).round());
            }
            add_figure("min", quantiles[0].into());
            add_figure("deciles", quantiles[1..10].into());
            add_figure("max", quantiles[10].into());
        }
    }
    println!("{}", json!({ "figures": figures }));
    Ok(())
}
