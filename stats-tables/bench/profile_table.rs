//! `profile-table TABLE STORE` brings a table's profiles up to date in an embedded store, and prints the figures of its
//! first period as `profile_peers.py` does.

use std::error::Error;
use std::sync::Arc;

use kvstore_api::backend::StoreUrl;
use kvstore_api::{Store, StoreOptions};
use kvstore_embedded::EmbeddedBackend;
use serde_json::{Map, Value, json};
use stats_core::{Query, Reader};
use stats_sketches::ValueKind;
use stats_tables::profile::ProfileOptions;
use stats_tables::{CollectOptions, Table};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, table, store] = &std::env::args().collect::<Vec<_>>()[..] else { return Err("usage: TABLE STORE".into()) };
    let backend = EmbeddedBackend::connect(&StoreUrl::parse(store)?, "data_quality_metrics").await?;
    let store = Store::open(Arc::new(backend), StoreOptions::default()).await?;
    let options = CollectOptions { profile: Some(ProfileOptions::default()), ..CollectOptions::default() };
    let name = Table::open(table).await?.collect(&store, &options).await?.name;

    let reader = Reader::new(&store);
    let stats = reader.read(&name, Query::default()).await?.ok_or("the table was not stored")?;
    let first = stats.periods.first().map(|period| period.start);
    let ids: Vec<_> = stats.columns.iter().map(|column| column.id).collect();
    let ranks: Vec<_> = (0..=10).map(|step| f64::from(step) / 10.0).collect();
    let mut figures = Map::new();
    for (column, profiles) in stats.columns.iter().zip(reader.profiles(&name, &ids, first, first).await?) {
        let profile = profiles.merged(..)?.ok_or("a column has no profile")?;
        let mut give = |figure: &str, value: Value| figures.insert(format!("{} {figure}", column.name), value);
        give("distinct", profile.distinct().into());
        if let Some(mut quantiles) = profile.quantiles(&ranks) {
            if profile.kind() == ValueKind::Timestamp {
                quantiles.iter_mut().for_each(|millis| *millis = (*millis * 1000.0).round());
            }
            give("min", quantiles[0].into());
            give("deciles", quantiles[1..10].into());
            give("max", quantiles[10].into());
        }
    }
    println!("{}", json!({ "figures": figures }));
    Ok(())
}
