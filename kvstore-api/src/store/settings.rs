//! The record in which a store keeps its format version and its retention.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::confirmed_time::ConfirmedTime;
use super::driver::Driver;
use super::layout::internal_row;
use crate::backend::{Plain, Row};
use crate::kv_store::only;
use crate::{Error, ErrorKind, Result, Retention, TimedValue};

/// The version of the row layout, the index, the large-value pointers and this record.
pub(super) const FORMAT_VERSION: u32 = 1;
/// Creating a table may take this much longer than other calls.
const CREATION: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StoreSettings {
    pub(super) format: u32,
    /// Tells a table from one that was dropped and created again.
    pub(super) id: String,
    #[serde(with = "RetentionV1")]
    pub(super) retention: Retention,
    /// How far an unfinished change of retention has come.
    pub(super) renewing: Option<WalkPosition>,
    #[serde(default)]
    pub(super) time: ConfirmedTime,
}

/// The stored fields of a [`Retention`]. A new field in that public type does not compile until it is handled here.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Retention")]
struct RetentionV1 {
    ttl_millis: i64,
    max_cells: usize,
}

/// A position in the walk over every dataset's index.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct WalkPosition {
    pub(super) dataset: String,
    pub(super) from: Vec<u8>,
}

fn row() -> Row {
    internal_row("\0settings")
}

impl StoreSettings {
    fn decode(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let damaged =
            |error: &dyn std::fmt::Display| Error::corrupt(format!("the store's settings are damaged: {error}"));
        let Versioned { format } = serde_json::from_slice(bytes).map_err(|e| damaged(&e))?;
        if format != FORMAT_VERSION {
            return Err(Error::corrupt(format!(
                "the store has format {format} and this release reads format {FORMAT_VERSION}: upgrade featwatch"
            )));
        }
        let settings: Self = serde_json::from_slice(bytes).map_err(|e| damaged(&e))?;
        settings.retention.check().map_err(|e| damaged(&e))?;
        Ok(settings)
    }
}

impl Driver {
    /// Reads the settings. If there are none, it first creates the store with the retention `initial`.
    pub(super) async fn settings(&self, initial: Retention, now: i64) -> Result<(StoreSettings, Plain)> {
        loop {
            let table_exists = match self.plain(&row()).await {
                Ok(Some(record)) => return Ok((StoreSettings::decode(&record.value.bytes)?, record)),
                Ok(None) => true,
                Err(error) if error.kind() == ErrorKind::NotFound => false,
                Err(error) => return Err(error),
            };
            tracing::debug!(table_exists, "the store has no settings yet; creating it");
            let budget = self.retry_budget();
            budget.extend(CREATION);
            match self.call_with(budget, || self.create(&initial)).await {
                // An administrator has made the table for a client that may only use it.
                Err(error) if table_exists && error.kind() == ErrorKind::PermissionDenied => {}
                result => result.map_err(|error| error.context("cannot create the table"))?,
            }
            let id = Uuid::new_v4().to_string();
            let time = ConfirmedTime::starting_at(now);
            let settings = StoreSettings { format: FORMAT_VERSION, id, retention: initial, renewing: None, time };
            self.save(None, &settings, now).await?;
        }
    }

    /// A new table may take a moment to reach every server, also after it has been reported as ready.
    async fn create(&self, retention: &Retention) -> Result<()> {
        self.backend.create(retention).await?;
        match self.backend.read_plain(&[row()]).await.and_then(only) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::unavailable(error)),
            result => result.map(drop),
        }
    }

    /// Replaces the settings record `old`. False if another client has changed it.
    pub(super) async fn save(&self, old: Option<&Plain>, settings: &StoreSettings, now: i64) -> Result<bool> {
        let bytes = serde_json::to_vec(settings).map_err(Error::corrupt)?.into();
        self.swap(&row(), old, Some(TimedValue { bytes, millis: now })).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_and_a_later_one_asks_for_an_upgrade() {
        let stored = br#"{"format":1,"id":"a","retention":{"ttl_millis":7776000000,"max_cells":1000},"renewing":null}"#;
        assert_eq!(StoreSettings::decode(stored).unwrap().retention, Retention::default());
        assert!(StoreSettings::decode(br#"{"format":2}"#).unwrap_err().to_string().contains("upgrade featwatch"));
    }
}
