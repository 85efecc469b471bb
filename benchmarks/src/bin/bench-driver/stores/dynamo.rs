//! Hand-written use of DynamoDB.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::config::interceptors::{
    AfterDeserializationInterceptorContextRef, BeforeSerializationInterceptorContextMut,
};
use aws_sdk_dynamodb::config::{
    BehaviorVersion, Builder, ConfigBag, Credentials, Intercept, Region, RuntimeComponents,
};
use aws_sdk_dynamodb::error::BoxError;
use aws_sdk_dynamodb::operation::batch_write_item::{BatchWriteItemInput, BatchWriteItemOutput};
use aws_sdk_dynamodb::operation::query::{QueryInput, QueryOutput};
use aws_sdk_dynamodb::types::AttributeValue::{B, N};
use aws_sdk_dynamodb::types::{AttributeValue, DeleteRequest, PutRequest, ReturnConsumedCapacity, WriteRequest};
use featwatch::kvstore::backend::Span;
use featwatch::kvstore::{TimedValue, async_trait};
use futures::FutureExt;

use super::handwritten::{Handwritten, Row, TABLE, TTL_MILLIS, concurrently, qualified_key, read_concurrently};

const CONCURRENCY: usize = 32;

/// Names the emulator and dummy credentials, so that the SDK looks for no others.
pub(super) fn config(port: u16) -> Builder {
    let credentials = Credentials::new("test", "test", None, None, "test");
    let builder = Builder::new().behavior_version(BehaviorVersion::latest()).region(Region::from_static("us-east-1"));
    builder.credentials_provider(credentials).endpoint_url(format!("http://127.0.0.1:{port}"))
}

/// Full write batches and one query per row, many at a time.
pub(super) struct HandwrittenDynamo(Client);

fn partition(row: &[u8]) -> AttributeValue {
    B([b"c", &*qualified_key(row)].concat().into())
}

fn sort(millis: i64) -> AttributeValue {
    B(millis.to_be_bytes().to_vec().into())
}

impl HandwrittenDynamo {
    pub(super) fn new(port: u16) -> Self {
        Self(Client::from_conf(config(port).build()))
    }

    async fn write(&self, rows: &[Row], is_put: bool) -> Result<()> {
        let request = |(row, cell): &(&Vec<u8>, &TimedValue)| {
            let mut item = HashMap::from([("pk".to_owned(), partition(row)), ("sk".to_owned(), sort(cell.millis))]);
            if !is_put {
                return Ok(WriteRequest::builder()
                    .delete_request(DeleteRequest::builder().set_key(Some(item)).build()?)
                    .build());
            }
            let expires = N(((cell.millis + TTL_MILLIS) / 1000).to_string());
            let rest = [("t", N(cell.millis.to_string())), ("v", B(cell.bytes.to_vec().into())), ("expires", expires)];
            item.extend(rest.map(|(name, value)| (name.to_owned(), value)));
            Ok(WriteRequest::builder().put_request(PutRequest::builder().set_item(Some(item)).build()?).build())
        };
        let send = async |cells: &[_]| {
            let requests = cells.iter().map(request).collect::<Result<_>>()?;
            let reply = self.0.batch_write_item().request_items(TABLE, requests).send().await?;
            ensure!(reply.unprocessed_items.is_none_or(|left| left.is_empty()));
            Ok(())
        };
        let cells: Vec<_> = rows.iter().flat_map(|(row, cells)| cells.iter().map(move |cell| (row, cell))).collect();
        let batch = ((4 << 20) / cells[0].1.bytes.len()).min(25);
        concurrently(CONCURRENCY, cells.chunks(batch).map(|cells| send(cells).boxed()).collect()).await.map(drop)
    }
}

#[async_trait]
impl Handwritten for HandwrittenDynamo {
    async fn put(&self, rows: &[Row]) -> Result<()> {
        self.write(rows, true).await
    }

    async fn get(&self, rows: &[Row], span: Span) -> Result<Vec<TimedValue>> {
        let send = async |(row, _): &Row| {
            let query = (self.0.query().table_name(TABLE).consistent_read(true))
                .key_condition_expression("pk = :p AND sk BETWEEN :low AND :high")
                .expression_attribute_values(":p", partition(row))
                .expression_attribute_values(":low", sort(span.start))
                .expression_attribute_values(":high", sort(span.end));
            let cell = |mut item: HashMap<_, _>| match (item.remove("t"), item.remove("v")) {
                (Some(N(millis)), Some(B(value))) => {
                    Ok(TimedValue { millis: millis.parse()?, bytes: value.into_inner().into() })
                }
                _ => anyhow::bail!("not a cell"),
            };
            query.into_paginator().items().send().try_collect().await?.into_iter().map(cell).collect::<Result<Vec<_>>>()
        };
        read_concurrently(CONCURRENCY, rows.iter().map(|row| send(row).boxed()).collect()).await
    }

    async fn delete(&self, rows: &[Row]) -> Result<()> {
        self.write(rows, false).await
    }
}

/// Asks the server for the capacity that queries and batch writes consume, and adds it up.
#[derive(Clone, Debug, Default)]
pub(super) struct Meter(Arc<Mutex<Option<f64>>>);

impl Meter {
    pub(super) fn take(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take().map(|units| units.to_string())
    }
}

impl Intercept for Meter {
    fn name(&self) -> &'static str {
        "Meter"
    }

    fn modify_before_serialization(
        &self,
        context: &mut BeforeSerializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(query) = context.input_mut().downcast_mut::<QueryInput>() {
            query.return_consumed_capacity = Some(ReturnConsumedCapacity::Total);
        } else if let Some(write) = context.input_mut().downcast_mut::<BatchWriteItemInput>() {
            write.return_consumed_capacity = Some(ReturnConsumedCapacity::Total);
        }
        Ok(())
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let Ok(output) = context.output_or_error() else { return Ok(()) };
        let read = output.downcast_ref::<QueryOutput>().and_then(QueryOutput::consumed_capacity);
        let written =
            output.downcast_ref::<BatchWriteItemOutput>().into_iter().flat_map(|reply| reply.consumed_capacity());
        for units in written.chain(read).filter_map(|consumed| consumed.capacity_units) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(0.0) += units;
        }
        Ok(())
    }
}
