//! What the last check of a subject saw.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::formats::ColumnV1;
use stats_core::{Envelope, Result};

use super::record::Record;
use crate::judge::{ChangedColumn, CheckProgress, SeenPeriod, SeriesProgress};

const PROGRESS: Envelope = Envelope::binary("check progress", 1);

impl Record for CheckProgress {
    fn encode(&self) -> Bytes {
        let series = |(name, series): (&String, &SeriesProgress)| SeriesV1 {
            name: name.clone(),
            columns_digest: series.columns_digest,
            periods: series.periods.iter().copied().map(StoredPeriod).collect(),
            delays: series.delays.clone(),
        };
        let change = |ChangedColumn { before, is_id_reused, seen_at, period }: &ChangedColumn| ChangeV1 {
            before: before.into(),
            is_id_reused: *is_id_reused,
            seen_at: *seen_at,
            period: *period,
        };
        PROGRESS.seal(&ProgressV1 {
            series: self.series.iter().map(series).collect(),
            columns: self.columns.iter().map(Into::into).collect(),
            changes: self.changes.iter().map(change).collect(),
        })
    }

    fn decode(stored: &[u8]) -> Result<Self> {
        let stored: ProgressV1 = PROGRESS.read(stored)?;
        let series = |SeriesV1 { name, columns_digest, periods, delays }| {
            let periods = periods.into_iter().map(|period| period.0).collect();
            (name, SeriesProgress { columns_digest, periods, delays })
        };
        let change = |ChangeV1 { before, is_id_reused, seen_at, period }| ChangedColumn {
            before: before.into(),
            is_id_reused,
            seen_at,
            period,
        };
        Ok(Self {
            series: stored.series.into_iter().map(series).collect(),
            columns: stored.columns.into_iter().map(Into::into).collect(),
            changes: stored.changes.into_iter().map(change).collect(),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct ProgressV1 {
    series: Vec<SeriesV1>,
    columns: Vec<ColumnV1>,
    changes: Vec<ChangeV1>,
}

#[derive(Serialize, Deserialize)]
struct SeriesV1 {
    name: String,
    columns_digest: u64,
    periods: Vec<StoredPeriod>,
    delays: Vec<i64>,
}

#[derive(Serialize, Deserialize)]
struct StoredPeriod(#[serde(with = "SeenPeriodV1")] SeenPeriod);

#[derive(Serialize, Deserialize)]
#[serde(remote = "SeenPeriod")]
struct SeenPeriodV1 {
    start: i64,
    rows: Option<u64>,
    nulls: u32,
    ranges: Option<u32>,
    dropped: bool,
    open: bool,
}

#[derive(Serialize, Deserialize)]
struct ChangeV1 {
    before: ColumnV1,
    is_id_reused: bool,
    seen_at: i64,
    period: i64,
}
