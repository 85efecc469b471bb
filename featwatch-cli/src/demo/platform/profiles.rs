//! The profiles that collecting a made-up table would give.

use anyhow::Result;
use featwatch::KVStore;
use featwatch::sketches::{Profile, Value, ValueBatch, ValueKind};
use featwatch::stats::{EncodedProfile, Period, PeriodProfiles, ProfileWriter};

use super::pipelines::Pipeline;

/// How many numbers stand for a period's.
const POINTS: u32 = 500;
const SYSTEMS: [(&str, f64); 6] =
    [("Android", 0.46), ("iOS", 0.31), ("Windows", 0.13), ("macOS", 0.07), ("Linux", 0.02), ("ChromeOS", 0.01)];

/// Profiles those of the stored `periods` that have none yet.
pub(super) async fn collect(store: &dyn KVStore, pipeline: &Pipeline, periods: &[Period]) -> Result<()> {
    let mut writer = ProfileWriter::open(store, pipeline.name).await?;
    let columns = (1..).zip(pipeline.columns).filter(|(_, (name, ..))| pipeline.profiled.contains(name));
    let ids: Vec<i32> = columns.map(|(id, _)| id).collect();
    let is_new = |period: &&Period| ids.iter().any(|id| !writer.has_profile(period.start, *id, false));
    let profiled = |period: &Period| {
        let profiles = ids.iter().filter_map(|id| Some(EncodedProfile::new(*id, profile(period, *id as usize - 1)?)));
        PeriodProfiles { start: period.start, stamp: 1, profiles: profiles.collect() }
    };
    Ok(writer.write(periods.iter().filter(is_new).map(profiled).collect()).await?)
}

/// Numbers lean towards the low end of the period's range, and text is the name of an operating system.
fn profile(period: &Period, column: usize) -> Option<Profile> {
    let values = period.rows? - period.nulls[column]?;
    let range = &period.ranges[column];
    let Some((min, max)) = range.min().zip(range.max()) else {
        let mut profile = Profile::new(ValueKind::Text).with_frequent_values();
        let mut rng = fastrand::Rng::with_seed(period.start as u64);
        let mut counts = SYSTEMS.map(|(_, share)| (share * (0.95 + 0.1 * rng.f64()) * values as f64) as u64);
        counts[0] = values - counts[1..].iter().sum::<u64>();
        profile.add_counted(ValueBatch::Values(&SYSTEMS.map(|(name, _)| Value::from(name))), &counts);
        return Some(profile);
    };
    let min = min.value.as_f64()?;
    let max = max.value.as_f64()?;
    let number = |point: u32| {
        let share = (1.0 - (1.0 - f64::from(point) / f64::from(POINTS - 1)).powf(0.1)).powf(0.55);
        ((min + (max - min) * share) * 1000.0).round() / 1000.0
    };
    let mut counts = [values / u64::from(POINTS); POINTS as usize];
    counts[POINTS as usize / 2] += values % u64::from(POINTS);
    let mut profile = Profile::new(ValueKind::Number);
    profile.add_counted(ValueBatch::Floats(&(0..POINTS).map(number).collect::<Vec<_>>()), &counts);
    Some(profile)
}
