//! Reads the table of Chronon's own metrics store for Bigtable, which is laid out differently from ours.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use kvstore_api::backend::StoreUrl;
use kvstore_api::{Error, ErrorKind, Result, StoreOptions, TimedValue};

use crate::client::TableClient;
use crate::layout::proto::row_filter::{Condition, Filter};
use crate::layout::proto::row_range::StartKey;
use crate::layout::proto::{RowRange, RowSet};
use crate::layout::{chain, column, filter};
use crate::merge::Merger;
use crate::read::read_rows;

const FAMILY: &str = "cf";
const QUALIFIER: &str = "value";
const ENDS_IN_MONTH: &str = r"\C*#[0-9]{4}-[0-9]{2}";
/// A row is a month of daily cells, so even for tables of thousands of columns a page is some tens of megabytes.
const PAGE_ROWS: usize = 50;

/// A table that Chronon wrote. Nothing here can change it.
#[derive(Debug)]
pub struct ChrononTable {
    client: TableClient,
    timeout: Duration,
}

/// A row of a [`ChrononTable`].
#[derive(Clone, Debug)]
pub struct ChrononRow {
    /// The key that was put, followed by `#YYYY-MM` if the put had a timestamp.
    pub key: Vec<u8>,
    /// Newest first. A row without a month has only its newest cell, because the older ones are values that it
    /// replaced.
    pub cells: Vec<TimedValue>,
}

impl ChrononTable {
    /// Uses `table` in the instance that `url` names. It connects on first use.
    pub fn new(url: &StoreUrl, table: &str) -> Result<Self> {
        let timeout = url.timeout()?.unwrap_or(StoreOptions::default().timeout);
        Ok(Self { client: TableClient::new(url, table)?, timeout })
    }

    /// Some of the rows that follow the key `after`, in order, and none at the end of the table. Without `values`,
    /// cells come with their timestamps only.
    pub async fn rows_after(&self, after: Option<&[u8]>, values: bool) -> Result<Vec<ChrononRow>> {
        let attempt = async || {
            let answer = tokio::time::timeout(self.timeout, self.read(after, values)).await;
            answer.unwrap_or_else(|_| Err(Error::unavailable(format!("no answer within {:?}", self.timeout))))
        };
        let pauses = ExponentialBuilder::new().with_min_delay(self.timeout / 100).with_max_times(5).with_jitter();
        attempt.retry(pauses.build()).when(Error::is_transient).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::invalid(format!("there is no table {}", self.client.table)),
            _ => error.context(format_args!("cannot read {}", self.client.table)),
        })
    }

    async fn read(&self, after: Option<&[u8]>, values: bool) -> Result<Vec<ChrononRow>> {
        let range = RowRange { start_key: after.map(|key| StartKey::StartKeyOpen(key.to_vec())), end_key: None };
        let current = Filter::Condition(Box::new(Condition {
            predicate_filter: Some(filter(Filter::RowKeyRegexFilter(ENDS_IN_MONTH.into())).into()),
            true_filter: Some(filter(Filter::PassAllFilter(true)).into()),
            false_filter: Some(filter(Filter::CellsPerColumnLimitFilter(1)).into()),
        }));
        let strip = (!values).then_some(Filter::StripValueTransformer(true));
        let cells = chain([column(FAMILY, QUALIFIER), current].into_iter().chain(strip));
        let rows = RowSet { row_keys: Vec::new(), row_ranges: vec![range] };
        let mut merger = Merger::default();
        read_rows(&self.client, rows, cells, PAGE_ROWS, &mut merger).await?;
        Ok(merger.rows.into_iter().map(|row| ChrononRow { key: row.key, cells: row.cells }).collect())
    }
}
