//! Writing, deleting and reclaiming rows. All the writes of one kind in a batch are one statement.

use std::time::{Duration, Instant};

use kvstore_api::backend::{Plain, Swap, Terms, Write};
use tokio_postgres::Error;
use tokio_postgres::types::Type;

use crate::PostgresBackend;
use crate::connection::{Connection, Parameter};
use crate::schema::{SERVER_MILLIS, Tables};

const RECLAIM_EVERY: Duration = Duration::from_secs(60);
/// More than a write can add, so that reclaiming keeps up, yet few enough that no write waits long for it.
const RECLAIMED_AT_ONCE: u64 = 20_000;

/// The parameters of one row of a statement. Each statement uses the ones that it needs.
#[derive(Clone, Copy)]
struct Given<'a> {
    key: &'a [u8],
    millis: i64,
    other_millis: Option<i64>,
    /// A cell's value or an entry's name.
    bytes: &'a [u8],
}

/// When the server plans a statement.
enum Planned {
    Once,
    /// The best way to join depends on the number of rows.
    EachTime,
}

pub(crate) async fn apply(db: &Connection, tables: &Tables, writes: &[Write], terms: &Terms) -> Result<(), Error> {
    let Tables { cells, index, .. } = tables;
    let id = |write: &Write| match write {
        Write::Put(row, _) | Write::Delete(row, _) | Write::Renew(row) => row.id(),
        Write::Index(dataset, _) | Write::Unindex(dataset, _) => dataset.as_bytes().to_vec(),
    };
    let ids: Vec<_> = writes.iter().map(id).collect();
    let [mut puts, mut deletes, mut renewals, mut entries, mut prunings] = [const { Vec::new() }; 5];
    for (write, key) in writes.iter().zip(&ids) {
        let row = |millis, other_millis, bytes| Given { key, millis, other_millis, bytes };
        match write {
            Write::Put(_, all) => {
                puts.extend(all.iter().map(|it| row(it.millis, Some(terms.retention.expiry(it.millis)), &it.bytes)));
            }
            Write::Delete(_, span) => deletes.push(row(span.start, Some(span.end), &[])),
            Write::Renew(_) => renewals.push(row(terms.retention.ttl_millis, None, &[])),
            Write::Index(_, all) => {
                entries.extend(all.iter().map(|it| row(it.stamp, terms.index_expiry(it), &it.name)))
            }
            Write::Unindex(_, entry) => prunings.push(row(entry.stamp, None, &entry.name)),
        }
    }
    // In one order, writers of the same cells do not deadlock. And no statement may insert a row twice.
    puts.sort_unstable_by_key(|row| (row.key, row.millis));
    puts.dedup_by_key(|row| (row.key, row.millis));

    let given = "unnest($1, $2, $3, $4) AS given(key, millis, other_millis, bytes)";
    execute(db, &puts, Planned::Once, || {
        format!(
            "INSERT INTO {cells} SELECT * FROM {given}
             ON CONFLICT (row_id, millis) DO UPDATE SET expires = excluded.expires, value = excluded.value"
        )
    })
    .await?;
    execute(db, &deletes, Planned::EachTime, || {
        format!(
            "DELETE FROM {cells} AS stored USING {given}
             WHERE row_id = ANY($1) AND row_id = key AND stored.millis BETWEEN given.millis AND other_millis"
        )
    })
    .await?;
    execute(db, &renewals, Planned::EachTime, || {
        format!(
            "UPDATE {cells} AS stored SET expires = stored.millis + given.millis FROM {given}
             WHERE row_id = ANY($1) AND row_id = key AND expires <> stored.millis + given.millis"
        )
    })
    .await?;
    execute(db, &entries, Planned::Once, || {
        format!(
            "INSERT INTO {index} SELECT DISTINCT ON (key, bytes) key, bytes, millis, other_millis FROM {given}
             ORDER BY key, bytes, millis DESC
             ON CONFLICT (dataset, name) DO UPDATE SET stamp = excluded.stamp, expires = excluded.expires"
        )
    })
    .await?;
    execute(db, &prunings, Planned::EachTime, || {
        format!("DELETE FROM {index} USING {given} WHERE dataset = key AND name = bytes AND stamp <= millis")
    })
    .await
}

async fn execute(
    db: &Connection,
    rows: &[Given<'_>],
    planned: Planned,
    sql: impl FnOnce() -> String,
) -> Result<(), Error> {
    if rows.is_empty() {
        return Ok(());
    }
    let keys: Vec<_> = rows.iter().map(|row| row.key).collect();
    let millis: Vec<_> = rows.iter().map(|row| row.millis).collect();
    let other_millis: Vec<_> = rows.iter().map(|row| row.other_millis).collect();
    let bytes: Vec<_> = rows.iter().map(|row| row.bytes).collect();
    let parameters: [Parameter; 4] = [
        (&keys, Type::BYTEA_ARRAY),
        (&millis, Type::INT8_ARRAY),
        (&other_millis, Type::INT8_ARRAY),
        (&bytes, Type::BYTEA_ARRAY),
    ];
    match planned {
        Planned::Once => db.execute(&sql(), &parameters).await.map(drop),
        Planned::EachTime => db.client.execute_typed(&sql(), &parameters).await.map(drop),
    }
}

pub(crate) async fn swap(db: &Connection, tables: &Tables, Swap { row, expected, new }: &Swap) -> Result<bool, Error> {
    let plain = &tables.plain;
    let statement = match (expected, new) {
        (None, _) => format!("INSERT INTO {plain} VALUES ($1, $3, $4, $5) ON CONFLICT DO NOTHING"),
        (_, None) => format!("DELETE FROM {plain} WHERE row_id = $1 AND version = $2"),
        _ => format!("UPDATE {plain} SET version = $3, millis = $4, value = $5 WHERE row_id = $1 AND version = $2"),
    };
    let id = row.id();
    let expected = expected.as_deref();
    let version = new.as_ref().map(|Plain { version, .. }| &version[..]);
    let (millis, value) = new.as_ref().map(|Plain { value, .. }| (value.millis, &value.bytes[..])).unzip();
    let parameters: [Parameter; 5] = [
        (&id, Type::BYTEA),
        (&expected, Type::BYTEA),
        (&version, Type::BYTEA),
        (&millis, Type::INT8),
        (&value, Type::BYTEA),
    ];
    Ok(db.execute(&statement, &parameters).await? == 1)
}

impl PostgresBackend {
    /// Deletes expired rows. A failure does not concern the write before it, and `store info` shows a lasting one.
    pub(crate) async fn reclaim_if_due(&self, terms: &Terms) {
        {
            let mut next = self.next_reclaim.lock();
            if Instant::now() < *next {
                return;
            }
            *next = Instant::now() + RECLAIM_EVERY;
        }
        for table in [&self.tables.cells, &self.tables.index] {
            let delete = format!(
                "DELETE FROM {table} WHERE ctid = ANY(ARRAY(
                     SELECT ctid FROM {table} WHERE expires <= least($1, {SERVER_MILLIS})
                     ORDER BY expires LIMIT {RECLAIMED_AT_ONCE} FOR UPDATE SKIP LOCKED))"
            );
            let deleted =
                self.pool.with(async |db| db.client.execute_typed(&delete, &[(&terms.now, Type::INT8)]).await).await;
            if deleted == Ok(RECLAIMED_AT_ONCE) {
                *self.next_reclaim.lock() = Instant::now();
            }
        }
    }
}
