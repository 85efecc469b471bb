//! The figures that collecting a made-up table would give.

use anyhow::Result;
use fastrand::Rng;
use featwatch::KVStore;
use featwatch::kvstore::{DAY_MILLIS, HOUR_MILLIS};
use featwatch::stats::{Column, Grain, Period, Scalar, SchemaVersion, TableDescription, Update, ValueRange, Writer};

use super::pipelines::{Pipeline, PlantedFault};

/// 1970 began on a Thursday.
const WEEKDAYS: [f64; 7] = [1.0, 0.97, 0.86, 0.83, 1.02, 1.04, 1.03];

/// How busy the hour at `millis` is, around 1.
pub(super) fn time_of_day(millis: i64) -> f64 {
    1.0 + 0.45 * (((millis % DAY_MILLIS / HOUR_MILLIS) as f64 - 11.0) / 24.0 * std::f64::consts::TAU).sin()
}

/// Stores the periods that have ended by the store's clock. Ages count back from `now`.
pub(super) async fn collect(store: &dyn KVStore, pipeline: &Pipeline, now: i64) -> Result<()> {
    let today = Grain::Day.floor(now);
    let grain = pipeline.grain;
    let first = today - pipeline.days * DAY_MILLIS;
    let starts = std::iter::successors(Some(first), |start| Some(grain.next(*start)));
    let ended = starts.take_while(|start| grain.next(*start) <= store.now_millis());
    let periods = ended.filter_map(|start| period(pipeline, start, (today - Grain::Day.floor(start)) / DAY_MILLIS));
    let periods: Vec<_> = periods.collect();

    let column = |(id, (name, _, range)): (i32, &super::pipelines::Feature)| {
        let data_type = range.map_or(if name.ends_with("embedding") { "list<float>" } else { "string" }, |_| "double");
        Column { id, name: (*name).to_owned(), data_type: Some(data_type.to_owned()) }
    };
    let columns: Vec<_> = (1..).zip(pipeline.columns).map(column).collect();
    let mut schemas = vec![SchemaVersion { id: 0, since: first, columns: columns.clone() }];
    for (ages, fault) in pipeline.faults {
        if let PlantedFault::NotYetAdded(name) = fault {
            schemas[0].columns.retain(|column| column.name != *name);
            schemas.push(SchemaVersion {
                id: 1,
                since: today - (ages.start() - 1) * DAY_MILLIS,
                columns: columns.clone(),
            });
        }
    }
    let table = TableDescription { origin: format!("lake.features.{}", pipeline.name), ..TableDescription::default() };
    let update = Update {
        columns,
        schemas,
        snapshot_id: None,
        time_column: Some("ds".to_owned()),
        grain,
        periods: periods.clone(),
        other_periods: Vec::new(),
        checkpoint: None,
    };
    Writer::open(store, pipeline.name, table, false).await?.commit(update).await?;
    super::profiles::collect(store, pipeline, &periods).await
}

fn period(pipeline: &Pipeline, start: i64, age: i64) -> Option<Period> {
    // Seeded by its place, so that a period is the same on every replayed day.
    let mut rng = Rng::with_seed((age * DAY_MILLIS + start % DAY_MILLIS) as u64 + pipeline.rows as u64);
    let mut noise = |size: f64| 1.0 + size * (rng.f64() - rng.f64());
    let faults = || pipeline.faults.iter().filter(|(ages, _)| ages.contains(&age)).map(|(_, fault)| fault);
    let hour = if pipeline.grain == Grain::Hour { time_of_day(start) } else { 1.0 };
    let season = hour * WEEKDAYS[(start / DAY_MILLIS % 7) as usize] * (1.0 - age as f64 * 0.002);
    let rows = faults().try_fold(pipeline.rows * season * noise(0.025), |rows, fault| match fault {
        PlantedFault::Missing => None,
        PlantedFault::Rows(factor) => Some(rows * factor),
        _ => Some(rows),
    })? as u64;

    let mut period = Period { rows: Some(rows), ..Period::empty(start, pipeline.grain, pipeline.columns.len()) };
    for (index, (name, usual, range)) in pipeline.columns.iter().enumerate() {
        let rate = faults().try_fold(*usual, |rate, fault| match fault {
            PlantedFault::NotYetAdded(column) if column == name => None,
            PlantedFault::Nulls(column, rate) if column == name => Some(*rate),
            _ => Some(rate),
        });
        period.nulls[index] =
            rate.map(|rate| ((rate + (noise(0.005) - 1.0) * (rate * (1.0 - rate)).sqrt()) * rows as f64) as u64);
        match rate.and(*range) {
            Some((low, high)) => {
                let factor = faults().fold(1.0, |factor, fault| match fault {
                    PlantedFault::Scaled(column, scaled) if column == name => *scaled,
                    _ => factor,
                });
                let high = Scalar::Float((high * factor * noise(0.07) * 1000.0).round() / 1000.0);
                period.ranges[index].extent.include((&Scalar::Float(low), true), (&high, true));
            }
            None => period.ranges[index] = ValueRange::UNKNOWN,
        }
    }
    Some(period)
}
