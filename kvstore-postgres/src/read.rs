//! Reading cells, plain values and index entries.
//!
//! A batch is one statement, whose parameters are arrays. No statement is prepared, as a pooler could not keep it.

use kvstore_api::backend::{IndexEntry, IndexScan, Plain, Row, RowRead};
use kvstore_api::{Bytes, TimedValue};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error};

use crate::schema::Tables;

fn bytes(found: &tokio_postgres::Row, column: usize) -> Result<Bytes, Error> {
    Ok(found.try_get::<_, Option<&[u8]>>(column)?.map(Bytes::copy_from_slice).unwrap_or_default())
}

/// The limit counts from a row's newest cell, and not from the span's end. That hides the cells past the cap.
pub(crate) async fn cells(db: &Client, tables: &Tables, reads: &[RowRead]) -> Result<Vec<Vec<TimedValue>>, Error> {
    let select = format!(
        "SELECT wanted.position, millis, CASE WHEN with_values THEN value END
         FROM unnest($1, $2, $3, $4, $5) WITH ORDINALITY AS wanted(id, oldest, newest, most, with_values, position),
         LATERAL (SELECT millis, value FROM {} WHERE row_id = id AND millis >= oldest ORDER BY millis DESC LIMIT most) found
         WHERE millis <= newest",
        tables.cells
    );
    let ids: Vec<_> = reads.iter().map(|read| read.row.id()).collect();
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
    for found in db.query_typed(&select, &parameters).await? {
        let cell = TimedValue { millis: found.try_get(1)?, bytes: bytes(&found, 2)? };
        rows[found.try_get::<_, i64>(0)? as usize - 1].push(cell);
    }
    // They come in order, though SQL does not promise it. The server would have to hold all the values to sort them.
    rows.iter_mut().for_each(|cells| cells.sort_by_key(|cell| std::cmp::Reverse(cell.millis)));
    Ok(rows)
}

pub(crate) async fn plain(db: &Client, tables: &Tables, rows: &[Row]) -> Result<Vec<Option<Plain>>, Error> {
    let select = format!(
        "SELECT wanted.position, version, millis, value FROM unnest($1) WITH ORDINALITY AS wanted(id, position),
         LATERAL (SELECT * FROM {} WHERE row_id = id LIMIT 1) found",
        tables.plain
    );
    let ids: Vec<_> = rows.iter().map(Row::id).collect();
    let mut values = vec![None; rows.len()];
    for found in db.query_typed(&select, &[(&ids, Type::BYTEA_ARRAY)]).await? {
        let value = TimedValue { millis: found.try_get(2)?, bytes: bytes(&found, 3)? };
        values[found.try_get::<_, i64>(0)? as usize - 1] = Some(Plain { version: bytes(&found, 1)?, value });
    }
    Ok(values)
}

pub(crate) async fn entries(db: &Client, tables: &Tables, scan: &IndexScan) -> Result<Vec<IndexEntry>, Error> {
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
    db.query_typed(&select, &parameters).await?.iter().map(entry).collect()
}
