//! Families, qualifiers and index rows, and the filters that select them.

pub(crate) use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as proto;
use kvstore_api::backend::{IndexEntry, Row, Span};
use proto::column_range::{EndQualifier, StartQualifier};
use proto::row_filter::{Chain, Filter};
use proto::{ColumnRange, RowFilter, TimestampRange};

/// Timed cells.
pub(crate) const CELLS: &str = "cf";
/// Plain values.
pub(crate) const PLAIN: &str = "plain";
/// The versions of plain values.
pub(crate) const VERSION: &str = "version";
/// Index entries that expire.
pub(crate) const INDEX: &str = "index";
/// Index entries that never expire.
pub(crate) const LASTING_INDEX: &str = "lasting";

/// A dataset's column qualifier, which is its name. The store's own dataset has an empty name, so it gets a byte that
/// no UTF-8 text has.
pub(crate) fn qualifier(dataset: &str) -> Vec<u8> {
    if dataset.is_empty() { vec![0xff] } else { dataset.into() }
}

pub(crate) fn index_row(dataset: &str, name: &[u8]) -> Vec<u8> {
    [b"\0index#", &*Row { dataset: dataset.into(), key: name.to_vec().into() }.id()].concat()
}

pub(crate) fn index_family(entry: &IndexEntry) -> &'static str {
    if entry.expires() { INDEX } else { LASTING_INDEX }
}

/// Bigtable counts microseconds and leaves out the end.
pub(crate) fn time_range(span: Span) -> TimestampRange {
    TimestampRange { start_timestamp_micros: span.start * 1000, end_timestamp_micros: (span.end + 1) * 1000 }
}

pub(crate) fn column(family: &str, dataset: &str) -> Filter {
    Filter::ColumnRangeFilter(ColumnRange {
        family_name: family.to_owned(),
        start_qualifier: Some(StartQualifier::StartQualifierClosed(qualifier(dataset))),
        end_qualifier: Some(EndQualifier::EndQualifierClosed(qualifier(dataset))),
    })
}

pub(crate) fn filter(filter: Filter) -> RowFilter {
    RowFilter { filter: Some(filter) }
}

/// Applies two or more filters in turn.
pub(crate) fn chain(filters: impl IntoIterator<Item = Filter>) -> RowFilter {
    filter(Filter::Chain(Chain { filters: filters.into_iter().map(filter).collect() }))
}
