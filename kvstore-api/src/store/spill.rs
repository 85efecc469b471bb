//! Large values: cut into chunks in rows of their own, with a pointer left in their place.
//!
//! Chunks are written under a fresh id before their pointer and removed after it, so a reader sees a whole value, or
//! misses a chunk and reads the pointer again.

use bytes::{Buf, BufMut, Bytes};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use super::Operation;
use super::layout::{Place, internal_row};
use crate::backend::{Row, RowRead, Span, Write};
use crate::kv_store::only;
use crate::{DAY_MILLIS, Error, MAX_VALUE_BYTES, Result, TimedValue};

/// Larger values are spilled. A full row of cells of this size fits every database.
const INLINE_BYTES: usize = 64 << 10;
/// Starts a pointer. A value that happens to start with it is spilled too, so the two are never confused.
const MAGIC: &[u8] = b"\xff\0fwspill\x01";
const POINTER_BYTES: usize = MAGIC.len() + 16 + 4 + 2 + 16;

pub(super) fn must_spill(value: &[u8]) -> bool {
    value.len() > INLINE_BYTES || is_pointer(value)
}

pub(super) fn is_pointer(stored: &[u8]) -> bool {
    stored.starts_with(MAGIC)
}

/// Whether `stored`, a value or a pointer, stands for `value`.
pub(super) fn stands_for(stored: &[u8], value: &[u8]) -> Result<bool> {
    Ok(Pointer::decode(stored)?.map_or(stored == value, |pointer| pointer.matches(value)))
}

/// The length of the value that `stored` stands for.
pub(super) fn length(stored: &[u8]) -> Result<usize> {
    Ok(Pointer::decode(stored)?.map_or(stored.len(), |pointer| pointer.length as usize))
}

/// The rows of the chunks that `stored` points to, if any.
pub(super) fn chunk_rows(stored: &[u8]) -> Result<Vec<Row>> {
    Ok(Pointer::decode(stored)?.map(|pointer| pointer.rows()).unwrap_or_default())
}

struct Pointer {
    id: u128,
    length: u32,
    chunks: u16,
    checksum: u128,
}

impl Pointer {
    fn encode(&self) -> Bytes {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u128(self.id);
        bytes.put_u32(self.length);
        bytes.put_u16(self.chunks);
        bytes.put_u128(self.checksum);
        bytes.into()
    }

    fn decode(stored: &[u8]) -> Result<Option<Self>> {
        let Some(mut rest) = stored.strip_prefix(MAGIC) else { return Ok(None) };
        let pointer = (stored.len() == POINTER_BYTES)
            .then(|| Self {
                id: rest.get_u128(),
                length: rest.get_u32(),
                chunks: rest.get_u16(),
                checksum: rest.get_u128(),
            })
            .filter(|pointer| pointer.length as usize <= MAX_VALUE_BYTES);
        pointer.map(Some).ok_or_else(|| Error::corrupt("the pointer to a large value is damaged"))
    }

    fn matches(&self, value: &[u8]) -> bool {
        value.len() == self.length as usize && xxh3_128(value) == self.checksum
    }

    fn rows(&self) -> Vec<Row> {
        (0..self.chunks).map(|chunk| internal_row(format!("\0chunk#{:032x}#{chunk}", self.id))).collect()
    }
}

/// A cell's chunks are dated a day after it, so that they never expire first.
fn chunk_millis(cell_millis: i64) -> i64 {
    cell_millis + DAY_MILLIS
}

