//! Reading cells, plain values and index entries.

use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;
use aws_sdk_dynamodb::types::AttributeValue;
use futures::TryFutureExt;
use kvstore_api::backend::{IndexEntry, IndexScan, Plain, Row, RowRead, Span, step};
use kvstore_api::{Result, Retention, TimedValue};

use crate::DynamoBackend;
use crate::error::translate;
use crate::item::{self, EXPIRES, Item, MILLIS, PARTITION, SORT, TIMES_INDEX, binary, number, sortable};

impl DynamoBackend {
    pub(crate) async fn read_cells(&self, read: &RowRead) -> Result<Vec<TimedValue>> {
        let partition = item::cells_partition(&read.row);
        let ends = [read.span.start, read.span.end];
        let query = || match read.values {
            true => self.between(partition.clone(), SORT, ends.map(sortable)),
            false => self.between(partition.clone(), MILLIS, ends.map(number)).index_name(TIMES_INDEX),
        };
        let items = all_pages(|| query().scan_index_forward(false), read.limit).await?;
        items.into_iter().map(|found| item::to_cell(found, read.values)).collect()
    }

    /// The timestamps of a row's cells whose native expiry is not the one that `retention` gives them.
    pub(crate) async fn unrenewed(&self, row: &Row, retention: &Retention) -> Result<Vec<i64>> {
        let query = || {
            self.between(item::cells_partition(row), SORT, [Span::ALL.start, Span::ALL.end].map(sortable))
                .projection_expression(format!("{MILLIS}, {EXPIRES}"))
        };
        let mut timestamps = Vec::new();
        for mut found in all_pages(query, i32::MAX as usize).await? {
            let expires = found.remove(EXPIRES);
            let millis = item::to_cell(found, false)?.millis;
            timestamps.extend((expires != Some(item::expiry(retention.expiry(millis)))).then_some(millis));
        }
        Ok(timestamps)
    }

    pub(crate) async fn read_entries(&self, scan: &IndexScan) -> Result<Vec<IndexEntry>> {
        let query =
            || self.between(item::index_partition(&scan.dataset), SORT, [&*scan.from, &*scan.until].map(binary));
        all_pages(query, scan.limit).await?.into_iter().map(item::to_entry).collect()
    }

    pub(crate) async fn get_plain(&self, row: &Row) -> Result<Option<Plain>> {
        let get = self.client.get_item().table_name(&self.table).set_key(Some(item::plain_key(row)));
        get.consistent_read(true).send().await.map_err(translate)?.item.map(item::to_plain).transpose()
    }

    fn between(&self, partition: AttributeValue, sort: &str, [low, high]: [AttributeValue; 2]) -> QueryFluentBuilder {
        (self.client.query().table_name(&self.table).consistent_read(true))
            .key_condition_expression(format!("{PARTITION} = :partition AND {sort} BETWEEN :low AND :high"))
            .expression_attribute_values(":partition", partition)
            .expression_attribute_values(":low", low)
            .expression_attribute_values(":high", high)
    }
}

/// A page ends at 1 MB and may even be empty; only the lack of a last key ends the query.
async fn all_pages(query: impl Fn() -> QueryFluentBuilder, limit: usize) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    let mut last_key = None;
    loop {
        let next = query().limit((limit - items.len()) as i32).set_exclusive_start_key(last_key);
        let page = step(|| next.clone().send().map_err(translate)).await?;
        items.extend(page.items.unwrap_or_default());
        last_key = page.last_evaluated_key.filter(|key| !key.is_empty());
        if last_key.is_none() || items.len() >= limit {
            return Ok(items);
        }
    }
}
