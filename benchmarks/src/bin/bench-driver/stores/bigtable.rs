//! Hand-written use of Bigtable.

use anyhow::{Result, ensure};
use featwatch::kvstore::backend::Span;
use featwatch::kvstore::{TimedValue, async_trait};
use futures::FutureExt;
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as proto;
use proto::bigtable_client::BigtableClient;
use proto::column_range::{EndQualifier, StartQualifier};
use proto::mutation::{DeleteFromRow, Mutation, SetCell};
use proto::row_filter::{Chain, Filter};
use tonic::transport::Channel;

use super::handwritten::{DATASET, Handwritten, Row, batches, concurrently, read_concurrently};

const TABLE: &str = "projects/test/instances/test/tables/bench";

/// Bulk mutations and multi-row reads, several at a time.
pub(super) struct HandwrittenBigtable(BigtableClient<Channel>);

impl HandwrittenBigtable {
    pub(super) async fn new(port: u16) -> Result<Self> {
        let endpoint = Channel::from_shared(format!("http://127.0.0.1:{port}"))?;
        let channel =
            endpoint.initial_stream_window_size(8 << 20).initial_connection_window_size(32 << 20).connect().await?;
        Ok(Self(BigtableClient::new(channel).max_decoding_message_size(256 << 20)))
    }

    async fn mutate(&self, rows: &[Row], change: fn(&TimedValue) -> Mutation) -> Result<()> {
        let send = async |rows: &[Row]| {
            let entry = |(row, cells): &Row| proto::mutate_rows_request::Entry {
                row_key: row.clone(),
                mutations: cells.iter().map(|c| proto::Mutation { mutation: Some(change(c)) }).collect(),
                idempotency: None,
            };
            let entries = rows.iter().map(entry).collect();
            let request = proto::MutateRowsRequest { table_name: TABLE.to_owned(), entries, ..Default::default() };
            let mut replies = self.0.clone().mutate_rows(request).await?.into_inner();
            while let Some(reply) = replies.message().await? {
                ensure!(reply.entries.iter().flat_map(|entry| &entry.status).all(|status| status.code == 0));
            }
            Ok(())
        };
        let batches = batches(rows, 20_000).flat_map(|rows| rows.chunks(1000));
        concurrently(16, batches.map(|rows| send(rows).boxed()).collect()).await.map(drop)
    }
}

#[async_trait]
impl Handwritten for HandwrittenBigtable {
    async fn put(&self, rows: &[Row]) -> Result<()> {
        let set = |cell: &TimedValue| {
            let family_name = "cf".to_owned();
            let column_qualifier = DATASET.into();
            Mutation::SetCell(SetCell {
                family_name,
                column_qualifier,
                timestamp_micros: cell.millis * 1000,
                value: cell.bytes.to_vec(),
            })
        };
        self.mutate(rows, set).await
    }

    async fn get(&self, rows: &[Row], span: Span) -> Result<Vec<TimedValue>> {
        let send = async |rows: &[Row]| {
            let filter = |filter| proto::RowFilter { filter: Some(filter) };
            let filters = [
                Filter::ColumnRangeFilter(proto::ColumnRange {
                    family_name: "cf".to_owned(),
                    start_qualifier: Some(StartQualifier::StartQualifierClosed(DATASET.into())),
                    end_qualifier: Some(EndQualifier::EndQualifierClosed(DATASET.into())),
                }),
                Filter::CellsPerColumnLimitFilter(1000),
                Filter::TimestampRangeFilter(proto::TimestampRange {
                    start_timestamp_micros: span.start * 1000,
                    end_timestamp_micros: (span.end + 1) * 1000,
                }),
            ];
            let request = proto::ReadRowsRequest {
                table_name: TABLE.to_owned(),
                rows: Some(proto::RowSet {
                    row_keys: rows.iter().map(|(row, _)| row.clone()).collect(),
                    row_ranges: vec![],
                }),
                filter: Some(filter(Filter::Chain(Chain { filters: filters.map(filter).into() }))),
                ..Default::default()
            };
            let mut replies = self.0.clone().read_rows(request).await?.into_inner();
            let mut cells = Vec::new();
            while let Some(reply) = replies.message().await? {
                cells.extend(
                    reply
                        .chunks
                        .into_iter()
                        .map(|c| TimedValue { millis: c.timestamp_micros / 1000, bytes: c.value.into() }),
                );
            }
            Ok(cells)
        };
        read_concurrently(16, rows.chunks(1000).map(|rows| send(rows).boxed()).collect()).await
    }

    async fn delete(&self, rows: &[Row]) -> Result<()> {
        self.mutate(rows, |_| Mutation::DeleteFromRow(DeleteFromRow {})).await
    }
}
