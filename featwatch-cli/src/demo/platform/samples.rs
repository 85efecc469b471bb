//! A made-up stream of training samples, which loses a feature when the table behind it does.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use fastrand::Rng;
use featwatch::KVStore;
use featwatch::coverage::{Label, Samples, Stream};
use featwatch::kvstore::HOUR_MILLIS;
use featwatch::stats::Grain;

use super::statistics::time_of_day;

pub(super) const STREAM: &str = "feed_ranking";
pub(super) const HOURS: i64 = 96;
const SAMPLES_PER_HOUR: f64 = 2500.0;
/// For this many hours, the first feature has been missing from many samples.
pub(super) const BROKEN_HOURS: i64 = 14;
/// Each with its share of positive labels, and how much of the usual coverage it has.
const EXPERIMENTS: [(&str, f64, f64); 3] =
    [("control", 0.08, 1.0), ("cold_start", 0.05, 0.86), ("two_tower", 0.11, 0.95)];
const FEATURES: [(&str, f64); 8] = [
    ("ctr_7d", 0.96),
    ("ctr_30d", 0.98),
    ("user_embedding", 0.97),
    ("item_ctr", 0.88),
    ("image_embedding", 0.98),
    ("last_query", 0.58),
    ("geo.city", 0.91),
    ("cart_value", 0.22),
];

/// Adds the hours of these ages; 1 is the last that has ended.
pub(super) async fn ingest(store: Arc<dyn KVStore>, now: i64, ages: RangeInclusive<i64>) -> Result<()> {
    let stream = Stream::new(store, STREAM)?;
    let mut rng = Rng::with_seed(7);
    let mut cells = Vec::new();
    for age in ages {
        let hour = Grain::Hour.floor(now) - age * HOUR_MILLIS;
        for (experiment, positives, reach) in EXPERIMENTS {
            let mut shares = FEATURES.map(|(_, share)| share * reach);
            shares[0] *= if age <= BROKEN_HOURS { 0.64 } else { 1.0 };
            let limits = shares.map(|share| (share * 256.0) as u8);
            let mut samples = Samples::new(FEATURES.map(|(name, _)| name.to_owned()).into());
            for _ in 0..(SAMPLES_PER_HOUR * time_of_day(hour)) as usize {
                let draws = rng.u64(..).to_le_bytes();
                let present =
                    (0..FEATURES.len()).fold(0, |bits, bit| bits | u64::from(draws[bit] < limits[bit]) << bit);
                samples.push(if rng.f64() < positives { Label::Positive } else { Label::Negative }, &[present]);
            }
            cells.push((hour, experiment, stream.encode(samples).await?));
        }
    }
    let cells: Vec<_> = cells.iter().map(|(hour, experiment, samples)| (*hour, *experiment, samples)).collect();
    Ok(stream.append(&cells).await?)
}
