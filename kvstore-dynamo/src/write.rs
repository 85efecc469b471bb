//! Writing, deleting and renewing items.

use std::time::Duration;

use aws_sdk_dynamodb::types::{DeleteRequest, PutRequest, WriteRequest};
use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use futures::future::{BoxFuture, try_join_all};
use kvstore_api::backend::{IndexEntry, Row, RowRead, Span, Swap, Terms, Write};
use kvstore_api::{Error, Result};

use crate::backend::{BATCH_ITEMS, DynamoBackend};
use crate::error::{condition_held, translate};
use crate::item::{self, EXPIRES, Item, PARTITION, STAMP, VERSION, binary, number};

/// The pauses of calls that wait out throttling themselves. If they left that to the store, it would repeat them from
/// their start.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_max_delay(Duration::from_millis(250))
    .with_jitter()
    .with_max_times(BATCH_ITEMS);

impl DynamoBackend {
    pub(crate) async fn apply(&self, writes: &[Write], terms: &Terms) -> Result<()> {
        let mut puts = Vec::new();
        let mut deletes = Vec::new();
        for write in writes {
            match write {
                Write::Put(row, cells) => puts.extend(cells.iter().map(|cell| item::from_cell(row, cell, terms))),
                Write::Index(dataset, all) => puts.extend(all.iter().map(|one| item::from_entry(dataset, one, terms))),
                Write::Delete(row, span) if span.start == span.end => deletes.push((row, span.start)),
                Write::Delete(row, span) => self.delete_cells(row, *span).await?,
                Write::Renew(row) => self.renew(row, terms).await?,
                Write::Unindex(dataset, entry) => self.unindex(dataset, entry).await?,
            }
        }
        // A batch that names an item twice is refused.
        deletes.sort_unstable();
        deletes.dedup();
        let deletes = deletes.into_iter().map(|(row, millis)| delete_request(item::cell_key(row, millis)));
        self.batch_write(puts.into_iter().map(put_request).chain(deletes).collect::<Result<_>>()?).await
    }

    pub(crate) async fn swap_plain(&self, swap: &Swap) -> Result<bool> {
        let values = swap.expected.as_deref().map(|version| Item::from([(":version".to_owned(), binary(version))]));
        let condition = match values {
            Some(_) => format!("{VERSION} = :version"),
            None => format!("attribute_not_exists({PARTITION})"),
        };
        match &swap.new {
            Some(new) => {
                let put =
                    self.client.put_item().table_name(&self.table).set_item(Some(item::from_plain(&swap.row, new)));
                condition_held(put.condition_expression(condition).set_expression_attribute_values(values).send().await)
            }
            None => {
                let delete =
                    self.client.delete_item().table_name(&self.table).set_key(Some(item::plain_key(&swap.row)));
                condition_held(
                    delete.condition_expression(condition).set_expression_attribute_values(values).send().await,
                )
            }
        }
    }

    /// Sends only what is left unprocessed again: resending all of a batch might never get past a low capacity.
    async fn batch_write(&self, requests: Vec<WriteRequest>) -> Result<()> {
        let mut left = if requests.is_empty() { requests } else { self.send_batch(requests).await? };
        let mut pauses = PAUSES.build();
        while !left.is_empty() {
            let pause = pauses.next().ok_or_else(|| Error::unavailable("the table keeps leaving items unprocessed"))?;
            tokio::time::sleep(pause).await;
            match self.send_batch(left.clone()).await {
                // The service reports throttling in place of a batch of which it has processed nothing.
                Err(error) if error.is_transient() => {}
                result => left = result?,
            }
        }
        Ok(())
    }

    /// Gives the requests that were not processed.
    async fn send_batch(&self, requests: Vec<WriteRequest>) -> Result<Vec<WriteRequest>> {
        let reply = self.client.batch_write_item().request_items(&self.table, requests).send().await;
        Ok(reply.map_err(translate)?.unprocessed_items.into_iter().flatten().flat_map(|(_, left)| left).collect())
    }

    /// Deletes the oldest cells first, so that an interruption never brings cells past the cap back into view.
    async fn delete_cells(&self, row: &Row, span: Span) -> Result<()> {
        let all = RowRead { row: row.clone(), span, limit: i32::MAX as usize, values: false };
        for cells in self.read_cells(&all).await?.rchunks(BATCH_ITEMS) {
            let requests = cells.iter().map(|cell| delete_request(item::cell_key(row, cell.millis)));
            self.batch_write(requests.collect::<Result<_>>()?).await?;
        }
        Ok(())
    }

    /// A full row takes more than a partition's capacity for a second. So throttling is waited out cell by cell, and
    /// a call that is repeated goes on where the last one stopped.
    async fn renew(&self, row: &Row, terms: &Terms) -> Result<()> {
        for timestamps in self.unrenewed(row, &terms.retention).await?.chunks(BATCH_ITEMS) {
            let renewals: Vec<_> = timestamps.iter().map(|millis| self.renew_cell(row, *millis, terms)).collect();
            try_join_all(renewals).await?;
        }
        Ok(())
    }

    fn renew_cell<'a>(&'a self, row: &'a Row, millis: i64, terms: &'a Terms) -> BoxFuture<'a, Result<bool>> {
        let update = move || async move {
            let update = (self.client.update_item().table_name(&self.table).set_key(Some(item::cell_key(row, millis))))
                .update_expression(format!("SET {EXPIRES} = :expires"))
                .condition_expression(format!("attribute_exists({PARTITION})"))
                .expression_attribute_values(":expires", item::expiry(terms.retention.expiry(millis)));
            condition_held(update.send().await)
        };
        Box::pin(update.retry(PAUSES).when(Error::is_transient))
    }

    async fn unindex(&self, dataset: &str, entry: &IndexEntry) -> Result<()> {
        let delete = (self.client.delete_item().table_name(&self.table).set_key(Some(item::entry_key(dataset, entry))))
            .condition_expression(format!("{STAMP} <= :stamp"))
            .expression_attribute_values(":stamp", number(entry.stamp));
        condition_held(delete.send().await).map(drop)
    }
}

fn put_request(item: Item) -> Result<WriteRequest> {
    let put = PutRequest::builder().set_item(Some(item)).build().map_err(Error::invalid)?;
    Ok(WriteRequest::builder().put_request(put).build())
}

fn delete_request(key: Item) -> Result<WriteRequest> {
    let delete = DeleteRequest::builder().set_key(Some(key)).build().map_err(Error::invalid)?;
    Ok(WriteRequest::builder().delete_request(delete).build())
}
