//! The stores that the tests serve.

use featwatch::kvstore::DAY_MILLIS;
use featwatch::sketches::{Profile, ValueKind};
use featwatch::stats::{
    Column, EncodedProfile, Grain, Period, PeriodProfiles, ProfileWriter, SchemaVersion, TableDescription, Update,
    Writer,
};
use featwatch::{KVStore, Store};

use crate::sandbox::Sandbox;

/// Markup, a formula, quotes, a path and a URL's punctuation in one name.
pub(crate) const AWKWARD: &str = "=1+1 <img src=x onerror=alert(1)> \"a\" 'b' \\ ../&?#% é";

pub(crate) async fn open(url: &str) -> Store {
    featwatch::open(url).await.unwrap()
}

/// Stores 20 days of 1,000 rows, up to yesterday. `nulls` is given a column's position and a day's age.
pub(crate) async fn write_table(
    store: &dyn KVStore,
    name: &str,
    columns: &[&str],
    nulls: impl Fn(usize, i64) -> Option<u64>,
) {
    let column = |(id, name): (i32, &&str)| Column { id, name: (*name).into(), data_type: Some("long".into()) };
    let columns: Vec<_> = (1..).zip(columns).map(column).collect();
    let period = |age| Period {
        rows: Some(1000),
        nulls: (0..columns.len()).map(|column| nulls(column, age)).collect(),
        ..Period::empty(Grain::Day.floor(store.now_millis()) - age * DAY_MILLIS, Grain::Day, columns.len())
    };
    let update = Update {
        grain: Grain::Day,
        periods: (1..=20).rev().map(period).collect(),
        schemas: vec![SchemaVersion { id: 0, since: 0, columns: columns.clone() }],
        checkpoint: None,
        columns,
        snapshot_id: None,
        other_periods: Vec::new(),
        time_column: None,
    };
    Writer::open(store, name, TableDescription::default(), false).await.unwrap().commit(update).await.unwrap();
}

/// A table and a stream in which every name and frequent value is [`AWKWARD`]. Its column is failing, and that
/// of `gaps` is unknown.
pub(crate) async fn write_awkward_names(sandbox: &Sandbox, url: &str) {
    let nulls = |column, age| [Some(if age == 1 { 900 } else { 10 }), Some(0), (age > 5).then_some(0)][column];
    write_table(&open(url).await, AWKWARD, &[AWKWARD, "full", "gaps"], nulls).await;
    let store = open(url).await;
    let ts = store.now_millis();
    let mut writer = ProfileWriter::open(&store, AWKWARD).await.unwrap();
    let mut profile = Profile::new(ValueKind::Text).with_frequent_values();
    (0..100).for_each(|_| profile.add(AWKWARD));
    for start in (1..=5).map(|age| Grain::Day.floor(ts) - age * DAY_MILLIS) {
        writer
            .write(vec![PeriodProfiles { start, stamp: 1, profiles: vec![EncodedProfile::new(1, profile.clone())] }])
            .await
            .unwrap();
    }
    let samples = serde_json::json!({"ts": ts, "experiment": AWKWARD, "label": 1, AWKWARD: 1, "plain": 1});
    std::fs::write(sandbox.path("samples.jsonl"), format!("{samples}\n")).unwrap();
    sandbox.ok(&["coverage", "ingest", "samples.jsonl", "--stream", AWKWARD, "--store", url]);
}

pub(crate) fn store_in(sandbox: &Sandbox) -> String {
    sandbox.path("store").to_str().unwrap().to_owned()
}
