//! Writes statistics as Chronon does: null counts and a schema mapping, nothing else.

use kvstore_api::{KVStore, PutRequest};
use stats_core::{NullCounts, TableStats, TileStats, encode_schema};

/// Stores the schema of `stats` and the counts of each of its periods.
pub async fn write(store: &dyn KVStore, stats: &TableStats) {
    let put = |metric, value: Vec<u8>| {
        PutRequest::new(format!("{}_BATCH", stats.name), format!("{}#{metric}", stats.name), value)
    };
    let mut puts = vec![put("schema", encode_schema(&stats.columns).expect("a schema"))];
    for period in &stats.periods {
        let known =
            stats.columns.iter().zip(&period.nulls).filter_map(|(column, nulls)| Some((column.id, (*nulls)? as i64)));
        let counts = NullCounts { null_counts: Some(known.collect()), row_count: period.rows.map(|rows| rows as i64) };
        puts.push(put("NULL_COUNTS", TileStats::NullCounts(counts).encode().expect("counts").into()).at(period.start));
    }
    for outcome in store.multi_put(puts).await {
        outcome.expect("a stored cell");
    }
}
