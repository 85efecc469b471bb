//! Reading cells, plain values and index entries.
//!
//! A batch is one statement, whose parameters are arrays.

use std::cmp::Reverse;

use foldhash::HashMap;
use kvstore_api::backend::{IndexEntry, IndexScan, Plain, Row, RowRead};
use kvstore_api::{Bytes, TimedValue};
use tokio_postgres::Error;
use tokio_postgres::types::Type;

use crate::connection::Connection;
use crate::schema::Tables;

/// The cells of each read.
type Cells = Vec<Vec<TimedValue>>;

fn bytes(found: &tokio_postgres::Row, column: usize) -> Result<Bytes, Error> {
    Ok(found.try_get::<_, Option<&[u8]>>(column)?.map(Bytes::copy_from_slice).unwrap_or_default())
}

/// The limit counts from a row's newest cell, and not from the span's end. That hides the cells past the cap.
pub(crate) async fn cells(db: &Connection, tables: &Tables, reads: &[RowRead]) -> Result<Cells, Error> {
    let ids: Vec<_> = reads.iter().map(|read| read.row.id()).collect();
    let mut rows = match in_one_scan(db, tables, reads, &ids).await? {
        Some(rows) => rows,
        None => row_by_row(db, tables, reads, &ids).await?,
    };
    // The server would have to hold all the values to sort them.
    for (cells, read) in rows.iter_mut().zip(reads) {
        cells.sort_by_key(|cell| Reverse(cell.millis));
        cells.truncate(read.limit);
        cells.retain(|cell| cell.millis <= read.span.end);
    }
    Ok(rows)
}

/// The faster way, which takes different rows and one span. It gives up if they hold more than all their limits allow.
async fn in_one_scan(
    db: &Connection,
    tables: &Tables,
    reads: &[RowRead],
    ids: &[Vec<u8>],
) -> Result<Option<Cells>, Error> {
    let Some(&RowRead { span, .. }) = reads.first() else { return Ok(None) };
    let positions: HashMap<&[u8], usize> = ids.iter().map(Vec::as_slice).zip(0..).collect();
    if positions.len() < reads.len() || reads.iter().any(|read| read.span != span || !read.values) {
        return Ok(None);
    }
    let select = format!(
        "SELECT row_id, millis, CASE WHEN millis <= $3 THEN value END FROM {}
         WHERE row_id = ANY($1) AND millis >= $2 LIMIT $4",
        tables.cells
    );
    let too_many = reads.iter().map(|read| read.limit as i64).sum::<i64>() + 1;
    let parameters = [
        (&ids as _, Type::BYTEA_ARRAY),
        (&span.start as _, Type::INT8),
        (&span.end as _, Type::INT8),
        (&too_many as _, Type::INT8),
    ];
    let all = db.query(&select, &parameters).await?;
    if all.len() as i64 == too_many {
        return Ok(None);
    }
    let mut rows = vec![Vec::new(); reads.len()];
    for found in all {
        rows[positions[found.try_get::<_, &[u8]>(0)?]].push(cell(&found)?);
    }
    Ok(Some(rows))
}

async fn row_by_row(db: &Connection, tables: &Tables, reads: &[RowRead], ids: &[Vec<u8>]) -> Result<Cells, Error> {
    let select = format!(
        "SELECT wanted.position, millis, CASE WHEN with_values THEN value END
         FROM unnest($1, $2, $3, $4, $5) WITH ORDINALITY AS wanted(id, oldest, newest, most, with_values, position),
         LATERAL (SELECT millis, value FROM {} WHERE row_id = id AND millis >= oldest ORDER BY millis DESC LIMIT most) found
         WHERE millis <= newest",
        tables.cells
    );
    let numbers = |of: fn(&RowRead) -> i64| reads.iter().map(of).collect::<Vec<_>>();
    let [starts, ends, limits] =
        [numbers(|it| it.span.start), numbers(|it| it.span.end), numbers(|it| it.limit as i64)];
    let with_values: Vec<_> = reads.iter().map(|read| read.values).collect();
    let parameters = [
        (&ids as _, Type::BYTEA_ARRAY),
        (&starts as _, Type::INT8_ARRAY),
        (&ends as _, Type::INT8_ARRAY),
        (&limits as _, Type::INT8_ARRAY),
        (&with_values as _, Type::BOOL_ARRAY),
    ];
    let mut rows = vec![Vec::new(); reads.len()];
    for found in db.query(&select, &parameters).await? {
        rows[found.try_get::<_, i64>(0)? as usize - 1].push(cell(&found)?);
    }
    Ok(rows)
}

fn cell(found: &tokio_postgres::Row) -> Result<TimedValue, Error> {
    Ok(TimedValue { millis: found.try_get(1)?, bytes: bytes(found, 2)? })
}

pub(crate) async fn plain(db: &Connection, tables: &Tables, rows: &[Row]) -> Result<Vec<Option<Plain>>, Error> {
    let select = format!(
        "SELECT wanted.position, version, millis, value FROM unnest($1) WITH ORDINALITY AS wanted(id, position),
         LATERAL (SELECT * FROM {} WHERE row_id = id LIMIT 1) found",
        tables.plain
    );
    let ids: Vec<_> = rows.iter().map(Row::id).collect();
    let mut values = vec![None; rows.len()];
    for found in db.query(&select, &[(&ids, Type::BYTEA_ARRAY)]).await? {
        let value = TimedValue { millis: found.try_get(2)?, bytes: bytes(&found, 3)? };
        values[found.try_get::<_, i64>(0)? as usize - 1] = Some(Plain { version: bytes(&found, 1)?, value });
    }
    Ok(values)
}

pub(crate) async fn entries(db: &Connection, tables: &Tables, scan: &IndexScan) -> Result<Vec<IndexEntry>, Error> {
    let select = format!(
        "SELECT name, stamp FROM {} WHERE dataset = $1 AND name >= $2 AND name < $3 ORDER BY name LIMIT $4",
        tables.index
    );
    let [dataset, from, until] = [scan.dataset.as_bytes(), &scan.from, &scan.until];
    let limit = scan.limit as i64;
    let parameters = [
        (&dataset as _, Type::BYTEA),
        (&from as _, Type::BYTEA),
        (&until as _, Type::BYTEA),
        (&limit as _, Type::INT8),
    ];
    let entry = |found: &tokio_postgres::Row| Ok(IndexEntry { name: bytes(found, 0)?, stamp: found.try_get(1)? });
    db.query(&select, &parameters).await?.iter().map(entry).collect()
}
