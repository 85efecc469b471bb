//! Hand-written use of `tokio-postgres`.

use anyhow::Result;
use featwatch::kvstore::backend::Span;
use featwatch::kvstore::{Bytes, TimedValue, async_trait};
use futures::FutureExt;
use tokio_postgres::{Client, NoTls, Statement};

use super::handwritten::{Handwritten, Row, TTL_MILLIS, batches, concurrently, qualified_key, read_concurrently};

const CONNECTIONS: usize = 8;
const PUT: &str = "INSERT INTO bench_cells SELECT * FROM unnest($1::bytea[], $2::int8[], $3::int8[], $4::bytea[])
                   ON CONFLICT (row_id, millis) DO UPDATE SET expires = excluded.expires, value = excluded.value";
const GET: &str = "SELECT millis, value FROM bench_cells WHERE row_id = ANY($1) AND millis BETWEEN $2 AND $3";
const DELETE: &str = "DELETE FROM bench_cells WHERE row_id = ANY($1)";

/// Prepared statements over arrays, spread over several connections.
pub(super) struct HandwrittenPostgres(Vec<Connection>);

struct Connection {
    client: Client,
    put: Statement,
    get: Statement,
    delete: Statement,
}

impl HandwrittenPostgres {
    pub(super) async fn new(port: u16) -> Result<Self> {
        let mut connections = Vec::new();
        for _ in 0..CONNECTIONS {
            let url = format!("postgresql://tester:s3cret@127.0.0.1:{port}/postgres");
            let (client, moving) = tokio_postgres::connect(&url, NoTls).await?;
            tokio::spawn(moving);
            let (put, get, delete) =
                tokio::try_join!(client.prepare(PUT), client.prepare(GET), client.prepare(DELETE))?;
            connections.push(Connection { client, put, get, delete });
        }
        Ok(Self(connections))
    }
}

fn ids(rows: &[Row]) -> Vec<Vec<u8>> {
    rows.iter().map(|(row, _)| qualified_key(row)).collect()
}

impl Connection {
    async fn put(&self, rows: &[Row]) -> Result<()> {
        let ids = ids(rows);
        let cells = || ids.iter().zip(rows).flat_map(|(id, (_, cells))| cells.iter().map(move |cell| (id, cell)));
        let (keys, values): (Vec<_>, Vec<_>) = cells().map(|(id, cell)| (&id[..], &cell.bytes[..])).unzip();
        let (millis, expiries): (Vec<_>, Vec<_>) = cells().map(|(_, it)| (it.millis, it.millis + TTL_MILLIS)).unzip();
        Ok(self.client.execute(&self.put, &[&keys, &millis, &expiries, &values]).await.map(drop)?)
    }

    async fn get(&self, rows: &[Row], span: Span) -> Result<Vec<TimedValue>> {
        let found = self.client.query(&self.get, &[&ids(rows), &span.start, &span.end]).await?;
        Ok(found
            .iter()
            .map(|row| TimedValue { millis: row.get(0), bytes: Bytes::copy_from_slice(row.get(1)) })
            .collect())
    }
}

#[async_trait]
impl Handwritten for HandwrittenPostgres {
    async fn put(&self, rows: &[Row]) -> Result<()> {
        let puts = batches(rows, 5000).zip(self.0.iter().cycle()).map(|(rows, db)| db.put(rows).boxed());
        concurrently(CONNECTIONS, puts.collect()).await.map(drop)
    }

    async fn get(&self, rows: &[Row], span: Span) -> Result<Vec<TimedValue>> {
        let gets = batches(rows, 5000).zip(self.0.iter().cycle()).map(|(rows, db)| db.get(rows, span).boxed());
        read_concurrently(CONNECTIONS, gets.collect()).await
    }

    async fn delete(&self, rows: &[Row]) -> Result<()> {
        let db = &self.0[0];
        Ok(db.client.execute(&db.delete, &[&ids(rows)]).await.map(drop)?)
    }
}
