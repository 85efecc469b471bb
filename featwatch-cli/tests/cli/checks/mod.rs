//! The checks commands.

mod backtest;
mod check;

use featwatch::kvstore::{Clock, DAY_MILLIS, SystemClock};
use featwatch::stats::{Grain, NullCounts, TileStats};

use crate::sandbox::Sandbox;

fn days_ago(days: i64) -> i64 {
    Grain::Day.floor(SystemClock.now_millis()) - days * DAY_MILLIS
}

/// Stores a day of `users` as Chronon would: 10,000 rows, of which `nulls` lack an age.
fn put_day(sandbox: &Sandbox, ago: i64, nulls: i64) {
    let counts = NullCounts { null_counts: Some([(1, 0), (2, nulls)].into_iter().collect()), row_count: Some(10_000) };
    let value = TileStats::NullCounts(counts).encode().unwrap();
    sandbox.ok(&["kv", "put", "users_BATCH", "users#NULL_COUNTS", &value, "--ts", &days_ago(ago).to_string()]);
}

/// A store with ten usual days, up to today.
fn healthy() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&["kv", "put", "users_BATCH", "users#schema", r#"{"1":"id","2":"age"}"#]);
    (0..10).for_each(|ago| put_day(&sandbox, ago, 500));
    sandbox
}

/// The URL of a SQL catalog whose namespace `features` has the sample table at `table` under each of these names.
pub(crate) fn sql_catalog(sandbox: &Sandbox, table: &std::path::Path, names: &[&str]) -> String {
    let db = rusqlite::Connection::open(sandbox.path("catalog.db")).unwrap();
    db.execute("CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location)", [])
        .unwrap();
    for name in names {
        let metadata = table.join("metadata/v1.metadata.json").display().to_string();
        db.execute("INSERT INTO iceberg_tables VALUES ('lake', 'features', ?, ?)", [name, &*metadata]).unwrap();
    }
    "sqlite:///catalog.db".to_owned()
}
