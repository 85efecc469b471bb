//! Hand-written use of Redis.

use anyhow::Result;
use featwatch::kvstore::backend::Span;
use featwatch::kvstore::{Bytes, TimedValue, async_trait};
use futures::FutureExt;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, Pipeline};

use super::handwritten::{Handwritten, Row, TTL_MILLIS, batches, concurrently, qualified_key, read_concurrently};

/// Native commands in pipelined transactions.
pub(super) struct HandwrittenRedis(MultiplexedConnection);

fn key(row: &[u8]) -> Vec<u8> {
    [b"bench:cells:{", &*qualified_key(row), b"}"].concat()
}

impl HandwrittenRedis {
    pub(super) async fn new(port: u16) -> Result<Self> {
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        Ok(Self(Client::open(("127.0.0.1", port))?.get_multiplexed_async_connection_with_config(&config).await?))
    }
}

#[async_trait]
impl Handwritten for HandwrittenRedis {
    async fn put(&self, rows: &[Row]) -> Result<()> {
        let send = async |rows: &[Row]| {
            let mut pipeline = Pipeline::new();
            for (row, cells) in rows {
                let key = key(row);
                let expiry = cells[cells.len() - 1].millis + TTL_MILLIS;
                cells.iter().for_each(|cell| _ = pipeline.zrembyscore(&key, cell.millis, cell.millis));
                pipeline.cmd("ZADD").arg(&key);
                for cell in cells {
                    pipeline.arg(cell.millis).arg([&cell.millis.to_be_bytes()[..], &cell.bytes].concat());
                }
                pipeline.zremrangebyrank(&key, 0, -1001);
                ["NX", "GT"]
                    .iter()
                    .for_each(|condition| _ = pipeline.cmd("PEXPIREAT").arg(&key).arg(expiry).arg(condition));
            }
            Ok(pipeline.atomic().exec_async(&mut self.0.clone()).await?)
        };
        concurrently(8, batches(rows, 1000).map(|rows| send(rows).boxed()).collect()).await.map(drop)
    }

    async fn get(&self, rows: &[Row], span: Span) -> Result<Vec<TimedValue>> {
        let send = async |rows: &[Row]| {
            let mut pipeline = Pipeline::with_capacity(rows.len());
            rows.iter().for_each(|(row, _)| _ = pipeline.zrangebyscore(key(row), span.start, span.end));
            let members: Vec<Vec<Vec<u8>>> = pipeline.query_async(&mut self.0.clone()).await?;
            let cell = |member: Vec<u8>| {
                Ok(TimedValue {
                    millis: i64::from_be_bytes(member[..8].try_into()?),
                    bytes: Bytes::from(member).slice(8..),
                })
            };
            members.into_iter().flatten().map(cell).collect::<Result<Vec<_>>>()
        };
        read_concurrently(8, batches(rows, 5000).map(|rows| send(rows).boxed()).collect()).await
    }

    async fn delete(&self, rows: &[Row]) -> Result<()> {
        Ok(redis::Cmd::del(rows.iter().map(|(row, _)| key(row)).collect::<Vec<_>>())
            .exec_async(&mut self.0.clone())
            .await?)
    }
}
