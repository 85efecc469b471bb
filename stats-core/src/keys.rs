use kvstore_api::{Bytes, DeleteRequest, GetRequest, PutRequest, SwapRequest};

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

/// The keys of one table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Keys<'a> {
    pub(crate) table: &'a str,
    /// Which of the earlier tables of this name, from 1; `None` for the current one.
    pub(crate) replaced: Option<usize>,
}

impl<'a> Keys<'a> {
    pub(crate) fn of(table: &'a str) -> Self {
        Self { table, replaced: None }
    }

    pub(crate) fn name(self, metric: Metric) -> String {
        let metric = match metric {
            Metric::NullCounts => "NULL_COUNTS",
            Metric::Schema => "schema",
            Metric::Note => "FW_PERIOD",
            Metric::Ranges => "FW_RANGES",
            Metric::Record => "FW_TABLE",
            Metric::Progress => "FW_PROGRESS",
        };
        match self.replaced {
            Some(number) => format!("{}#FW_REPLACED_{number}_{metric}", self.table),
            None => format!("{}#{metric}", self.table),
        }
    }

    fn dataset(self) -> String {
        format!("{}{DATASET_SUFFIX}", self.table)
    }

    pub(crate) fn get(self, metric: Metric) -> GetRequest {
        GetRequest::new(self.dataset(), self.name(metric))
    }

    pub(crate) fn put(self, metric: Metric, value: impl Into<Bytes>) -> PutRequest {
        PutRequest::new(self.dataset(), self.name(metric), value)
    }

    pub(crate) fn delete(self, metric: Metric) -> DeleteRequest {
        DeleteRequest::new(self.dataset(), self.name(metric))
    }

    pub(crate) fn swap(self, metric: Metric, expected: Option<Bytes>, new: Bytes) -> SwapRequest {
        SwapRequest::new(self.dataset(), self.name(metric), expected, Some(new))
    }
}