impl Operation<'_> {
    /// The pointer that is to take a value's place, and the chunks that it points to.
    fn cut(&self, TimedValue { bytes, millis }: &TimedValue) -> (TimedValue, Vec<(Row, TimedValue)>) {
        let chunks = bytes.chunks(self.driver.limits.chunk_bytes);
        let pointer = Pointer {
            id: Uuid::new_v4().as_u128(),
            length: bytes.len() as u32,
            chunks: chunks.len() as u16,
            checksum: xxh3_128(bytes),
        };
        let cells = chunks.map(|chunk| TimedValue { bytes: bytes.slice_ref(chunk), millis: chunk_millis(*millis) });
        (TimedValue { bytes: pointer.encode(), millis: *millis }, pointer.rows().into_iter().zip(cells).collect())
    }

    /// Writes the chunks of large cells, and gives their pointers.
    pub(super) async fn spill_cells(&self, cells: &[(&Place, TimedValue)]) -> Vec<Result<TimedValue>> {
        let (mut pointers, mut owners, mut writes) = (Vec::new(), Vec::new(), Vec::new());
        for (pointer, chunks) in cells.iter().map(|(_, cell)| self.cut(cell)) {
            writes.extend(chunks.into_iter().map(|(row, chunk)| Write::Put(row, vec![chunk])));
            owners.resize(writes.len(), pointers.len());
            pointers.push(Ok(pointer));
        }
        for (owner, result) in owners.into_iter().zip(self.driver.write(writes, &self.terms).await) {
            if let Err(error) = result {
                pointers[owner] = Err(error);
            }
        }
        pointers
    }

    /// Writes the chunks of a plain value if it needs them, and gives what is to be stored.
    pub(super) async fn spill_plain(&self, value: &TimedValue) -> Result<TimedValue> {
        if !must_spill(&value.bytes) {
            return Ok(value.clone());
        }
        let (pointer, chunks) = self.cut(value);
        let create = |(row, chunk)| async move { self.driver.swap(&row, None, Some(chunk)).await.map(drop) };
        self.driver.each(chunks.into_iter().map(create).collect()).await.into_iter().collect::<Result<()>>()?;
        Ok(pointer)
    }

    /// The value that `stored` stands for; or what has replaced it meanwhile, which may be nothing.
    pub(super) async fn resolve(&self, place: &Place, mut stored: TimedValue) -> Result<Option<TimedValue>> {
        let patience = self.driver.patience();
        while let Some(pointer) = Pointer::decode(&stored.bytes)? {
            if let Some(bytes) = self.assemble(place, &pointer).await?.filter(|bytes| pointer.matches(bytes)) {
                return Ok(Some(TimedValue { bytes, millis: stored.millis }));
            }
            match self.stored_at(place, stored.millis).await? {
                None => return Ok(None),
                Some(again) if again == stored => {
                    return Err(Error::corrupt("part of a large value is lost or damaged"));
                }
                Some(again) => stored = again,
            }
            if !patience.wait().await {
                return Err(Error::unavailable("a large value is being replaced faster than it can be read"));
            }
        }
        Ok(Some(stored))
    }

    async fn assemble(&self, place: &Place, pointer: &Pointer) -> Result<Option<Bytes>> {
        let chunks: Result<Option<Vec<_>>> = if place.month.is_some() {
            let reads: Vec<_> = pointer.rows().into_iter().map(|row| RowRead::newest(row, 1).with_values()).collect();
            self.driver.read(&reads).await.into_iter().map(|cells| Ok(cells?.pop().map(|cell| cell.bytes))).collect()
        } else {
            let found = self.driver.read_plain(&pointer.rows()).await;
            found.into_iter().map(|plain| Ok(plain?.map(|plain| plain.value.bytes))).collect()
        };
        Ok(chunks?.map(|mut chunks| if chunks.len() == 1 { chunks.remove(0) } else { chunks.concat().into() }))
    }

    /// What is stored at `place`: the plain value, or the cell at `millis`.
    async fn stored_at(&self, place: &Place, millis: i64) -> Result<Option<TimedValue>> {
        if place.month.is_none() {
            return Ok(self.driver.plain(&place.row()).await?.map(|plain| plain.value));
        }
        Ok(only(self.driver.read(&[RowRead::within(place.row(), Span::at(millis))]).await)?.pop())
    }

    /// Removes the chunks of those of these cells that are pointers and have been replaced or deleted.
    ///
    /// That has succeeded, so a failure here is not the caller's: it only wastes space.
    pub(super) async fn release_cells(&self, mut cells: Vec<(&Place, TimedValue)>) {
        cells.retain(|(_, cell)| is_pointer(&cell.bytes));
        // Where clients' clocks order writes, as on Cassandra, the replacement may have lost.
        let reads: Vec<_> =
            cells.iter().map(|(place, cell)| RowRead::within(place.row(), Span::at(cell.millis))).collect();
        let mut deletes = Vec::new();
        for ((_, cell), found) in cells.iter().zip(self.driver.read(&reads).await) {
            if found.is_ok_and(|found| !found.contains(cell)) {
                let span = Span::at(chunk_millis(cell.millis));
                deletes.extend(chunk_rows(&cell.bytes).into_iter().flatten().map(|row| Write::Delete(row, span)));
            }
        }
        self.driver.write(deletes, &self.terms).await;
    }

    /// Like [`Self::release_cells`], for a plain value that has been replaced or was never stored.
    pub(super) async fn release_plain(&self, stored: &TimedValue) {
        let remove = |row| async move { self.driver.swap(&row, self.driver.plain(&row).await?.as_ref(), None).await };
        self.driver.each(chunk_rows(&stored.bytes).into_iter().flatten().map(remove).collect()).await;
    }
}
