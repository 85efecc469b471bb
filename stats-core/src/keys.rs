//! Where a table's values lie in the store.

use kvstore_api::{Bytes, DeleteRequest, GetRequest, ListRequest, PutRequest, SwapRequest};

pub(crate) const DATASET_SUFFIX: &str = "_BATCH";

/// What is stored about a table. The first two are Chronon's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Metric {
    NullCounts,
    Schema,
    Note,
    Ranges,
    Record,
    Progress,
}

impl Metric {
    /// The metrics that have a cell for each period. Readers go by the last, so it is written last.
    pub(crate) const OF_PERIODS: [Self; 3] = [Self::Note, Self::Ranges, Self::NullCounts];
}

impl AsRef<str> for Metric {
    fn as_ref(&self) -> &str {
        match self {
            Self::NullCounts => "NULL_COUNTS",
            Self::Schema => "schema",
            Self::Note => "FW_PERIOD",
            Self::Ranges => "FW_RANGES",
            Self::Record => "FW_TABLE",
            Self::Progress => "FW_PROGRESS",
        }
    }
}

/// The keys of one table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Keys<'a> {
    pub(crate) table: &'a str,
    /// Which of the histories that were set aside, from 1; `None` for the current one.
    pub(crate) replaced: Option<usize>,
}

impl<'a> Keys<'a> {
    pub(crate) fn of(table: &'a str) -> Self {
        Self { table, replaced: None }
    }

    /// The keys of the history that was set aside under this number.
    pub(crate) fn set_aside(self, number: usize) -> Self {
        Self { replaced: Some(number), ..self }
    }

    pub(crate) fn name(self, metric: impl AsRef<str>) -> String {
        let metric = metric.as_ref();
        match self.replaced {
            Some(number) => format!("{}#FW_REPLACED_{number}_{metric}", self.table),
            None => format!("{}#{metric}", self.table),
        }
    }

    pub(crate) fn dataset(self) -> String {
        format!("{}{DATASET_SUFFIX}", self.table)
    }

    pub(crate) fn get(self, metric: impl AsRef<str>) -> GetRequest {
        GetRequest::new(self.dataset(), self.name(metric))
    }

    pub(crate) fn put(self, metric: impl AsRef<str>, value: impl Into<Bytes>) -> PutRequest {
        PutRequest::new(self.dataset(), self.name(metric), value)
    }

    pub(crate) fn delete(self, metric: impl AsRef<str>) -> DeleteRequest {
        DeleteRequest::new(self.dataset(), self.name(metric))
    }

    /// The keys of the metrics whose names start with `prefix`.
    pub(crate) fn list(self, prefix: &str) -> ListRequest {
        ListRequest::new(self.dataset(), self.name(prefix))
    }

    pub(crate) fn swap(self, metric: impl AsRef<str>, expected: Option<Bytes>, new: Bytes) -> SwapRequest {
        SwapRequest::new(self.dataset(), self.name(metric), expected, Some(new))
    }
}
