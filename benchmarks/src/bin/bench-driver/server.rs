//! Fills the store whose pages `server/measure.py` times.

use std::sync::Arc;

use anyhow::Result;
use fastrand::Rng;
use featwatch::KVStore;
use featwatch::checks::{Checker, Config};
use featwatch::coverage::{Label, Samples, Stream};
use featwatch::kvstore::{DAY_MILLIS, HOUR_MILLIS};
use featwatch::sketches::{Profile, ValueBatch, ValueKind};
use featwatch::stats::{
    Column, EncodedProfile, Grain, Period, PeriodProfiles, ProfileWriter, Scalar, SchemaVersion, TableDescription,
    Update, Writer,
};

/// Tables beyond these have no minima and maxima, which would take most of a larger store's disk.
const TABLES: u64 = 1000;
const DAYS: i64 = 90;
const STREAM_HOURS: i64 = 14 * 24;
const EXPERIMENTS: [&str; 4] = ["a", "b", "c", "d"];
const FEATURES: usize = 192;
const SAMPLES_PER_HOUR: usize = 5000;

/// Fills the store in `folder`, or brings it up to date. `scale` multiplies the number of tables and the width of the
/// widest.
pub(crate) async fn fill_store(folder: &str, scale: u64) -> Result<()> {
    let tables = TABLES * scale;
    let wide = 3000 * scale as usize;
    let store: Arc<dyn KVStore> = Arc::new(featwatch::open(folder).await?);
    for number in 0..tables {
        write_table(&*store, &format!("table_{number:04}"), 200, number).await?;
    }
    write_table(&*store, "wide", wide, tables).await?;
    for table in ["table_0500", "wide"] {
        write_profiles(&*store, table).await?;
    }
    write_stream(Stream::new(store.clone(), "samples")?, store.now_millis()).await?;
    let report = Checker::new(&store, &Config::default()).run(&[]).await?;
    println!("{folder} holds {} tables and streams.", report.subjects.len());
    Ok(())
}

fn column_name(column: usize) -> String {
    format!("feature_{column:04}")
}

/// Every tenth table has a fault in its newest day. Rates are noisy, which makes heat maps as large as they get.
async fn write_table(store: &dyn KVStore, table: &str, width: usize, number: u64) -> Result<()> {
    let column = |index| Column { id: index as i32 + 1, name: column_name(index), data_type: Some("double".into()) };
    let columns = (0..width).map(column).collect::<Vec<_>>();
    let today = Grain::Day.floor(store.now_millis());
    let period = |age: i64| {
        let start = today - age * DAY_MILLIS;
        let mut rng = Rng::with_seed(start as u64 + number);
        let rows = 5_000_000 + rng.u64(..500_000);
        let mut period = Period { rows: Some(rows), ..Period::empty(start, Grain::Day, width) };
        for index in 0..width {
            let is_broken = age == 0 && number.is_multiple_of(10) && index < 20;
            let rate = if is_broken { 0.99 } else { (index % 50) as f64 / 100.0 * (0.9 + 0.2 * rng.f64()) };
            period.nulls[index] = Some((rate * rows as f64) as u64);
            let low = Scalar::Float(-rng.f64());
            let high = Scalar::Float(100.0 + rng.f64());
            period.ranges[index].extent.include((&low, true), (&high, true));
        }
        if table != "wide" && number >= TABLES {
            period.ranges.clear();
        }
        period
    };
    let update = Update {
        schemas: vec![SchemaVersion { id: 0, since: 0, columns: columns.clone() }],
        periods: (0..DAYS).rev().map(period).collect(),
        grain: Grain::Day,
        columns,
        other_periods: Vec::new(),
        time_column: None,
        snapshot_id: None,
        checkpoint: None,
    };
    let description = TableDescription { origin: table.to_owned(), ..TableDescription::default() };
    Writer::open(store, table, description, false).await?.commit(update).await?;
    Ok(())
}

/// Writes profiles only for `feature_0007`, since its pages are the ones that are timed.
async fn write_profiles(store: &dyn KVStore, table: &str) -> Result<()> {
    let mut writer = ProfileWriter::open(store, table).await?;
    let today = Grain::Day.floor(store.now_millis());
    for start in (0..DAYS).map(|age| today - age * DAY_MILLIS) {
        let mut rng = Rng::with_seed(start as u64);
        let mut profile = Profile::new(ValueKind::Number);
        profile.add_batch(ValueBatch::Floats(&(0..100_000).map(|_| 100.0 * rng.f64() * rng.f64()).collect::<Vec<_>>()));
        writer.write(vec![PeriodProfiles { start, stamp: 1, profiles: vec![EncodedProfile::new(8, profile)] }]).await?;
    }
    Ok(())
}

/// Writes two weeks of samples. Each experiment-hour is a copy of one of a few variants, which are quicker to make.
async fn write_stream(stream: Stream, now: i64) -> Result<()> {
    if stream.features().await.is_ok() {
        stream.delete().await?;
    }
    let mut rng = Rng::with_seed(1);
    let mut variants = Vec::new();
    for _ in 0..37 {
        let mut samples = Samples::new((0..FEATURES).map(column_name).collect());
        for _ in 0..SAMPLES_PER_HOUR {
            let present = [(); FEATURES / 64].map(|()| rng.u64(..) | rng.u64(..));
            samples.push(if rng.u8(..) < 25 { Label::Positive } else { Label::Negative }, &present);
        }
        variants.push(stream.encode(samples).await?);
    }
    for hour in (1..=STREAM_HOURS).map(|age| now - age * HOUR_MILLIS) {
        stream.append(&EXPERIMENTS.map(|name| (hour, name, &variants[rng.usize(..variants.len())]))).await?;
    }
    Ok(())
}
