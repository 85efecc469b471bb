//! Writing, deleting and renewing items.

use aws_sdk_dynamodb::types::{DeleteRequest, PutRequest, WriteRequest};
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, TryFutureExt};
use kvstore_api::backend::{IndexEntry, Row, RowRead, Span, Swap, Terms, Write, step};
use kvstore_api::{Error, Result};

use crate::backend::{BATCH_ITEMS, DynamoBackend};
use crate::error::{condition_held, translate};
use crate::item::{self, EXPIRES, Item, PARTITION, STAMP, VERSION, binary, number};

impl DynamoBackend {
    pub(crate) async fn apply(&self, writes: &[Write], terms: &Terms) -> Result<Vec<Result<()>>> {
        let mut results = Vec::new();
        let mut requests = Vec::new();
        for write in writes {
            requests.push(batched_requests(write, terms)?);
            results.push(match write {
                Write::Delete(row, span) if span.start != span.end => self.delete_cells(row, *span).await,
                Write::Renew(row) => self.renew(row, terms).await,
                Write::Unindex(dataset, entry) => self.unindex(dataset, entry).await,
                _ => Ok(()),
            });
        }
        let mut left = Vec::new();
        for request in requests.iter().flatten() {
            // A batch that names an item twice is refused.
            if request.put_request.is_some() || !left.contains(request) {
                left.push(request.clone());
            }
        }
        if let Err(error) = self.batch_write(&mut left).await {
            let failed = results.iter_mut().zip(&requests).filter(|(_, own)| own.iter().any(|it| left.contains(it)));
            failed.for_each(|(result, _)| *result = Err(error.clone()));
        }
        Ok(results)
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

    /// Sends only what is `left` unprocessed again: resending all of a batch might never get past a low capacity.
    async fn batch_write(&self, left: &mut Vec<WriteRequest>) -> Result<()> {
        while !left.is_empty() {
            let send = || async {
                let reply = self.client.batch_write_item().request_items(&self.table, left.clone()).send().await;
                let unprocessed = reply.map_err(translate)?.unprocessed_items.into_iter().flatten();
                let unprocessed: Vec<_> = unprocessed.flat_map(|(_, requests)| requests).collect();
                match unprocessed.len() < left.len() {
                    true => Ok(unprocessed),
                    false => Err(Error::throttled("the table keeps leaving items unprocessed")),
                }
            };
            *left = step(send).await?;
        }
        Ok(())
    }

    /// Deletes the oldest cells first, so that an interruption never brings cells past the cap back into view.
    async fn delete_cells(&self, row: &Row, span: Span) -> Result<()> {
        let all = RowRead { row: row.clone(), span, limit: i32::MAX as usize, values: false };
        for cells in self.read_cells(&all).await?.rchunks(BATCH_ITEMS) {
            let requests = cells.iter().map(|cell| delete_request(item::cell_key(row, cell.millis)));
            self.batch_write(&mut requests.collect::<Result<_>>()?).await?;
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
        step(update).boxed()
    }

    async fn unindex(&self, dataset: &str, entry: &IndexEntry) -> Result<()> {
        let delete = (self.client.delete_item().table_name(&self.table).set_key(Some(item::entry_key(dataset, entry))))
            .condition_expression(format!("{STAMP} <= :stamp"))
            .expression_attribute_values(":stamp", number(entry.stamp));
        step(|| delete.clone().send().map(condition_held)).map_ok(drop).await
    }
}

/// The part of a write that can go into a batch.
fn batched_requests(write: &Write, terms: &Terms) -> Result<Vec<WriteRequest>> {
    match write {
        Write::Put(row, cells) => cells.iter().map(|cell| put_request(item::from_cell(row, cell, terms))).collect(),
        Write::Index(dataset, all) => {
            all.iter().map(|one| put_request(item::from_entry(dataset, one, terms))).collect()
        }
        Write::Delete(row, span) if span.start == span.end => {
            Ok(vec![delete_request(item::cell_key(row, span.start))?])
        }
        _ => Ok(Vec::new()),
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
