//! Reading cells, plain values and index entries with `ReadRows`.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem::take;

use futures::{StreamExt, stream};
use kvstore_api::backend::{IndexEntry, IndexScan, Plain, Row, RowRead};
use kvstore_api::{Error, Result, TimedValue};

use crate::client::{TableClient, translate};
use crate::layout::proto::row_filter::{Filter, Interleave};
use crate::layout::proto::row_range::{EndKey, StartKey};
use crate::layout::proto::{ReadRowsRequest, RowFilter, RowRange, RowSet};
use crate::layout::{CELLS, INDEX, LASTING_INDEX, PLAIN, VERSION, chain, column, filter, index_row, time_range};
use crate::merge::{MergedRow, Merger};

const CONCURRENT_FILTERS: usize = 16;
/// The service takes 512 KiB in a read request. The rest is for the filter and the names.
const REQUEST_KEY_BYTES: usize = 500 << 10;
/// What a key's tag and length add to it.
const KEY_FRAMING_BYTES: usize = 3;

pub(crate) async fn cells(client: &TableClient, reads: &[RowRead]) -> Vec<Result<Vec<TimedValue>>> {
    let wanted = reads.iter().map(|read| ((&*read.row.dataset, read.span, read.limit, read.values), &*read.row.key));
    let rows = by_filter(client, wanted.collect(), |(dataset, span, limit, values)| {
        // The limit comes before the range, so that it counts the row's newer cells too.
        let limit = Filter::CellsPerColumnLimitFilter(limit as i32);
        let strip = (!values).then_some(Filter::StripValueTransformer(true));
        chain([column(CELLS, dataset), limit, Filter::TimestampRangeFilter(time_range(span))].into_iter().chain(strip))
    });
    rows.await.into_iter().map(|row| Ok(row?.cells)).collect()
}

pub(crate) async fn plain(client: &TableClient, rows: &[Row]) -> Vec<Result<Option<Plain>>> {
    let rows = by_filter(client, rows.iter().map(|row| (&*row.dataset, &*row.key)).collect(), |dataset| {
        let filters = [PLAIN, VERSION].map(|family| filter(column(family, dataset))).into();
        filter(Filter::Interleave(Interleave { filters }))
    });
    let to_plain = |row: MergedRow| match (row.cells.into_iter().next(), row.version) {
        (Some(value), Some(version)) => Ok(Some(Plain { version: version.into(), value })),
        (None, None) => Ok(None),
        _ => Err(Error::corrupt("a plain value and its version are not both there")),
    };
    rows.await.into_iter().map(|row| to_plain(row?)).collect()
}

pub(crate) async fn entries(client: &TableClient, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
    let range = RowRange {
        start_key: Some(StartKey::StartKeyClosed(index_row(&scan.dataset, &scan.from))),
        end_key: Some(EndKey::EndKeyOpen(index_row(&scan.dataset, &scan.until))),
    };
    let families = Filter::FamilyNameRegexFilter(format!("{INDEX}|{LASTING_INDEX}"));
    let newest = chain([families, Filter::CellsPerColumnLimitFilter(1)]);
    let mut merger = Merger::default();
    read_rows(client, RowSet { row_keys: Vec::new(), row_ranges: vec![range] }, newest, scan.limit, &mut merger)
        .await?;
    let prefix = index_row(&scan.dataset, &[]).len();
    let entry = |row: MergedRow| {
        Some(IndexEntry { stamp: row.cells.first()?.millis, name: row.key.get(prefix..)?.to_vec().into() })
    };
    merger.rows.into_iter().map(entry).collect::<Option<_>>().ok_or_else(|| Error::corrupt("an index row is damaged"))
}

/// Reads rows that need different filters. A request carries only one filter, so the rows are grouped by theirs.
async fn by_filter<K: Copy + Eq + Hash>(
    client: &TableClient,
    wanted: Vec<(K, &[u8])>,
    filter: impl Fn(K) -> RowFilter,
) -> Vec<Result<MergedRow>> {
    let mut groups = HashMap::<K, Vec<_>>::new();
    for (position, (kind, key)) in wanted.into_iter().enumerate() {
        groups.entry(kind).or_default().push((key, position));
    }
    let mut requests = Vec::new();
    for (kind, keys) in &mut groups {
        keys.sort_unstable();
        let longest = keys.iter().map(|(key, _)| key.len()).max().unwrap_or_default();
        let batches = keys.chunks(REQUEST_KEY_BYTES / (longest + KEY_FRAMING_BYTES));
        requests.extend(batches.map(|keys| read_keys(client, keys, filter(*kind))));
    }
    let mut rows = stream::iter(requests).buffer_unordered(CONCURRENT_FILTERS).concat().await;
    rows.sort_unstable_by_key(|(position, _)| *position);
    rows.into_iter().map(|(_, row)| row).collect()
}

/// Reads rows by their sorted keys.
///
/// Rows arrive in order, so even a stream that breaks has answered every key up to its last whole row. Only the later
/// keys fail, and the store asks again only for those.
async fn read_keys(
    client: &TableClient,
    keys: &[(&[u8], usize)],
    filter: RowFilter,
) -> Vec<(usize, Result<MergedRow>)> {
    let row_keys = keys.chunk_by(|a, b| a.0 == b.0).map(|same| same[0].0.to_vec()).collect();
    let mut merger = Merger::default();
    let outcome = read_rows(client, RowSet { row_keys, row_ranges: Vec::new() }, filter, 0, &mut merger).await;

    let mut rows = take(&mut merger.rows).into_iter().peekable();
    let mut answers = Vec::with_capacity(keys.len());
    for same in keys.chunk_by(|a, b| a.0 == b.0) {
        let row = match rows.next_if(|row| row.key == same[0].0) {
            Some(row) => Ok(row),
            None if rows.peek().is_some() => Ok(MergedRow::default()),
            None => outcome.clone().map(|()| MergedRow::default()),
        };
        answers.extend(same[1..].iter().map(|(_, position)| (*position, row.clone())));
        answers.push((same[0].1, row));
    }
    answers
}

/// `rows` must not be empty, which would mean the whole table. A `limit` of 0 is none.
pub(crate) async fn read_rows(
    client: &TableClient,
    rows: RowSet,
    filter: RowFilter,
    limit: usize,
    merger: &mut Merger,
) -> Result<()> {
    let message = ReadRowsRequest {
        table_name: client.table.clone(),
        app_profile_id: client.app_profile.clone(),
        rows: Some(rows),
        filter: Some(filter),
        rows_limit: limit as i64,
        ..ReadRowsRequest::default()
    };
    let mut replies =
        client.data().read_rows(client.data_request(message).await?).await.map_err(translate)?.into_inner();
    while let Some(reply) = replies.message().await.map_err(translate)? {
        reply.chunks.into_iter().try_for_each(|chunk| merger.push(chunk))?;
    }
    merger.finish()
}
